#include "page/scrub.h"

#include "core/paths.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define WORD_ENDS " \t\n;,()'\"="
#define DIGITS "0123456789"

enum { SHORTEST_SECRET = 3 };

json_t *td_list_secrets(void) {
    static const char *const NAMES[] = {"TOKDYNO_API_KEY",
                                        "OPENAI_API_KEY",
                                        "HF_TOKEN",
                                        "HUGGING_FACE_HUB_TOKEN",
                                        "USER",
                                        "LOGNAME",
                                        "HOME"};
    json_t *secrets = json_array();
    for (size_t i = 0; i < TD_COUNT(NAMES); i++) {
        const char *value = td_getenv(NAMES[i]) ? td_getenv(NAMES[i]) : "";
        value = strcmp(NAMES[i], "HOME") == 0 ? td_base_name(value) : value;
        json_array_append_new(secrets,
                              strlen(value) >= SHORTEST_SECRET ? json_string(value) : NULL);
    }
    return secrets;
}

void td_add_secret_hosts(json_t *secrets, const char *addresses) {
    const char *scheme = strstr(addresses, "://");
    for (const char *at = scheme ? scheme + 3 : addresses; *at; at += *at == ',') {
        size_t length = strcspn(at, *at == '[' ? "]" : ":/,") + (*at == '[' && strchr(at, ']'));
        json_array_append_new(secrets, length >= SHORTEST_SECRET ? json_stringn(at, length) : NULL);
        at += strcspn(at, ",");
    }
}

static size_t count_slashes(const char *text, size_t length) {
    size_t count = 0;
    for (size_t i = 0; i < length; i++) {
        count += text[i] == '/' || text[i] == '\\';
    }
    return count;
}

static size_t clause_length(const char *at) {
    size_t length = 0;
    while (!strchr(";\n\"", at[length]) && !(strchr(",:'", at[length]) && at[length + 1] == ' ')) {
        length++;
    }
    return length;
}

/* Where a path starts here, the length of its folders. Those may have spaces, so they run to the
 * last slash of the clause. One slash inside a word is a repository's, and "/s" a unit's. */
static size_t folders_length(const char *at) {
    size_t word = strcspn(at, WORD_ENDS);
    bool rooted = word > 1 && (strchr("/~\\", *at) || (at[1] == ':' && count_slashes(at + 2, 1)));
    size_t length = rooted || count_slashes(at, word) > 1 ? clause_length(at) : 0;
    while (length > 0 &&
           (count_slashes(at + length - 1, 1) == 0 ||
            (length > word && at[length] == 's' && strchr(" .,;)", at[length + 1])))) {
        length--;
    }
    return length;
}

static bool follows_homes(const char *text, const char *at) {
    static const char *const HOMES[] = {"/home/", "/Users/", "\\Users\\"};
    for (size_t i = 0; i < TD_COUNT(HOMES); i++) {
        size_t length = strlen(HOMES[i]);
        if ((size_t)(at - text) >= length && td_starts_with(at - length, HOMES[i])) {
            return true;
        }
    }
    return false;
}

static size_t ipv4_length(const char *at) {
    size_t length = 0;
    for (int part = 0; part < 4; part++) {
        size_t digits = strspn(at + length, DIGITS);
        if (digits == 0 || digits > 3 || (part < 3 && at[length + digits] != '.')) {
            return 0;
        }
        length += digits + (part < 3);
    }
    return length;
}

static size_t secret_length(const char *at, const json_t *secrets) {
    enum { SHORTEST_KEY = 16 };
    TD_EACH (secret, secrets) {
        size_t length = json_string_length(secret);
        if (strncasecmp(at, json_string_value(secret), length) == 0 &&
            !isalnum((unsigned char)at[length])) {
            return length;
        }
    }
    size_t word = strcspn(at, WORD_ENDS ".");
    return (td_starts_with(at, "sk-") || td_starts_with(at, "hf_")) && word >= SHORTEST_KEY
               ? word
               : ipv4_length(at);
}

json_t *td_scrub(const char *text, const json_t *secrets) {
    td_text out = {0};
    for (const char *at = text; *at;) {
        bool starts_word = at == text || strchr(WORD_ENDS, at[-1]);
        size_t hidden =
            at == text || !isalnum((unsigned char)at[-1]) ? secret_length(at, secrets) : 0;
        if (starts_word && (td_starts_with(at, "http://") || td_starts_with(at, "https://"))) {
            hidden = strcspn(at, " \t\n;)");
        } else if (follows_homes(text, at)) {
            hidden = clause_length(at);
        }
        size_t folders = starts_word && !hidden ? folders_length(at) : 0;
        if (hidden || !folders) {
            td_text_add_bytes(&out, hidden ? "***" : at, hidden ? 3 : 1);
        }
        at += hidden ? hidden : folders ? folders : 1;
    }
    char *clean = td_text_finish(&out);
    json_t *string = td_json_new_text(clean ? clean : "");
    free(clean);
    return string;
}
