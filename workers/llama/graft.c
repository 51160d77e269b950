#include "graft.h"

#include "device_memory.h"
#include "devices.h"
#include "host.h"
#include "staging.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define SMALLEST_RING (4 * TD_MIB)

/* More than a router has experts, and than a step has tokens to look up. */
enum { DIFFERENT_ROWS = 2048 };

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

static size_t larger(size_t a, size_t b) {
    return a > b ? a : b;
}

static size_t smaller(size_t a, size_t b) {
    return a < b ? a : b;
}

static value_kind values_of(const graft *grafted, const resident *item) {
    if (item->role != ROLE_WEIGHT) {
        return item->role == ROLE_KV && item->tensor->type != GGML_TYPE_I32 ? VALUES_ACTIVATION
                                                                            : VALUES_STATE;
    }
    if (item->tensor->type == GGML_TYPE_I32) {
        return VALUES_EXPERT_NUMBER;
    }
    if (item->matrix) {
        return item->table && grafted->experts > 0 ? VALUES_EMBEDDING : VALUES_MATRIX;
    }
    return item->added ? VALUES_BIAS : VALUES_GAIN;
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
            family->type == item->tensor->type && family->values == values_of(grafted, item)) {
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
                              .values = values_of(grafted, item),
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
            grafted->remote |= is_remote(device);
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
        family->largest_bytes = larger(family->largest_bytes, room);
        family->largest_read_bytes =
            larger(family->largest_read_bytes, item->share_read > 0 ? room : 0);
        family->read_bytes += item->share_read * (double)room;
        if (family->values == VALUES_STATE || family->values == VALUES_EXPERT_NUMBER) {
            /* Layers that shared their state would feed on each other's. */
            family->least_period = family->total_bytes;
        } else if (item->matrix && grafted->experts > 0) {
            family->least_period =
                larger(family->least_period, smaller(room, DIFFERENT_ROWS * item->tensor->nb[1]));
        }
    }
    return true;
}

static bool map_on_host(tensor_family *family, size_t wanted) {
    size_t period = round_up(wanted, least_common_multiple(family->alignment, page_size()));
    size_t overhang = period < family->total_bytes ? family->largest_bytes : 0;
    return map_ring(&family->memory, period, round_up(period + overhang, page_size()));
}

static bool allocate_on_device(tensor_family *family, size_t wanted) {
    /* Some back ends limit the size of a buffer. */
    size_t most = ggml_backend_buft_get_max_size(family->buffer_type);
    size_t allowed = larger(most / 2, most - smaller(most, family->largest_bytes));
    size_t period =
        round_up(larger(smaller(wanted, allowed), family->least_period), family->alignment);
    size_t size = smaller(period + family->largest_bytes, family->total_bytes);
    family->on_device = ggml_backend_buft_alloc_buffer(family->buffer_type, size);
    if (family->on_device) {
        ggml_backend_buffer_set_usage(family->on_device, family->holds_weights
                                                             ? GGML_BACKEND_BUFFER_USAGE_WEIGHTS
                                                             : GGML_BACKEND_BUFFER_USAGE_ANY);
        family->memory = (ring){ggml_backend_buffer_get_base(family->on_device),
                                size == family->total_bytes ? size : period, size};
    }
    return family->on_device != NULL;
}

/* The family's part of its device's budget. */
static size_t share_of_budget(const graft *grafted, const tensor_family *family,
                              stand_in_budget budget) {
    ggml_backend_dev_t device = memory_owner(family->buffer_type);
    double all_read = 1;
    for (const tensor_family *other = grafted->families; other < grafted->families + grafted->count;
         other++) {
        all_read += memory_owner(other->buffer_type) == device ? other->read_bytes : 0;
    }
    size_t bytes =
        device == cpu_device() ? budget.host : smaller(budget.device, free_memory(device) / 2);
    size_t share = (size_t)((double)bytes * family->read_bytes / all_read);
    return smaller(larger(share, larger(SMALLEST_RING, family->least_period)), family->total_bytes);
}

