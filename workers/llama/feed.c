#include "feed.h"

#include "buffers.h"
#include "engine_log.h"

#include <string.h>

bool keeps_context(const struct llama_context *context) {
    return llama_get_memory(context) != NULL;
}

json_t *describe_context(const struct llama_context *context) {
    int64_t batch = llama_n_batch(context);
    int64_t micro_batch = llama_n_ubatch(context);
    if (!keeps_context(context)) {
        /* An encoder takes one input whole, and has no positions past those it was trained on. */
        batch = td_min(micro_batch, llama_model_n_ctx_train(llama_get_model(context)));
        micro_batch = batch;
    }
    return json_pack("{sI sI sI sb}", "n_ctx", (json_int_t)llama_n_ctx(context), "n_batch",
                     (json_int_t)batch, "n_ubatch", (json_int_t)micro_batch, "generates",
                     keeps_context(context));
}

int64_t context_position(const struct llama_context *context) {
    return keeps_context(context) ? llama_memory_seq_pos_max(llama_get_memory(context), 0) + 1 : 0;
}

bool feed_tokens(struct llama_context *context, const llama_token *tokens, int64_t count,
                 bool output, tokdyno_error *error) {
    static uint64_t random_state;
    int32_t vocabulary = llama_vocab_n_tokens(llama_model_get_vocab(llama_get_model(context)));
    tokdyno_buffer buffer = {0};
    llama_token *fed = reserve_buffer(&buffer, (size_t)count * (sizeof *fed + 1), 0, error);
    if (!fed) {
        return false;
    }
    for (int64_t i = 0; i < count; i++) {
        fed[i] = tokens ? tokens[i] : (llama_token)(td_random_unit(&random_state) * vocabulary);
    }
    struct llama_batch batch = llama_batch_get_one(fed, (int32_t)count);
    batch.logits = output ? NULL : memset(fed + count, 0, (size_t)count);
    clear_engine_error();
    bool ok = llama_decode(context, batch) == 0;
    if (!ok) {
        explain_engine_failure(error, TOKDYNO_ERROR_RUNTIME, "run the model",
                               "try other settings or another engine");
    }
    return_buffer(&buffer);
    return ok;
}
