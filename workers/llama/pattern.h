/* Valid values of any tensor type, to stand in for weights, caches and activations. Garbage would
 * not do: denormals, infinities and NaNs run at other speeds. */
#pragma once

#include <ggml-backend.h>

/* Of trained matrices, and of activations after a norm. */
#define WEIGHT_DEVIATION 0.02F
#define ACTIVATION_DEVIATION 1.0F

/* A few tiles of random values, in the layout of a buffer type. A tile is a whole number of the
 * row groups that repacking interleaves, so tiles in any order are valid for any shape. */
typedef struct {
    char *tiles;
    size_t tile_bytes;
    size_t tile_count;
} pattern;

size_t pattern_tile_bytes(ggml_backend_buffer_type_t buffer_type, enum ggml_type type);

/* A deviation of 0 gives the constant -1. Free `tiles` whether or not this succeeds. */
bool make_pattern(pattern *made, ggml_backend_buffer_type_t buffer_type, enum ggml_type type,
                  float deviation);

void fill_with_pattern(const pattern *source, void *target, size_t bytes);
