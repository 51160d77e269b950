/* A context on stand-in weights, which can be moved to any depth without computing. */
#pragma once

#include "graft.h"
#include "hollow.h"

/* Sees each node of a step that is walked, once the nodes made from inputs alone hold values. */
typedef void (*node_visitor)(struct ggml_tensor *node, void *user);

/* Only a plain step runs without the evaluation callback, with which the engine would wait for a
 * device after each part of the graph. */
typedef enum { STEP_PLAIN, STEP_WALKED, STEP_WATCHED } step_mode;

typedef struct {
    struct llama_context *context;
    graft grafted;
    ggml_backend_sched_eval_callback *callback_slot; /* NULL if the callback cannot be taken off */
    int64_t stray_callbacks;                         /* calls of it during plain steps */
    int64_t hooked_steps;                            /* steps so far that were not plain */
    /* During a step: */
    step_mode mode;
    enum ggml_op watched;
    node_visitor visit;
    void *visitor_data;
    struct ggml_tensor **skipped;
    size_t skipped_count, skipped_capacity;
    bool out_of_memory;
} stage;

/* The stage must stay where it is. Strike it whether or not this succeeds. */
bool build_stage(stage *built, const hollow_model *hollow, int64_t context_size,
                 stand_in_budget budget, tokdyno_error *error);
void strike_stage(stage *built);

/* Feeds up to one micro-batch, and skips its work. `visit` may be NULL. */
bool walk_step(stage *on, int64_t tokens, bool output, node_visitor visit, void *user,
               tokdyno_error *error);

/* Feeds up to one micro-batch, does its work, and visits each node of one kind after it has run. */
bool watch_step(stage *on, int64_t tokens, enum ggml_op watched, node_visitor visit, void *user,
                tokdyno_error *error);

/* Makes `position` the position of the next token. */
bool seek_stage(stage *on, int64_t position, tokdyno_error *error);

/* Whether a tensor follows from the step's inputs alone, as masks and positions do. */
bool comes_from_inputs(const struct ggml_tensor *tensor);

/* False for views, which only describe memory. */
bool is_computed(const struct ggml_tensor *node);