static bool map_rings(graft *grafted, stand_in_budget budget, tokdyno_error *error) {
    size_t wanted[TD_COUNT(grafted->families)];
    size_t count = grafted->count;
    for (size_t i = 0; i < count; i++) {
        wanted[i] = share_of_budget(grafted, &grafted->families[i], budget);
    }
    for (size_t i = 0; i < count; i++) {
        tensor_family *family = &grafted->families[i];
        ggml_backend_dev_t device = memory_owner(family->buffer_type);
        if (!(device == cpu_device() ? map_on_host : allocate_on_device)(family, wanted[i])) {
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
    grafted->weights = calloc(found->count + 1, sizeof *grafted->weights);
    if (!grafted->weights) {
        return TD_FAIL(error, TD_NO_MEMORY);
    }
    for (size_t i = 0; i < found->count; i++) {
        struct ggml_tensor *tensor = found->items[i].tensor;
        tensor_family *family = tensor->data ? NULL : find_family(grafted, &found->items[i]);
        if (!family) {
            continue;
        }
        if (found->items[i].role == ROLE_WEIGHT) {
            grafted->weights[grafted->weight_count++] =
                (hollow_weight){tensor, tensor->buffer, tensor->extra};
        }
        size_t room = room_for(family, tensor);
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

bool attach_graft(graft *grafted, struct llama_context *context, stand_in_budget budget,
                  tokdyno_error *error) {
    *grafted = (graft){.threads = llama_n_threads(context)};
    survey found = {0};
    count_devices(grafted, context);
    bool ok = take_survey(context, &found, error);
    grafted->experts = found.experts;
    ok = ok && gather_families(grafted, &found, error) && map_rings(grafted, budget, error) &&
         place_tensors(grafted, &found, error);
    free(found.items);
    return ok;
}

/* Counting up gives a token different experts, and every expert as many tokens. */
static bool fill_expert_numbers(const tensor_family *family, int64_t experts) {
    size_t count = family->memory.length / sizeof(int32_t);
    int32_t *numbers =
        family->on_device ? malloc(family->memory.length) : (void *)family->memory.start;
    if (!numbers) {
        return false;
    }
    for (size_t i = 0; i < count; i++) {
        numbers[i] = (int32_t)((int64_t)i % td_max(1, experts));
    }
    if (family->on_device) {
        send_to_device(family->on_device, family->memory.start, numbers, count * sizeof *numbers);
        free(numbers);
    }
    return true;
}

static bool fill_family(const graft *grafted, const tensor_family *family) {
    if (family->values == VALUES_EXPERT_NUMBER) {
        return fill_expert_numbers(family, grafted->experts);
    }
    if (family->values == VALUES_STATE) {
        /* The host's new pages hold zeros already. */
        if (family->on_device) {
            ggml_backend_buffer_clear(family->on_device, 0);
        }
        return true;
    }
    pattern values;
    bool ok = make_pattern(&values, layout_of(family->buffer_type), family->type,
                           distribution_of(family->values, grafted->experts > 0));
    if (ok && family->on_device) {
        ok =
            fill_on_device(&values, family->on_device, family->memory.start, family->memory.length);
    } else if (ok) {
        fill_ring(&family->memory, &values, grafted->threads);
    }
    free(values.tiles);
    return ok;
}

bool fill_graft(graft *grafted, tokdyno_error *error) {
    for (size_t i = 0; i < grafted->count && !grafted->filled; i++) {
        const tensor_family *family = &grafted->families[i];
        if (!fill_family(grafted, family)) {
            return TD_FAIL(error, TD_NO_MEMORY);
        }
        if (family->read_bytes > 0 && !family->on_device) {
            touch_pages(
                family->memory.start,
                smaller(family->memory.length, family->memory.period + family->largest_read_bytes));
        }
    }
    grafted->filled = true;
    return true;
}

size_t graft_bytes_on(const graft *grafted, ggml_backend_dev_t device) {
    size_t bytes = 0;
    for (size_t i = 0; i < grafted->count; i++) {
        const tensor_family *family = &grafted->families[i];
        if (memory_owner(family->buffer_type) == device) {
            bytes += family->on_device ? family->memory.length : family->memory.period;
        }
    }
    return bytes;
}

void release_graft(graft *grafted) {
    for (size_t i = 0; i < grafted->weight_count; i++) {
        hollow_weight was = grafted->weights[i];
        was.tensor->buffer = was.buffer;
        was.tensor->extra = was.extra;
        was.tensor->data = NULL;
    }
    free(grafted->weights);
    for (size_t i = 0; i < grafted->count; i++) {
        if (grafted->families[i].on_device) {
            ggml_backend_buffer_free(grafted->families[i].on_device);
        } else {
            unmap_ring(&grafted->families[i].memory);
        }
    }
    *grafted = (graft){0};
}
