#include "inference.h"

#include "core/clock.h"
#include "feed.h"
#include "host.h"
#include "loaded.h"

#include <string.h>

static bool feed_in_batches(struct llama_context *context, int64_t count, int64_t batch,
                            tokdyno_error *error) {
    for (int64_t done = 0; done < count; done += batch) {
        if (!feed_tokens(context, NULL, td_min(batch, count - done), true, error)) {
            return false;
        }
        /* Generation waits for each token. Batches of a prompt may overlap. */
        if (batch == 1 || done + batch >= count) {
            llama_synchronize(context);
        }
    }
    return true;
}

static double time_greedy_choice(struct llama_context *context) {
    struct llama_sampler *sampler = llama_sampler_init_greedy();
    double start = td_now_ms();
    llama_sampler_sample(sampler, context, -1);
    double duration = td_now_ms() - start;
    llama_sampler_free(sampler);
    return duration;
}

json_t *handle_run(const json_t *request, tokdyno_error *error) {
    struct llama_context *context = context_at_depth(td_json_int(request, "depth"), error);
    bool prefill = strcmp(td_json_text(request, "phase"), "prefill") == 0;
    int64_t tokens = td_json_int(request, "tokens");
    double start = td_now_ms();
    if (!context || !feed_in_batches(context, tokens, prefill ? loaded_batch() : 1, error)) {
        return NULL;
    }
    double duration = td_now_ms() - start;
    json_t *reply = json_pack("{sf}", "duration_ms", duration);
    if (prefill && tokens > 0 && keeps_context(context)) {
        json_object_set_new(reply, "first_token_ms",
                            json_real(duration + time_greedy_choice(context)));
    }
    json_object_set_new(reply, "peak_rss_bytes", td_json_new_count(peak_resident_bytes()));
    return reply;
}
