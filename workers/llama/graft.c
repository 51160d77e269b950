#include "graft.h"

#include "device_memory.h"
#include "devices.h"
#include "host.h"
#include "staging.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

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

/* Only the CPU's buffer types rearrange blocks. */
static ggml_backend_buffer_type_t layout_of(ggml_backend_buffer_type_t type) {
    return memory_owner(type) == cpu_device() && !ggml_backend_buft_is_host(type)
               ? type
               : ggml_backend_dev_buffer_type(cpu_device());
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
    *family = (tensor_family){.buffer_type = buffer_type,
                              .type = item->tensor->type,
                              .values = values_of(item),
                              .holds_weights = item->role == ROLE_WEIGHT,
                              .alignment = least_common_multiple(
                                  pattern_tile_bytes(layout_of(buffer_type), item->tensor->type),
                                  ggml_backend_buft_get_alignment(buffer_type))};
    return family;
}

static size_t room_for(const tensor_family *family, const struct ggml_tensor *tensor) {
    return round_up(ggml_backend_buft_get_alloc_size(family->buffer_type, tensor),
                    family->alignment);
}

/* Even with no layer offloaded, the engine sends large batches to a GPU that it was given. */
static void count_devices(graft *grafted, const struct llama_context *context) {
    buffer_usage usage[MOST_BUFFER_TYPES];
    size_t count = staging_buffer_usage(context, usage, TD_COUNT(usage));
    for (size_t i = 0; i < count; i++) {
        ggml_backend_dev_t device = memory_owner(usage[i].type);
        if (device != cpu_device() && usage[i].type == ggml_backend_dev_buffer_type(device) &&
            usage[i].model + usage[i].context + usage[i].compute > 0) {
            grafted->devices++;
            grafted->local_gpu |= !is_remote(device);
        }
    }
}

static void note_tensor(graft *grafted, const resident *item) {
    const struct ggml_tensor *tensor = item->tensor;
    const char *place = ggml_backend_buft_name(ggml_backend_buffer_get_type(tensor->buffer));
    grafted->identity =
        td_hash(td_hash_number(grafted->identity, tensor->type), place, strlen(place));
    grafted->identity = td_hash(grafted->identity, tensor->ne, sizeof tensor->ne);
    grafted->identity = td_hash_number(grafted->identity, llround(1e6 * item->share_read));
    grafted->host_weights |=
        item->role == ROLE_WEIGHT && item->share_read > 0 && memory_device(tensor) == cpu_device();
}

static bool gather_families(graft *grafted, const survey *found, tokdyno_error *error) {
    for (size_t i = 0; i < found->count; i++) {
        const resident *item = &found->items[i];
        note_tensor(grafted, item);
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

static bool allocate_on_device(tensor_family *family, size_t period) {
    size_t size = round_up((size_t)td_max((int64_t)period, (int64_t)family->largest_bytes),
                           family->alignment);
    family->on_device = ggml_backend_buft_alloc_buffer(family->buffer_type, size);
    if (family->on_device) {
        ggml_backend_buffer_set_usage(family->on_device, family->holds_weights
                                                             ? GGML_BACKEND_BUFFER_USAGE_WEIGHTS
                                                             : GGML_BACKEND_BUFFER_USAGE_ANY);
        family->memory = (ring){ggml_backend_buffer_get_base(family->on_device), size, size};
    }
    return family->on_device != NULL;
}

static bool map_rings(graft *grafted, size_t budget, tokdyno_error *error) {
    for (size_t i = 0; i < grafted->count; i++) {
        tensor_family *family = &grafted->families[i];
        ggml_backend_dev_t device = memory_owner(family->buffer_type);
        double all_read = 1;
        for (size_t j = 0; j < grafted->count; j++) {
            all_read += memory_owner(grafted->families[j].buffer_type) == device
                            ? grafted->families[j].read_bytes
                            : 0;
        }
        double share = fmax(SMALLEST_RING, (double)budget * family->read_bytes / all_read);
        size_t wanted = (size_t)fmin(share, (double)family->total_bytes);
        size_t period = round_up(wanted, least_common_multiple(family->alignment, page_size()));
        size_t overhang = period < family->total_bytes ? family->largest_bytes : 0;
        if (device == cpu_device()
                ? !map_ring(&family->memory, period, round_up(period + overhang, page_size()))
                : !allocate_on_device(family, wanted)) {
            return TD_FAIL(error, TOKDYNO_ERROR_MEMORY,
                           "there is no room for stand-in weights on %s",
                           ggml_backend_dev_name(device));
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
        size_t room = room_for(family, tensor);
        family->cursor =
            family->on_device && family->cursor + room > family->memory.period ? 0 : family->cursor;
        tensor->data = family->memory.start + family->cursor;
        tensor->buffer = family->on_device ? family->on_device : tensor->buffer;
        family->cursor = (family->cursor + room) % family->memory.period;
        if (family->on_device
                ? ggml_backend_buffer_init_tensor(family->on_device, tensor) != GGML_STATUS_SUCCESS
                : !choose_kernel(tensor, family->buffer_type)) {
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
    count_devices(grafted, context);
    bool ok = take_survey(context, &found, error) && gather_families(grafted, &found, error) &&
              map_rings(grafted, budget, error) && place_tensors(grafted, &found, error);
    free(found.items);
    return ok;
}

/* Tables of expert numbers: small, and different from their neighbours. */
static bool make_index_pattern(pattern *made) {
    enum { INDEXES = 1024 };
    int32_t *indexes = malloc(INDEXES * sizeof *indexes);
    for (int32_t i = 0; indexes && i < INDEXES; i++) {
        indexes[i] = i % 8;
    }
    *made = (pattern){(char *)indexes, INDEXES * sizeof *indexes, 1};
    return indexes != NULL;
}

static bool fill_family(const tensor_family *family) {
    static const float DEVIATIONS[] = {[VALUES_MATRIX] = WEIGHT_DEVIATION,
                                       [VALUES_VECTOR] = 0,
                                       [VALUES_CACHE] = ACTIVATION_DEVIATION};
    pattern values;
    bool ok = family->values == VALUES_INDEX
                  ? make_index_pattern(&values)
                  : make_pattern(&values, layout_of(family->buffer_type), family->type,
                                 DEVIATIONS[family->values]);
    if (ok && family->on_device) {
        ok =
            fill_on_device(&values, family->on_device, family->memory.start, family->memory.period);
    } else if (ok) {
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
        if (family->read_bytes > 0 && !family->on_device) {
            touch_pages(family->memory.start, family->memory.length);
        }
    }
    grafted->filled = true;
    return true;
}

void release_graft(graft *grafted) {
    for (size_t i = 0; i < grafted->count; i++) {
        if (grafted->families[i].on_device) {
            ggml_backend_buffer_free(grafted->families[i].on_device);
        } else {
            unmap_ring(&grafted->families[i].memory);
        }
    }
    grafted->count = 0;
}
