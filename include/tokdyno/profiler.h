/* A phase profiler for inference engines: time the phases of a request, and collect the newest
 * requests for averages, percentiles, JSON and Prometheus.
 *
 * Threads: timers and profiles are plain values, for one thread at a time. Every function of a
 * collector but tokdyno_collector_free may be called from any thread at any time.
 * Timing a phase and recording a profile take constant time, and allocate nothing. */
#ifndef TOKDYNO_PROFILER_H
#define TOKDYNO_PROFILER_H

#include <tokdyno/error.h>

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The phases that `tokdyno profile` reports. Any other name of 1 to 23 bytes will do too. */
#define TOKDYNO_TOKENIZATION "tokenization"
#define TOKDYNO_PREFILL "prefill"
#define TOKDYNO_DECODE "decode"
#define TOKDYNO_SAMPLING "sampling"
#define TOKDYNO_DETOKENIZATION "detokenization"

#define TOKDYNO_MOST_PHASES 12

/* A size or a utilization that was not measured. It is null in JSON. */
#define TOKDYNO_ABSENT (-1)

/* For `k`: every profile that is kept. */
#define TOKDYNO_ALL SIZE_MAX

/* Runs on the monotonic clock. */
typedef struct {
    int64_t started_ns;
} tokdyno_timer;

tokdyno_timer tokdyno_timer_start(void);
double tokdyno_timer_elapsed_ms(tokdyno_timer timer);

typedef struct {
    char name[24];
    double duration_ms;
    int64_t cpu_memory_bytes;
    int64_t gpu_memory_bytes;
    double gpu_utilization_percent;
} tokdyno_phase;

/* One request. Fill in the token counts yourself. */
typedef struct {
    char request_id[64];
    char model_id[128];
    int64_t input_tokens, output_tokens;
    double total_ms;
    int64_t timestamp_ms; /* Unix time of the start */
    tokdyno_timer timer;
    size_t phase_count;
    tokdyno_phase phases[TOKDYNO_MOST_PHASES];
} tokdyno_profile;

/* Starts the profile's timer. The ids are copied, and cut to whole characters that fit. */
void tokdyno_profile_start(tokdyno_profile *profile, const char *request_id, const char *model_id);

/* Adds time to the phase of that name, which is made if it is new, and returns the phase. NULL
 * means that nothing was added: the name is empty or too long, there is no room for another phase,
 * or the duration is negative or not finite. */
tokdyno_phase *tokdyno_profile_add_phase(tokdyno_profile *profile, const char *name,
                                         double duration_ms);

/* The same, for the time since `timer` started. */
tokdyno_phase *tokdyno_profile_end_phase(tokdyno_profile *profile, const char *name,
                                         tokdyno_timer timer);

/* These accept a NULL phase. A negative size, or a utilization that is not a number, is absent.
 * Any other utilization is clamped to 0..100. */
void tokdyno_phase_set_memory(tokdyno_phase *phase, int64_t cpu_bytes, int64_t gpu_bytes);
void tokdyno_phase_set_gpu_utilization(tokdyno_phase *phase, double percent);

/* Sets `total_ms` to the time since the start. */
void tokdyno_profile_finish(tokdyno_profile *profile);

/* Output tokens a second of total time, and 0 when no time has passed. */
double tokdyno_profile_throughput(const tokdyno_profile *profile);

typedef struct tokdyno_collector tokdyno_collector;

/* Keeps the newest `capacity` profiles, which must be 1 or more. */
tokdyno_collector *tokdyno_collector_new(size_t capacity, tokdyno_error *error);

/* Accepts NULL. */
void tokdyno_collector_free(tokdyno_collector *collector);

/* Copies the profile. Fields that were set by hand are brought into range: a count or a duration
 * that is negative or not finite becomes 0, and the rest follow the setters above. */
void tokdyno_collector_record(tokdyno_collector *collector, const tokdyno_profile *profile);

size_t tokdyno_collector_count(tokdyno_collector *collector);

/* Forgets the profiles. Prometheus counters go on. */
void tokdyno_collector_clear(tokdyno_collector *collector);

/* Copies the newest `k` profiles or fewer, oldest first, and returns how many. */
size_t tokdyno_collector_recent(tokdyno_collector *collector, size_t k, tokdyno_profile *profiles);

/* All profiles, oldest first, in an array that the caller releases with free. */
tokdyno_profile *tokdyno_collector_all(tokdyno_collector *collector, size_t *count,
                                       tokdyno_error *error);

/* Means over `count` requests, all 0 when there are none. */
typedef struct {
    size_t count;
    double total_ms, input_tokens, output_tokens;
    double throughput_tok_s; /* the mean of the requests' throughputs */
} tokdyno_averages;

tokdyno_averages tokdyno_collector_averages(tokdyno_collector *collector, size_t k);

typedef enum {
    TOKDYNO_TOTAL_MS = 0,
    TOKDYNO_THROUGHPUT_TOK_S = 1,
    TOKDYNO_INPUT_TOKENS = 2,
    TOKDYNO_OUTPUT_TOKENS = 3,
} tokdyno_metric;

/* Interpolated between the nearest two of `count` values, and all 0 when there are none. */
typedef struct {
    size_t count;
    double p50, p90, p99;
} tokdyno_percentiles;

/* Of a metric over the newest `k` requests, or of a phase's duration over those that have it. */
bool tokdyno_collector_percentiles(tokdyno_collector *collector, size_t k, tokdyno_metric metric,
                                   tokdyno_percentiles *percentiles, tokdyno_error *error);
bool tokdyno_collector_phase_percentiles(tokdyno_collector *collector, size_t k, const char *phase,
                                         tokdyno_percentiles *percentiles, tokdyno_error *error);

/* The caller releases these strings with free. docs/library.md describes the formats. */
char *tokdyno_collector_to_json(tokdyno_collector *collector, tokdyno_error *error);
char *tokdyno_collector_to_prometheus(tokdyno_collector *collector, tokdyno_error *error);

/* Records the profiles of such JSON: all of them, or after an error none. */
bool tokdyno_collector_add_json(tokdyno_collector *collector, const char *json,
                                tokdyno_error *error);

#ifdef __cplusplus
}
#endif

#endif
