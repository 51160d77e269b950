/* The tables of bench's suites. */
#include "report/views.h"

json_t *td_pool_table(const json_t *result) {
    json_t *table = json_pack("[[sssssssss]]", "Buffers", "size", "plain /s", "pooled /s",
                              "speed-up", "allocations", "reuses", "peak", "hit rate");
    TD_EACH (trial, td_json_at(result, "pool")) {
        json_t *row = td_table_add_row(table);
        td_table_add_cell(row, "  %s", td_json_text(trial, "device"));
        td_table_add_cell(row, "%s", td_show_bytes(trial, "bytes").text);
        static const char *const NUMBERS[] = {"unpooled_per_s.value", "pooled_per_s.value",
                                              "speedup.value"};
        for (size_t i = 0; i < TD_COUNT(NUMBERS); i++) {
            td_table_add_cell(row, "%s", td_show_number(td_json_number(trial, NUMBERS[i])).text);
        }
        static const char *const COUNTS[] = {"statistics.allocations", "statistics.reuses",
                                             "statistics.peak_in_use"};
        for (size_t i = 0; i < TD_COUNT(COUNTS); i++) {
            td_table_add_cell(row, "%lld", (long long)td_json_int(trial, COUNTS[i]));
        }
        td_table_add_cell(row, "%s",
                          td_show_share(td_json_number(trial, "statistics.hit_rate")).text);
    }
    return table;
}

static void show_load(td_text *out, const json_t *result, bool markdown) {
    static const char *const FIGURES[][2] = {{"engine start", "engine_start_ms"},
                                             {"model load", "model_load_ms"},
                                             {"context", "context_ms"},
                                             {"in total", "load_ms"},
                                             {"first inference", "first_infer_ms"},
                                             {"later inferences", "subsequent_infer_ms"}};
    json_t *table =
        json_pack("[[oss]]", td_json_new_format("Load, %s", td_json_text(result, "settings.mode")),
                  "median", "95% interval");
    for (size_t i = 0; i < TD_COUNT(FIGURES); i++) {
        td_add_figure_row(table, FIGURES[i][0], td_json_at(result, FIGURES[i][1]), NULL);
    }
    td_table_finish(out, table, markdown);
    if (td_json_at(result, "inference")) {
        td_text_add(out, "%sAn inference is %lld tokens in and %lld out.\n", markdown ? "\n" : "",
                    (long long)td_json_int(result, "inference.n_prompt"),
                    (long long)td_json_int(result, "inference.n_gen"));
    }
    if (td_json_at(result, "model.vocabulary")) {
        td_text_add(out,
                    "The model has %lld layers, a hidden size of %lld and a vocabulary of %lld.\n",
                    (long long)td_json_int(result, "model.layers"),
                    (long long)td_json_int(result, "model.hidden_size"),
                    (long long)td_json_int(result, "model.vocabulary"));
    }
    if (td_json_at(result, "resident_share")) {
        td_text_add(out, "After eviction, at most %s of its files was in memory.\n",
                    td_show_share(td_json_number(result, "resident_share")).text);
    }
}

static void add_duration_cell(json_t *row, double ms) {
    td_table_add_cell(row, "%s", td_show_duration(ms).text);
}

static void show_generate(td_text *out, const json_t *result, bool markdown) {
    const json_t *runs = td_json_at(result, "generate.runs");
    json_t *table = json_pack("[[sssssssss]]", "Generate", "tokens", "whole tok/s", "engine tok/s",
                              "first token", "sampling", "gap p50", "p90", "p99");
    TD_EACH (run, runs) {
        json_t *row = td_table_add_row(table);
        td_table_add_cell(row, "  temp %s", td_show_setting(td_json_at(run, "temperature")).text);
        td_table_add_cell(row, "%lld", (long long)td_json_int(run, "output_tokens"));
        td_table_add_cell(row, "%s",
                          td_show_value(td_json_at(run, "end_to_end_tok_s"), false).text);
        td_table_add_cell(row, "%s", td_show_value(td_json_at(run, "decode_tok_s"), false).text);
        static const char *const TIMES[] = {"ttft_ms.value", "sampling_ms.value", "gap_ms.p50",
                                            "gap_ms.p90", "gap_ms.p99"};
        for (size_t i = 0; i < TD_COUNT(TIMES); i++) {
            add_duration_cell(row, td_json_number(run, TIMES[i]));
        }
    }
    td_table_finish(out, table, markdown);
    TD_EACH (run, runs) {
        td_text_add(out, "\nAt temperature %s:\n%s",
                    td_show_setting(td_json_at(run, "temperature")).text, markdown ? "\n" : "");
        td_show_text(out, td_json_text(run, "text"), "    ");
    }
}

static void show_tokenizer(td_text *out, const json_t *result, bool markdown) {
    json_t *table = json_pack("[[sssssssss]]", "Tokenizer", "tokens", "encode", "tok/s", "MB/s",
                              "decode", "tok/s", "MB/s", "round trip");
    TD_EACH (text, td_json_at(result, "tokenizer")) {
        json_t *row = td_table_add_row(table);
        td_table_add_cell(row, "  %s", td_json_text(text, "text"));
        td_table_add_cell(row, "%lld", (long long)td_json_int(text, "tokens"));
        const json_t *directions[] = {td_json_at(text, "encode"), td_json_at(text, "decode")};
        for (size_t i = 0; i < TD_COUNT(directions); i++) {
            add_duration_cell(row, td_json_number(directions[i], "call_ms.value"));
            td_table_add_cell(row, "%s",
                              td_show_number(td_json_number(directions[i], "tok_s.value")).text);
            td_table_add_cell(row, "%s",
                              td_show_number(td_json_number(directions[i], "mb_s.value")).text);
        }
        td_table_add_cell(row, td_json_flag(text, "round_trip") ? "same" : "differs");
    }
    td_table_finish(out, table, markdown);
}

static void show_embed(td_text *out, const json_t *result, bool markdown) {
    const json_t *embed = td_json_at(result, "embed");
    json_t *table = json_pack("[[sss]]", "Embed", "median", "95% interval");
    td_add_figure_row(table, "texts", td_json_at(embed, "texts_s"), " /s");
    td_add_figure_row(table, "tokens", td_json_at(embed, "tok_s"), " /s");
    td_table_finish(out, table, markdown);
    td_text_add(
        out, "%sTexts have %s tokens on average, go up to %lld at a time, and give %lld numbers.\n",
        markdown ? "\n" : "",
        td_show_number(td_json_number(embed, "tokens") / td_json_number(embed, "texts")).text,
        (long long)td_json_int(embed, "batch"), (long long)td_json_int(embed, "dimensions"));
}

static const struct {
    const char *key;
    void (*show)(td_text *, const json_t *, bool);
} VIEWS[] = {{"first_infer_ms", show_load},
             {"generate.runs.0", show_generate},
             {"tokenizer.0", show_tokenizer},
             {"embed", show_embed}};

bool td_has_suite_views(const json_t *result) {
    bool found = false;
    for (size_t i = 0; i < TD_COUNT(VIEWS); i++) {
        found |= td_json_at(result, VIEWS[i].key) && !td_json_at(result, "environment");
    }
    return found;
}

void td_view_suites(td_text *out, const json_t *result, bool markdown, bool follows) {
    for (size_t i = 0; i < TD_COUNT(VIEWS); i++) {
        if (td_json_at(result, VIEWS[i].key)) {
            td_text_add(out, follows ? "\n" : "");
            VIEWS[i].show(out, result, markdown);
            follows = true;
        }
    }
}
