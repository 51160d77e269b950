#include "hub/config_file.h"

#include "catalog/shaped_source.h"
#include "core/text_file.h"
#include "hub/disk_cache.h"
#include "hub/http.h"

#include <stdlib.h>

#define LONGEST_CONFIG (16 * TD_MIB)

static bool receive(void *text, int64_t offset, const char *bytes, size_t count) {
    td_text_add_bytes(text, bytes, count);
    return offset < LONGEST_CONFIG;
}

static json_t *fetch(const td_hub_address *address, const char *subject, tokdyno_error *error) {
    td_http *http = td_http_open(NULL, NULL, error);
    td_text body = {0};
    td_http_get get = {.url = td_hub_file_url(address, TD_CONFIG_FILE),
                       .receive = receive,
                       .user = &body,
                       .subject = subject};
    bool ok = http && td_http_run(http, &get, error);
    char *text = td_text_finish(&body);
    json_t *config = ok && text ? td_read_json_object(text, subject, error)
                                : TD_FAIL_NULL(ok ? error : NULL, TD_NO_MEMORY);
    free(text);
    td_http_close(http);
    return config;
}

static json_t *read_cached(const td_hub_address *address, const char *subject,
                           tokdyno_error *error) {
    td_path path = td_find_in_snapshots(address, TD_CONFIG_FILE);
    return path.text[0]
               ? td_read_json_file(path.text, error)
               : TD_FAIL_NULL(error, TOKDYNO_ERROR_INPUT,
                              "%s is not in the cache, and HF_HUB_OFFLINE is set; unset it",
                              subject);
}

json_t *td_hub_config_sources(const td_hub_address *address, const char *quant, bool offline,
                              tokdyno_error *error) {
    td_path origin = td_path_of("hf:%s:" TD_CONFIG_FILE, address->repository);
    json_t *config = (offline ? read_cached : fetch)(address, origin.text, error);
    json_t *source = config ? td_config_source(config, address->repository, quant, error) : NULL;
    json_object_set_new(source, "origin", json_string(origin.text));
    json_decref(config);
    return source ? json_pack("[o]", source) : NULL;
}
