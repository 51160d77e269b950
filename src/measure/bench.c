#include "measure/bench.h"

#include <math.h>

/* Warm-up runs grow until they are whole or take this long, and end when two in a row agree. */
#define WARM_UP_RUN_MS 300.0
#define AGREEMENT 0.05
enum { MOST_WARM_UPS = 10, FIRST_PROMPT = 16, FIRST_GENERATED = 1 };

typedef struct {
    const char *name;
    int64_t tokens;
    json_t *durations;
} phase;

typedef struct {
    td_job *job;
    td_row *row;
    td_worker *worker;
    int64_t depth;
    phase phases[2];
    json_t *first_tokens;
} benchmark;

static json_t *run(const benchmark *bench, const phase *of, int64_t tokens, tokdyno_error *error) {
    json_t *reply = td_row_run(bench->row, bench->worker,
                               json_pack("{ss ss sI sI}", "op", "run", "phase", of->name, "tokens",
                                         (json_int_t)tokens, "depth", (json_int_t)bench->depth),
                               error);
    if (reply && !(td_json_number(reply, "duration_ms") > 0)) {
        json_decref(reply);
        return TD_FAIL_NULL(
            error, TOKDYNO_ERROR_RUNTIME,
            "the worker timed a run without a duration; check it against docs/workers.md");
    }
    return reply;
}

static bool warm_up(const benchmark *bench, const phase *of, int64_t tokens, tokdyno_error *error) {
    double previous = NAN;
    for (int runs = 0; runs < MOST_WARM_UPS;) {
        json_t *reply = run(bench, of, td_min(tokens, of->tokens), error);
        td_job_progress(bench->job, "warming up", -1);
        double ms = td_json_number(reply, "duration_ms");
        json_decref(reply);
        if (!reply) {
            return false;
        }
        if (tokens < of->tokens && ms < WARM_UP_RUN_MS / 2) {
            tokens *= 2;
            previous = NAN;
            continue;
        }
        if (fabs(ms / previous - 1) <= AGREEMENT) {
            return true;
        }
        previous = ms;
        runs++;
    }
    td_warn(bench->row->warnings, "unsteady", "Stop other programs, and raise -r.",
            "The speed of %s had not settled after %d warm-up runs.", of->name, MOST_WARM_UPS);
    return true;
}

static bool warm_up_phases(const benchmark *bench, tokdyno_error *error) {
    static const int64_t FIRST_TOKENS[] = {FIRST_PROMPT, FIRST_GENERATED};
    td_job_progress(bench->job, bench->depth > 0 ? "filling the context" : "warming up", -1);
    for (size_t i = 0; i < TD_COUNT(bench->phases); i++) {
        if (bench->phases[i].tokens > 0 &&
            !warm_up(bench, &bench->phases[i], FIRST_TOKENS[i], error)) {
            return false;
        }
    }
    return true;
}

/* The phases take turns, so that each is sampled across the whole time. */
static bool take_samples(const benchmark *bench, tokdyno_error *error) {
    int64_t runs = 2 * td_json_int(bench->job->request->values, "repetitions");
    for (int64_t index = 0; index < runs; index++) {
        const phase *of = &bench->phases[index % 2];
        if (of->tokens == 0) {
            continue;
        }
        td_job_progress(bench->job, index % 2 ? "timing decode" : "timing prefill",
                        (double)index / (double)runs);
        json_t *reply = run(bench, of, of->tokens, error);
        if (!reply) {
            return false;
        }
        json_array_append(of->durations, td_json_at(reply, "duration_ms"));
        json_array_append(bench->first_tokens, td_json_at(reply, "first_token_ms"));
        json_decref(reply);
    }
    return true;
}

static bool measure(td_job *job, td_row *row, td_worker *worker, td_lengths lengths,
                    tokdyno_error *error) {
    benchmark bench = {
        job,
        row,
        worker,
        lengths.depth,
        {{"prefill", lengths.prompt, json_array()}, {"decode", lengths.generated, json_array()}},
        json_array()};
    bool ok = warm_up_phases(&bench, error);
    td_watch watch = td_watch_start(worker);
    ok = ok && take_samples(&bench, error);
    if (ok) {
        td_watch_end(job, watch, worker, td_json_int(row->settings, "n_threads"), row->warnings);
    }
    json_object_update_new(
        row->result,
        json_pack("{so so so}", "prefill_tok_s",
                  td_figure_measured_rate(lengths.prompt, bench.phases[0].durations),
                  "decode_tok_s",
                  td_figure_measured_rate(lengths.generated, bench.phases[1].durations), "ttft_ms",
                  td_figure_measured(bench.first_tokens)));
    json_decref(bench.phases[0].durations);
    json_decref(bench.phases[1].durations);
    json_decref(bench.first_tokens);
    return ok;
}

bool td_bench_row(td_job *job, td_row *row, tokdyno_error *error) {
    td_json_set_nulls(row->result, "load_ms first_infer_ms subsequent_infer_ms prefill_tok_s "
                                   "decode_tok_s ttft_ms peak_rss_bytes");
    if (!td_row_has_weights(row, error)) {
        return false;
    }
    td_worker *worker = td_job_start_worker(job, error);
    td_job_progress(job, "loading the model", -1);
    json_t *loaded =
        worker ? td_row_open_model(row, worker, json_pack("{ss}", "op", "load"), TD_NO_LIMIT, error)
               : NULL;
    bool ok = loaded != NULL;
    if (ok) {
        json_t *load_samples = json_pack("[O*]", td_json_at(loaded, "load_ms"));
        json_object_set_new(row->result, "load_ms", td_figure_measured(load_samples));
        json_decref(load_samples);
        row->stage = "inference";
        ok = measure(job, row, worker, td_row_lengths(row, td_json_at(loaded, "context")), error);
    }
    json_decref(loaded);
    td_worker_stop(worker);
    return ok;
}
