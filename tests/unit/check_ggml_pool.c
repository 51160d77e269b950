/* Computes in pooled buffers: on the CPU, or on the RPC server that the argument names. */
#include "unit.h"

#include <tokdyno/pool_ggml.h>

static ggml_backend_t back_end;

/* ggml never frees what it knows of a server. */
const char *__lsan_default_suppressions(void);  /* NOLINT(bugprone-reserved-identifier) */
const char *__lsan_default_suppressions(void) { /* NOLINT(bugprone-reserved-identifier) */
    return "leak:libggml-rpc";
}

static tokdyno_buffer place(tokdyno_pool *pool, struct ggml_tensor *tensor) {
    tokdyno_buffer buffer;
    assert_true(tokdyno_pool_acquire(pool, ggml_nbytes(tensor), &buffer, NULL));
    assert_int_equal((uintptr_t)buffer.data % 256, 0);
    assert_int_equal(ggml_backend_tensor_alloc(buffer.handle, tensor, buffer.data),
                     GGML_STATUS_SUCCESS);
    return buffer;
}

TEST(tensors_live_in_reused_buffers) {
    enum { COUNT = 1024, ROUNDS = 5 };
    tokdyno_pool *pool =
        tokdyno_pool_new(tokdyno_ggml_allocator(ggml_backend_get_default_buffer_type(back_end)),
                         TOKDYNO_POOL_NO_CAP, NULL);
    for (int round = 1; round <= ROUNDS; round++) {
        struct ggml_context *context = ggml_init((struct ggml_init_params){1 << 20, NULL, true});
        struct ggml_tensor *input = ggml_new_tensor_1d(context, GGML_TYPE_F32, COUNT);
        struct ggml_tensor *squares = ggml_sqr(context, input);
        tokdyno_buffer buffers[] = {place(pool, input), place(pool, squares)};
        float values[COUNT];
        for (int i = 0; i < COUNT; i++) {
            values[i] = (float)round;
        }
        ggml_backend_tensor_set(input, values, 0, sizeof values);
        struct ggml_cgraph *graph = ggml_new_graph(context);
        ggml_build_forward_expand(graph, squares);
        assert_int_equal(ggml_backend_graph_compute(back_end, graph), GGML_STATUS_SUCCESS);
        ggml_backend_tensor_get(squares, values, 0, sizeof values);
        assert_near(values[0] + values[COUNT - 1], 2.0 * round * round);
        assert_true(tokdyno_pool_release(pool, buffers[0], NULL));
        assert_true(tokdyno_pool_release(pool, buffers[1], NULL));
        ggml_free(context);
    }
    tokdyno_pool_statistics counted = tokdyno_pool_get_statistics(pool);
    assert_int_equal(counted.allocations, 2);
    assert_int_equal(counted.reuses, 2 * ROUNDS - 2);
    tokdyno_pool_free(pool);
}

int main(int count, char **arguments) {
    ggml_backend_dev_t device = ggml_backend_dev_by_type(GGML_BACKEND_DEVICE_TYPE_CPU);
    if (count > 1) {
        union {
            void *address;
            ggml_backend_reg_t (*call)(const char *);
        } add_server = {ggml_backend_reg_get_proc_address(ggml_backend_reg_by_name("RPC"),
                                                          "ggml_backend_rpc_add_server")};
        device = ggml_backend_reg_dev_get(add_server.call(arguments[1]), 0);
    }
    back_end = ggml_backend_dev_init(device, NULL);
    const struct CMUnitTest tests[] = {cmocka_unit_test(tensors_live_in_reused_buffers)};
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    ggml_backend_free(back_end);
    return failures;
}
