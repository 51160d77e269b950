/* Puts stand-in memory behind the weights and caches of a hollow model.
 *
 * Tensors of one type lie one after another around a ring of that type. A ring's size follows its
 * share of what a token reads, so a byte is read again only after about `budget` others, and has
 * left the CPU's cache by then. A model below the budget gets its true footprint.
 *
 * Another device cannot map memory twice. There a family gets a plain buffer, and starts again at
 * its beginning where a tensor would not fit. Each device has a budget of its own. */
#pragma once

#include "pattern.h"
#include "ring.h"
#include "survey.h"

typedef enum { VALUES_MATRIX, VALUES_VECTOR, VALUES_CACHE, VALUES_INDEX } value_kind;

/* The tensors that can share bytes. */
typedef struct {
    ggml_backend_buffer_type_t buffer_type;
    enum ggml_type type;
    value_kind values;
    size_t alignment;
    size_t total_bytes, largest_bytes;
    double read_bytes;
    ring memory;
    ggml_backend_buffer_t on_device; /* what `memory` describes, or NULL on the host */
    bool holds_weights;
    size_t cursor;
} tensor_family;

typedef struct {
    tensor_family families[128];
    size_t count;
    bool filled;
    uint64_t identity; /* of all tensors: their shapes, types and places */
    int devices;       /* other than the CPU, that take part */
    bool local_gpu;    /* whether one of them is in this machine */
    bool host_weights; /* whether a token reads any from the host's memory */
} graft;

/* Gives every tensor an address. Release the graft after the context, whether or not this works. */
bool attach_graft(graft *grafted, struct llama_context *context, size_t budget,
                  tokdyno_error *error);

/* Writes the values. This is the slow part, and planning does not need it. */
bool fill_graft(graft *grafted, tokdyno_error *error);

void release_graft(graft *grafted);
