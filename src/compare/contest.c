#include "compare/contest.h"

#include "core/clock.h"
#include "store/digest.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A prefill starts the decode anew, so that may run ahead by this much to get through its -n. */
#define DECODE_LEAD_MS 3000.0

enum { MOST_PAIRS = 2000 };

/* A kind of block, and how far it has got. */
typedef struct {
    td_block block;
    int64_t pairs;
    double spent_ms, last_ms;
    json_t *metrics; /* as keys */
} track;

static json_t *list_ratios(const td_contest *contest, const char *metric) {
    json_t *ratios = json_array();
    TD_EACH (pair, json_object_get(contest->samples, metric)) {
        double ratio = td_json_number(pair, "1") / td_json_number(pair, "0");
        json_array_append_new(ratios, json_real(td_is_duration(metric) ? 1 / ratio : ratio));
    }
    return ratios;
}

td_estimate td_contest_speedup(const td_contest *contest, const char *metric) {
    json_t *ratios = list_ratios(contest, metric);
    double *sorted = td_json_sorted(ratios);
    td_estimate speedup =
        td_paired_speedup(sorted, sorted ? json_array_size(ratios) : 0,
                          contest->risk / fmax(1, (double)json_object_size(contest->samples)));
    free(sorted);
    json_decref(ratios);
    return speedup;
}

json_t *td_contest_outcome(const td_contest *contest, const char *metric) {
    const json_t *pairs = json_object_get(contest->samples, metric);
    json_t *speedup = td_figure_predicted(td_contest_speedup(contest, metric));
    json_object_set_new(speedup, "samples", list_ratios(contest, metric));
    json_t *figures = json_array();
    for (int side = 0; side < 2; side++) {
        json_t *samples = td_json_pluck(pairs, side ? "1" : "0");
        json_array_append_new(figures, td_figure_of_metric(metric, samples));
        json_decref(samples);
    }
    return json_pack("{so sI ss so}", "speedup", speedup, "pairs",
                     (json_int_t)json_array_size(pairs), "method",
                     contest->method == TD_BY_BLOCKS ? "blocks" : "processes", "figures", figures);
}

static bool is_reloaded(const td_contest *contest, const td_side *side) {
    return contest->method != TD_BY_BLOCKS && td_is_native(side);
}

/* Each side starts once, even if it is not to stay: that finds its lengths, its pace and its
 * faults. */
static bool start_sides(td_contest *contest, tokdyno_error *error) {
    for (int i = 0; i < 2; i++) {
        td_side *side = contest->failed = contest->sides[i];
        bool known = is_reloaded(contest, side) && side->start_up_ms > 0;
        if (!known && !td_start_side(side, false, error)) {
            return false;
        }
        if (is_reloaded(contest, side)) {
            td_stop_side(side);
        }
    }
    return true;
}

static bool is_even(const td_contest *contest) {
    bool even = true;
    for (int i = 0; i < 2; i++) {
        even &= td_decodes_evenly(contest->sides[i]->lengths.generated,
                                  contest->sides[i]->lengths.depth);
    }
    return even;
}

static int64_t count_parts(const td_contest *contest, double block_ms) {
    const td_side *a = contest->sides[0];
    const td_side *b = contest->sides[1];
    int64_t shorter = td_min(a->lengths.generated, b->lengths.generated);
    double whole_ms =
        fmax(a->step_ms * (double)a->lengths.generated, b->step_ms * (double)b->lengths.generated);
    return shorter > 0 ? td_max(1, td_min(shorter, llround(whole_ms / block_ms))) : 1;
}

static unsigned phases_of(const char *metric) {
    if (!metric || strcmp(metric, "latency_ms") == 0) {
        return TD_BOTH_PHASES;
    }
    return strcmp(metric, "decode_tok_s") == 0 ? TD_DECODE_PHASE : TD_PREFILL_PHASE;
}

/* Returns how many there are. */
static size_t lay_tracks(const td_contest *contest, track tracks[2]) {
    bool native = td_is_native(contest->sides[0]) && td_is_native(contest->sides[1]);
    bool apart = native && contest->method == TD_BY_BLOCKS;
    unsigned phases = phases_of(contest->only);
    if (!apart || (contest->only && phases == TD_BOTH_PHASES)) {
        bool cut = native && contest->method != TD_BY_FIRST_USE && is_even(contest);
        tracks[0].block =
            (td_block){phases, 0, cut ? count_parts(contest, TD_LONG_DECODE_BLOCK_MS) : 1};
        return 1;
    }
    size_t count = 0;
    for (unsigned phase = TD_PREFILL_PHASE; phase <= TD_DECODE_PHASE; phase++) {
        if (phases & phase) {
            tracks[count++].block = (td_block){phase, 0, count_parts(contest, TD_DECODE_BLOCK_MS)};
        }
    }
    return count;
}

static bool counts(const td_contest *contest, const char *metric) {
    if (contest->only) {
        return strcmp(metric, contest->only) == 0;
    }
    bool loads_once = contest->method != TD_BY_FIRST_USE &&
                      (td_is_native(contest->sides[0]) || td_is_native(contest->sides[1]));
    return strcmp(metric, "latency_ms") != 0 && !(loads_once && strcmp(metric, "load_ms") == 0);
}

