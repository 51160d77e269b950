/* Results on a server: one in full, or several as a table of loads. */
#include "report/views.h"

#include <stdlib.h>
#include <string.h>

static void add_duration(json_t *row, const json_t *holder, const char *path) {
    td_table_add_cell(row, "%s", td_show_duration(td_json_number(holder, path)).text);
}

static void add_number(json_t *row, const json_t *holder, const char *path) {
    td_table_add_cell(row, "%s", td_show_number(td_json_number(holder, path)).text);
}

/* Like "misses --goal-ttft", or nothing without a goal. */
static void add_goal_outcome(td_text *out, const json_t *http) {
    td_text_add(out, td_json_flag(http, "meets_goal") ? "meets the goal" : "");
    TD_EACH (goal, td_json_at(http, "missed_goals")) {
        const char *name = td_json_text(goal, "");
        td_text_add(out, "%s", goal_index ? ", " : "misses ");
        td_text_add(out, strcmp(name, "failures") == 0 ? "the goal by its %s" : "--goal-%s", name);
    }
}

void td_view_server(td_text *out, const json_t *result) {
    static const char *const LATENCIES[][2] = {{"ttft_ms", "first token"},
                                               {"first_answer_ms", "first of the answer"},
                                               {"token_ms", "each later token"},
                                               {"latency_ms", "whole request"}};
    static const char *const RANKS[] = {"p50", "p90", "p99"};
    const json_t *http = td_json_at(result, "http");
    json_t *table = json_pack("[[ssss]]", "Latency", RANKS[0], RANKS[1], RANKS[2]);
    for (size_t i = 0; i < TD_COUNT(LATENCIES); i++) {
        const json_t *spread = td_json_at(http, LATENCIES[i][0]);
        json_t *row = spread && (i != 1 || !json_equal(spread, td_json_at(http, "ttft_ms")))
                          ? td_table_add_row(table)
                          : NULL;
        td_table_add_cell(row, "  %s", LATENCIES[i][1]);
        for (size_t rank = 0; rank < TD_COUNT(RANKS); rank++) {
            add_duration(row, spread, RANKS[rank]);
        }
    }
    td_table_finish(out, table, false);
    td_text_add(out, "%lld of %lld requests succeeded, %s a second",
                (long long)td_json_int(http, "succeeded"), (long long)td_json_int(http, "requests"),
                td_show_number(td_json_number(http, "requests_s")).text);
    if (td_json_at(http, "output_tok_s")) {
        td_text_add(out, ", with %s tok/s in all.\nEach had %s%s tokens in",
                    td_show_number(td_json_number(http, "output_tok_s")).text,
                    !td_json_at(http, "input_tokens")        ? "an "
                    : td_json_flag(http, "tokens_estimated") ? "an estimated "
                                                             : "",
                    td_json_at(http, "input_tokens")
                        ? td_show_amount(td_json_number(http, "input_tokens")).text
                        : "unknown number of");
        if (td_json_at(http, "cached_tokens")) {
            td_text_add(out, ", %s of them cached,",
                        td_show_amount(td_json_number(http, "cached_tokens")).text);
        }
        td_text_add(out, " and %s out", td_show_amount(td_json_number(http, "output_tokens")).text);
    }
    const char *separator = ".\nFailed: ";
    const char *kind = NULL;
    json_t *count = NULL;
    json_object_foreach (td_json_at(http, "failures"), kind, count) {
        td_text_add(out, "%s%lld %s", separator, (long long)json_integer_value(count), kind);
        separator = ", ";
    }
    td_text_add(out, td_json_at(http, "missed_goals.0") ? ".\nIt " : "");
    add_goal_outcome(out, td_json_at(http, "missed_goals.0") ? http : NULL);
    td_text_add(out, ".\n");
}

void td_add_server_headings(json_t *heading) {
    json_t *headings =
        json_pack("[ssssssssss]", "requests/s", "total tok/s", "prefill tok/s", "decode tok/s",
                  "first token", "p90", "p99", "request p99", "failed", "<note");
    json_array_extend(heading, headings);
    json_decref(headings);
}

void td_add_server_outcome(json_t *row, const json_t *result) {
    static const char *const NUMBERS[] = {"http.requests_s", "http.output_tok_s",
                                          "prefill_tok_s.value", "decode_tok_s.value"};
    static const char *const DURATIONS[] = {"http.ttft_ms.p50", "http.ttft_ms.p90",
                                            "http.ttft_ms.p99", "http.latency_ms.p99"};
    for (size_t i = 0; i < TD_COUNT(NUMBERS); i++) {
        add_number(row, result, NUMBERS[i]);
    }
    for (size_t i = 0; i < TD_COUNT(DURATIONS); i++) {
        add_duration(row, result, DURATIONS[i]);
    }
    td_table_add_cell(row, "%s",
                      td_show_amount(td_json_number(result, "http.requests") -
                                     td_json_number(result, "http.succeeded"))
                          .text);
    td_text note = {0};
    td_text_add(&note, "%s", td_json_text(result, "error.type"));
    add_goal_outcome(&note, note.length ? NULL : td_json_at(result, "http"));
    td_table_add_cell(row, "%s", note.length ? note.data : "");
    free(td_text_finish(&note));
}

void td_view_highest_loads(td_text *out, const json_t *document) {
    const json_t *loads = td_json_at(document, "highest_loads");
    TD_EACH (load, loads) {
        td_text_add(out, load_index ? "" : "\n");
        if (json_array_size(loads) > 1) {
            td_text_add(out, "%s", td_json_text(load, "model"));
            td_show_flags(out, td_json_at(load, "settings"));
            td_text_add(out, ": ");
        }
        const char *key = td_json_at(load, "rate") ? "rate" : "concurrency";
        if (td_json_at(load, key)) {
            td_text_add(out, "The highest load tried that meets the goal is --%s %s.\n", key,
                        td_show_amount(td_json_number(load, key)).text);
        } else {
            td_text_add(out, "No load that was tried meets the goal.\n");
        }
    }
}
