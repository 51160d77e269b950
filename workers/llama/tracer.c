#include "tracer.h"

#include "buffers.h"
#include "core/clock.h"
#include "core/text.h"
#include "cost.h"
#include "devices.h"
#include "placement.h"
#include "stage.h"

#include <math.h>
#include <string.h>

enum { MOST_TIMELINE_EVENTS = 200000, CHOICES_SLOT = 2 };

typedef struct {
    const struct ggml_tensor *node;
    int position; /* in the graph */
    double start_ms, end_ms;
    node_use use;
} event;

static struct {
    bool active, out_of_memory;
    int position;
    tokdyno_buffer events, copy;
    size_t count;
} step;

static const char *device_of(const struct ggml_tensor *node) {
    ggml_backend_buffer_t buffer = base_tensor(node)->buffer;
    return ggml_backend_dev_name(buffer ? memory_owner(ggml_backend_buffer_get_type(buffer))
                                        : cpu_device());
}

/* The tensor may be on any device. `spare` bytes after the copy are zeroed for the caller. */
static char *fetch(const struct ggml_tensor *tensor, size_t offset, size_t bytes, size_t spare) {
    char *copy = reserve_buffer(&step.copy, bytes + spare, 0, NULL);
    step.out_of_memory |= !copy;
    if (copy) {
        ggml_backend_tensor_get(tensor, copy, offset, bytes);
        memset(copy + bytes, 0, spare);
    }
    return copy;
}

static int64_t count_chosen_experts(const struct ggml_tensor *node) {
    const struct ggml_tensor *choices = node->src[CHOICES_SLOT];
    if (choices->ne[1] == 1) {
        return choices->ne[0];
    }
    int64_t experts = node->src[0]->ne[2];
    char *copy = fetch(choices, 0, ggml_nbytes(choices), (size_t)experts);
    int64_t count = 0;
    for (int64_t i = 0; copy && i < ggml_nelements(choices); i++) {
        int32_t expert = 0;
        memcpy(&expert,
               copy + (size_t)(i / choices->ne[0]) * choices->nb[1] +
                   (size_t)(i % choices->ne[0]) * choices->nb[0],
               sizeof expert);
        char *chosen = copy + ggml_nbytes(choices);
        if (expert >= 0 && expert < experts && !chosen[expert]) {
            chosen[expert] = 1;
            count++;
        }
    }
    return count;
}

static int64_t count_open_cells(const struct ggml_tensor *mask, int64_t token) {
    size_t row_bytes = ggml_row_size(mask->type, mask->ne[0]);
    const void *row = fetch(mask, (size_t)token * mask->nb[1], row_bytes, 0);
    return row ? open_cells_among(row, (size_t)mask->ne[0]) : 0;
}

/* Looks now, because later nodes overwrite these sources. Layers share them, so it looks once. */
static node_use observe(const struct ggml_tensor *node) {
    int slot = node->op == GGML_OP_MUL_MAT_ID ? CHOICES_SLOT : MASK_SLOT;
    if ((node->op != GGML_OP_MUL_MAT_ID && node->op != GGML_OP_FLASH_ATTN_EXT) ||
        !node->src[slot]) {
        return (node_use){0};
    }
    const event *events = step.events.data;
    for (size_t i = step.count - 1; i-- > 0;) {
        if (events[i].node->op == node->op && events[i].node->src[slot] == node->src[slot]) {
            return events[i].use;
        }
    }
    if (node->op == GGML_OP_MUL_MAT_ID) {
        return (node_use){.experts = count_chosen_experts(node)};
    }
    int64_t last = node->src[0]->ne[1] - 1;
    int64_t first_cells = count_open_cells(node->src[slot], 0);
    return (node_use){0, first_cells, last ? count_open_cells(node->src[slot], last) : first_cells};
}

static bool start_event(const struct ggml_tensor *node) {
    size_t used = step.count * sizeof(event);
    size_t wanted = used + sizeof(event) > step.events.capacity ? 2 * used + 4096 : used;
    event *events = reserve_buffer(&step.events, wanted, used, NULL);
    step.out_of_memory |= !events;
    if (events) {
        events[step.count++] = (event){node, step.position, td_now_ms(), 0, {0}};
    }
    return events != NULL;
}

