#include "measure/pipeline_bench.h"

#include "core/clock.h"
#include "hub/repository.h"
#include "measure/bench.h"
#include "measure/repeats.h"

#include <math.h>
#include <string.h>

typedef struct {
    td_job *job;
    td_row *row;
    td_worker *worker;
    td_repositories hub;
    tokdyno_error hub_failure; /* which matters only if the file turns out to be needed */
    json_t *repeats;
} pipeline_test;

static void show_fetching(void *job, const char *activity, double fraction) {
    td_job_progress(job, activity, fraction);
    ((td_job *)job)->activity = "timing the pipeline";
}

static json_t *fetch(pipeline_test *test, const json_t *need) {
    const json_t *source = test->row->source;
    const char *repository = td_json_text(need, "repository");
    bool own = strcmp(repository, td_json_text(source, "repository")) == 0;
    td_hub_address address;
    td_path local = {""};
    if (td_parse_hub_name(own ? td_json_text(source, "origin")
                              : td_path_of("hf:%s", repository).text,
                          &address, NULL)) {
        td_get_repository_file(&test->hub, &address, td_json_text(need, "path"), &local,
                               &test->hub_failure);
    }
    return local.text[0] ? json_string(local.text) : NULL;
}

static json_t *describe_repeat(const pipeline_test *test, bool cold) {
    const json_t *values = test->job->request->values;
    const json_t *settings = test->row->settings;
    return json_pack(
        "{ss sO sO? sO sO? sO sO sO? sb sO? sb sf}", "op", "repeat", "model", test->row->source,
        "task", td_json_at(settings, "task"), "device", td_json_at(settings, "devices"), "dtype",
        td_json_at(settings, "dtype"), "batch", td_json_at(settings, "n_batch"), "tokens",
        td_json_at(settings, "n_gen"), "threads", td_json_at(settings, "n_threads"), "cold", cold,
        "browser", td_json_at(values, "browser"), "open", td_json_flag(values, "open"),
        "patience_ms", 1e3 * td_json_number(values, "timeout"));
}

/* The worker may stop on the way, for a file or with something that the user must see. */
static json_t *run_repeat(pipeline_test *test, bool cold, tokdyno_error *error) {
    td_job_progress(test->job, "timing the pipeline", -1);
    json_t *reply = td_worker_call(test->worker, describe_repeat(test, cold), TD_NO_LIMIT, error);
    while (td_json_at(reply, "need") || td_json_at(reply, "notice")) {
        json_t *local = td_json_at(reply, "need") ? fetch(test, td_json_at(reply, "need")) : NULL;
        td_job_notice(test->job, td_json_text(reply, "notice"));
        json_decref(reply);
        reply =
            td_worker_call(test->worker, json_pack("{ss so?}", "op", "continue", "local", local),
                           TD_NO_LIMIT, error);
    }
    const json_t *failure = td_json_at(reply, "failure");
    if (!failure) {
        return reply;
    }
    bool loaded = strcmp(td_json_text(failure, "stage"), "inference") == 0;
    test->row->stage = loaded ? "inference" : "load";
    td_error_set(error, td_error_code(td_json_text(failure, "type")), "%s",
                 td_json_text(failure, "message"));
    *error = !loaded && test->hub_failure.message[0] ? test->hub_failure : *error;
    json_decref(reply);
    return NULL;
}

/* A new array of what `key` holds in each repeat's later inferences. */
static json_t *pool_later(const json_t *repeats, const char *key) {
    json_t *pooled = json_array();
    TD_EACH (repeat, repeats) {
        json_t *own = td_json_pluck(td_json_at(repeat, "later"), key);
        json_array_extend(pooled, own);
        json_decref(own);
    }
    return pooled;
}

static void set_figure(td_row *row, const char *key, json_t *samples) {
    json_object_set_new(row->result, key,
                        td_ends_with(key, "_tok_s") ? td_figure_of_rates(samples)
                                                    : td_figure_measured(samples));
    json_decref(samples);
}

