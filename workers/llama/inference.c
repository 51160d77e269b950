#include "inference.h"

#include "core/clock.h"
#include "engine_log.h"
#include "feed.h"
#include "header.h"
#include "host.h"
#include "params.h"

#include <stdlib.h>
#include <string.h>

static struct {
    struct llama_model *model;
    struct llama_context *context;
    int64_t batch;
    int64_t depth; /* how much of the context every run starts with */
    uint8_t *checkpoint;
    size_t checkpoint_size;
} loaded;

static bool on_load_progress(float fraction, void *last_reported) {
    if (fraction - *(float *)last_reported >= 0.02F) {
        *(float *)last_reported = fraction;
        report_progress(fraction);
    }
    return true;
}

static bool load_model(const json_t *source, struct llama_model_params params,
                       tokdyno_error *error) {
    const json_t *files = td_json_at(source, "files");
    const char **paths = calloc(json_array_size(files) + 1, sizeof *paths);
    if (!paths) {
        return TD_FAIL(error, TD_NO_MEMORY);
    }
    TD_EACH (file, files) {
        paths[file_index] = json_string_value(file);
    }
    float last_reported = 0;
    params.progress_callback = on_load_progress;
    params.progress_callback_user_data = &last_reported;
    clear_engine_error();
    loaded.model = llama_model_load_from_splits(paths, json_array_size(files), params);
    free(paths);
    if (!loaded.model) {
        explain_load_failure(td_json_text(source, "name"), error);
    }
    return loaded.model != NULL;
}

static json_t *summarize_whole_model(const json_t *source, tokdyno_error *error) {
    model_header header;
    bool ok = read_header(&header, source, error) &&
              (!header.incomplete[0] ||
               TD_FAIL(error, TOKDYNO_ERROR_INPUT,
                       "%s; finish the download, or use 'tokdyno predict', which needs only the "
                       "header",
                       header.incomplete));
    json_t *summary = ok ? summarize_header(&header) : NULL;
    free_header(&header);
    return summary;
}

json_t *handle_load(const json_t *request, tokdyno_error *error) {
    json_decref(handle_unload(request, error));
    const json_t *source = td_json_at(request, "model");
    const json_t *settings = td_json_at(request, "settings");
    struct llama_model_params model_params;
    struct llama_context_params context_params;
    if (!make_model_params(settings, &model_params, error) ||
        !make_context_params(settings, &context_params, error)) {
        return NULL;
    }
    json_t *summary = summarize_whole_model(source, error);
    double start = td_now_ms();
    if (summary && load_model(source, model_params, error)) {
        loaded.context = create_context(loaded.model, context_params, error);
    }
    double load_ms = td_now_ms() - start;
    if (!loaded.context) {
        json_decref(summary);
        return NULL;
    }
    json_t *context = describe_context(loaded.context);
    loaded.batch = td_json_int(context, "n_batch");
    return json_pack("{so so sf}", "model", summary, "context", context, "load_ms", load_ms);
}

json_t *handle_unload(const json_t *request, tokdyno_error *error) {
    (void)request;
    (void)error;
    llama_free(loaded.context);
    llama_model_free(loaded.model);
    free(loaded.checkpoint);
    memset(&loaded, 0, sizeof loaded);
    return json_object();
}

static bool feed_prompt(int64_t count, bool show_progress, tokdyno_error *error) {
    int64_t batch = show_progress ? llama_n_ubatch(loaded.context) : loaded.batch;
    for (int64_t done = 0; done < count; done += batch) {
        if (show_progress) {
            report_progress((double)done / (double)count);
        }
        if (!feed_tokens(loaded.context, td_min(batch, count - done), true, error)) {
            return false;
        }
    }
    llama_synchronize(loaded.context);
    return true;
}

/* Sliding windows and recurrent state forget as they go, so going back needs a copy of them. */
static bool save_checkpoint(tokdyno_error *error) {
    free(loaded.checkpoint);
    loaded.checkpoint = NULL;
    if (llama_model_n_swa(loaded.model) == 0 && !llama_model_is_recurrent(loaded.model) &&
        !llama_model_is_hybrid(loaded.model)) {
        return true;
    }
    llama_state_seq_flags part = LLAMA_STATE_SEQ_FLAGS_PARTIAL_ONLY;
    loaded.checkpoint_size = llama_state_seq_get_size_ext(loaded.context, 0, part);
    loaded.checkpoint = malloc(loaded.checkpoint_size);
    if (!loaded.checkpoint) {
        return TD_FAIL(error, TD_NO_MEMORY);
    }
    llama_state_seq_get_data_ext(loaded.context, loaded.checkpoint, loaded.checkpoint_size, 0,
                                 part);
    return true;
}

static bool rewind_to_depth(void) {
    if (loaded.checkpoint &&
        llama_state_seq_set_data_ext(loaded.context, loaded.checkpoint, loaded.checkpoint_size, 0,
                                     LLAMA_STATE_SEQ_FLAGS_PARTIAL_ONLY) == 0) {
        return false;
    }
    return llama_memory_seq_rm(llama_get_memory(loaded.context), 0, (llama_pos)loaded.depth, -1) &&
           context_position(loaded.context) == loaded.depth;
}

static bool go_to_depth(int64_t depth, tokdyno_error *error) {
    if (!keeps_context(loaded.context) ||
        (depth > 0 && depth == loaded.depth && rewind_to_depth())) {
        return true;
    }
    llama_memory_clear(llama_get_memory(loaded.context), false);
    loaded.depth = depth;
    return depth == 0 || (feed_prompt(depth, true, error) && save_checkpoint(error));
}

static bool generate(int64_t count, tokdyno_error *error) {
    bool ok = true;
    for (int64_t i = 0; ok && i < count; i++) {
        ok = feed_prompt(1, false, error);
    }
    return ok;
}

static double time_greedy_choice(void) {
    struct llama_sampler *sampler = llama_sampler_init_greedy();
    double start = td_now_ms();
    llama_sampler_sample(sampler, loaded.context, -1);
    double duration = td_now_ms() - start;
    llama_sampler_free(sampler);
    return duration;
}

json_t *handle_run(const json_t *request, tokdyno_error *error) {
    if (!loaded.context) {
        return TD_FAIL_NULL(error, TOKDYNO_ERROR_RUNTIME, "no model is loaded; send load first");
    }
    if (!go_to_depth(td_max(0, td_json_int(request, "depth")), error)) {
        return NULL;
    }
    bool prefill = strcmp(td_json_text(request, "phase"), "prefill") == 0;
    int64_t tokens = td_json_int(request, "tokens");
    double start = td_now_ms();
    if (!(prefill ? feed_prompt(tokens, false, error) : generate(tokens, error))) {
        return NULL;
    }
    double duration = td_now_ms() - start;
    json_t *reply = json_pack("{sf}", "duration_ms", duration);
    if (prefill && tokens > 0 && keeps_context(loaded.context)) {
        json_object_set_new(reply, "first_token_ms", json_real(duration + time_greedy_choice()));
    }
    json_object_set_new(reply, "peak_rss_bytes", td_json_new_count(peak_resident_bytes()));
    return reply;
}
