/* The library as a program sees it: through the public header alone. */
#include "unit.h"

#include <tokdyno/tokdyno.h>

#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

static void count_calls(void *calls, const char *activity, double fraction) {
    assert_true(*activity && fraction <= 1);
    ++*(int *)calls;
}

TEST(a_prediction_gives_numbers_and_leaves_no_process) {
    const char *arguments[] = {"llama-3.2-1b", "-p", "0", "-n", "0", "-c", "1024", "--no-store"};
    int calls = 0;
    tokdyno_request *request = tokdyno_request_new("predict", NULL);
    assert_true(
        tokdyno_request_add(request, sizeof arguments / sizeof *arguments, arguments, NULL));
    tokdyno_request_on_progress(request, count_calls, &calls);
    tokdyno_result *result = tokdyno_run(request, NULL);
    tokdyno_request_free(request);

    assert_non_null(result);
    assert_int_equal(tokdyno_result_failures(result), 0);
    assert_true(calls > 0);
    assert_int_equal(waitpid(-1, NULL, WNOHANG), -1);
    double number = 0;
    assert_true(tokdyno_result_number(result, "results.0.memory.kv_bytes", &number));
    assert_near(number, 16 * 2 * 512 * 2 * 1024.0);
    assert_false(tokdyno_result_number(result, "results.0.decode_tok_s.value", &number));
    assert_false(tokdyno_result_number(result, "results.1.memory.kv_bytes", &number));
    char *json = tokdyno_result_render(result, "json", NULL);
    assert_non_null(strstr(json, "\"kind\": \"predict\""));
    free(json);
    assert_null(tokdyno_result_render(result, "yaml", NULL));
    tokdyno_result_free(result);
}

TEST(errors_have_a_code_and_a_message) {
    tokdyno_error error;
    assert_null(tokdyno_request_new("bnech", &error));
    assert_int_equal(error.code, TOKDYNO_ERROR_USAGE);
    tokdyno_request *request = tokdyno_request_new("bench", &error);
    assert_true(tokdyno_request_add(request, 1, (const char *[]){"absent.gguf"}, &error));
    assert_null(tokdyno_run(request, &error));
    assert_int_equal(error.code, TOKDYNO_ERROR_INPUT);
    assert_non_null(strstr(error.message, "absent.gguf"));
    tokdyno_request_free(request);
    tokdyno_request_free(NULL);
    tokdyno_result_free(NULL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_prediction_gives_numbers_and_leaves_no_process),
        cmocka_unit_test(errors_have_a_code_and_a_message)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
