/* Times every operation of a step, through the engine's cb_eval. */
#pragma once

#include "core/error.h"
#include "core/json.h"

#include <ggml.h>

/* The context's cb_eval. Outside a traced step it lets the engine run as usual. */
bool trace_node(struct ggml_tensor *node, bool ask, void *unused);

/* A traced step is one micro-batch, since the engine builds its next graph over the last. */
void start_traced_step(void);

/* Sums of traced steps. Start `ops` as an empty object, and `timeline` as an array or NULL. */
typedef struct {
    json_t *ops;      /* the values are {id, op, phase, layer, role, ..., calls, duration_ms} */
    json_t *timeline; /* [id, start_ms, duration_ms] */
} trace;

/* Adds the step's operations to the trace. Returns their time, or NAN when memory ran out. */
double finish_traced_step(trace *into, const char *phase);
