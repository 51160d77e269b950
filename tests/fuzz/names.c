/* What people type: names of models and devices, flags, sides and dates. Nothing is run. */
#include "fuzz.h"

#include "catalog/catalog.h"
#include "catalog/devices.h"
#include "compare/operands.h"
#include "core/calendar.h"
#include "hub/http.h"
#include "model/names.h"
#include "page/scrub.h"

static void read_as_flags(const char *text) {
    tokdyno_error error;
    tokdyno_request *whole = tokdyno_request_new("compare", NULL);
    tokdyno_request *side = td_read_side(whole, text, NULL, &error);
    if (side) {
        json_decref(td_request_combinations(side, 2, &error));
    }
    tokdyno_request_free(side);
    tokdyno_request_free(whole);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static json_t *devices;
    devices = devices ? devices : td_catalog_devices();
    char *text = text_of(data, size);
    tokdyno_error error;
    td_hub_address address;
    if (td_is_hub_name(text) && td_parse_hub_name(text, &address, &error)) {
        REQUIRE(td_is_safe_relative_path(address.repository));
        REQUIRE(!strchr(td_hub_file_url(&address, address.selector).text, ' '));
    }
    td_quant_in_name(text);
    td_parse_time(text);
    if (size < 40) {
        td_find_device(devices, text, &error);
    }
    json_t *secrets = json_array();
    td_add_secret_hosts(secrets, text + strcspn(text, " "));
    json_decref(td_scrub(text, secrets));
    json_decref(secrets);
    read_as_flags(text);
    free(text);
    return 0;
}