bool trace_node(struct ggml_tensor *node, bool ask, void *unused) {
    (void)unused;
    if (ask) {
        step.position++;
        return step.active && does_work(node) && start_event(node);
    }
    /* A remote device only queues the work. Reading from the result waits for it. */
    if (td_starts_with(ggml_backend_buffer_name(base_tensor(node)->buffer), "RPC")) {
        fetch(node, 0, 1, 0);
    }
    event *ended = (event *)step.events.data + step.count - 1;
    ended->end_ms = td_now_ms();
    ended->use = observe(node);
    return true;
}

void start_traced_step(void) {
    step.active = true;
    step.out_of_memory = false;
    step.position = 0;
    step.count = 0;
}

/* What decides the kernel: the matrix, or the keys. */
static enum ggml_type type_of(const struct ggml_tensor *node) {
    switch (node->op) {
    case GGML_OP_MUL_MAT:
    case GGML_OP_MUL_MAT_ID:
    case GGML_OP_GET_ROWS:
        return node->src[0]->type;
    case GGML_OP_FLASH_ATTN_EXT:
        return node->src[1]->type;
    default:
        return node->type;
    }
}

static void add_number(json_t *object, const char *key, double amount) {
    json_t *sum = json_object_get(object, key);
    json_real_set(sum, json_real_value(sum) + amount);
}

/* Returns the operation's entry, with the call added to it. */
static json_t *add_call(trace *into, const char *phase, const event *call, placement place,
                        bool transfer) {
    const struct ggml_tensor *node = call->node;
    const char *op = transfer ? "TRANSFER" : ggml_op_desc(node);
    char key[256];
    snprintf(key, sizeof key, "%s %d %s %s %s", phase, call->position, op, node->name,
             device_of(node));
    if (!json_object_get(into->ops, key)) {
        int slot = transfer ? -1 : weight_slot(node);
        json_object_set_new_nocheck(
            into->ops, key,
            json_pack("{sI ss ss so ss so so ss? ss si sf}", "id",
                      (json_int_t)json_object_size(into->ops), "op", op, "phase", phase, "layer",
                      td_json_new_count(place.layer), "role", place.role, "name",
                      td_json_new_text(node->name), "weight",
                      td_json_new_text(slot < 0 ? "" : name_weight(node->src[slot]).text), "type",
                      transfer ? NULL : ggml_type_name(type_of(node)), "device", device_of(node),
                      "calls", 0, "duration_ms", 0.0));
        json_object_update_new(
            json_object_get(into->ops, key),
            transfer ? json_pack("{sn sn sn}", "bytes", "weight_bytes", "flops")
                     : json_pack("{sf sf sf}", "bytes", 0.0, "weight_bytes", 0.0, "flops", 0.0));
    }
    json_t *entry = json_object_get(into->ops, key);
    td_json_add(entry, "calls", 1);
    add_number(entry, "duration_ms", call->end_ms - call->start_ms);
    if (into->timeline && json_array_size(into->timeline) < MOST_TIMELINE_EVENTS) {
        json_array_append_new(into->timeline,
                              json_pack("[O f f]", json_object_get(entry, "id"), call->start_ms,
                                        call->end_ms - call->start_ms));
    }
    step.out_of_memory |= !entry;
    return entry;
}

double finish_traced_step(trace *into, const char *phase) {
    step.active = false;
    const event *events = step.events.data;
    placement place = NO_PLACEMENT;
    double total_ms = 0;
    for (size_t i = 0; i < step.count; i++) {
        const struct ggml_tensor *node = events[i].node;
        place = place_node(node, i + 1 < step.count ? events[i + 1].node : NULL, place);
        /* The engine copies a device's inputs between its last operation elsewhere and this one. */
        if (i > 0 && strcmp(device_of(node), device_of(events[i - 1].node)) != 0) {
            event gap = {node, events[i].position, events[i - 1].end_ms, events[i].start_ms, {0}};
            add_call(into, phase, &gap, (placement){place.layer, "other"}, true);
            total_ms += gap.end_ms - gap.start_ms;
        }
        json_t *entry = add_call(into, phase, &events[i], place, false);
        int slot = weight_slot(node);
        add_number(entry, "bytes", node_bytes(node, events[i].use));
        add_number(entry, "weight_bytes", slot < 0 ? 0 : source_bytes(node, slot, events[i].use));
        add_number(entry, "flops", node_flops(node, events[i].use));
        total_ms += events[i].end_ms - events[i].start_ms;
    }
    return step.out_of_memory ? NAN : total_ms;
}
