/* One result of predict or bench, in full. */
#include "report/views.h"

#include <string.h>

void td_show_heading(td_text *out, const json_t *document, const json_t *result) {
    td_text_add(out, "Model    %s", td_json_text(result, "model.name"));
    double parameters = td_json_number(result, "model.parameters");
    if (parameters > 0) {
        const char *architecture = td_json_text(result, "model.architecture");
        bool whole = td_json_at(result, "model.file_bytes") != NULL;
        td_text_add(out, ": %s%s%s%s parameters, %s", architecture, *architecture ? ", " : "",
                    td_label_number(parameters / (parameters < 1e9 ? 1e6 : 1e9)).text,
                    parameters < 1e9 ? "M" : "B",
                    td_show_bytes(result, whole ? "model.file_bytes" : "model.tensor_bytes").text);
    }
    td_text_add(out, "\nOn       ");
    const char *hardware[] = {td_json_text(document, "machine.cpu.model"),
                              td_json_text(result, "imported.gpu"),
                              td_json_text(result, "imported.backends")};
    for (size_t i = 0; i < TD_COUNT(hardware); i++) {
        td_text_add(out, "%s%s", hardware[i], *hardware[i] ? ", " : "");
    }
    td_show_engine(out, td_json_at(document, "engine"));
    TD_EACH (device, td_json_at(result, "devices_used")) {
        td_text_add(out, "%s%s", device_index ? " and " : ", on ", td_json_text(device, ""));
    }
    td_text_add(out, "\nFlags   ");
    td_show_all_flags(out, result);
    td_text_add(out, "\n");
}

/* Where there are several devices, room on one does not help another. */
static const json_t *overflowing_device(const json_t *memory) {
    TD_EACH (device, td_json_at(memory, "devices.1") ? td_json_at(memory, "devices") : NULL) {
        if (td_json_number(device, "total_bytes") > td_json_number(device, "usable_bytes")) {
            return device;
        }
    }
    return NULL;
}

static void show_fit(td_text *out, const json_t *result) {
    const json_t *memory = td_json_at(result, "memory");
    const char *fit = td_json_text(result, "fit");
    if (!td_json_at(memory, "total_bytes")) {
        td_text_add(out, "%s: the weights alone need %s of %s.\n\n",
                    *fit ? "Does not fit" : "Fit unknown",
                    td_show_bytes(memory, "weights_bytes").text,
                    td_show_bytes(memory, "usable_bytes").text);
        return;
    }
    const char *verdict = strcmp(fit, "partial") == 0 ? "Fits, partly on the GPU" : "Fits";
    td_text_add(out, "%s: ", strcmp(fit, "no") == 0 ? "Does not fit" : verdict);
    const json_t *judged = overflowing_device(memory);
    if (judged) {
        td_text_add(out, "on %s it ", td_json_text(judged, "name"));
    }
    judged = judged ? judged : memory;
    td_text_add(out, "needs %s of the %s usable.", td_show_bytes(judged, "total_bytes").text,
                td_show_bytes(judged, "usable_bytes").text);
    long long largest = td_json_int(memory, "max_context");
    if (largest > 0) {
        td_text_add(out,
                    largest == td_json_int(result, "model.trained_context")
                        ? " Its whole context of %lld tokens fits."
                        : " The largest context that fits is %lld.",
                    largest);
    }
    td_text_add(out, "\n\n");
}

static void show_memory(td_text *out, const json_t *memory) {
    static const char *const KINDS[][2] = {{"weights_bytes", "weights"},
                                           {"kv_bytes", "KV cache"},
                                           {"state_bytes", "recurrent state"},
                                           {"compute_bytes", "compute buffers"},
                                           {"overhead_bytes", "engine and vocabulary"},
                                           {"untouched_bytes", "less what is never touched"},
                                           {"total_bytes", "must stay resident"},
                                           {"usable_bytes", "usable"}};
    const json_t *devices = td_json_at(memory, "devices");
    json_t *table = json_array();
    json_t *heading = td_table_add_row(table);
    td_table_add_cell(heading, "Memory");
    TD_EACH (device, devices) {
        td_table_add_cell(heading, "%s", td_json_text(device, "name"));
    }
    for (size_t i = 0; i < TD_COUNT(KINDS); i++) {
        json_t *row = td_json_int(memory, KINDS[i][0]) > 0 ? td_table_add_row(table) : NULL;
        td_table_add_cell(row, "  %s", KINDS[i][1]);
        TD_EACH (device, devices) {
            td_table_add_cell(row, "%s", td_show_bytes(device, KINDS[i][0]).text);
        }
    }
    td_table_finish(out, table, false);
    if (td_json_int(memory, "droppable_bytes") > 0) {
        td_text_add(out, "The file's pages add up to %s more, which the system can drop.\n",
                    td_show_bytes(memory, "droppable_bytes").text);
    }
}

static void add_speeds(json_t *table, const json_t *speeds) {
    td_add_figure_row(table, "prefill", td_json_at(speeds, "prefill_tok_s"), " tok/s");
    td_add_figure_row(table, "decode", td_json_at(speeds, "decode_tok_s"), " tok/s");
    td_add_figure_row(table, "first token", td_json_at(speeds, "ttft_ms"), NULL);
}

static void show_prediction(td_text *out, const json_t *result) {
    show_fit(out, result);
    if (td_json_at(result, "tier")) {
        bool rehearsed = td_json_at(result, "rehearsal") != NULL;
        const char *how =
            td_json_int(result, "rehearsal.timed") == 0 ? "Rehearsed earlier" : "Rehearsed";
        json_t *table = json_pack("[[sss]]", rehearsed ? how : "Rough projection", "",
                                  rehearsed ? "90% interval" : "");
        add_speeds(table, result);
        const json_t *full = td_json_at(result, "full_context");
        if (td_json_int(full, "n_depth") > 0) {
            td_table_add_cell(td_table_add_row(table), "After %lld tokens",
                              (long long)td_json_int(full, "n_depth"));
            add_speeds(table, full);
        }
        td_table_finish(out, table, false);
        td_text_add(out, "\n");
    }
    if (td_json_at(result, "memory.total_bytes")) {
        show_memory(out, td_json_at(result, "memory"));
    }
}

static void show_measurement(td_text *out, const json_t *result) {
    json_t *table = json_pack("[[sss]]", "Measured", "median", "95% interval");
    add_speeds(table, result);
    td_add_figure_row(table, "prefill, each sequence",
                      td_json_at(result, "per_sequence.prefill_tok_s"), " tok/s");
    td_add_figure_row(table, "decode, each sequence",
                      td_json_at(result, "per_sequence.decode_tok_s"), " tok/s");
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
        show_prediction(out, result);
    } else {
        show_measurement(out, result);
    }
    td_show_failure(out, result);
}
