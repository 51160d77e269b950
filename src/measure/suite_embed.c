/* The embed suite: texts to vectors, in batches. */
#include "measure/suite.h"
#include "measure/texts.h"

#include <stdlib.h>
#include <string.h>

enum { USUAL_BATCH = 32, MOST_TEXTS = 256 };

/* The lines of the user's prompt, or the sentences of our prose. */
static json_t *list_texts(const td_job *job) {
    const char *rest = job->prompt ? json_string_value(job->prompt) : TD_PROSE;
    const char *ends = job->prompt ? "\r\n" : ".?\n";
    json_t *texts = json_array();
    while (*(rest += strspn(rest, " \t\r\n")) && json_array_size(texts) < MOST_TEXTS) {
        size_t length = strcspn(rest, ends);
        length += rest[length] == '.' || rest[length] == '?';
        json_array_append_new(texts, json_stringn(rest, length));
        rest += length;
    }
    return texts;
}

static json_t *embed_request(const td_suite *suite, int64_t batch) {
    json_t *distinct = list_texts(suite->job);
    size_t count = json_array_size(distinct);
    /* Whole batches, so that the rate is that of a stream of texts. */
    json_t *texts = json_array();
    for (int64_t i = 0; count > 0 && i < td_round_up((int64_t)count, batch); i++) {
        json_array_append(texts, json_array_get(distinct, (size_t)i % count));
    }
    json_decref(distinct);
    bool fitted = td_json_at(suite->job->request->given, "n_prompt") && !suite->job->prompt;
    return json_pack("{ss so sO*}", "op", "embed", "texts", texts, "tokens",
                     fitted ? td_json_at(suite->row->settings, "n_prompt") : NULL);
}

static bool measure(td_suite *suite, td_worker *worker, int64_t batch, tokdyno_error *error) {
    td_row *row = suite->row;
    td_repeats plan = suite->repeats;
    json_t *request = embed_request(suite, batch);
    json_t *samples = json_array();
    td_job_progress(suite->job, "embedding", -1);
    json_t *reply = td_row_run(row, worker, json_incref(request), error);
    td_watch watch = td_watch_start(suite->job, worker);
    for (int64_t done = 0; reply && td_wants_another(plan, done, td_is_precise(plan, samples),
                                                     td_json_number(reply, "duration_ms"));
         done++) {
        json_decref(reply);
        reply = td_row_run(row, worker, json_incref(request), error);
        json_array_append(samples, td_json_at(reply, "duration_ms"));
    }
    bool ok = reply != NULL;
    if (ok) {
        int64_t texts = (int64_t)json_array_size(td_json_at(request, "texts"));
        int64_t tokens = td_json_int(reply, "tokens");
        json_object_set_new(row->result, "embed",
                            json_pack("{sI sI sI sO? sO? so so}", "texts", (json_int_t)texts,
                                      "tokens", (json_int_t)tokens, "batch", (json_int_t)batch,
                                      "dimensions", td_json_at(reply, "dimensions"), "truncated",
                                      td_json_at(reply, "truncated"), "texts_s",
                                      td_figure_measured_rate(texts, samples), "tok_s",
                                      td_figure_measured_rate(tokens, samples)));
        if (td_json_int(reply, "truncated") > 0) {
            td_warn(row->warnings, "truncated",
                    "That is -ub tokens, and never more than its trained context.",
                    "%lld texts were cut to what the model takes at once.",
                    (long long)td_json_int(reply, "truncated"));
        }
        td_watch_end(suite->job, watch, worker, td_json_int(row->settings, "n_threads"),
                     row->warnings);
        td_judge_samples(plan, "embedding", samples, row->warnings);
    }
    json_decref(reply);
    json_decref(request);
    json_decref(samples);
    return ok;
}

bool td_run_embed_suite(td_suite *suite, tokdyno_error *error) {
    int64_t batch = td_json_at(suite->job->request->given, "n_parallel")
                        ? td_json_int(suite->row->settings, "n_parallel")
                        : USUAL_BATCH;
    td_loaded loaded = {0};
    bool ok = td_suite_warm_files(suite, error) &&
              td_suite_load(suite,
                            json_pack("{sb s{sI}}", "embeddings", true, "instead", "n_parallel",
                                      (json_int_t)batch),
                            false, &loaded, error);
    if (ok) {
        json_t *loads = json_pack("[O]", loaded.reply);
        td_suite_report_loads(suite, loads);
        json_decref(loads);
        ok = measure(suite, loaded.worker, batch, error);
    }
    td_suite_unload(&loaded);
    return ok;
}
