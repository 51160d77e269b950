/* Predicts durations by timing the engine's kernels on the model's shapes. */
#pragma once

#include "job/job.h"
#include "predict/workload.h"

/* The worker has the row's model open, and `context` is what it said of it. */
bool td_rehearse(td_job *job, td_row *row, td_worker *worker, const json_t *context,
                 td_workload workloads[TD_WORKLOADS], tokdyno_error *error);
