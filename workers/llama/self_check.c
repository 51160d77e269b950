#include "self_check.h"

#include "feed.h"
#include "stage.h"
#include "staging.h"

#include <math.h>

/* No pattern gives this value, so a result that still starts with it was not computed. */
#define UNTOUCHED 12345.0F

static void mark_result(struct ggml_tensor *node, void *last_result) {
    if (node->op == GGML_OP_MUL_MAT) {
        ggml_backend_tensor_set(node, &(float){UNTOUCHED}, 0, sizeof(float));
        *(struct ggml_tensor **)last_result = node;
    }
}

static bool skipping_works(stage *on, tokdyno_error *error) {
    struct ggml_tensor *logits = NULL;
    float first = 0;
    if (!walk_step(on, 4, true, mark_result, &logits, error)) {
        return false;
    }
    llama_synchronize(on->context);
    if (logits) {
        ggml_backend_tensor_get(logits, &first, 0, sizeof first);
    }
    return (first == UNTOUCHED && context_position(on->context) == 4) ||
           TD_FAIL(error, TOKDYNO_ERROR_UNSUPPORTED, "this engine does not let nodes be skipped");
}

/* The last norm has gains of size 1, so each logit is a sum of n_embd products of a weight and a
 * unit value. A kernel that misreads the stand-in's layout ends far from that size. */
static bool stand_ins_work(stage *on, tokdyno_error *error) {
    if (!fill_graft(&on->grafted, error) || !feed_tokens(on->context, NULL, 4, true, error)) {
        return false;
    }
    const struct llama_model *model = llama_get_model(on->context);
    int32_t vocabulary = llama_vocab_n_tokens(llama_model_get_vocab(model));
    const float *logits = llama_get_logits_ith(on->context, -1);
    double squares = 0;
    for (int32_t i = 0; logits && i < vocabulary; i++) {
        squares += (double)logits[i] * (double)logits[i];
    }
    double ratio = sqrt(squares / vocabulary / llama_model_n_embd(model)) /
                   distribution_of(VALUES_MATRIX, false).deviation;
    return (ratio > 0.25 && ratio < 4) ||
           TD_FAIL(error, TOKDYNO_ERROR_UNSUPPORTED, "this engine misreads stand-in weights");
}

json_t *handle_check(const json_t *request, tokdyno_error *error) {
    if (!staging_available()) {
        return TD_FAIL_NULL(error, TOKDYNO_ERROR_UNSUPPORTED,
                            "this engine does not show its graphs and allocations");
    }
    hollow_model hollow;
    stage on = {0};
    bool ok = open_hollow_model(&hollow, td_json_at(request, "model"),
                                td_json_at(request, "settings"), error) &&
              build_stage(&on, &hollow, hollow.context_params.n_ctx, (stand_in_budget){0}, error) &&
              skipping_works(&on, error) && stand_ins_work(&on, error);
    strike_stage(&on);
    close_hollow_model(&hollow);
    return ok ? json_object() : NULL;
}
