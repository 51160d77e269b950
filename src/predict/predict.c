#include "predict/predict.h"

#include "predict/memory.h"
#include "predict/projection.h"
#include "predict/rehearsal.h"

#include <math.h>
#include <string.h>

static void list_workloads(const td_job *job, td_row *row, const json_t *context,
                           td_workload *workloads) {
    td_lengths lengths = td_row_lengths(row, context);
    const json_t *given = job->request->given;
    /* An empty context flatters a long one. */
    bool add_full = td_json_at(given, "n_ctx") && !td_json_at(given, "n_depth") &&
                    td_json_flag(context, "generates");
    int64_t full =
        td_max(0, td_json_int(row->settings, "n_ctx") - lengths.prompt - lengths.generated);
    td_estimate none = {NAN, NAN, NAN};
    workloads[TD_PREFILL] = (td_workload){true, lengths.depth, lengths.prompt, none};
    workloads[TD_DECODE] = (td_workload){false, lengths.depth, lengths.generated, none};
    workloads[TD_FULL_PREFILL] = (td_workload){true, full, add_full ? lengths.prompt : 0, none};
    workloads[TD_FULL_DECODE] = (td_workload){false, full, add_full ? lengths.generated : 0, none};
}

static json_t *speed_figures(const td_workload *prefill, const td_workload *decode,
                             bool generates) {
    return json_pack("{so so so}", "prefill_tok_s",
                     td_figure_predicted_rate(prefill->tokens, prefill->ms), "decode_tok_s",
                     td_figure_predicted_rate(decode->tokens, decode->ms), "ttft_ms",
                     generates ? td_figure_predicted(prefill->ms) : json_null());
}

static void report_speeds(td_row *row, const td_workload *workloads, bool generates,
                          bool rehearsed) {
    json_object_update_new(row->result,
                           json_pack("{ss ss}", "tier", rehearsed ? "derived" : "projected",
                                     "basis", rehearsed ? "rehearsal" : "matmul"));
    json_object_update_new(row->result,
                           speed_figures(&workloads[TD_PREFILL], &workloads[TD_DECODE], generates));
    if (workloads[TD_FULL_PREFILL].tokens + workloads[TD_FULL_DECODE].tokens > 0) {
        json_t *full = json_pack("{sI}", "n_depth", (json_int_t)workloads[TD_FULL_DECODE].depth);
        json_object_update_new(full, speed_figures(&workloads[TD_FULL_PREFILL],
                                                   &workloads[TD_FULL_DECODE], generates));
        json_object_set_new(row->result, "full_context", full);
    }
}

/* Takes over the worker: a rehearsal that fails may have killed it. */
static bool predict_speed(td_job *job, td_row *row, td_worker *worker, const json_t *context,
                          const json_t *placement, tokdyno_error *error) {
    td_workload workloads[TD_WORKLOADS];
    list_workloads(job, row, context, workloads);
    bool wanted = workloads[TD_PREFILL].tokens + workloads[TD_DECODE].tokens > 0 &&
                  (strcmp(td_json_text(row->result, "fit"), "no") != 0 ||
                   td_json_flag(job->request->values, "assume_fit"));
    tokdyno_error obstacle = {0};
    bool rehearsed = wanted && td_rehearse(job, row, worker, context, workloads, &obstacle);
    td_worker_stop(worker);
    if (obstacle.code == TOKDYNO_ERROR_USAGE) {
        return TD_FAIL(error, obstacle.code, "%s", obstacle.message);
    }
    if (wanted && !rehearsed) {
        json_object_set_new(row->result, "rehearsal", json_null());
        if (!td_project(job, row, placement, workloads, error)) {
            return false;
        }
        td_warn(row->warnings, "not_rehearsed", "Use bench for a figure to rely on.",
                "No rehearsal could run (%s). These speeds are rough: they come from one matrix "
                "product on each device, and leave out attention and all overhead.",
                obstacle.message);
    }
    if (wanted) {
        report_speeds(row, workloads, td_json_flag(context, "generates"), rehearsed);
    }
    return true;
}

bool td_predict_row(td_job *job, td_row *row, tokdyno_error *error) {
    td_json_set_nulls(row->result, "fit tier basis prefill_tok_s decode_tok_s ttft_ms full_context "
                                   "memory rehearsal");
    td_worker *worker =
        td_row_get_headers(job, row, error) ? td_job_start_worker(job, error) : NULL;
    td_job_progress(job, "reading the header", -1);
    json_t *opened =
        worker ? td_row_open_model(row, worker, json_pack("{ss}", "op", "open"), TD_QUICK_MS, error)
               : NULL;
    json_t *placement = opened ? td_predict_memory(job, row, worker, opened, error) : NULL;
    bool ok = placement != NULL;
    if (ok) {
        row->stage = "inference";
        ok = predict_speed(job, row, worker, td_json_at(opened, "context"), placement, error);
    } else {
        td_worker_stop(worker);
    }
    json_decref(placement);
    json_decref(opened);
    return ok;
}
