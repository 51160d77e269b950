/* Reduces a run of any length to a few steps whose weighted times add up to its time. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    int64_t position; /* tokens in the context before it */
    int64_t tokens;
    bool output; /* whether it computes logits */
    double weight;
    bool extrapolates; /* one of two steps on a line that goes on past them; may weigh below 0 */
} td_step;

enum { TD_MOST_STEPS = 32 };

typedef struct {
    td_step steps[TD_MOST_STEPS];
    size_t count;
} td_schedule;

/* Attention deeper than this would take too long to rehearse. */
enum { TD_DEEPEST_PREFILL = 8192, TD_DEEPEST_DECODE = 65536 };

td_schedule td_schedule_prefill(int64_t depth, int64_t tokens, int64_t batch, int64_t micro_batch,
                                int64_t deepest);
td_schedule td_schedule_decode(int64_t depth, int64_t tokens);
