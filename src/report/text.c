/* The formats for people: the terminal's, Markdown, and the warnings. */
#include "report/report.h"
#include "report/views.h"

#include <string.h>

static bool is_machine(const json_t *document) {
    return strcmp(td_json_text(document, "kind"), "machine") == 0;
}

void td_report_text(td_text *out, json_t *document) {
    if (is_machine(document)) {
        td_view_machine(out, document);
    } else if (json_array_size(td_json_at(document, "results")) == 1) {
        td_view_model(out, document, td_json_at(document, "results.0"));
    } else {
        json_t *table = td_results_table(document);
        td_table_write(out, table, "", true);
        json_decref(table);
    }
}

void td_report_markdown(td_text *out, json_t *document) {
    json_t *table = is_machine(document) ? td_ceilings_table(document) : td_results_table(document);
    td_table_write_markdown(out, table);
    json_decref(table);
}

static void add_new_warnings(td_text *out, const json_t *warnings, json_t *seen) {
    TD_EACH (warning, warnings) {
        const char *message = td_json_text(warning, "message");
        const char *remedy = td_json_text(warning, "remedy");
        if (!json_object_get(seen, message)) {
            json_object_set_new(seen, message, json_true());
            td_text_add(out, "warning: %s%s%s\n", message, *remedy ? " " : "", remedy);
        }
    }
}

void td_report_warnings(td_text *out, json_t *document) {
    json_t *seen = json_object();
    add_new_warnings(out, td_json_at(document, "warnings"), seen);
    TD_EACH (result, td_json_at(document, "results")) {
        add_new_warnings(out, td_json_at(result, "warnings"), seen);
        if (td_json_at(result, "error")) {
            td_text_add(out, "error: %s: %s\n", td_json_text(result, "model.name"),
                        td_json_text(result, "error.message"));
        }
    }
    json_decref(seen);
}
