/* The linker sends our calls of the allocator here, to be counted. */
#include "unit.h"

#include <tokdyno/pool.h>
#include <tokdyno/profiler.h>

static size_t allocations;

/* NOLINTBEGIN(bugprone-reserved-identifier, bugprone-macro-parentheses): the linker's names */
#define COUNT_CALLS(name, parameters, arguments)                                                   \
    void *__real_##name parameters;                                                                \
    void *__wrap_##name parameters;                                                                \
    void *__wrap_##name parameters {                                                               \
        allocations++;                                                                             \
        return __real_##name arguments;                                                            \
    }
COUNT_CALLS(malloc, (size_t size), (size))
COUNT_CALLS(calloc, (size_t count, size_t size), (count, size))
COUNT_CALLS(realloc, (void *old, size_t size), (old, size))
/* NOLINTEND(bugprone-reserved-identifier, bugprone-macro-parentheses) */

TEST(timing_recording_and_reusing_allocate_nothing) {
    tokdyno_collector *collector = tokdyno_collector_new(8, NULL);
    tokdyno_pool *pool = tokdyno_pool_new(tokdyno_host_allocator(), TOKDYNO_POOL_NO_CAP, NULL);
    for (int i = 0; i < 100; i++) {
        tokdyno_buffer buffer;
        tokdyno_pool_acquire(pool, 100, &buffer, NULL);
        tokdyno_pool_release(pool, buffer, NULL);
        if (i == 0) {
            assert_true(allocations > 0);
            allocations = 0;
        }
        tokdyno_profile profile;
        tokdyno_profile_start(&profile, "id", "model");
        tokdyno_profile_end_phase(&profile, TOKDYNO_DECODE, tokdyno_timer_start());
        tokdyno_profile_finish(&profile);
        tokdyno_collector_record(collector, &profile);
    }
    assert_int_equal(allocations, 0);
    tokdyno_pool_free(pool);
    tokdyno_collector_free(collector);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(timing_recording_and_reusing_allocate_nothing)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
