#include "graft.h"

#include "devices.h"
#include "host.h"
#include "staging.h"

#include <math.h>
#include <stdlib.h>

#define SMALLEST_RING (4 * TD_MIB)

static size_t least_common_multiple(size_t a, size_t b) {
    size_t multiple = a;
    while (multiple % b != 0) {
        multiple += a;
    }
    return multiple;
}

static size_t round_up(size_t size, size_t multiple) {
    return (size_t)td_round_up((int64_t)size, (int64_t)multiple);
}

static value_kind values_of(const resident *item) {
    if (item->tensor->type == GGML_TYPE_I32) {
        return VALUES_INDEX;
    }
    if (item->role != ROLE_WEIGHT) {
        return VALUES_CACHE;
    }
    return item->matrix ? VALUES_MATRIX : VALUES_VECTOR;
}

static tensor_family *find_family(graft *grafted, const resident *item) {
    for (size_t i = 0; i < grafted->count; i++) {
        tensor_family *family = &grafted->families[i];
        if (family->buffer_type == ggml_backend_buffer_get_type(item->tensor->buffer) &&
            family->type == item->tensor->type && family->values == values_of(item)) {
            return family;
        }
    }
    return NULL;
}

static tensor_family *find_or_add_family(graft *grafted, const resident *item) {
    tensor_family *family = find_family(grafted, item);
    if (family || grafted->count == TD_COUNT(grafted->families)) {
        return family;
    }
    ggml_backend_buffer_type_t buffer_type = ggml_backend_buffer_get_type(item->tensor->buffer);
    family = &grafted->families[grafted->count++];
    *family = (tensor_family){
        .buffer_type = buffer_type,
        .type = item->tensor->type,
        .values = values_of(item),
        .alignment = least_common_multiple(pattern_tile_bytes(buffer_type, item->tensor->type),
                                           ggml_backend_buft_get_alignment(buffer_type))};
    return family;
}

static size_t room_for(const tensor_family *family, const struct ggml_tensor *tensor) {
    return round_up(ggml_backend_buft_get_alloc_size(family->buffer_type, tensor),
                    family->alignment);
}

/* Even with no layer offloaded, the engine sends large batches to a GPU that it was given. */
static bool check_all_on_cpu(const struct llama_context *context, tokdyno_error *error) {
    buffer_usage usage[MOST_BUFFER_TYPES];
    size_t count = staging_buffer_usage(context, usage, TD_COUNT(usage));
    for (size_t i = 0; i < count; i++) {
        if (memory_owner(usage[i].type) != cpu_device() &&
            usage[i].model + usage[i].context + usage[i].compute > 0) {
            return TD_FAIL(error, TOKDYNO_ERROR_UNSUPPORTED, "rehearsal covers the CPU only");
        }
    }
    return true;
}

static bool gather_families(graft *grafted, const survey *found, tokdyno_error *error) {
    for (size_t i = 0; i < found->count; i++) {
        const resident *item = &found->items[i];
        if (item->tensor->data) {
            continue;
        }
        tensor_family *family = find_or_add_family(grafted, item);
        if (!family) {
            return TD_FAIL(error, TOKDYNO_ERROR_UNSUPPORTED, "the model has too many tensor types");
        }
        size_t room = room_for(family, item->tensor);
        family->total_bytes += room;
        family->largest_bytes = room > family->largest_bytes ? room : family->largest_bytes;
        family->read_bytes += item->share_read * (double)room;
    }
    return true;
}

static bool map_rings(graft *grafted, size_t budget, tokdyno_error *error) {
    double all_read = 1;
    for (size_t i = 0; i < grafted->count; i++) {
        all_read += grafted->families[i].read_bytes;
    }
    for (size_t i = 0; i < grafted->count; i++) {
        tensor_family *family = &grafted->families[i];
        double share = fmax(SMALLEST_RING, (double)budget * family->read_bytes / all_read);
        size_t period = round_up((size_t)fmin(share, (double)family->total_bytes),
                                 least_common_multiple(family->alignment, page_size()));
        size_t overhang = period < family->total_bytes ? family->largest_bytes : 0;
        if (!map_ring(&family->memory, period, round_up(period + overhang, page_size()))) {
            return TD_FAIL(error, TOKDYNO_ERROR_MEMORY, "there is no room for stand-in weights");
        }
    }
    return true;
}

/* A real buffer's init_tensor is what picks the repacked kernel for a tensor. */
static bool choose_kernel(struct ggml_tensor *tensor, ggml_backend_buffer_type_t buffer_type) {
    ggml_backend_buffer_t buffer = ggml_backend_buft_alloc_buffer(buffer_type, 1);
    bool ok = buffer && ggml_backend_buffer_init_tensor(buffer, tensor) == GGML_STATUS_SUCCESS;
    ggml_backend_buffer_free(buffer);
    return ok;
}

static bool place_tensors(graft *grafted, const survey *found, tokdyno_error *error) {
    for (size_t i = 0; i < found->count; i++) {
        struct ggml_tensor *tensor = found->items[i].tensor;
        tensor_family *family = tensor->data ? NULL : find_family(grafted, &found->items[i]);
        if (!family) {
            continue;
        }
        tensor->data = family->memory.start + family->cursor;
        family->cursor = (family->cursor + room_for(family, tensor)) % family->memory.period;
        if (!choose_kernel(tensor, family->buffer_type)) {
            return TD_FAIL(error, TOKDYNO_ERROR_UNSUPPORTED,
                           "the engine refused the stand-in for %s", tensor->name);
        }
    }
    return true;
}

bool attach_graft(graft *grafted, struct llama_context *context, size_t budget,
                  tokdyno_error *error) {
    *grafted = (graft){0};
    survey found = {0};
    bool ok = check_all_on_cpu(context, error) && take_survey(context, &found, error) &&
              gather_families(grafted, &found, error) && map_rings(grafted, budget, error) &&
              place_tensors(grafted, &found, error);
    free(found.items);
    return ok;
}

static bool fill_family(const tensor_family *family) {
    if (family->values == VALUES_INDEX) {
        /* Tables of expert numbers: small, and different from their neighbours. */
        int32_t *indexes = (int32_t *)(void *)family->memory.start;
        for (size_t i = 0; i < family->memory.period / sizeof *indexes; i++) {
            indexes[i] = (int32_t)(i % 8);
        }
        return true;
    }
    static const float DEVIATIONS[] = {[VALUES_MATRIX] = WEIGHT_DEVIATION,
                                       [VALUES_VECTOR] = 0,
                                       [VALUES_CACHE] = ACTIVATION_DEVIATION};
    pattern values;
    bool ok = make_pattern(&values, family->buffer_type, family->type, DEVIATIONS[family->values]);
    if (ok) {
        fill_with_pattern(&values, family->memory.start, family->memory.period);
    }
    free(values.tiles);
    return ok;
}

bool fill_graft(graft *grafted, tokdyno_error *error) {
    for (size_t i = 0; i < grafted->count && !grafted->filled; i++) {
        const tensor_family *family = &grafted->families[i];
        if (!fill_family(family)) {
            return TD_FAIL(error, TD_NO_MEMORY);
        }
        /* Tables are left alone: they can be huge, and a token reads one row. */
        if (family->read_bytes > 0) {
            touch_pages(family->memory.start, family->memory.length);
        }
    }
    grafted->filled = true;
    return true;
}

void release_graft(graft *grafted) {
    for (size_t i = 0; i < grafted->count; i++) {
        unmap_ring(&grafted->families[i].memory);
    }
    grafted->count = 0;
}
