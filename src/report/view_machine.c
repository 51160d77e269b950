#include "report/views.h"

#include <string.h>

static void add_list(td_text *out, const json_t *names) {
    TD_EACH (name, names) {
        td_text_add(out, "%s%s", name_index ? " " : "", td_json_text(name, ""));
    }
}

static void show_cpu(td_text *out, const json_t *cpu) {
    long long cores = td_json_int(cpu, "physical_cores");
    long long weak = td_json_int(cpu, "efficiency_cores");
    long long usable = td_json_int(cpu, "usable_cores");
    td_text_add(out, "CPU      %s\nCores    %lld", td_json_text(cpu, "model"), cores);
    if (weak > 0) {
        td_text_add(out, " (%lld performance, %lld efficiency)", cores - weak, weak);
    }
    td_text_add(out, ", %lld threads", (long long)td_json_int(cpu, "logical_cpus"));
    if (usable < cores) {
        td_text_add(out, "; affinity allows %lld", usable);
    }
    if (td_json_at(cpu, "quota_cores")) {
        td_text_add(out, "; the quota is %s",
                    td_label_number(td_json_number(cpu, "quota_cores")).text);
    }
    td_text_add(out, "\nCaches   L1d %s, L2 %s, L3 %s, over all cores\nVectors  ",
                td_show_bytes(cpu, "l1d_bytes").text, td_show_bytes(cpu, "l2_bytes").text,
                td_show_bytes(cpu, "l3_bytes").text);
    add_list(out, td_json_at(cpu, "extensions"));
    td_text_add(out, "\n");
}

static void show_memory(td_text *out, const json_t *memory) {
    td_text_add(out, "Memory   %s usable of %s%s", td_show_bytes(memory, "usable_bytes").text,
                td_show_bytes(memory, "total_bytes").text,
                td_json_flag(memory, "unified") ? ", unified" : "");
    static const char *const EXTRAS[][2] = {{"limit_bytes", "cgroup limit"},
                                            {"wired_limit_bytes", "GPU wired limit"},
                                            {"swap_used_bytes", "swap in use"}};
    for (size_t i = 0; i < TD_COUNT(EXTRAS); i++) {
        if (td_json_int(memory, EXTRAS[i][0]) > 0) {
            td_text_add(out, "; %s %s", EXTRAS[i][1], td_show_bytes(memory, EXTRAS[i][0]).text);
        }
    }
    td_text_add(out, "\n");
}

json_t *td_ceilings_table(const json_t *document) {
    json_t *table = json_pack("[[sssssss]]", "Ceilings", "threads", "read GB/s", "FP32 GFLOP/s",
                              "int8 GOP/s", "method", "from");
    TD_EACH (result, td_json_at(document, "results")) {
        TD_EACH (ceilings, td_json_at(result, "ceilings")) {
            json_t *row = td_table_add_row(table);
            td_table_add_cell(row, "%s", td_json_text(ceilings, "device"));
            td_table_add_cell(row,
                              strcmp(td_json_text(ceilings, "device"), "CPU") == 0 ? "%lld" : "-",
                              (long long)td_json_int(result, "settings.n_threads"));
            static const char *const RATES[] = {"read_gb_s", "fp32_gflop_s", "int8_gop_s"};
            for (size_t i = 0; i < TD_COUNT(RATES); i++) {
                double rate = td_json_number(ceilings, RATES[i]);
                td_table_add_cell(row, "%s", rate > 0 ? td_label_number(rate).text : "-");
            }
            td_table_add_cell(row, "%s", td_json_text(ceilings, "method"));
            td_table_add_cell(row, "%s", td_json_flag(ceilings, "cached") ? "cache" : "now");
        }
    }
    return table;
}

static size_t show_findings(td_text *out, const json_t *warnings) {
    TD_EACH (warning, warnings) {
        td_text_add(out, "- %s\n", td_json_text(warning, "message"));
        if (td_json_at(warning, "remedy")) {
            td_text_add(out, "  %s\n", td_json_text(warning, "remedy"));
        }
    }
    return json_array_size(warnings);
}

void td_view_machine(td_text *out, const json_t *document) {
    const json_t *machine = td_json_at(document, "machine");
    show_cpu(out, td_json_at(machine, "cpu"));
    show_memory(out, td_json_at(machine, "memory"));
    td_text_add(out, "System   %s, kernel %s, %s\nEngine   ", td_json_text(machine, "os.name"),
                td_json_text(machine, "os.kernel"), td_json_text(machine, "os.architecture"));
    td_show_engine(out, td_json_at(document, "engine"));
    td_text_add(out, "; back ends: ");
    add_list(out, td_json_at(document, "engine.backends"));
    td_text_add(out, "\n");
    TD_EACH (device, td_json_at(machine, "devices")) {
        td_text_add(out, "%-8s %s: %s", device_index ? "" : "Devices", td_json_text(device, "name"),
                    td_json_text(device, "description"));
        if (td_json_at(device, "total_bytes")) {
            td_text_add(out, ", %s free of %s", td_show_bytes(device, "free_bytes").text,
                        td_show_bytes(device, "total_bytes").text);
        }
        td_text_add(out, "\n");
    }
    td_text_add(out, "\n");
    json_t *table = td_ceilings_table(document);
    td_table_finish(out, table, false);
    td_text_add(out, "\n");
    size_t findings = show_findings(out, td_json_at(document, "warnings"));
    TD_EACH (result, td_json_at(document, "results")) {
        findings += show_findings(out, td_json_at(result, "warnings"));
    }
    if (findings == 0) {
        td_text_add(out, "Nothing was found that holds this machine back.\n");
    }
}
