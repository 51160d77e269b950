#include "core/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool reserve(td_text *text, size_t extra) {
    size_t needed = text->length + extra + 1;
    if (!text->failed && (!text->data || needed > text->capacity)) {
        char *grown = realloc(text->data, 2 * needed);
        text->failed = !grown;
        if (grown) {
            text->data = grown;
            text->capacity = 2 * needed;
        }
    }
    return !text->failed;
}

void td_text_add_bytes(td_text *text, const char *bytes, size_t count) {
    if (reserve(text, count)) {
        memcpy(text->data + text->length, bytes, count);
        text->length += count;
        text->data[text->length] = '\0';
    }
}

void td_text_add(td_text *text, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int count = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    if (count >= 0 && reserve(text, (size_t)count)) {
        va_start(arguments, format);
        vsnprintf(text->data + text->length, (size_t)count + 1, format, arguments);
        va_end(arguments);
        text->length += (size_t)count;
    }
}

void td_text_add_shell_word(td_text *text, const char *word) {
    bool plain = true;
    for (const char *at = word; *at; at++) {
        plain &= isalnum((unsigned char)*at) || strchr("-_.,:/=+", *at);
    }
    td_text_add(text, plain ? "" : "'");
    for (; *word; word++) {
        td_text_add(text, *word == '\'' ? "'\\''" : "%c", *word);
    }
    td_text_add(text, plain ? "" : "'");
}

char *td_text_finish(td_text *text) {
    td_text_add_bytes(text, "", 0);
    char *finished = text->data;
    if (text->failed) {
        free(finished);
        finished = NULL;
    }
    *text = (td_text){0};
    return finished;
}

size_t td_character_length(const char *text) {
    const unsigned char *bytes = (const unsigned char *)text;
    if (bytes[0] < 0x80) {
        return 1;
    }
    if (bytes[0] < 0xc0 || bytes[0] > 0xf4) {
        return 0;
    }
    size_t length = 2 + (size_t)(bytes[0] >= 0xe0) + (size_t)(bytes[0] >= 0xf0);
    uint32_t code = bytes[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80) {
            return 0;
        }
        code = code << 6 | (bytes[i] & 0x3fU);
    }
    static const uint32_t SMALLEST[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    bool surrogate = code >= 0xd800 && code < 0xe000;
    return code >= SMALLEST[length] && code <= 0x10ffff && !surrogate ? length : 0;
}

/* The length of the printable character at `text`, or 0. */
static size_t printable_length(const char *text) {
    const unsigned char *bytes = (const unsigned char *)text;
    bool control = bytes[0] < ' ' || bytes[0] == 0x7f || (bytes[0] == 0xc2 && bytes[1] < 0xa0);
    return control ? 0 : td_character_length(text);
}

const char *td_skip_byte_order_mark(const char *text) {
    return text + (td_starts_with(text, "\xef\xbb\xbf") ? 3 : 0);
}

void td_make_printable(char *text) {
    while (*text) {
        size_t length = printable_length(text);
        if (length == 0) {
            *text = strchr("\t\n\r", *text) ? ' ' : '?';
            length = 1;
        }
        text += length;
    }
}

bool td_starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool td_ends_with(const char *text, const char *suffix) {
    size_t length = strlen(text);
    return length >= strlen(suffix) && strcmp(text + length - strlen(suffix), suffix) == 0;
}

const char *td_base_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool td_list_has(const char *list, const char *separators, const char *word) {
    while (*list) {
        size_t length = strcspn(list, separators);
        if (length == strlen(word) && strncmp(list, word, length) == 0) {
            return true;
        }
        list += length + (list[length] != '\0');
    }
    return false;
}

enum { LONGEST_WORD = 40 };

/* Edits between two words, where swapping neighbours is one edit and case is free. */
static size_t edit_distance(const char *a, const char *b) {
    size_t rows = strlen(a);
    size_t columns = strlen(b);
    if (rows > LONGEST_WORD || columns > LONGEST_WORD) {
        return SIZE_MAX / 2;
    }
    int64_t cost[LONGEST_WORD + 1][LONGEST_WORD + 1];
    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = (int64_t)(i + j);
                continue;
            }
            bool differ = tolower((unsigned char)a[i - 1]) != tolower((unsigned char)b[j - 1]);
            cost[i][j] =
                td_min(td_min(cost[i - 1][j], cost[i][j - 1]) + 1, cost[i - 1][j - 1] + differ);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
                cost[i][j] = td_min(cost[i][j], cost[i - 2][j - 2] + 1);
            }
        }
    }
    return (size_t)cost[rows][columns];
}

void td_suggestion_offer(td_suggestion *suggestion, const char *candidate) {
    const char *typed = suggestion->typed + strspn(suggestion->typed, "-");
    const char *word = candidate + strspn(candidate, "-");
    size_t length = strlen(typed);
    size_t distance = edit_distance(typed, word);
    bool shortened =
        length >= 3 && (strstr(word, typed) || (strlen(word) >= 4 && td_starts_with(typed, word)));
    /* The start of a long name is a better clue than one edit of a short one. */
    distance = shortened && distance > 0 ? 1 : 2 * distance;
    bool close = shortened || distance / 2 <= (length + 1) / 3;
    if (close && (!suggestion->best || distance < suggestion->distance)) {
        suggestion->best = candidate;
        suggestion->distance = distance;
    }
}

static td_label with_unit(double number, const char *unit) {
    int decimals = 0;
    int64_t scale = 1;
    while (decimals < 6 && number > 0 && number * (double)scale < 99.95) {
        decimals++;
        scale *= 10;
    }
    int64_t digits = llround(number * (double)scale);
    td_label label;
    if (decimals == 0) {
        snprintf(label.text, sizeof label.text, "%" PRId64 "%s", digits, unit);
    } else {
        snprintf(label.text, sizeof label.text, "%d.%0*d%s", (int)(digits / scale), decimals,
                 (int)(digits % scale), unit);
    }
    return label;
}

td_label td_label_number(double number) {
    return with_unit(number, "");
}

td_label td_label_duration(double ms) {
    return ms < 999.5 ? with_unit(ms, " ms") : with_unit(ms / 1e3, " s");
}

td_label td_label_bytes(int64_t bytes) {
    static const char *const UNITS[] = {" KiB", " MiB", " GiB", " TiB"};
    if (bytes < 0) {
        return (td_label){"unknown"};
    }
    if (bytes == 0) {
        return (td_label){"0"};
    }
    double amount = (double)bytes / 1024;
    size_t unit = 0;
    for (; amount >= 1024 && unit + 1 < TD_COUNT(UNITS); unit++) {
        amount /= 1024;
    }
    return with_unit(amount, UNITS[unit]);
}
