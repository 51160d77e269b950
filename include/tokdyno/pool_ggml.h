/* Pools the buffers of any ggml buffer type. It is all inline, so that it uses your own ggml.
 *
 * A pooled buffer's `handle` is its ggml_backend_buffer_t. Put a tensor in it with
 *     ggml_backend_tensor_alloc(buffer.handle, tensor, buffer.data)
 * after acquiring ggml_backend_buft_get_alloc_size(type, tensor) bytes. Wait for the device to
 * finish with a buffer before you release it. */
#ifndef TOKDYNO_POOL_GGML_H
#define TOKDYNO_POOL_GGML_H

#include <tokdyno/pool.h>

#include <ggml-backend.h>

static inline bool tokdyno_ggml_allocate(void *type, size_t bytes, tokdyno_block *block) {
    ggml_backend_buffer_t buffer =
        ggml_backend_buft_alloc_buffer((ggml_backend_buffer_type_t)type, bytes);
    if (buffer) {
        block->address = ggml_backend_buffer_get_base(buffer);
        block->handle = buffer;
    }
    return buffer != NULL;
}

static inline void tokdyno_ggml_deallocate(void *type, size_t bytes, tokdyno_block block) {
    (void)type;
    (void)bytes;
    ggml_backend_buffer_free((ggml_backend_buffer_t)block.handle);
}

static inline tokdyno_allocator tokdyno_ggml_allocator(ggml_backend_buffer_type_t type) {
    tokdyno_allocator allocator = {tokdyno_ggml_allocate, tokdyno_ggml_deallocate, type,
                                   ggml_backend_buft_get_alignment(type)};
    return allocator;
}

#endif
