/* One result of predict or bench, in full. */
#include "report/views.h"

static void show_machine(td_text *out, const json_t *document, const json_t *result) {
    bool remote = td_json_at(result, "http") != NULL;
    const char *hardware[] = {
        remote ? td_json_text(result, "http.url") : td_json_text(document, "machine.cpu.model"),
        td_json_text(result, "imported.gpu"), td_json_text(result, "imported.backends")};
    for (size_t i = 0; i < TD_COUNT(hardware); i++) {
        td_text_add(out, "%s%s", hardware[i], *hardware[i] ? ", " : "");
    }
    td_show_engine(out, td_json_at(document, "engine"));
    TD_EACH (device, td_json_at(result, "devices_used")) {
        td_text_add(out, "%s%s", device_index ? " and " : ", on ", td_json_text(device, ""));
    }
}

void td_show_heading(td_text *out, const json_t *document, const json_t *result) {
    td_text_add(out, "Model    %s", td_json_text(result, "model.name"));
    double parameters = td_json_number(result, "model.parameters");
    if (parameters > 0) {
        const char *architecture = td_json_text(result, "model.architecture");
        bool whole = td_json_at(result, "model.file_bytes") != NULL;
        td_text_add(out, ": %s%s%s parameters, %s", architecture, *architecture ? ", " : "",
                    td_show_parameters(parameters).text,
                    td_show_bytes(result, whole ? "model.file_bytes" : "model.tensor_bytes").text);
    }
    td_text_add(out, "\nOn       ");
    if (td_json_at(result, "hardware")) {
        td_show_hardware(out, td_json_at(result, "hardware"));
    } else {
        show_machine(out, document, result);
    }
    td_text_add(out, "\nFlags   ");
    td_show_all_flags(out, result);
    td_text_add(out, "\n");
}

void td_add_speed_rows(json_t *table, const json_t *speeds) {
    td_add_figure_row(table, "prefill", td_json_at(speeds, "prefill_tok_s"), " tok/s");
    td_add_figure_row(table, "decode", td_json_at(speeds, "decode_tok_s"), " tok/s");
    td_add_figure_row(table, "first token", td_json_at(speeds, "ttft_ms"), NULL);
}

static void add_earlier_prediction(json_t *table, const json_t *result) {
    static const char *const KEYS[] = {"prefill_tok_s", "decode_tok_s", "ttft_ms"};
    const json_t *predicted = td_json_at(result, "predicted");
    if (!predicted) {
        return;
    }
    json_array_append_new(json_array_get(table, 0), json_string("predicted"));
    json_array_append_new(json_array_get(table, 0), json_string("90% interval"));
    for (size_t i = 0, line = 1; i < TD_COUNT(KEYS); i++) {
        json_t *row = td_json_at(result, KEYS[i]) ? json_array_get(table, line++) : NULL;
        bool duration = i + 1 == TD_COUNT(KEYS);
        td_table_add_cell(row, "%s", td_show_value(td_json_at(predicted, KEYS[i]), duration).text);
        td_table_add_cell(row, "%s",
                          td_show_interval(td_json_at(predicted, KEYS[i]), duration).text);
    }
}

static void show_measurement(td_text *out, const json_t *result) {
    json_t *table = json_pack("[[sss]]", "Measured", "median", "95% interval");
    td_add_speed_rows(table, result);
    add_earlier_prediction(table, result);
    td_add_figure_row(table, "prefill, each sequence",
                      td_json_at(result, "per_sequence.prefill_tok_s"), " tok/s");
    td_add_figure_row(table, "decode, each sequence",
                      td_json_at(result, "per_sequence.decode_tok_s"), " tok/s");
    td_add_figure_row(table, "prefill, by the server",
                      td_json_at(result, "http.server_prefill_tok_s"), " tok/s");
    td_add_figure_row(table, "decode, by the server",
                      td_json_at(result, "http.server_decode_tok_s"), " tok/s");
    td_add_figure_row(table, "prefill and decode", td_json_at(result, "combined_tok_s"), " tok/s");
    td_add_figure_row(table, "load",
                      td_json_at(result, "first_infer_ms") ? NULL : td_json_at(result, "load_ms"),
                      NULL);
    json_t *row = td_json_at(result, "peak_rss_bytes") ? td_table_add_row(table) : NULL;
    td_table_add_cell(row, "  peak memory");
    td_table_add_cell(row, "%s", td_show_bytes(result, "peak_rss_bytes").text);
    bool measured = json_array_size(table) > 1;
    if (measured) {
        td_table_finish(out, table, false);
    } else {
        json_decref(table);
    }
    td_view_suites(out, result, false, measured);
    if (td_json_int(result, "http.succeeded") > 0) {
        td_text_add(out, "\n");
        td_view_server(out, result);
    }
}

void td_show_failure(td_text *out, const json_t *result) {
    if (td_json_at(result, "error")) {
        td_text_add(out, "Failed during %s: %s.\n", td_json_text(result, "error.stage"),
                    td_json_text(result, "error.type"));
    }
}

void td_view_model(td_text *out, const json_t *document, const json_t *result) {
    td_show_heading(out, document, result);
    td_text_add(out, "\n");
    if (td_json_at(result, "memory")) {
        td_view_prediction(out, result);
    } else if (td_json_at(result, "environment")) {
        td_view_pipeline(out, result);
    } else {
        show_measurement(out, result);
    }
    td_show_failure(out, result);
}
