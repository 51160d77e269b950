/* One result of profile. */
#include "report/views.h"

#include <math.h>
#include <string.h>

enum { BAR_CELLS = 14, EIGHTHS = 8, LONGEST_OPERATIONS = 6 };

static void add_share_cells(json_t *row, double share, bool with_bar) {
    static const char *const PARTS[] = {" ", "▏", "▎", "▍", "▌", "▋", "▊", "▉", "█"};
    td_table_add_cell(row, "%s", td_show_share(share).text);
    char bar[4 * BAR_CELLS] = "";
    int64_t left = td_round(share * BAR_CELLS * EIGHTHS);
    for (size_t cell = 0, at = 0; cell < BAR_CELLS; cell++, left -= EIGHTHS) {
        at += (size_t)snprintf(bar + at, sizeof bar - at, "%s",
                               PARTS[td_max(0, td_min(left, EIGHTHS))]);
    }
    if (with_bar) {
        td_table_add_cell(row, "%s", bar);
    }
}

static json_t *phases_table(const json_t *result, bool bars) {
    static const struct {
        const char *key, *heading, *unit;
    } COLUMNS[] = {{"tok_s", "tok/s", ""},
                   {"cpu_percent", "CPU", "%"},
                   {"cpu_memory_bytes", "memory", NULL},
                   {"cpu_energy_j", "CPU energy", " J"},
                   {"gpu_utilization_percent", "GPU", "%"},
                   {"gpu_memory_bytes", "GPU memory", NULL},
                   {"gpu_energy_j", "GPU energy", " J"}};
    const json_t *phases = td_json_at(result, "phases");
    json_t *table = json_pack("[[sss s*]]", "Phase", "time", "share", bars ? "" : NULL);
    TD_EACH (phase, phases) {
        json_t *row = td_table_add_row(table);
        double ms = td_json_number(phase, "duration_ms");
        td_table_add_cell(row, "  %s", td_json_text(phase, "phase"));
        td_table_add_cell(row, "%s", isnan(ms) ? "-" : td_label_duration(ms).text);
        add_share_cells(row, ms / td_json_number(result, "total_ms"), bars);
    }
    for (size_t i = 0; i < TD_COUNT(COLUMNS); i++) {
        bool known = false;
        TD_EACH (phase, phases) {
            known |= td_json_at(phase, COLUMNS[i].key) != NULL;
        }
        if (!known) {
            continue;
        }
        td_table_add_cell(json_array_get(table, 0), "%s", COLUMNS[i].heading);
        TD_EACH (phase, phases) {
            double value = td_json_number(phase, COLUMNS[i].key);
            const char *unit = COLUMNS[i].unit;
            td_label label = unit ? td_show_number(value) : td_show_bytes(phase, COLUMNS[i].key);
            td_table_add_cell(json_array_get(table, phase_index + 1), "%s%s",
                              isnan(value) ? "-" : label.text, unit && !isnan(value) ? unit : "");
        }
    }
    return table;
}

static td_label name_group(const json_t *group) {
    td_label label = {"outside the layers"};
    if (td_json_at(group, "op")) {
        return td_show_op(group);
    }
    if (td_json_at(group, "layer")) {
        snprintf(label.text, sizeof label.text, "layer %lld",
                 (long long)td_json_int(group, "layer"));
    } else if (td_json_at(group, "device")) {
        snprintf(label.text, sizeof label.text, "on %s", td_json_text(group, "device"));
    } else if (td_json_at(group, "role")) {
        snprintf(label.text, sizeof label.text, "%s", td_json_text(group, "role"));
        char *gap = strchr(label.text, '_');
        if (gap) {
            *gap = label.text[0] == 'f' ? '-' : ' ';
        }
    }
    return label;
}

/* Times are for one token where the phase goes token by token. */
static void add_groups(json_t *table, const json_t *result, const char *grouping,
                       const json_t *phase, size_t most, bool bars) {
    const char *name = td_json_text(phase, "phase");
    double steps = strcmp(name, "decode") == 0 ? td_json_number(phase, "tokens") : 1;
    json_t *groups = td_json_select(td_json_at(result, grouping), "phase", name);
    for (size_t i = 0; i < json_array_size(groups) && i < most; i++) {
        const json_t *group = json_array_get(groups, i);
        json_t *row = td_table_add_row(table);
        td_table_add_cell(row, "  %s", name_group(group).text);
        td_table_add_cell(row, "%s",
                          td_label_duration(td_json_number(group, "duration_ms") / steps).text);
        add_share_cells(row, td_json_number(group, "share"), bars);
        td_table_add_cell(row, "%s", td_show_number(td_json_number(group, "gb_s")).text);
        td_table_add_cell(row, "%s", td_show_number(td_json_number(group, "gflop_s")).text);
        td_table_add_cell(row, "%s",
                          td_json_at(group, "bound") ? td_json_text(group, "bound") : "-");
        td_table_add_cell(row, "%s", td_show_share(td_json_number(group, "ceiling_share")).text);
    }
    json_decref(groups);
}

