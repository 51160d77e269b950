#include "report/table.h"

#include <stdarg.h>
#include <string.h>

enum { MOST_COLUMNS = 32 };

json_t *td_table_add_row(json_t *table) {
    json_t *row = json_array();
    return json_array_append_new(table, row) == 0 ? row : NULL;
}

void td_table_add_cell(json_t *row, const char *format, ...) {
    char text[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    json_array_append_new(row, td_json_new_format("%s", text));
}

static int characters(const json_t *cell) {
    int count = 0;
    for (const char *text = td_json_text(cell, ""); *text; text++) {
        count += (*text & 0xc0) != 0x80;
    }
    return count;
}

static void write_aligned(td_text *out, const json_t *table) {
    int widths[MOST_COLUMNS] = {0};
    TD_EACH (row, table) {
        TD_EACH (cell, row) {
            int *width = &widths[cell_index % MOST_COLUMNS];
            *width = (int)td_max(*width, characters(cell));
        }
    }
    TD_EACH (row, table) {
        int owed = 0; /* spaces, written only if something follows them */
        TD_EACH (cell, row) {
            int padding = widths[cell_index % MOST_COLUMNS] - characters(cell);
            bool right = cell_index > 0;
            owed += right ? padding : 0;
            if (characters(cell) > 0) {
                td_text_add(out, "%*s%s", owed, "", td_json_text(cell, ""));
                owed = 0;
            }
            owed += 2 + (right ? 0 : padding);
        }
        td_text_add(out, "\n");
    }
}

static void write_markdown(td_text *out, const json_t *table) {
    TD_EACH (row, table) {
        TD_EACH (cell, row) {
            td_text_add(out, "| ");
            const char *text = td_json_text(cell, "");
            for (text += strspn(text, " "); *text; text++) {
                td_text_add(out, strchr("\\|*`<[", *text) ? "\\%c" : "%c", *text);
            }
            td_text_add(out, " ");
        }
        td_text_add(out, "|\n");
        for (size_t i = 0; row_index == 0 && i < json_array_size(row); i++) {
            td_text_add(out, "| %s %s",
                        i == 0 ? "---" : "---:", i + 1 == json_array_size(row) ? "|\n" : "");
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
