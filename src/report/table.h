/* A table of text: an array of rows, each an array of strings, with the headings first. */
#pragma once

#include "core/json.h"
#include "core/text.h"

json_t *td_table_add_row(json_t *table);
TD_PRINTF(2) void td_table_add_cell(json_t *row, const char *format, ...);

/* Aligns the first column to the left, and with `numeric` the others to the right. */
void td_table_write(td_text *out, const json_t *table, const char *indent, bool numeric);
void td_table_write_markdown(td_text *out, const json_t *table);
