/* The arithmetic behind a prediction for other hardware. */
#include "report/views.h"

#include <string.h>

static void show_terms(td_text *out, const json_t *account, const char *phase) {
    static const char *const TERMS[][2] = {{"weights", "reading the weights"},
                                           {"arithmetic", "arithmetic on the weights"},
                                           {"context", "attention and state"},
                                           {"overhead", "fixed cost of the layers"},
                                           {"transfer", "transfers between devices"}};
    json_t *table = json_pack("[[s+s]]", phase, ", one token", "ms");
    for (size_t i = 0; i < TD_COUNT(TERMS); i++) {
        double ms = td_json_number(td_json_at(account, "terms_ms"), TERMS[i][0]);
        json_t *row = ms > 0 ? td_table_add_row(table) : NULL;
        td_table_add_cell(row, "  %s", TERMS[i][1]);
        td_table_add_cell(row, "%s", td_label_number(ms).text);
    }
    json_t *row = td_table_add_row(table);
    td_table_add_cell(row, "  from the specifications");
    td_table_add_cell(row, "%s", td_label_number(td_json_number(account, "token_ms")).text);
    double factor = td_json_number(account, "factor");
    row = factor != 1 ? td_table_add_row(table) : NULL;
    td_table_add_cell(row, "  times %s, from published results", td_label_number(factor).text);
    td_table_add_cell(row, "%s",
                      td_label_number(factor * td_json_number(account, "token_ms")).text);
    td_table_finish(out, table, false);
    TD_EACH (stage, td_json_at(account, "stages")) {
        td_text_add(out, "  %lld layers at %s GB/s: %s of weights, %s of context, %s GFLOP\n",
                    (long long)td_json_int(stage, "layers"),
                    td_show_amount(td_json_number(stage, "bandwidth_gbs")).text,
                    td_show_bytes(stage, "active_bytes").text,
                    td_show_bytes(stage, "context_bytes").text,
                    td_show_number(td_json_number(stage, "flops") / 1e9).text);
    }
}

static void show_sources(td_text *out, const json_t *account) {
    const json_t *sources = td_json_at(account, "sources");
    if (json_array_size(sources) == 0) {
        td_text_add(out, "  No published result on this hardware applies. The rates are fitted to "
                         "those on others.\n");
        return;
    }
    td_text_add(out, "  Published results, %zu of the %lld used:\n", json_array_size(sources),
                (long long)td_json_int(account, "results_used"));
    json_t *table = json_pack("[[ssssssss]]", "  model", "cards", "tokens", "depth", "-fa", "tok/s",
                              "<build", "<source");
    TD_EACH (source, sources) {
        json_t *row = td_table_add_row(table);
        td_table_add_cell(row, "  %s %s", td_json_text(source, "model"),
                          td_json_text(source, "quant"));
        static const char *const NUMBERS[] = {"device_count", "n_tokens", "depth", "flash_attn",
                                              "tok_s"};
        for (size_t i = 0; i < TD_COUNT(NUMBERS); i++) {
            td_table_add_cell(row, "%s", td_show_amount(td_json_number(source, NUMBERS[i])).text);
        }
        td_table_add_cell(row, "%s", td_json_text(source, "engine_build"));
        td_table_add_cell(row, "%s", td_json_text(source, "source"));
    }
    td_table_finish(out, table, false);
}

void td_view_explanation(td_text *out, const json_t *result) {
    static const char *const PHASES[][2] = {{"explain.prefill", "Prefill"},
                                            {"explain.decode", "Decode"}};
    for (size_t i = 0; i < TD_COUNT(PHASES); i++) {
        const json_t *account = td_json_at(result, PHASES[i][0]);
        td_text_add(out, account ? "\n" : "");
        if (td_json_at(account, "terms_ms")) {
            show_terms(out, account, PHASES[i][1]);
            show_sources(out, account);
        } else if (account) {
            json_t *table =
                json_pack("[[s+sss]]", PHASES[i][1], ", as rehearsed", "times", "ms each", "share");
            TD_EACH (unit, td_json_at(account, "units")) {
                json_t *row = td_table_add_row(table);
                const char *signature = td_json_text(unit, "signature");
                td_table_add_cell(row, "  %.*s", (int)strcspn(signature, "#"), signature);
                td_table_add_cell(row, "%s", td_show_amount(td_json_number(unit, "count")).text);
                td_table_add_cell(row, "%s", td_show_number(td_json_number(unit, "ms")).text);
                td_table_add_cell(row, "%s", td_show_share(td_json_number(unit, "share")).text);
            }
            td_table_finish(out, table, false);
        }
    }
}
