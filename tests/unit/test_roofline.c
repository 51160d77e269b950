/* The roofline and its findings, on operations with known times. The CPU reads 10 GB/s, and does
 * 100 GFLOP/s and 400 int8 GOP/s. */
#include "unit.h"

#include "measure/advice.h"
#include "measure/roofline.h"
#include "measure/traced.h"

#include <string.h>

typedef struct {
    const char *op, *type, *role, *device;
    double ms, megabytes, megaflops;
} op;

static json_t *profile_of(const char *phase, const op *ops, size_t count, double cpu_percent) {
    json_t *list = json_array();
    for (const op *each = ops; each < ops + count; each++) {
        bool weighted = td_starts_with(each->op, "MUL_MAT");
        double bytes = each->megabytes > 0 ? 1e6 * each->megabytes : NAN;
        json_array_append_new(
            list,
            json_pack("{ss ss ss ss ss si si sf so so sf ss?}", "op", each->op, "type", each->type,
                      "role", each->role, "device", each->device, "phase", phase, "layer", 0,
                      "calls", 1, "duration_ms", each->ms, "bytes", td_json_new_whole(bytes),
                      "weight_bytes", td_json_new_whole(weighted ? bytes : 0), "flops",
                      1e6 * each->megaflops, "weight", weighted ? "w" : NULL));
    }
    double ms = td_json_sum(list, "duration_ms");
    json_t *result = json_pack("{so sf si s{si si} s[{ss sf si sf}] s[{ss sf sf sf}]}", "ops", list,
                               "total_ms", ms, "input_tokens", 512, "settings", "n_threads", 4,
                               "n_ubatch", 512, "phases", "phase", phase, "duration_ms", ms,
                               "tokens", 1, "cpu_percent", cpu_percent, "ceilings", "device", "CPU",
                               "read_gb_s", 10.0, "fp32_gflop_s", 100.0, "int8_gop_s", 400.0);
    if (td_json_find(list, "device", "GPU")) {
        json_array_append_new(td_json_at(result, "ceilings"), json_pack("{ss}", "device", "GPU"));
    }
    td_add_roofline(result);
    json_t *machine = json_pack("{s{si}}", "cpu", "usable_performance_cores", 4);
    json_object_set_new(result, "findings", td_advise(result, machine));
    json_decref(machine);
    return result;
}

#define TINY                                                                                       \
    { "ADD", "f32", "other", "CPU", 0.01, 0.001, 0.001 }

static void assert_text(const json_t *result, const char *path, const char *part) {
    if (!strstr(td_json_text(result, path), part)) {
        fail_msg("%s is '%s', without '%s'", path, td_json_text(result, path), part);
    }
}

TEST(each_group_has_a_bound_and_a_share) {
    const op ops[] = {{"MUL_MAT", "q8_0", "feed_forward", "CPU", 10, 80, 150},
                      {"MUL_MAT", "q4_0", "experts", "CPU", 20, 1, 2000},
                      {"MUL_MAT", "f16", "attention", "CPU", 40, 1, 2000},
                      TINY};
    json_t *result = profile_of("prefill", ops, TD_COUNT(ops), 400);
    const struct {
        const char *role, *bound;
        double share;
    } expected[] = {{"attention", "compute", 0.5},
                    {"experts", "compute", 0.25},
                    {"feed_forward", "bandwidth", 0.8},
                    {"other", "overhead", 0.01}};
    TD_EACH (group, td_json_at(result, "by_role")) {
        assert_text(group, "role", expected[group_index].role);
        assert_text(group, "bound", expected[group_index].bound);
        assert_near(td_json_number(group, "ceiling_share"), expected[group_index].share);
    }
    assert_near(td_json_number(result, "by_role.2.gb_s"), 8);
    assert_near(td_json_number(result, "phases.0.ceiling_share"), 33.0001 / 70.01);
    assert_text(result, "findings.0.code", "compute_bound");
    assert_text(result, "findings.1.message", "The f16 matrices take 57% of prefill");
    assert_text(result, "findings.1.remedy", "only q4_0 matrices could save 29%");
    json_decref(result);
}