static void report(td_row *row, const json_t *repeats) {
    static const char *const ONCE[][2] = {{"load_ms", "load_ms"},
                                          {"download_ms", "download_ms"},
                                          {"init_ms", "init_ms"},
                                          {"first_infer_ms", "first.ms"}};
    static const char *const POOLED[][2] = {{"subsequent_infer_ms", "ms"},
                                            {"ttft_ms", "ttft_ms"},
                                            {"prefill_tok_s", "prefill_tok_s"},
                                            {"decode_tok_s", "decode_tok_s"}};
    for (size_t i = 0; i < TD_COUNT(ONCE); i++) {
        set_figure(row, ONCE[i][0], td_json_pluck(repeats, ONCE[i][1]));
    }
    for (size_t i = 0; i < TD_COUNT(POOLED); i++) {
        set_figure(row, POOLED[i][0], pool_later(repeats, POOLED[i][1]));
    }
    const json_t *last = json_array_get(repeats, json_array_size(repeats) - 1);
    json_object_update_new(row->result, json_pack("{sO? sO? sO?}", "download_bytes",
                                                  td_json_at(last, "download_bytes"), "environment",
                                                  td_json_at(last, "environment"), "devices_used",
                                                  td_json_at(last, "devices")));
    json_object_set(td_json_at(row->result, "model"), "architecture",
                    td_json_at(last, "architecture"));
    json_object_set(row->settings, "dtype",
                    *td_json_text(last, "dtype") ? td_json_at(last, "dtype") : NULL);
    json_object_set(row->settings, "n_threads", td_json_at(last, "environment.threads"));
    td_json_set_nulls(row->settings, last && !td_json_at(row->result, "ttft_ms") ? "n_gen" : "");
    if (td_json_flag(last, "environment.adapter.software")) {
        td_warn(
            row->warnings, "software_adapter",
            "For a real GPU, try your usual browser with --open.",
            "This WebGPU adapter is emulated on the CPU, so its times say nothing about a GPU.");
    }
}

static bool is_precise(td_repeats plan, const json_t *repeats) {
    json_t *loads = td_json_pluck(repeats, "load_ms");
    json_t *later = pool_later(repeats, "ms");
    bool precise = td_is_precise(plan, loads) && td_is_precise(plan, later);
    json_decref(loads);
    json_decref(later);
    return precise;
}

static bool measure(pipeline_test *test, tokdyno_error *error) {
    const json_t *values = test->job->request->values;
    td_row *row = test->row;
    bool cold = strcmp(td_json_text(row->settings, "mode"), "cold") == 0;
    double allowed_ms = 1e3 * td_json_number(values, "max_time");
    td_repeats plan = {td_json_int(values, "repetitions"),
                       td_json_number(values, "precision") / 100, td_now_ms() + allowed_ms};
    double last_ms = 0;
    for (bool first = true; td_wants_another(plan, (int64_t)json_array_size(test->repeats),
                                             is_precise(plan, test->repeats), last_ms);
         first = false) {
        double start_ms = td_now_ms();
        test->hub.used_network = false;
        json_t *repeat = run_repeat(test, cold, error);
        if (!repeat) {
            return false;
        }
        last_ms = td_now_ms() - start_ms;
        /* Time spent on the Hub is not the pipeline's. */
        if (first && (!cold || test->hub.used_network)) {
            plan.end_ms = fmax(plan.end_ms, td_now_ms() + allowed_ms / 2);
        } else {
            json_object_set_new(
                repeat, "init_ms",
                td_json_new_number(fmax(0, td_json_number(repeat, "load_ms") -
                                               td_json_number(repeat, "download_ms"))));
            json_array_append(test->repeats, repeat);
        }
        json_decref(repeat);
    }
    static const char *const JUDGED[][2] = {{"loading", "load_ms"},
                                            {"the first inference", "first.ms"}};
    for (size_t i = 0; i < TD_COUNT(JUDGED); i++) {
        json_t *samples = td_json_pluck(test->repeats, JUDGED[i][1]);
        td_judge_samples(plan, JUDGED[i][0], samples, row->warnings);
        json_decref(samples);
    }
    return true;
}

bool td_pipeline_row(td_job *job, td_row *row, tokdyno_error *error) {
    td_start_measurement(row);
    pipeline_test test = {.job = job,
                          .row = row,
                          .worker = td_job_start_worker(job, error),
                          .hub = {.progress = show_fetching, .user = job},
                          .repeats = json_array()};
    bool ok = test.worker && measure(&test, error);
    report(row, test.repeats);
    /* A tab that the user opened serves the next row too. */
    if (test.worker && td_worker_alive(test.worker) && td_json_flag(job->request->values, "open")) {
        job->unused_worker = test.worker;
    } else if (test.worker) {
        json_decref(
            td_worker_call(test.worker, json_pack("{ss}", "op", "unload"), TD_QUICK_MS, NULL));
        td_worker_stop(test.worker);
    }
    json_decref(test.hub.listings);
    json_decref(test.repeats);
    return ok;
}
