/* A comparison: its sides, what differs, and a row for each metric. */
#include "report/views.h"

#include <string.h>

static bool has_item(const json_t *list, const json_t *wanted) {
    bool found = false;
    TD_EACH (item, list) {
        found |= json_equal(item, wanted);
    }
    return found;
}

/* Returns how many there were. */
static size_t show_own_items(td_text *out, const char *lead, const json_t *own,
                             const json_t *other) {
    size_t count = 0;
    TD_EACH (item, own) {
        if (!has_item(other, item)) {
            td_text_add(out, "%s %s", count++ ? "" : lead, td_show_setting(item).text);
        }
    }
    return count;
}

static void show_difference(td_text *out, const json_t *a, const json_t *b) {
    size_t items = 0;
    if (json_is_array(a) && json_is_array(b)) {
        items += show_own_items(out, " only A has", a, b);
        items += show_own_items(out, items ? "; only B has" : " only B has", b, a);
    }
    if (items == 0) {
        td_text_add(out, " %s, then %s", a ? td_show_setting(a).text : "none",
                    b ? td_show_setting(b).text : "none");
    }
    td_text_add(out, "\n");
}

static void show_sides(td_text *out, const json_t *result) {
    TD_EACH (side, td_json_at(result, "sides")) {
        td_text_add(out, "%c        %s, ", side_index ? 'B' : 'A',
                    td_json_text(side, "model.name"));
        td_show_engine(out, td_json_at(side, "engine"));
        td_text_add(out, ",");
        td_show_flags(out, td_json_at(side, "settings"));
        td_text_add(out, td_json_at(side, "id") ? " (%s)\n" : "\n", td_json_text(side, "label"));
    }
    size_t shown = 0;
    TD_EACH (difference, td_json_at(result, "differences")) {
        const char *path = td_json_text(difference, "path");
        /* The lines above have the rest. */
        if (strcmp(path, "settings.rpc") == 0 ||
            !(td_starts_with(path, "settings.") ||
              td_list_has("model.name model.tensor_bytes engine.kind", " ", path))) {
            td_text_add(out, "%s %s:", shown++ ? "        " : "Differs ", path);
            show_difference(out, td_json_at(difference, "a"), td_json_at(difference, "b"));
        }
    }
}

void td_view_comparison(td_text *out, const json_t *results, bool markdown) {
    const json_t *first = json_array_get(results, 0);
    td_text_add(out, markdown ? "```\n" : "");
    show_sides(out, first);
    td_text_add(out, markdown ? "```\n\n" : "\n");
    if (td_json_at(first, "error")) {
        td_show_failure(out, first);
        return;
    }
    bool paired = td_json_at(first, "rounds") != NULL;
    bool gated = td_json_at(first, "gate") != NULL;
    json_t *table =
        json_pack("[[sssss s* s s*]]", "metric", "A", "B", "speed-up of B", "95% interval",
                  paired ? "rounds" : NULL, "<verdict", gated ? "<gate" : NULL);
    TD_EACH (result, results) {
        const char *metric = td_json_text(result, "metric");
        json_t *row = td_table_add_row(table);
        td_table_add_cell(row, "%s", td_metric_name(metric));
        td_table_add_cell(row, "%s",
                          td_show_metric(metric, td_json_at(result, "sides.0.figure")).text);
        td_table_add_cell(row, "%s",
                          td_show_metric(metric, td_json_at(result, "sides.1.figure")).text);
        td_table_add_cell(row, "%s", td_show_ratio(td_json_number(result, "speedup.value")).text);
        td_table_add_cell(row, "%s", td_show_ratio_interval(td_json_at(result, "speedup")).text);
        td_table_add_cell(paired ? row : NULL, "%lld", (long long)td_json_int(result, "rounds"));
        td_table_add_cell(row, "%s", td_json_text(result, "verdict"));
        td_table_add_cell(gated ? row : NULL, "%s", td_json_text(result, "gate"));
    }
    td_table_finish(out, table, markdown);
    if (paired && td_json_at(td_json_find(results, "verdict", "unsure"), "speedup.low")) {
        td_text_add(
            out,
            "\nWhat is unsure may be decided with more time or rounds, or a wider --margin.\n");
    }
}
