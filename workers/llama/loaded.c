#include "loaded.h"

#include "core/clock.h"
#include "engine_log.h"
#include "feed.h"
#include "header.h"
#include "params.h"
#include "protocol.h"
#include "stopwatch.h"
#include "vocabulary.h"

#include <stdlib.h>
#include <string.h>

static struct {
    struct llama_model *model;
    struct llama_context *context;
    int64_t batch;
    int64_t depth; /* how much of the context every run starts with */
    tokdyno_buffer checkpoint;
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

/* Only the model can tell how many tokens a prompt has, and so how large a context it needs. */
static bool make_room_for_prompt(const json_t *request, struct llama_context_params *params,
                                 int64_t *count, tokdyno_error *error) {
    const json_t *prompt = td_json_at(request, "prompt");
    const struct llama_vocab *vocabulary = llama_model_get_vocab(loaded.model);
    if (!prompt) {
        return true;
    }
    if (!has_tokenizer(vocabulary)) {
        return TD_FAIL(error, TOKDYNO_ERROR_USAGE,
                       "this model has no tokenizer, so it cannot read a prompt; use -p instead");
    }
    token_list tokens = {0};
    bool ok = tokenize(vocabulary, td_json_text(prompt, "text"), true, &tokens, error);
    return_buffer(&tokens.buffer);
    *count = tokens.count;
    int64_t needed = tokens.count + td_json_int(request, "settings.n_depth") +
                     td_json_int(request, "settings.n_gen");
    if (ok && tokens.count == 0) {
        return TD_FAIL(error, TOKDYNO_ERROR_USAGE, "the prompt makes no tokens; give some words");
    }
    if (ok && needed > params->n_ctx && !td_json_flag(prompt, "may_grow")) {
        return TD_FAIL(error, TOKDYNO_ERROR_USAGE,
                       "-c %u cannot hold -d, -n and the prompt's %d tokens; raise it to %lld or "
                       "leave it out",
                       params->n_ctx, tokens.count, (long long)needed);
    }
    params->n_ctx = (uint32_t)td_max(params->n_ctx, needed);
    return ok;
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
    if (td_json_flag(request, "traceable")) {
        context_params.cb_eval = on_traced_node;
        context_params.abort_callback = on_node_computed;
    }
    json_t *summary = summarize_whole_model(source, error);
    double start = td_now_ms();
    bool ok = summary && load_model(source, model_params, error);
    double model_ms = td_now_ms() - start;
    int64_t prompt_tokens = TD_UNKNOWN;
    ok = ok && make_room_for_prompt(request, &context_params, &prompt_tokens, error);
    start = td_now_ms();
    loaded.context = ok ? create_context(loaded.model, context_params, error) : NULL;
    double context_ms = td_now_ms() - start;
    if (!loaded.context) {
        json_decref(summary);
        return NULL;
    }
    json_t *context = describe_context(loaded.context);
    loaded.batch = td_json_int(context, "n_batch");
    return json_pack("{so so sf so}", "model", summary, "context", context, "load_ms",
                     model_ms + context_ms, "prompt_tokens", td_json_new_count(prompt_tokens));
}

json_t *handle_unload(const json_t *request, tokdyno_error *error) {
    (void)request;
    (void)error;
    llama_free(loaded.context);
    llama_model_free(loaded.model);
    return_buffer(&loaded.checkpoint);
    memset(&loaded, 0, sizeof loaded);
    return json_object();
}

int64_t loaded_batch(void) {
    return loaded.batch;
}

static bool fill_context(int64_t count, tokdyno_error *error) {
    int64_t batch = llama_n_ubatch(loaded.context);
    for (int64_t done = 0; done < count; done += batch) {
        report_progress((double)done / (double)count);
        if (!feed_tokens(loaded.context, NULL, td_min(batch, count - done), true, error)) {
            return false;
        }
    }
    llama_synchronize(loaded.context);
    return true;
}

/* Sliding windows and recurrent state forget as they go, so going back needs a copy of them. */
static bool save_checkpoint(tokdyno_error *error) {
    if (llama_model_n_swa(loaded.model) == 0 && !llama_model_is_recurrent(loaded.model) &&
        !llama_model_is_hybrid(loaded.model)) {
        return true;
    }
    llama_state_seq_flags part = LLAMA_STATE_SEQ_FLAGS_PARTIAL_ONLY;
    loaded.checkpoint_size = llama_state_seq_get_size_ext(loaded.context, 0, part);
    uint8_t *copy = reserve_buffer(&loaded.checkpoint, loaded.checkpoint_size, 0, error);
    if (copy) {
        llama_state_seq_get_data_ext(loaded.context, copy, loaded.checkpoint_size, 0, part);
    }
    return copy != NULL;
}

static bool rewind_to_depth(void) {
    if (loaded.checkpoint.data &&
        llama_state_seq_set_data_ext(loaded.context, loaded.checkpoint.data, loaded.checkpoint_size,
                                     0, LLAMA_STATE_SEQ_FLAGS_PARTIAL_ONLY) == 0) {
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
    return depth == 0 || (fill_context(depth, error) && save_checkpoint(error));
}

struct llama_context *context_at_depth(int64_t depth, tokdyno_error *error) {
    if (!loaded.context) {
        return TD_FAIL_NULL(error, TOKDYNO_ERROR_RUNTIME, "no model is loaded; send load first");
    }
    return go_to_depth(td_max(0, depth), error) ? loaded.context : NULL;
}
