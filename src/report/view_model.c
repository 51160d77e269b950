/* One result of predict or bench, in full. */
#include "report/views.h"

#include <string.h>

static void show_machine(td_text *out, const json_t *document, const json_t *result) {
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
}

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
    if (td_json_at(result, "hardware")) {
        td_show_hardware(out, td_json_at(result, "hardware"));
    } else {
        show_machine(out, document, result);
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
    bool elsewhere = td_json_at(result, "hardware") != NULL;
    bool partial = strcmp(fit, "partial") == 0;
    td_text_add(out,
                partial                  ? "Fits, with %s of the weights on the GPU: "
                : strcmp(fit, "no") == 0 ? "Does not fit: %.0s"
                                         : "Fits: %.0s",
                td_show_share(td_json_number(memory, "gpu_share")).text);
    const json_t *judged = elsewhere ? NULL : overflowing_device(memory);
    if (judged) {
        td_text_add(out, "on %s it ", td_json_text(judged, "name"));
    }
    judged = judged ? judged : memory;
    /* The usable memory of other hardware is its cards' alone. */
    int64_t in_ram =
        td_max(0, td_json_int(elsewhere ? td_json_find(td_json_at(memory, "devices"), "name", "CPU")
                                        : NULL,
                              "total_bytes"));
    td_text_add(out, "needs %s of the %s usable",
                td_label_bytes(td_json_int(judged, "total_bytes") - in_ram).text,
                td_show_bytes(judged, "usable_bytes").text);
    td_text_add(out, in_ram ? ", and %s of RAM." : ".", td_label_bytes(in_ram).text);
    long long largest = td_json_int(memory, "max_context");
    if (largest > 0) {
        td_text_add(out,
                    largest == td_json_int(result, "model.trained_context")
                        ? " Its whole context of %lld tokens fits."
                    : partial ? " The largest context with these flags is %lld."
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

static void add_predicted_speeds(json_t *table, const json_t *speeds) {
    size_t first = json_array_size(table);
    add_speeds(table, speeds);
    for (size_t i = first; i < json_array_size(table); i++) {
        json_t *row = json_array_get(table, i);
        td_table_add_cell(row, "%s",
                          td_json_text(speeds, strstr(td_json_text(row, "0"), "decode")
                                                   ? "tiers.decode"
                                                   : "tiers.prefill"));
    }
}

static const char *describe_basis(const json_t *result) {
    static const char *const BASES[][2] = {{"matmul", "Rough projection"},
                                           {"history", "Measured earlier"},
                                           {"rehearsal+history", "Rehearsed, corrected by bench"},
                                           {"published", "Published"},
                                           {"calibrated", "From other results on it"},
                                           {"specifications", "From its specifications"}};
    for (size_t i = 0; i < TD_COUNT(BASES); i++) {
        if (strcmp(td_json_text(result, "basis"), BASES[i][0]) == 0) {
            return BASES[i][1];
        }
    }
    return td_json_int(result, "rehearsal.timed") == 0 ? "Rehearsed earlier" : "Rehearsed";
}

static void show_grounds(td_text *out, const json_t *result) {
    if (td_json_at(result, "bandwidth_efficiency")) {
        td_text_add(out, "A token reads %s of weights, and decode reaches %s of the bandwidth.\n",
                    td_show_bytes(result, "active_bytes").text,
                    td_show_share(td_json_number(result, "bandwidth_efficiency")).text);
    }
    if (td_json_at(result, "hardware") && strcmp(td_json_text(result, "fit"), "partial") == 0) {
        td_text_add(out, "The RAM is taken to read %s GB/s; --ram-bandwidth changes that.\n",
                    td_show_amount(td_json_number(result, "hardware.ram_bandwidth_gbs")).text);
    }
    TD_EACH (id, td_json_at(result, "history_ids")) {
        td_text_add(out, "%s %lld", id_index ? "" : "It rests on: tokdyno history",
                    (long long)json_integer_value(id));
    }
    td_text_add(out, td_json_at(result, "history_ids") ? "\n" : "");
    td_text_add(out, td_json_at(result, "flags") ? "llama.cpp flags: %s\n" : "",
                td_json_text(result, "flags"));
}

static void show_prediction(td_text *out, const json_t *result) {
    show_fit(out, result);
    if (td_json_at(result, "tier")) {
        bool rough = strcmp(td_json_text(result, "basis"), "matmul") == 0;
        json_t *table =
            json_pack("[[ssss]]", describe_basis(result), "", rough ? "" : "90% interval", "<tier");
        add_predicted_speeds(table, result);
        const json_t *full = td_json_at(result, "full_context");
        if (td_json_int(full, "n_depth") > 0) {
            td_table_add_cell(td_table_add_row(table), "After %lld tokens",
                              (long long)td_json_int(full, "n_depth"));
            add_predicted_speeds(table, full);
        }
        td_table_finish(out, table, false);
        show_grounds(out, result);
        td_text_add(out, "\n");
    }
    if (td_json_at(result, "memory.total_bytes")) {
        show_memory(out, td_json_at(result, "memory"));
    }
    td_view_explanation(out, result);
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
    add_speeds(table, result);
    add_earlier_prediction(table, result);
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
