/* Preloaded into ggml-rpc-server, it makes the CPU tell its memory as a card of 8 GiB does: less
 * its buffers, and after the first graph less 96 MiB for a library. */
#include <dlfcn.h>
#include <ggml-backend.h>
#include <string.h>

#define TOTAL_BYTES ((size_t)8 << 30)
#define FIRST_USE_BYTES ((size_t)96 << 20)

static size_t buffer_bytes;
static bool has_computed;

static void find_real(const char *name, void *function) {
    void *address = dlsym(RTLD_NEXT, name);
    memcpy(function, &address, sizeof address);
}

ggml_backend_buffer_t ggml_backend_buft_alloc_buffer(ggml_backend_buffer_type_t buft, size_t size) {
    ggml_backend_buffer_t (*real)(ggml_backend_buffer_type_t, size_t) = NULL;
    find_real(__func__, &real);
    ggml_backend_buffer_t buffer = real(buft, size);
    buffer_bytes += buffer ? ggml_backend_buffer_get_size(buffer) : 0;
    return buffer;
}

void ggml_backend_buffer_free(ggml_backend_buffer_t buffer) {
    void (*real)(ggml_backend_buffer_t) = NULL;
    find_real(__func__, &real);
    buffer_bytes -= buffer ? ggml_backend_buffer_get_size(buffer) : 0;
    real(buffer);
}

enum ggml_status ggml_backend_graph_compute_async(ggml_backend_t backend,
                                                  struct ggml_cgraph *cgraph) {
    enum ggml_status (*real)(ggml_backend_t, struct ggml_cgraph *) = NULL;
    find_real(__func__, &real);
    has_computed = true;
    return real(backend, cgraph);
}

void ggml_backend_dev_memory(ggml_backend_dev_t device, size_t *free, size_t *total) {
    (void)device;
    *total = TOTAL_BYTES;
    *free = TOTAL_BYTES - buffer_bytes - (has_computed ? FIRST_USE_BYTES : 0);
}
