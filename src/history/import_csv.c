/* CSV, with commas, semicolons or tabs. */
#include "history/importer.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/* Returns the end of the cell, or NULL for a quote that does not close before `limit`. */
static const char *read_cell(const char *at, const char *limit, char separator, td_text *cell) {
    const char ends[] = {separator, '\n', '\0'};
    at += strspn(at, " ");
    for (bool quoted = *at == '"'; quoted; quoted = *at == '"') {
        const char *close = memchr(at + 1, '"', (size_t)(limit - at - 1));
        if (!close) {
            return NULL;
        }
        /* A doubled quote is one that stays. */
        td_text_add_bytes(cell, at + 1, (size_t)(close - at - 1) + (close[1] == '"'));
        at = close + 1;
    }
    size_t length = strcspn(at, ends);
    size_t kept = length;
    while (kept > 0 && at[kept - 1] == ' ') {
        kept--;
    }
    td_text_add_bytes(cell, at, kept);
    return at + length;
}

/* Returns new cells without the empty ones at the end, or NULL. Sets `*count` to that of all. */
static json_t *read_row(const char **at, const char *limit, char separator, size_t *count) {
    json_t *cells = json_array();
    size_t filled = 0;
    for (const char *next = *at; next; next = *next == separator ? next + 1 : NULL) {
        td_text cell = {0};
        next = read_cell(next, limit, separator, &cell);
        char *text = td_text_finish(&cell);
        if (!next || !text) {
            free(text);
            json_decref(cells);
            return NULL;
        }
        /* Our exports mark text that a spreadsheet would run. */
        bool marked = text[0] == '\'' && text[1] && strchr("=+-@\t\r'", text[1]);
        json_array_append_new(cells, json_string(text + marked));
        filled = *text ? json_array_size(cells) : filled;
        free(text);
        *at = next + (*next == '\n');
    }
    *count = json_array_size(cells);
    while (json_array_remove(cells, filled) == 0) {
    }
    return cells;
}

static json_t *read_headings(const char **at, char separator) {
    size_t count = 0;
    json_t *headings = read_row(at, td_line_end(*at), separator, &count);
    TD_EACH (heading, headings) {
        char name[128];
        snprintf(name, sizeof name, "%s", json_string_value(heading));
        for (char *letter = name; *letter; letter++) {
            *letter = (char)tolower((unsigned char)*letter);
        }
        json_string_set(heading, name);
    }
    if (!td_are_result_headings(headings)) {
        json_decref(headings);
        return NULL;
    }
    return headings;
}

/* Sets `*separator`. */
static json_t *find_headings(const char **at, char *separator) {
    size_t length = (size_t)(td_line_end(*at) - *at);
    for (const char *each = ",;\t"; *each; each++) {
        const char *after = *at;
        json_t *headings =
            length < 65536 && memchr(*at, *each, length) ? read_headings(&after, *each) : NULL;
        if (headings) {
            *at = after;
            *separator = *each;
            return headings;
        }
    }
    return NULL;
}

static bool import_row(td_importer *in, const json_t *headings, const json_t *cells, char separator,
                       tokdyno_error *error) {
    td_cells row = {.cells = json_object(), .decimal_comma = separator != ','};
    TD_EACH (cell, cells) {
        static const char DIGITS[] = "0123456789";
        const char *comma = json_string_value(cell) + strspn(json_string_value(cell), DIGITS);
        row.grouping_point |= *comma == ',' && comma[1] && !comma[1 + strspn(comma + 1, DIGITS)];
    }
    TD_EACH (heading, headings) {
        json_t *cell = json_array_get(cells, heading_index);
        if (json_string_length(heading) > 0) {
            json_object_set_new(row.cells, json_string_value(heading),
                                cell ? json_incref(cell) : json_string(""));
        }
    }
    bool ok = td_import_cells(in, row, error);
    json_decref(row.cells);
    return ok;
}

/* Reads the row on the current line. A line with few cells is a log's, unless it starts as rows
 * do: with a quote, without spaces, or as the last one did. */
static bool read_line(td_importer *in, const json_t *headings, char separator, td_label *last_start,
                      tokdyno_error *error) {
    const char *after = in->at;
    size_t count = 0;
    size_t wanted = json_array_size(headings);
    size_t separators = 0;
    const char *end = td_line_end(in->at);
    for (const char *at = in->at; at < end; at++) {
        separators += *at == separator;
    }
    const char *first_separator = memchr(in->at, separator, (size_t)(end - in->at));
    bool terse = separators > 1 && !memchr(in->at, ' ', (size_t)(first_separator + 2 - in->at));
    bool starts_as_row =
        terse ||
        (separators > 0 &&
         (*in->at == '"' || (last_start->text[0] && td_starts_with(in->at, last_start->text))));
    if (2 * (separators + 1) < wanted && !starts_as_row) {
        return td_import_skip_line(in, error);
    }
    json_t *cells = read_row(&after, in->end, separator, &count);
    size_t filled = json_array_size(cells);
    in->blamed_line = in->line;
    bool ok =
        cells || TD_FAIL(error, TOKDYNO_ERROR_INPUT,
                         "a quote does not close, so the row is cut short; copy it again whole");
    /* A spreadsheet pads a blank row or a note to the width of the table. */
    size_t used = 0;
    TD_EACH (cell, cells) {
        used += json_string_length(cell) > 0;
    }
    if (ok && (used > 1 || (used == 1 && count < wanted && starts_as_row))) {
        ok =
            ((count >= wanted && filled <= wanted) ||
             TD_FAIL(error, TOKDYNO_ERROR_INPUT,
                     "the row has %zu cells for %zu headings; mend or remove it", count, wanted)) &&
            import_row(in, headings, cells, separator, error);
        snprintf(last_start->text, sizeof last_start->text, "%.30s%c", td_json_text(cells, "0"),
                 separator);
    }
    json_decref(cells);
    td_import_advance(in, ok ? after : in->at);
    return ok;
}

static bool starts_another_table(const char *at) {
    json_t *headings = find_headings(&at, &(char){0});
    json_decref(headings);
    return headings != NULL;
}

bool td_import_csv(td_importer *in, tokdyno_error *error) {
    const char *after = in->at;
    char separator = 0;
    json_t *headings = find_headings(&after, &separator);
    td_import_advance(in, after);
    td_label last_start = {""};
    bool ok = true;
    while (headings && ok && in->at < in->end && !starts_another_table(in->at)) {
        /* Other formats may lie between its rows, as with llama-bench's -oe. */
        const char *start = in->at;
        ok = (*start == '"' ||
              (td_import_json(in, error) && (in->at != start || td_import_markdown(in, error)))) &&
             (in->at != start || read_line(in, headings, separator, &last_start, error));
    }
    json_decref(headings);
    return ok;
}
