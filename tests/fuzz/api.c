/* Lines: a path, the Host and Origin headers, and parameters. A GET starts no rehearsal. */
#include "fuzz.h"

#include "server/guard.h"
#include "server/routes.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static td_routes *routes;
    static tokdyno_request *serve;
    routes = routes ? routes : td_open_routes();
    serve = serve ? serve : tokdyno_request_new("serve", NULL);
    char *text = text_of(data, size);
    char *rest = text;
    const char *path = strsep(&rest, "\n");
    td_caller caller = {.host = strsep(&rest, "\n")};
    caller.origin = strsep(&rest, "\n");
    td_refuse_caller(serve, size % 2, caller, false);
    json_t *query = json_object();
    while (rest) {
        char *value = strsep(&rest, "\n");
        const char *key = strsep(&value, "=");
        json_object_set_new(query, key, json_string(value));
    }
    td_reply reply = td_route(routes, "GET", path, query);
    REQUIRE(reply.body && reply.status < 500);
    free(reply.body);
    json_decref(query);
    free(text);
    return 0;
}
