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
