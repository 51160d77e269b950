/* The catalog's lists. */
#include "report/views.h"

void td_view_catalog_models(td_text *out, const json_t *document, bool markdown) {
    json_t *table = json_pack("[[sssssss]]", "id", "<architecture", "parameters", "active",
                              "context", "size", "<in");
    TD_EACH (model, td_json_at(document, "results")) {
        json_t *row = td_table_add_row(table);
        td_table_add_cell(row, "%s", td_json_text(model, "id"));
        td_table_add_cell(row, "%s", td_json_text(model, "architecture"));
        td_table_add_cell(row, "%s", td_show_parameters(td_json_number(model, "parameters")).text);
        td_table_add_cell(row, "%s",
                          td_show_parameters(td_json_number(model, "active_parameters")).text);
        td_table_add_cell(row, "%lld", (long long)td_json_int(model, "trained_context"));
        td_table_add_cell(row, "%s", td_show_bytes(model, "file_bytes").text);
        td_table_add_cell(row, "%s", td_json_text(model, "quant"));
    }
    td_table_finish(out, table, markdown);
}

void td_view_catalog_devices(td_text *out, const json_t *document, bool markdown) {
    json_t *table = json_pack("[[ssssssss]]", "id", "<name", "<kind", "<back end", "GB", "GB/s",
                              "TFLOPS", "results");
    TD_EACH (device, td_json_at(document, "results")) {
        json_t *row = td_table_add_row(table);
        static const char *const TEXTS[] = {"id", "name", "form_factor", "backend"};
        static const char *const NUMBERS[] = {"memory_gb", "bandwidth_gbs", "fp16_tflops",
                                              "published_results"};
        for (size_t i = 0; i < TD_COUNT(TEXTS); i++) {
            td_table_add_cell(row, "%s", td_json_text(device, TEXTS[i]));
        }
        for (size_t i = 0; i < TD_COUNT(NUMBERS); i++) {
            td_table_add_cell(row, "%s", td_show_amount(td_json_number(device, NUMBERS[i])).text);
        }
    }
    td_table_finish(out, table, markdown);
}
