#include "core/json.h"

#include "core/text.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

json_t *td_json_at(const json_t *root, const char *path) {
    json_t *value = (json_t *)root;
    while (value && *path) {
        size_t length = strcspn(path, ".");
        if (json_is_array(value)) {
            char *end = NULL;
            unsigned long index = strtoul(path, &end, 10);
            value = length > 0 && end == path + length ? json_array_get(value, index) : NULL;
        } else {
            value = json_object_getn(value, path, length);
        }
        path += length + (path[length] == '.');
    }
    return json_is_null(value) ? NULL : value;
}

int64_t td_json_int(const json_t *root, const char *path) {
    const json_t *value = td_json_at(root, path);
    return json_is_integer(value) ? json_integer_value(value) : TD_UNKNOWN;
}

double td_json_number(const json_t *root, const char *path) {
    const json_t *value = td_json_at(root, path);
    return json_is_number(value) ? json_number_value(value) : NAN;
}

const char *td_json_text(const json_t *root, const char *path) {
    const char *text = json_string_value(td_json_at(root, path));
    return text ? text : "";
}

bool td_json_flag(const json_t *root, const char *path) {
    const json_t *value = td_json_at(root, path);
    return json_is_true(value);
}

json_t *td_json_new_count(int64_t count) {
    return count < 0 ? json_null() : json_integer(count);
}

json_t *td_json_new_number(double number) {
    return isfinite(number) ? json_real(number) : json_null();
}

json_t *td_json_new_text(const char *text) {
    return text && *text ? td_json_new_format("%s", text) : json_null();
}

json_t *td_json_new_format(const char *format, ...) {
    char text[4096];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    td_make_printable(text);
    return json_string(text);
}

void td_json_add(json_t *object, const char *key, int64_t amount) {
    json_int_t sum = json_integer_value(json_object_get(object, key)) + amount;
    json_object_set_new(object, key, json_integer(sum));
}

json_t *td_json_find(const json_t *array, const char *key, const char *text) {
    TD_EACH (item, array) {
        if (strcmp(td_json_text(item, key), text) == 0) {
            return item;
        }
    }
    return NULL;
}

bool td_json_has_text(const json_t *array, const char *text) {
    return td_json_find(array, "", text) != NULL;
}
