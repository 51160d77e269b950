/* Which of the catalog's models fit. */
#include "report/views.h"

#include <string.h>

static void show_this_machine(td_text *out, const json_t *document) {
    const json_t *machine = td_json_at(document, "machine");
    td_text_add(out, "%s, %lld cores, %s of %s free", td_json_text(machine, "cpu.model"),
                (long long)td_json_int(machine, "cpu.usable_cores"),
                td_show_bytes(machine, "memory.usable_bytes").text,
                td_show_bytes(machine, "memory.total_bytes").text);
    td_text_add(out, "\n");
    json_t *gpus = td_json_select(td_json_at(machine, "devices"), "type", "gpu");
    TD_EACH (gpu, gpus) {
        td_text_add(out, "%s with %s free; ", td_json_text(gpu, "description"),
                    td_show_bytes(gpu, "free_bytes").text);
    }
    td_text_add(out, json_array_size(gpus) ? "" : "No GPU in use; ");
    td_show_engine(out, td_json_at(document, "engine"));
    json_decref(gpus);
}

static void show_unused_gpu(td_text *out, const json_t *document) {
    const json_t *card = td_json_at(document, "unused_gpu");
    if (!card) {
        bool unused = td_json_find(td_json_at(document, "warnings"), "code", "gpu_unused") &&
                      !td_json_find(td_json_at(document, "machine.devices"), "type", "gpu");
        td_text_add(out, unused ? "\nThe engine cannot use this machine's GPU, so these speeds are "
                                  "the CPU's alone. 'make gpu' enables it."
                                : "");
        return;
    }
    td_text_add(out, "\nThe engine cannot use this GPU yet, so these are estimates from its "
                     "specifications, and nothing was measured.");
    TD_EACH (name, td_json_at(card, "could_also_be")) {
        td_text_add(out, "%s%s",
                    name_index ? ", " : "\nIts PCI id is also that of: ", td_json_text(name, ""));
    }
    td_text_add(out, "\nFor the CPU alone, run: tokdyno fit -t %lld",
                (long long)td_json_int(document, "machine.cpu.usable_cores"));
}

static json_t *fit_table(const json_t *results) {
    bool full = td_json_at(results, "0.full_context") != NULL;
    json_t *table =
        json_pack("[[sssss s* sss]]", "model", "<quant", "memory", "decode tok/s", "90% interval",
                  full ? "when full" : NULL, "first token", "<tier", "<");
    TD_EACH (result, results) {
        json_t *row = td_table_add_row(table);
        td_table_add_cell(row, "%s", td_json_text(result, "model.id"));
        td_table_add_cell(row, "%s", td_json_text(result, "model.quant"));
        td_table_add_cell(row, "%s", td_show_bytes(result, "memory.total_bytes").text);
        td_table_add_cell(row, "%s", td_show_value(td_json_at(result, "decode_tok_s"), false).text);
        td_table_add_cell(row, "%s",
                          td_show_interval(td_json_at(result, "decode_tok_s"), false).text);
        td_table_add_cell(
            full ? row : NULL, "%s",
            td_show_value(td_json_at(result, "full_context.decode_tok_s"), false).text);
        td_table_add_cell(row, "%s", td_show_value(td_json_at(result, "ttft_ms"), true).text);
        td_table_add_cell(row, "%s", td_json_text(result, "tier"));
        td_table_add_cell(row,
                          strcmp(td_json_text(result, "fit"), "partial") == 0 ? "%s on the GPU"
                          : strcmp(td_json_text(result, "fit"), "no") == 0    ? "does not fit%.0s"
                                                                              : "%.0s",
                          td_show_share(td_json_number(result, "memory.gpu_share")).text);
    }
    return table;
}

void td_view_fit(td_text *out, const json_t *document, bool markdown) {
    static const char *const REASONS[][2] = {{"too_large", "too large"},
                                             {"too_slow", "too slow"},
                                             {"too_short", "trained for a shorter context"},
                                             {"no_quant", "not in that quant"}};
    const json_t *results = td_json_at(document, "results");
    if (td_json_at(document, "hardware")) {
        td_show_hardware(out, td_json_at(document, "hardware"));
    } else {
        show_this_machine(out, document);
    }
    show_unused_gpu(out, document);
    td_text_add(out, "\n\n");
    if (json_array_size(results) > 0) {
        td_table_finish(out, fit_table(results), markdown);
        td_text_add(out, "\nWith a context of %lld tokens, and a prompt of %lld.%s\n",
                    (long long)td_json_int(results, "0.settings.n_ctx"),
                    (long long)td_json_int(results, "0.settings.n_prompt"),
                    td_json_at(document, "hardware")
                        ? ""
                        : " Derived speeds are scaled from a few rehearsals here.");
    }
    bool any = false;
    for (size_t i = 0; i < TD_COUNT(REASONS); i++) {
        size_t count = json_array_size(td_json_at(td_json_at(document, "left_out"), REASONS[i][0]));
        if (count > 0) {
            td_text_add(out, "%s%zu %s", any ? ", " : "Left out: ", count, REASONS[i][1]);
        }
        any |= count > 0;
    }
    td_text_add(out, any ? ".\n" : "");
    if (td_json_at(document, "next")) {
        td_text_add(out, markdown ? "\nNext: `%s`\n" : "\nNext: %s\n",
                    td_json_text(document, "next"));
    } else {
        td_text_add(out, "No model is left. Lower -c or --min-speed.\n");
    }
}
