#include "report/table.h"

#include <ctype.h>
#include <stdarg.h>
#include <string.h>

enum { MOST_COLUMNS = 32, GAP = 2 };

json_t *td_table_add_row(json_t *table) {
    json_t *row = json_array();
    return json_array_append_new(table, row) == 0 ? row : NULL;
}

void td_table_add_cell(json_t *row, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    json_array_append_new(row, td_json_new_format_list(format, arguments));
    va_end(arguments);
}

static bool is_to_the_left(const json_t *table, size_t column) {
    return column == 0 ||
           *td_json_text(json_array_get(json_array_get(table, 0), column), "") == '<';
}

static const char *text_of(const json_t *cell, size_t row) {
    const char *text = td_json_text(cell, "");
    return text + (row == 0 && *text == '<');
}

static int characters(const char *text) {
    int count = 0;
    for (; *text; text++) {
        count += (*text & 0xc0) != 0x80;
    }
    return count;
}

/* The first column, and those from `first` up to `end`. */
static void write_columns(td_text *out, const json_t *table, const int *widths, size_t first,
                          size_t end) {
    TD_EACH (row, table) {
        int owed = 0; /* spaces, written only if something follows them */
        TD_EACH (cell, row) {
            if (cell_index > 0 && (cell_index < first || cell_index >= end)) {
                continue;
            }
            int padding = widths[cell_index % MOST_COLUMNS] - characters(text_of(cell, row_index));
            bool right = !is_to_the_left(table, cell_index);
            owed += right ? padding : 0;
            if (characters(text_of(cell, row_index)) > 0) {
                td_text_add(out, "%*s%s", owed, "", text_of(cell, row_index));
                owed = 0;
            }
            owed += GAP + (right ? 0 : padding);
        }
        td_text_add(out, "\n");
    }
}

/* Columns that a terminal has no room for follow below, as wrapped rows could not be read. */
static void write_aligned(td_text *out, const json_t *table) {
    int widths[MOST_COLUMNS] = {0};
    size_t count = 0;
    TD_EACH (row, table) {
        TD_EACH (cell, row) {
            int *width = &widths[cell_index % MOST_COLUMNS];
            *width = (int)td_max(*width, characters(text_of(cell, row_index)));
            count = *width > 0 && cell_index >= count ? cell_index + 1 : count;
        }
    }
    size_t first = 1;
    int used = widths[0];
    bool folds = out->columns > 0 && 3 * widths[0] < 2 * out->columns;
    for (size_t column = 1; folds && column < count; column++) {
        int width = GAP + widths[column % MOST_COLUMNS];
        if (column > first && used + width > out->columns) {
            write_columns(out, table, widths, first, column);
            td_text_add(out, "\n");
            first = column;
            used = widths[0];
        }
        used += width;
    }
    write_columns(out, table, widths, first, count);
}

static void write_markdown(td_text *out, const json_t *table) {
    TD_EACH (row, table) {
        TD_EACH (cell, row) {
            td_text_add(out, "| ");
            const char *text = text_of(cell, row_index);
            for (text += strspn(text, " "); *text; text++) {
                bool within_word = text > text_of(cell, row_index) &&
                                   isalnum((unsigned char)text[-1]) &&
                                   isalnum((unsigned char)text[1]);
                bool special = strchr("\\|*`<[&~", *text) || (*text == '_' && !within_word);
                td_text_add_bytes(out, "\\", special);
                td_text_add_bytes(out, text, 1);
            }
            td_text_add(out, " ");
        }
        td_text_add(out, "|\n");
        for (size_t i = 0; row_index == 0 && i < json_array_size(row); i++) {
            td_text_add(out, "| %s %s", is_to_the_left(table, i) ? "---" : "---:",
                        i + 1 == json_array_size(row) ? "|\n" : "");
        }
    }
}

void td_table_finish(td_text *out, json_t *table, bool markdown) {
    if (markdown) {
        write_markdown(out, table);
    } else {
        write_aligned(out, table);
    }
    json_decref(table);
}