TEST(findings_are_the_three_about_the_most_time) {
    const op ops[] = {{"MUL_MAT", "q8_0", "feed_forward", "CPU", 30, 255, 480},
                      {"MUL_MAT", "q8_0", "output_head", "CPU", 20, 170, 320},
                      {"FLASH_ATTN_EXT", "f16", "attention", "CPU", 50, 100, 100},
                      TINY};
    json_t *result = profile_of("decode", ops, TD_COUNT(ops), 400);
    assert_int_equal(json_array_size(td_json_at(result, "findings")), 3);
    assert_text(result, "findings.0.message", "50% of decode: 405 MiB a token at 8.50 GB/s, 85%");
    assert_text(result, "findings.0.remedy", "Q4_K_M");
    assert_text(result, "findings.1.remedy", "-fa off");
    assert_text(result, "findings.2.message", "20% of decode, at 8.50 bits a weight");
    json_decref(result);
}

TEST(a_small_quant_is_not_told_to_shrink_and_idle_threads_come_first) {
    const op ops[] = {{"MUL_MAT", "q4_0", "feed_forward", "CPU", 300, 2700, 9600}, TINY};
    json_t *result = profile_of("decode", ops, TD_COUNT(ops), 200);
    assert_text(result, "findings.0.message", "only 2.00 of the 4 threads");
    assert_text(result, "findings.1.remedy", "smaller model");
    json_decref(result);
}

TEST(offloading_shows_what_stays_behind_and_unknown_ceilings_give_no_bound) {
    const op ops[] = {{"MUL_MAT", "q4_0", "experts", "CPU", 60, 500, 1000},
                      {"TRANSFER", "", "other", "GPU", 30, 0, 0},
                      {"MUL_MAT", "q4_0", "attention", "GPU", 10, 500, 1000},
                      TINY};
    json_t *result = profile_of("decode", ops, TD_COUNT(ops), 100);
    assert_null(td_json_at(result, "ops.2.bound"));
    assert_null(td_json_at(result, "phases.0.ceiling_share"));
    assert_text(result, "findings.0.remedy", "-ngl");
    assert_text(result, "findings.1.message", "between devices takes 30%");
    json_decref(result);
}

TEST(a_gpu_gives_back_what_tracing_added) {
    const op ops[] = {{"MUL_MAT", "q4_0", "experts", "CPU", 4, 30, 100},
                      {"MUL_MAT", "q4_0", "attention", "GPU", 14, 500, 1000},
                      {"ADD", "f32", "other", "GPU", 10, 0.001, 0.001}};
    const double cases[][3] = {{12, 6, false}, {7, 2.5, true}, {40, 14, false}};
    for (size_t i = 0; i < TD_COUNT(cases); i++) {
        json_t *result = profile_of("decode", ops, TD_COUNT(ops), 100);
        json_object_set_new(td_json_at(result, "phases.0"), "duration_ms", json_real(cases[i][0]));
        td_discount_tracing(result);
        assert_near(td_json_number(result, "ops.0.duration_ms"), 4);
        assert_near(td_json_number(result, "ops.1.duration_ms"), cases[i][1]);
        assert_int_equal(td_json_flag(result, "phases.0.swamped"), cases[i][2] != 0);
        json_decref(result);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_group_has_a_bound_and_a_share),
        cmocka_unit_test(a_gpu_gives_back_what_tracing_added),
        cmocka_unit_test(findings_are_the_three_about_the_most_time),
        cmocka_unit_test(a_small_quant_is_not_told_to_shrink_and_idle_threads_come_first),
        cmocka_unit_test(offloading_shows_what_stays_behind_and_unknown_ceilings_give_no_bound)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