static void record_pair(td_contest *contest, track *on, json_t *const measured[2]) {
    const char *metric = NULL;
    json_t *first = NULL;
    json_object_foreach (measured[0], metric, first) {
        json_t *second = json_object_get(measured[1], metric);
        if (second && counts(contest, metric)) {
            json_object_update_missing_new(contest->samples, json_pack("{s[]}", metric));
            json_array_append_new(json_object_get(contest->samples, metric),
                                  json_pack("[OO]", first, second));
            json_object_set(on->metrics, metric, json_true());
        }
    }
}

static bool run_pair(td_contest *contest, track *on, uint64_t *coin, tokdyno_error *error) {
    double start_ms = td_now_ms();
    json_t *measured[2] = {0};
    bool ok = true;
    for (uint64_t turn = 0, first = td_random(coin) & 1; ok && turn < 2; turn++) {
        td_side *side = contest->failed = contest->sides[turn ^ first];
        if (td_start_side(side, contest->method == TD_BY_FIRST_USE, error)) {
            measured[turn ^ first] = td_run_block(side, on->block, error);
        }
        if (is_reloaded(contest, side)) {
            td_stop_side(side);
        }
        ok = measured[turn ^ first] != NULL;
    }
    record_pair(contest, on, measured);
    json_decref(measured[0]);
    json_decref(measured[1]);
    bool walks = on->block.phases == TD_DECODE_PHASE && contest->method == TD_BY_BLOCKS;
    on->block.part = walks ? (on->block.part + 1) % on->block.parts : 0;
    on->pairs++;
    on->last_ms = td_now_ms() - start_ms;
    on->spent_ms += on->last_ms;
    return ok;
}

static bool wants_a_pair(const td_contest *contest, const track *on) {
    /* Where speed changes along the decode, only whole passes stand for it. */
    bool uneven = !is_even(contest) && on->block.phases == TD_DECODE_PHASE;
    if (on->pairs == 0 || (uneven && on->block.part > 0)) {
        return true;
    }
    bool decided = contest->pairs < 0 || json_object_size(on->metrics) == 0;
    const char *metric = NULL;
    json_t *unused = NULL;
    json_object_foreach (on->metrics, metric, unused) {
        decided =
            decided && td_is_decided(td_contest_speedup(contest, metric), contest->thresholds);
    }
    if (decided || contest->pairs > 0) {
        return !decided && on->pairs < contest->pairs;
    }
    return on->pairs < (contest->most_pairs > 0 ? contest->most_pairs : MOST_PAIRS) &&
           td_now_ms() + on->last_ms * (double)(uneven ? on->block.parts : 1) <= contest->end_ms;
}

/* The one that has had less time, so that a slow phase does not starve the other. */
static track *choose_track(const td_contest *contest, track *tracks, size_t count) {
    track *chosen = NULL;
    double least_ms = INFINITY;
    for (track *on = tracks; on < tracks + count; on++) {
        double lead_ms = on->block.part == 0 ? 0 : is_even(contest) ? DECODE_LEAD_MS : INFINITY;
        if (on->spent_ms - lead_ms < least_ms && wants_a_pair(contest, on)) {
            least_ms = on->spent_ms - lead_ms;
            chosen = on;
        }
    }
    for (track *on = tracks; on < tracks + count; on++) {
        on->block.part = on == chosen ? on->block.part : 0;
    }
    return chosen;
}

static double live_cpu_ms(const td_contest *contest) {
    double ms = 0;
    for (int i = 0; i < 2; i++) {
        const td_worker *worker = contest->sides[i]->loaded.worker;
        /* Another engine's work cannot be told from other load. */
        ms += !td_is_native(contest->sides[i]) ? NAN : worker ? td_worker_cpu_ms(worker) : 0;
    }
    return ms;
}

bool td_run_contest(td_contest *contest, tokdyno_error *error) {
    contest->samples = json_object();
    if (!start_sides(contest, error)) {
        return false;
    }
    track tracks[2] = {{.metrics = json_object()}, {.metrics = json_object()}};
    size_t count = lay_tracks(contest, tracks);
    td_job *job = contest->sides[0]->job;
    td_watch watch = td_watch_start(NULL);
    watch.own_cpu_ms += live_cpu_ms(contest);
    uint64_t coin = td_random_seed();
    double start_ms = td_now_ms();
    bool ok = true;
    for (track *on; ok && (on = choose_track(contest, tracks, count));) {
        td_job_progress(job, contest->activity,
                        contest->pairs > 0
                            ? (double)on->pairs / (double)contest->pairs
                            : (td_now_ms() - start_ms) / fmax(1, contest->end_ms - start_ms));
        ok = run_pair(contest, on, &coin, error);
    }
    if (ok) {
        contest->failed = NULL;
        watch.own_cpu_ms -= live_cpu_ms(contest);
        td_watch_end(job, watch, NULL,
                     td_max(td_json_int(contest->sides[0]->row.settings, "n_threads"),
                            td_json_int(contest->sides[1]->row.settings, "n_threads")),
                     contest->warnings);
    }
    json_decref(tracks[0].metrics);
    json_decref(tracks[1].metrics);
    return ok;
}