/* The terminal gets the longest operations and bars. Markdown gets every group. */
static json_t *groups_table(const json_t *result, const json_t *phase, bool terminal) {
    bool decoding = strcmp(td_json_text(phase, "phase"), "decode") == 0;
    json_t *table =
        json_pack("[[sss s* ssss]]", decoding ? "Decode, a token" : "Prefill", "time", "share",
                  terminal ? "" : NULL, "GB/s", "GFLOP/s", "bound by", "ceiling");
    size_t all = td_json_flag(phase, "swamped") ? 0 : SIZE_MAX;
    const struct {
        const char *grouping;
        size_t most;
    } PARTS[] = {{"by_role", all},
                 {"by_op", terminal && all ? LONGEST_OPERATIONS : all},
                 {"by_device", td_json_at(result, "ceilings.1") || !all ? SIZE_MAX : 0},
                 {"by_layer", terminal ? 0 : all}};
    for (size_t i = 0; i < TD_COUNT(PARTS); i++) {
        if (terminal && json_array_size(table) > 1 && PARTS[i].most > 0) {
            td_table_add_row(table);
        }
        add_groups(table, result, PARTS[i].grouping, phase, PARTS[i].most, terminal);
    }
    return table;
}

static void show_layers(td_text *out, const json_t *result, const json_t *phase) {
    static const char *const HEIGHTS[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    json_t *layers =
        td_json_select(td_json_at(result, "by_layer"), "phase", td_json_text(phase, "phase"));
    if (!td_json_at(layers, "0.layer")) {
        json_array_remove(layers, 0);
    }
    const json_t *longest = NULL;
    double least = INFINITY;
    TD_EACH (layer, layers) {
        double share = td_json_number(layer, "share");
        longest = td_json_number(longest, "share") >= share ? longest : layer;
        least = fmin(least, share);
    }
    double most = td_json_number(longest, "share");
    if (most > 0) {
        td_text_add(out, "\n  layers  ");
        TD_EACH (layer, layers) {
            int64_t height = td_round(7 * td_json_number(layer, "share") / most);
            td_text_add(out, "%s", HEIGHTS[td_max(0, td_min(height, 7))]);
        }
        td_text_add(out, "  %s to %s each, the most in layer %lld\n", td_show_share(least).text,
                    td_show_share(most).text, (long long)td_json_int(longest, "layer"));
    }
    json_decref(layers);
}

static void show_tracing(td_text *out, const json_t *result) {
    td_text_add(out, "Phases are from untraced steps. Tracing added %s to a step",
                td_show_share(td_json_number(result, "trace_overhead")).text);
    double low = td_json_number(result, "trace_overhead_interval.low");
    if (isnan(low)) {
        td_text_add(out, " (from too few steps to be sure)");
    } else {
        td_text_add(out, " (%s to %s)", td_show_share(low).text,
                    td_show_share(td_json_number(result, "trace_overhead_interval.high")).text);
    }
    td_text_add(out, ",\nand operations cover %s of one.\n",
                td_show_share(td_json_number(result, "trace_coverage")).text);
}

void td_view_profile(td_text *out, const json_t *result, bool markdown) {
    td_text_add(out, "%lld tokens in and %lld out take %s.\n\n",
                (long long)td_json_int(result, "input_tokens"),
                (long long)td_json_int(result, "output_tokens"),
                td_label_duration(td_json_number(result, "total_ms")).text);
    td_table_finish(out, phases_table(result, !markdown), markdown);
    TD_EACH (phase, td_json_at(result, "phases")) {
        if (td_json_at(phase, "bytes")) {
            td_text_add(out, "\n");
            td_table_finish(out, groups_table(result, phase, !markdown), markdown);
            if (td_json_flag(phase, "swamped")) {
                td_text_add(
                    out, "\nTracing slowed a device too much to tell its operations apart here.\n");
            } else if (!markdown) {
                show_layers(out, result, phase);
            }
        }
    }
    td_text_add(out, "\n");
    show_tracing(out, result);
    if (td_json_at(result, "findings.0")) {
        td_text_add(out, "\n");
    }
    TD_EACH (finding, td_json_at(result, "findings")) {
        td_text_add(out, "%zu. %s\n   %s\n", finding_index + 1, td_json_text(finding, "message"),
                    td_json_text(finding, "remedy"));
    }
}
