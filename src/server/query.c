#include "server/query.h"

#include <string.h>

static bool add_parameter(tokdyno_request *request, const char *key, const char *value,
                          tokdyno_error *error) {
    const td_option *option = TD_OPTIONS;
    while (strcmp(option->key, key) != 0 || !(option->commands & request->command->id)) {
        option++;
    }
    if (option->kind == TD_SWITCH) {
        return td_list_has("0 false", " ", value) ||
               tokdyno_request_add(request, 1, &option->long_name, error);
    }
    return tokdyno_request_add(request, 2, (const char *[]){option->long_name, value}, error);
}

tokdyno_request *td_request_of_query(const char *command, const json_t *query, const char *allowed,
                                     tokdyno_error *error) {
    tokdyno_request *request = tokdyno_request_new(command, error);
    bool ok = request != NULL;
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach ((json_t *)query, key, value) {
        ok =
            ok &&
            ((*key && td_list_has(allowed, " ", key)) ||
             TD_FAIL(error, TOKDYNO_ERROR_USAGE,
                     "there is no parameter '%.40s' here; the known ones are: %s", key, allowed)) &&
            (json_string_length(value) == 0 ||
             add_parameter(request, key, json_string_value(value), error));
    }
    if (!ok) {
        tokdyno_request_free(request);
        return NULL;
    }
    return request;
}
