#include "predict/sampler.h"

#include "core/clock.h"
#include "core/stats.h"

#include <math.h>
#include <string.h>

/* A sample counts for at most this many medians. One long interruption of a short operation would
 * otherwise be multiplied by the number of layers. */
#define SPIKE 2.0

enum { MOST_SAMPLES = 1024 };

/* Lowers the spikes in place. */
static double mean_without_spikes(double *values, size_t count) {
    double sorted[MOST_SAMPLES];
    memcpy(sorted, values, count * sizeof *values);
    td_sort(sorted, count);
    double cap = SPIKE * td_quantile(sorted, count, 0.5);
    for (size_t i = 0; i < count; i++) {
        values[i] = fmin(values[i], cap);
    }
    return td_mean(values, count);
}

static double round_mean(const json_t *samples, double *spent_ms) {
    double values[MOST_SAMPLES];
    size_t count = (size_t)td_min((int64_t)json_array_size(samples), TD_COUNT(values));
    for (size_t i = 0; i < count; i++) {
        values[i] = json_number_value(json_array_get(samples, i));
        *spent_ms += values[i];
    }
    return mean_without_spikes(values, count);
}

/* Each workload gets an equal part of the time, and within it each unit the part that it takes. */
static void grant_credit(td_unit *units, size_t count, double slice_ms) {
    double totals[TD_WORKLOADS] = {0};
    double workloads = 0;
    for (int w = 0; w < TD_WORKLOADS; w++) {
        for (size_t i = 0; i < count; i++) {
            totals[w] += units[i].known ? 0 : fabs(units[i].uses[w]) * units[i].ms;
        }
        workloads += totals[w] > 0;
    }
    for (size_t i = 0; i < count; i++) {
        for (int w = 0; w < TD_WORKLOADS && !units[i].known; w++) {
            if (totals[w] > 0) {
                units[i].credit_ms +=
                    slice_ms / workloads * fabs(units[i].uses[w]) * units[i].ms / totals[w];
            }
        }
    }
}

/* A unit too long for its credit waits for a later round. One that costs next to nothing always
 * runs, and in the first round, where `ms` is 0, that is all of them. So does the shortest, or
 * there might be no drift to see. */
static json_t *order_round(const td_unit *units, size_t count, double slice_ms, double left_ms) {
    double shortest_ms = INFINITY;
    for (size_t i = 0; i < count; i++) {
        shortest_ms = units[i].known ? shortest_ms : fmin(shortest_ms, units[i].ms);
    }
    double cheap_ms = fmax(shortest_ms, slice_ms / 8 / (double)count);
    json_t *orders = json_array();
    for (size_t i = 0; i < count; i++) {
        const td_unit *unit = &units[i];
        double ms = fmax(0, fmin(unit->credit_ms, left_ms));
        if (!unit->known && unit->ms <= fmax(cheap_ms, ms)) {
            left_ms -= fmax(1, round(ms / fmax(unit->ms, 1e-6))) * unit->ms;
            json_array_append_new(orders, json_pack("{sI sI sf}", "unit", (json_int_t)unit->id,
                                                    "index", (json_int_t)i, "ms", ms));
        }
    }
    return orders;
}

static bool run_round(td_worker *worker, td_unit *units, int round, json_t *orders,
                      tokdyno_error *error) {
    json_t *reply = td_worker_call(worker, json_pack("{ss sO}", "op", "time", "units", orders),
                                   TD_NO_LIMIT, error);
    bool ok = reply != NULL;
    TD_EACH (order, ok ? orders : NULL) {
        td_unit *unit = &units[td_json_int(order, "index")];
        double spent_ms = 0;
        double mean =
            round_mean(json_array_get(td_json_at(reply, "samples_ms"), order_index), &spent_ms);
        ok =
            ok && (mean >= 0 || TD_FAIL(error, TOKDYNO_ERROR_RUNTIME, "the worker sent no timing"));
        unit->credit_ms -= unit->round_count > 0 ? spent_ms : 0;
        unit->round_numbers[unit->round_count] = round;
        unit->rounds[unit->round_count++] = mean;
        unit->ms = mean_without_spikes(unit->rounds, unit->round_count);
    }
    json_decref(reply);
    json_decref(orders);
    return ok;
}

/* The standard deviation, across rounds, of the workload's time as a share of its mean. A round
 * stands for the workload as far as its units ran in it, and weighs as much. */
static double drift_of(const td_unit *units, size_t count, int workload) {
    double deviations[TD_ROUNDS] = {0};
    double weights[TD_ROUNDS] = {0};
    for (size_t i = 0; i < count; i++) {
        const td_unit *unit = &units[i];
        double runs = (double)unit->round_count;
        double uses = fabs(unit->uses[workload]);
        for (size_t run = 0; runs > 1 && run < unit->round_count; run++) {
            /* The root makes up for measuring from the mean of these same few runs. */
            deviations[unit->round_numbers[run]] +=
                uses * (unit->rounds[run] - unit->ms) * sqrt(runs / (runs - 1));
            weights[unit->round_numbers[run]] += uses * unit->ms;
        }
    }
    double squares = 0;
    double weight = 0;
    for (int round = 0; round < TD_ROUNDS; round++) {
        squares += weights[round] > 0 ? deviations[round] * deviations[round] / weights[round] : 0;
        weight += weights[round];
    }
    return weight > 0 ? sqrt(squares / weight) : NAN;
}

static void settle_spreads(td_unit *units, size_t count) {
    double drifts[TD_WORKLOADS];
    double largest = NAN;
    for (int w = 0; w < TD_WORKLOADS; w++) {
        drifts[w] = drift_of(units, count, w);
        largest = fmax(largest, drifts[w]);
    }
    for (size_t i = 0; i < count; i++) {
        for (int w = TD_WORKLOADS - 1; w >= 0 && !units[i].known; w--) {
            if (units[i].uses[w] != 0) {
                units[i].spread = isnan(drifts[w]) ? largest : drifts[w];
            }
        }
    }
}

bool td_sample_units(td_job *job, td_worker *worker, td_unit *units, size_t count, double budget_ms,
                     tokdyno_error *error) {
    double deadline = td_now_ms() + budget_ms;
    for (int round = 0; round < TD_ROUNDS; round++) {
        /* Where one pass used up the budget, short rounds still show how the machine drifts. */
        double rounds_left = TD_ROUNDS - round;
        double left_ms = fmax(deadline - td_now_ms(), rounds_left * budget_ms / 32);
        td_job_progress(job, round == 0 ? "rehearsing each operation" : "rehearsing again",
                        (double)round / TD_ROUNDS);
        grant_credit(units, count, left_ms / rounds_left);
        if (!run_round(worker, units, round,
                       order_round(units, count, left_ms / rounds_left, left_ms), error)) {
            return false;
        }
    }
    settle_spreads(units, count);
    return true;
}
