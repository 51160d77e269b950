/* llama.cpp's staging API, which is C++ and may be missing from an engine. */
#pragma once

#include <llama.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
    ggml_backend_buffer_type_t type;
    size_t model, context, compute;
} buffer_usage;

enum { MOST_BUFFER_TYPES = 512 };

bool staging_available(void);

/* The graph of one token with the context full, valid until the next call. NULL on failure. */
struct ggml_cgraph *staging_token_graph(struct llama_context *context);

/* Fills up to `capacity` rows, and returns how many. */
size_t staging_buffer_usage(const struct llama_context *context, buffer_usage *rows,
                            size_t capacity);

#ifdef __cplusplus
}
#endif
