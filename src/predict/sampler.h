/* Times units of work again and again across a budget, so that a slow moment of the machine hits
 * all of them alike, and shows in their spread. */
#pragma once

#include "job/job.h"
#include "predict/workload.h"

enum { TD_ROUNDS = 7 };

/* A whole step or one operation, as the worker listed it. */
typedef struct {
    int64_t id;
    const char *signature;
    double uses[TD_WORKLOADS]; /* how often each workload runs it */
    bool known;
    double ms;
    double spread; /* how much the machine drifted while it was timed, as a share of `ms` */
    /* While it is sampled: */
    double rounds[TD_ROUNDS];
    int round_numbers[TD_ROUNDS];
    size_t round_count;
    double credit_ms;
} td_unit;

/* Sets `ms` and `spread` of the units that are not `known`. */
bool td_sample_units(td_job *job, td_worker *worker, td_unit *units, size_t count, double budget_ms,
                     tokdyno_error *error);
