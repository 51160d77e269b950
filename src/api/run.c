/* Runs a request: one row for each model and combination of settings. */
#include "core/output_file.h"
#include "job/job.h"
#include "machine/findings.h"
#include "machine/machine.h"
#include "measure/bench.h"
#include "measure/pool_suite.h"
#include "measure/profile.h"
#include "measure/prompt.h"
#include "measure/survey_machine.h"
#include "model/source.h"
#include "predict/predict.h"
#include "report/report.h"

#include <stdlib.h>

/* Finds every model before any is run, so that a wrong name costs no time. Moves the model and the
 * quant out of the settings, and returns {source, settings} for each row. */
static json_t *resolve_models(json_t *combinations, tokdyno_error *error) {
    json_t *rows = json_array();
    json_t *source = NULL;
    json_t *last_name = NULL;
    bool ok = true;
    TD_EACH (settings, combinations) {
        json_t *name =
            json_pack("[O? O?]", td_json_at(settings, "model"), td_json_at(settings, "quant"));
        if (ok && td_json_at(name, "0") && !json_equal(name, last_name)) {
            json_decref(source);
            source = td_model_source(td_json_text(name, "0"), td_json_text(name, "1"), error);
            ok = source != NULL;
        }
        json_decref(last_name);
        last_name = name;
        json_object_del(settings, "model");
        json_object_del(settings, "quant");
        json_array_append_new(rows, json_pack("{sO? sO}", "source", source, "settings", settings));
    }
    json_decref(source);
    json_decref(last_name);
    if (!ok) {
        json_decref(rows);
        return NULL;
    }
    return rows;
}

static bool run_command(td_job *job, td_row *row, tokdyno_error *error) {
    switch (job->request->command->id) {
    case TD_PREDICT:
        return td_predict_row(job, row, error);
    case TD_BENCH:
        return row->source ? td_bench_row(job, row, error) : td_pool_row(job, row, error);
    case TD_PROFILE:
        return td_profile_row(job, row, error);
    default:
        return td_machine_row(job, row, error);
    }
}

static void warn_beyond_training(const td_job *job, const td_row *row) {
    int64_t trained = td_json_int(row->result, "model.trained_context");
    int64_t longest =
        td_max(td_json_int(row->settings, "n_prompt"), td_json_int(row->settings, "n_gen"));
    int64_t used = td_json_at(job->request->given, "n_ctx")
                       ? td_json_int(row->settings, "n_ctx")
                       : td_json_int(row->settings, "n_depth") + longest;
    if (trained > 0 && used > trained && !td_json_find(row->warnings, "code", "encoder")) {
        td_warn(row->warnings, "beyond_training",
                "Expect poor answers past that length, or lower -c, -d and -p.",
                "The context is longer than the %lld tokens that this model was trained for.",
                (long long)trained);
    }
}

static bool run_row(td_job *job, const json_t *planned, tokdyno_error *error) {
    td_row row = {.source = td_json_at(planned, "source"),
                  .settings = td_json_at(planned, "settings"),
                  .result = json_object(),
                  .warnings = json_array(),
                  .stage = "load"};
    if (row.source) {
        json_object_set_new(row.result, "model",
                            json_pack("{sO sO?}", "name", td_json_at(row.source, "name"), "files",
                                      td_json_at(row.source, "files")));
    }
    json_object_set(row.result, "settings", (json_t *)row.settings);
    td_find_thread_limits(job->machine, td_json_int(row.settings, "n_threads"), row.warnings);
    bool ok = run_command(job, &row, error);
    warn_beyond_training(job, &row);
    json_object_set_new(row.result, "warnings", row.warnings);
    json_object_set_new(row.result, "error", ok ? json_null() : td_row_error(error, row.stage));
    json_array_append_new(td_json_at(job->document, "results"), row.result);
    return ok;
}

/* Fails only when every row was refused for its model or its flags: then nothing was run. */
static bool run_rows(td_job *job, const json_t *rows, tokdyno_error *error) {
    bool all_refused = true;
    job->rows = rows;
    TD_EACH (planned, rows) {
        job->row = planned_index;
        tokdyno_error failure = {
            TOKDYNO_ERROR_RUNTIME,
            "the worker's reply lacks a part; check it against docs/workers.md"};
        bool refused = !run_row(job, planned, &failure) &&
                       (failure.code == TOKDYNO_ERROR_USAGE || failure.code == TOKDYNO_ERROR_INPUT);
        all_refused &= refused;
        if (refused && planned_index == 0) {
            *error = failure;
        }
    }
    return !all_refused;
}

static const char *const FILE_OPTIONS[] = {"trace", "folded"};

static bool check_files(const tokdyno_request *request, tokdyno_error *error) {
    bool ok =
        !json_equal(td_json_at(request->values, "trace"), td_json_at(request->values, "folded")) ||
        TD_FAIL(error, TOKDYNO_ERROR_USAGE,
                "--trace and --folded name the same file; give each its own");
    for (size_t i = 0; ok && i < TD_COUNT(FILE_OPTIONS); i++) {
        const char *path = td_json_text(request->values, FILE_OPTIONS[i]);
        ok = !*path || td_check_output_file(path, error);
    }
    return ok;
}

/* A file that cannot be written must not cost the result. */
static void write_files(const td_job *job) {
    for (size_t i = 0; i < TD_COUNT(FILE_OPTIONS); i++) {
        const char *path = td_json_text(job->request->values, FILE_OPTIONS[i]);
        if (!*path || json_array_size(job->timelines) == 0) {
            continue;
        }
        td_text out = {0};
        if (i == 0) {
            td_report_trace(&out, job->timelines);
        } else {
            td_report_folded(&out, job->document);
        }
        char *text = td_text_finish(&out);
        tokdyno_error failure;
        if (text ? !td_write_output_file(path, text, &failure) : !TD_FAIL(&failure, TD_NO_MEMORY)) {
            td_warn(job->warnings, "not_written", NULL, "%s.", failure.message);
        }
        free(text);
    }
}

tokdyno_result *tokdyno_run(const tokdyno_request *request, tokdyno_error *error) {
    tokdyno_error ignored;
    error = error ? error : &ignored;
    json_t *machine = td_machine_probe("", error);
    json_t *combinations =
        machine ? td_request_combinations(request, td_machine_default_threads(machine), error)
                : NULL;
    json_t *rows = combinations ? resolve_models(combinations, error) : NULL;
    if (td_request_has_suite(request, "pool")) {
        json_array_append_new(rows, json_pack("{s{}}", "settings"));
    }
    tokdyno_result *result = NULL;
    if (rows && check_files(request, error)) {
        td_job job;
        if (td_job_open(&job, request, machine, error) &&
            td_read_prompt(request, &job.prompt, error) && run_rows(&job, rows, error)) {
            write_files(&job);
            result = malloc(sizeof *result);
            if (result) {
                result->document = json_incref(job.document);
            } else {
                td_error_set(error, TD_NO_MEMORY);
            }
        }
        td_job_close(&job);
    }
    json_decref(rows);
    json_decref(combinations);
    json_decref(machine);
    return result;
}
