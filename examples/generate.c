/* A llama.cpp generation loop that takes its buffers from a pool, and profiles each request.
 *
 *     generate MODEL.gguf json|prometheus PROMPT...
 *
 * The text goes to standard error, and the profiles to standard output. */
#include <tokdyno/pool.h>
#include <tokdyno/profiler.h>

#include <llama.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_OUTPUT_TOKENS = 24 };

static void check(bool ok, const char *problem) {
    if (!ok) {
        fprintf(stderr, "generate: %s\n", problem);
        exit(1);
    }
}

static void feed(struct llama_context *context, llama_token *tokens, int32_t count,
                 tokdyno_profile *profile, const char *phase) {
    tokdyno_timer timer = tokdyno_timer_start();
    check(llama_decode(context, llama_batch_get_one(tokens, count)) == 0, "the model did not run");
    llama_synchronize(context); /* or a GPU's time would land in the next phase */
    tokdyno_profile_end_phase(profile, phase, timer);
}

static void answer(struct llama_context *context, const char *prompt, tokdyno_pool *pool,
                   tokdyno_profile *profile) {
    const struct llama_vocab *vocabulary = llama_model_get_vocab(llama_get_model(context));
    int32_t length = (int32_t)strlen(prompt);
    int32_t room = length + 8;
    tokdyno_error error;
    tokdyno_buffer tokens;
    check(tokdyno_pool_acquire(pool, (size_t)room * sizeof(llama_token), &tokens, &error),
          error.message);

    tokdyno_timer timer = tokdyno_timer_start();
    int32_t count = llama_tokenize(vocabulary, prompt, length, tokens.data, room, true, true);
    tokdyno_profile_end_phase(profile, TOKDYNO_TOKENIZATION, timer);
    check(count > 0 && count + MOST_OUTPUT_TOKENS <= (int32_t)llama_n_ctx(context),
          "the prompt is empty or too long");
    profile->input_tokens = count;
    llama_memory_clear(llama_get_memory(context), false);
    feed(context, tokens.data, count, profile, TOKDYNO_PREFILL);
    tokdyno_pool_release(pool, tokens, NULL);

    struct llama_sampler *sampler = llama_sampler_init_greedy();
    for (; profile->output_tokens < MOST_OUTPUT_TOKENS; profile->output_tokens++) {
        timer = tokdyno_timer_start();
        llama_token token = llama_sampler_sample(sampler, context, -1);
        tokdyno_profile_end_phase(profile, TOKDYNO_SAMPLING, timer);
        if (llama_vocab_is_eog(vocabulary, token)) {
            break;
        }
        char piece[256];
        timer = tokdyno_timer_start();
        length = llama_token_to_piece(vocabulary, token, piece, sizeof piece, 0, false);
        tokdyno_profile_end_phase(profile, TOKDYNO_DETOKENIZATION, timer);
        fwrite(piece, 1, length > 0 ? (size_t)length : 0, stderr);
        feed(context, &token, 1, profile, TOKDYNO_DECODE);
    }
    llama_sampler_free(sampler);
}

#ifndef BACK_END_FOLDER
#define BACK_END_FOLDER "/usr/local/lib"
#endif

static void log_errors(enum ggml_log_level level, const char *text, void *unused) {
    (void)unused;
    fputs(level == GGML_LOG_LEVEL_ERROR ? text : "", stderr);
}

int main(int count, char **arguments) {
    check(count > 3, "give MODEL.gguf, then json or prometheus, then prompts");
    llama_log_set(log_errors, NULL);
    /* Without a folder, ggml would also load back ends from the current one. */
    ggml_backend_load_all_from_path(BACK_END_FOLDER);
    struct llama_model *model =
        llama_model_load_from_file(arguments[1], llama_model_default_params());
    check(model, "the model did not load");
    struct llama_context_params params = llama_context_default_params();
    params.n_threads = params.n_threads_batch = 2;
    struct llama_context *context = llama_init_from_model(model, params);
    tokdyno_pool *pool = tokdyno_pool_new(tokdyno_host_allocator(), 1 << 20, NULL);
    tokdyno_collector *collector = tokdyno_collector_new(1000, NULL);
    check(context && pool && collector, "out of memory");

    for (int i = 3; i < count; i++) {
        char id[32];
        snprintf(id, sizeof id, "request-%d", i - 2);
        tokdyno_profile profile;
        tokdyno_profile_start(&profile, id, arguments[1]);
        fputs(arguments[i], stderr);
        answer(context, arguments[i], pool, &profile);
        tokdyno_profile_finish(&profile);
        tokdyno_collector_record(collector, &profile);
        fputs("\n", stderr);
    }

    fprintf(stderr, "%.1f tokens a second; the pool's hit rate was %.2f\n",
            tokdyno_collector_averages(collector, TOKDYNO_ALL).throughput_tok_s,
            tokdyno_pool_get_statistics(pool).hit_rate);
    char *report = strcmp(arguments[2], "json") == 0
                       ? tokdyno_collector_to_json(collector, NULL)
                       : tokdyno_collector_to_prometheus(collector, NULL);
    check(report, "out of memory");
    fputs(report, stdout);
    free(report);
    tokdyno_collector_free(collector);
    tokdyno_pool_free(pool);
    llama_free(context);
    llama_model_free(model);
    return 0;
}
