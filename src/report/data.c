/* The formats for programs: JSON, JSON Lines and CSV. */
#include "report/report.h"

#include <stdlib.h>
#include <string.h>

/* More digits would be noise from the clock. */
#define DIGITS JSON_REAL_PRECISION(8)

static void add_json(td_text *out, const json_t *value, size_t flags) {
    td_text_add_json(out, value, flags | DIGITS);
}

void td_report_json(td_text *out, json_t *document) {
    add_json(out, document, JSON_INDENT(2));
    td_text_add(out, "\n");
}

/* Each line is a whole document with one result. */
void td_report_jsonl(td_text *out, json_t *document) {
    TD_EACH (result, td_json_at(document, "results")) {
        json_t *line = json_copy(document);
        json_object_set_new(line, "results", json_pack("[O]", result));
        add_json(out, line, JSON_COMPACT);
        td_text_add(out, "\n");
        json_decref(line);
    }
}

/* Objects, and arrays of them, become dotted names. Other arrays stay whole. */
static void flatten(json_t *cells, const char *prefix, json_t *value) {
    if (json_is_object(value)) {
        const char *key = NULL;
        json_t *member = NULL;
        json_object_foreach (value, key, member) {
            json_t *name = td_json_new_format("%s%s%s", prefix, *prefix ? "." : "", key);
            flatten(cells, td_json_text(name, ""), member);
            json_decref(name);
        }
    } else if (json_is_object(json_array_get(value, 0))) {
        TD_EACH (item, value) {
            json_t *name = td_json_new_format("%s.%zu", prefix, item_index);
            flatten(cells, td_json_text(name, ""), item);
            json_decref(name);
        }
    } else {
        json_object_set(cells, prefix, value);
    }
}

static void add_quoted(td_text *out, const char *text) {
    /* A spreadsheet would run a name that starts like a formula. */
    td_text_add(out, *text && strchr("=+-@\t\r'", *text) ? "\"'" : "\"");
    while (*text) {
        size_t length = strcspn(text, "\"\033");
        td_text_add_bytes(out, text, length);
        text += length;
        if (*text) {
            td_text_add_bytes(out, *text == '"' ? "\"\"" : "?", *text == '"' ? 2 : 1);
            text++;
        }
    }
    td_text_add(out, "\"");
}

void td_report_csv_cell(td_text *out, const json_t *value) {
    if (json_is_string(value)) {
        add_quoted(out, json_string_value(value));
    } else if (json_is_array(value) || json_is_object(value)) {
        td_text list = {0};
        add_json(&list, value, JSON_COMPACT);
        char *text = td_text_finish(&list);
        add_quoted(out, text ? text : "");
        free(text);
    } else if (value && !json_is_null(value)) {
        add_json(out, value, 0);
    }
}

/* A new array: each result, or one for each operation of a profile and each trial of the pool. */
static json_t *csv_records(const json_t *document) {
    json_t *records = json_array();
    TD_EACH (result, td_json_at(document, "results")) {
        const json_t *parts = td_json_at(result, td_json_at(result, "pool") ? "pool" : "ops");
        TD_EACH (op, parts) {
            json_t *record =
                json_pack("{s{sO?} sO}", "model", "name", td_json_at(result, "model.name"),
                          "settings", td_json_at(result, "settings"));
            json_object_update(record, op);
            json_array_append_new(records, record);
        }
        if (json_array_size(parts) == 0) {
            json_array_append(records, result);
        }
    }
    return records;
}

void td_report_csv(td_text *out, json_t *document) {
    json_t *records = csv_records(document);
    json_t *rows = json_array();
    json_t *columns = json_object();
    TD_EACH (result, records) {
        json_t *cells = json_object();
        static const char *const SHARED[] = {"kind", "machine.cpu.model", "engine.name",
                                             "engine.build"};
        for (size_t i = 0; i < TD_COUNT(SHARED); i++) {
            json_object_set(cells, SHARED[i], td_json_at(document, SHARED[i]));
        }
        json_t *rest = json_copy(result);
        /* These vary in number or shape from run to run, and must not shift the other columns. */
        json_object_del(rest, "warnings");
        json_object_del(rest, "error");
        flatten(cells, "", rest);
        json_decref(rest);
        json_object_set(cells, "warnings", td_json_at(result, "warnings"));
        static const char *const FAILURE[] = {"error.type", "error.stage", "error.message"};
        for (size_t i = 0; i < TD_COUNT(FAILURE); i++) {
            json_object_set_new(cells, FAILURE[i],
                                td_json_new_text(td_json_text(result, FAILURE[i])));
        }
        json_object_update_missing(columns, cells);
        json_array_append_new(rows, cells);
    }
    for (size_t line = 0; line <= json_array_size(rows); line++) {
        const char *separator = "";
        const char *column = NULL;
        json_t *unused = NULL;
        json_object_foreach (columns, column, unused) {
            bool plain = !column[strspn(column, "abcdefghijklmnopqrstuvwxyz0123456789_.")];
            td_text_add(out, "%s%s", separator, line == 0 && plain ? column : "");
            if (line == 0 && !plain) {
                add_quoted(out, column);
            }
            td_report_csv_cell(
                out, line == 0 ? NULL : json_object_get(json_array_get(rows, line - 1), column));
            separator = ",";
        }
        td_text_add(out, "\n");
    }
    json_decref(records);
    json_decref(columns);
    json_decref(rows);
}
