#include "pattern.h"

#include "core/base.h"

#include <ggml-alloc.h>
#include <stdlib.h>
#include <string.h>

enum { TILE_COLUMNS = 256, TILE_ROWS = 32, TILES = 13 };

static struct ggml_tensor *new_tiles(struct ggml_context **context, enum ggml_type type,
                                     int64_t count) {
    *context = ggml_init((struct ggml_init_params){ggml_tensor_overhead(), NULL, true});
    return ggml_new_tensor_2d(*context, type, TILE_COLUMNS, TILE_ROWS * count);
}

size_t pattern_tile_bytes(ggml_backend_buffer_type_t buffer_type, enum ggml_type type) {
    struct ggml_context *context = NULL;
    size_t bytes = ggml_backend_buft_get_alloc_size(buffer_type, new_tiles(&context, type, 1));
    ggml_free(context);
    return bytes;
}

/* -1 suits every kind of vector: a gain keeps its size, and a decay rate has the right sign. */
static float draw(uint64_t *state, float deviation) {
    double bell = td_random_unit(state) + td_random_unit(state) + td_random_unit(state) - 1.5;
    return deviation > 0 ? 2 * (float)bell * deviation : -1;
}

static void *quantized_values(const struct ggml_tensor *tensor, float deviation) {
    size_t count = (size_t)ggml_nelements(tensor);
    float *values = malloc(count * sizeof *values);
    void *quantized = values ? malloc(ggml_nbytes(tensor)) : NULL;
    if (quantized) {
        uint64_t state = tensor->type;
        for (size_t i = 0; i < count; i++) {
            values[i] = draw(&state, deviation);
        }
        float importance[TILE_COLUMNS];
        for (size_t i = 0; i < TILE_COLUMNS; i++) {
            importance[i] = 1;
        }
        ggml_quantize_chunk(tensor->type, values, quantized, 0, tensor->ne[1], TILE_COLUMNS,
                            ggml_quantize_requires_imatrix(tensor->type) ? importance : NULL);
    }
    free(values);
    return quantized;
}

bool make_pattern(pattern *made, ggml_backend_buffer_type_t buffer_type, enum ggml_type type,
                  float deviation) {
    *made = (pattern){.tile_bytes = pattern_tile_bytes(buffer_type, type), .tile_count = TILES};
    struct ggml_context *context = NULL;
    struct ggml_tensor *tensor = new_tiles(&context, type, TILES);
    ggml_backend_buffer_t buffer = ggml_backend_alloc_ctx_tensors_from_buft(context, buffer_type);
    void *values = buffer ? quantized_values(tensor, deviation) : NULL;
    made->tiles = values ? malloc(made->tile_bytes * TILES) : NULL;
    if (made->tiles) {
        /* Setting a tensor is what repacks it. */
        ggml_backend_tensor_set(tensor, values, 0, ggml_nbytes(tensor));
        memcpy(made->tiles, tensor->data, made->tile_bytes * TILES);
    }
    free(values);
    ggml_backend_buffer_free(buffer);
    ggml_free(context);
    return made->tiles != NULL;
}

void fill_with_pattern(const pattern *source, void *target, size_t bytes) {
    uint64_t state = bytes;
    for (size_t done = 0; done < bytes; done += source->tile_bytes) {
        size_t tile = td_random(&state) % source->tile_count;
        memcpy((char *)target + done, source->tiles + tile * source->tile_bytes,
               bytes - done < source->tile_bytes ? bytes - done : source->tile_bytes);
    }
}
