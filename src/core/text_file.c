#include "core/text_file.h"

#include "core/paths.h"
#include "core/text.h"

#include <errno.h>
#include <iconv.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static bool read_bytes(const char *path, int64_t most_bytes, td_text *bytes, tokdyno_error *error) {
    FILE *file = strcmp(path, "-") == 0 ? stdin : fopen(path, "rbe");
    char chunk[16384];
    size_t count = 0;
    bool too_large = file != stdin && td_file_size(path) > most_bytes;
    while (file && !too_large && (int64_t)bytes->length <= most_bytes && !bytes->failed &&
           (count = fread(chunk, 1, sizeof chunk, file)) > 0) {
        td_text_add_bytes(bytes, chunk, count);
    }
    bool ok = (file && !ferror(file)) ||
              TD_FAIL(error, TOKDYNO_ERROR_INPUT, "cannot read %s (%s); check the %s", path,
                      strerror(errno), errno == EACCES ? "permissions" : "path");
    if (file && file != stdin) {
        fclose(file);
    }
    td_text_add_bytes(bytes, "", 0);
    return ok && (!bytes->failed || TD_FAIL(error, TD_NO_MEMORY)) &&
           ((!too_large && (int64_t)bytes->length <= most_bytes) ||
            TD_FAIL(error, TOKDYNO_ERROR_INPUT, "%s has more than %s; give a part of it", path,
                    td_label_bytes(most_bytes).text));
}

/* Converts as much as is valid, and returns whether that was all. */
static bool convert_utf16(td_text *bytes) {
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    td_text text = {0};
    char *rest = bytes->data;
    size_t left = bytes->length;
    bool opened = (intptr_t)converter != -1;
    for (bool more = opened; more;) {
        char chunk[16384];
        char *end = chunk;
        size_t room = sizeof chunk;
        more = iconv(converter, &rest, &left, &end, &room) == (size_t)-1 && errno == E2BIG;
        td_text_add_bytes(&text, chunk, sizeof chunk - room);
    }
    if (opened) {
        iconv_close(converter);
    }
    free(td_text_finish(bytes));
    *bytes = text;
    return left == 0;
}

static char *read_text(const char *path, int64_t most_bytes, bool mend, tokdyno_error *error) {
    td_text bytes = {0};
    if (!read_bytes(path, most_bytes, &bytes, error)) {
        free(td_text_finish(&bytes));
        return NULL;
    }
    bool utf16 = td_starts_with(bytes.data, "\xff\xfe") || td_starts_with(bytes.data, "\xfe\xff");
    bool whole = !utf16 || convert_utf16(&bytes);
    size_t length = bytes.length;
    char *text = td_text_finish(&bytes);
    if (!text) {
        return TD_FAIL_NULL(error, TD_NO_MEMORY);
    }
    for (char *at = text; mend && *at; at += td_character_length(at)) {
        *at = (char)(td_character_length(at) ? *at : '?');
    }
    size_t valid = 0;
    size_t line = 1;
    for (size_t step; text[valid] && (step = td_character_length(text + valid)); valid += step) {
        line += text[valid] == '\n';
    }
    if (!whole || valid < length) {
        free(text);
        return TD_FAIL_NULL(error, TOKDYNO_ERROR_INPUT,
                            "%s is not Unicode text at line %zu; save it as UTF-8", path, line);
    }
    const char *start = td_skip_byte_order_mark(text);
    return memmove(text, start, strlen(start) + 1);
}

char *td_read_text_file(const char *path, int64_t most_bytes, tokdyno_error *error) {
    return read_text(path, most_bytes, false, error);
}

char *td_read_log_file(const char *path, int64_t most_bytes, tokdyno_error *error) {
    return read_text(path, most_bytes, true, error);
}

bool td_is_json_name(const char *path) {
    const char *dot = strrchr(path, '.');
    return dot && strcasecmp(dot, ".json") == 0;
}

json_t *td_read_json_object(char *text, const char *name, tokdyno_error *error) {
    /* Python writes this for a limit that there is none of. */
    static const char NONE[] = " null    ";
    for (char *at = text; (at = strstr(at, " Infinity"));) {
        memcpy(at, NONE, sizeof NONE - 1);
    }
    json_error_t fault;
    json_t *value = td_json_parse(text, strlen(text), 0, &fault);
    if (!json_is_object(value)) {
        td_error_set(error, TOKDYNO_ERROR_INPUT,
                     "%s is not a JSON object (line %d: %s); correct it", name,
                     value ? 1 : fault.line, value ? "a list" : fault.text);
        json_decref(value);
        return NULL;
    }
    return value;
}

json_t *td_read_json_file(const char *path, tokdyno_error *error) {
    char *text = td_read_text_file(path, 16 * TD_MIB, error);
    json_t *value = text ? td_read_json_object(text, path, error) : NULL;
    free(text);
    return value;
}
