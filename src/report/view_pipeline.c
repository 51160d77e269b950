/* Results of transformers.js: one in full, or several in a table. */
#include "report/views.h"

void td_view_pipeline(td_text *out, const json_t *result) {
    static const char *const FIGURES[][3] = {{"load", "load_ms", NULL},
                                             {"  download", "download_ms", NULL},
                                             {"  initialization", "init_ms", NULL},
                                             {"first inference", "first_infer_ms", NULL},
                                             {"later inferences", "subsequent_infer_ms", NULL},
                                             {"first token", "ttft_ms", NULL},
                                             {"prefill", "prefill_tok_s", " tok/s"},
                                             {"decode", "decode_tok_s", " tok/s"}};
    json_t *table = json_pack(
        "[[osss]]", td_json_new_format("Pipeline, %s", td_json_text(result, "settings.mode")),
        "median", "95% interval", "p90");
    for (size_t i = 0; i < TD_COUNT(FIGURES); i++) {
        const json_t *figure = td_json_at(result, FIGURES[i][1]);
        double tail = td_json_number(figure, "p90");
        td_add_figure_row(table, FIGURES[i][0], figure, FIGURES[i][2]);
        td_table_add_cell(figure ? json_array_get(table, json_array_size(table) - 1) : NULL, "%s",
                          (FIGURES[i][2] ? td_show_number : td_label_duration)(tail).text);
    }
    td_table_finish(out, table, false);
    const json_t *environment = td_json_at(result, "environment");
    td_text_add(out, "Each load downloaded %s, over loopback.\nIt ran in %s",
                td_json_int(result, "download_bytes") > 0
                    ? td_show_bytes(result, "download_bytes").text
                    : "nothing",
                td_json_text(environment, "user_agent"));
    if (td_json_at(environment, "adapter")) {
        td_text_add(out, ", on %s %s", td_json_text(environment, "adapter.vendor"),
                    td_json_text(environment, "adapter.architecture"));
    }
    td_text_add(out, ".\n");
}

void td_add_pipeline_headings(json_t *heading) {
    json_t *headings = json_pack("[sssssss]", "load", "first inference", "later inferences", "p90",
                                 "first token", "decode tok/s", "<note");
    json_array_extend(heading, headings);
    json_decref(headings);
}

void td_add_pipeline_outcome(json_t *row, const json_t *result) {
    static const char *const DURATIONS[] = {"load_ms.value", "first_infer_ms.value",
                                            "subsequent_infer_ms.value", "subsequent_infer_ms.p90",
                                            "ttft_ms.value"};
    for (size_t i = 0; i < TD_COUNT(DURATIONS); i++) {
        td_table_add_cell(row, "%s", td_show_duration(td_json_number(result, DURATIONS[i])).text);
    }
    td_table_add_cell(row, "%s", td_show_value(td_json_at(result, "decode_tok_s"), false).text);
    td_table_add_cell(row, "%s",
                      td_json_flag(result, "environment.adapter.software")
                          ? "software adapter"
                          : td_json_text(result, "error.type"));
}
