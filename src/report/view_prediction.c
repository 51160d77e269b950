/* A prediction's fit, speeds and memory. */
#include "report/views.h"

#include <string.h>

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
                partial                  ? "Partly in RAM, with %s of the weights on the GPU: "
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
                                           {"reserve_bytes", "driver and libraries"},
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
    TD_EACH (device, devices) {
        if (td_json_int(device, "reserve_bytes") > 0 &&
            td_ends_with(td_json_text(device, "reserve_basis"), "stated")) {
            td_text_add(out,
                        "The driver and libraries of %s were not read in full, so a usual figure "
                        "stands in.\n",
                        td_json_text(device, "name"));
        }
    }
    if (td_json_int(memory, "droppable_bytes") > 0) {
        td_text_add(out, "The file's pages add up to %s more, which the system can drop.\n",
                    td_show_bytes(memory, "droppable_bytes").text);
    }
}

static void add_predicted_speeds(json_t *table, const json_t *speeds) {
    size_t first = json_array_size(table);
    td_add_speed_rows(table, speeds);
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
    if (td_json_at(result, "flags")) {
        td_text_add(out, "llama.cpp flags: %s\n", td_json_text(result, "flags"));
    }
}

void td_view_prediction(td_text *out, const json_t *result) {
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
