#include "job/job.h"

#include "catalog/shaped_source.h"
#include "core/calendar.h"
#include "core/clock.h"
#include "core/text.h"
#include "engine/locate.h"
#include "hub/hub.h"
#include "machine/findings.h"
#include "machine/machine.h"
#include "store/digest.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>

static void forward_progress(void *job, double fraction) {
    td_job_progress(job, ((td_job *)job)->activity, fraction);
}

static void drop_kept_worker(td_job *job) {
    td_worker_stop(job->kept_worker);
    json_decref(job->kept_reply);
    job->kept_worker = NULL;
    job->kept_reply = NULL;
}

td_worker *td_job_start_worker(td_job *job, tokdyno_error *error) {
    drop_kept_worker(job);
    return td_job_take_idle_worker(job, error);
}

/* A worker cannot see a remote device getting on, so it is silent for a whole batch. */
static double patience_ms(const tokdyno_request *request) {
    enum { REMOTE_FACTOR = 10 };
    bool remote = td_json_at(request->values, "rpc") && !td_json_at(request->given, "timeout");
    return 1e3 * td_json_number(request->values, "timeout") * (remote ? REMOTE_FACTOR : 1);
}

td_worker *td_job_take_idle_worker(td_job *job, tokdyno_error *error) {
    td_worker *worker = job->unused_worker;
    job->unused_worker = NULL;
    if (!worker &&
        (job->worker_path[0] ||
         td_engine_locate(td_json_text(job->request->values, "engine"), job->worker_path, error))) {
        worker = td_worker_start(job->worker_path, td_json_text(job->request->values, "rpc"),
                                 patience_ms(job->request), error);
    }
    if (worker) {
        td_worker_on_progress(worker, forward_progress, job);
    }
    return worker;
}

static bool describe_engine(td_job *job, tokdyno_error *error) {
    const char *name = td_json_text(job->request->values, "engine");
    td_job_progress(job, "starting the engine", -1);
    job->unused_worker = td_job_start_worker(job, error);
    td_worker *worker = job->unused_worker;
    /* Without its servers, it can still say what it is. Each row then fails for itself. */
    if (!worker && error->code == TOKDYNO_ERROR_NETWORK &&
        job->request->command->id & TD_RUNS_MODELS) {
        worker = td_worker_start(job->worker_path, "", patience_ms(job->request), error);
    }
    if (!worker) {
        return false;
    }
    const json_t *description = td_worker_description(worker);
    json_object_set_new(job->engine, "name", td_json_new_text(td_base_name(name)));
    json_object_update(job->engine, td_json_at(description, "engine"));
    json_object_set_new(job->machine, "devices",
                        json_deep_copy(td_json_at(description, "devices")));
    /* ggml calls all of the host's memory free. */
    json_t *cpu = td_json_find(td_json_at(job->machine, "devices"), "type", "cpu");
    json_object_set(cpu, "free_bytes", td_json_at(job->machine, "memory.usable_bytes"));
    if (strcmp(td_json_text(job->engine, "kind"), "llama.cpp") == 0) {
        td_find_engine_limits(job->machine, job->engine, job->warnings);
    }
    td_worker_stop(job->unused_worker ? NULL : worker);
    return true;
}

bool td_job_open(td_job *job, const tokdyno_request *request, json_t *machine,
                 tokdyno_error *error) {
    *job = (td_job){
        .request = request, .machine = machine, .timelines = json_array(), .past = json_object()};
    job->document = td_new_document(request->command->name, machine);
    if (!job->document) {
        return TD_FAIL(error, TD_NO_MEMORY);
    }
    job->engine = td_json_at(job->document, "engine");
    job->warnings = td_json_at(job->document, "warnings");
    if (!machine) {
        json_object_update_new(job->document,
                               json_pack("{s{} s{ss}}", "machine", "engine", "kind", "llama.cpp"));
        return true;
    }
    /* Timings of different days must not be ranked against each other. */
    bool caches = !(request->command->id & (TD_BENCH | TD_COMPARE | TD_TUNE)) &&
                  !td_json_flag(request->values, "no_store");
    job->cache = td_cache_open(caches, td_json_flag(request->values, "refresh"));
    return describe_engine(job, error);
}

void td_job_close(td_job *job) {
    if (td_cache_problem(job->cache)) {
        td_warn(job->warnings, "cache_unavailable",
                "Delete that file if it is damaged, set TOKDYNO_HOME to a writable folder, or pass "
                "--no-store.",
                "Timings are not being cached (%s).", td_cache_problem(job->cache));
    }
    td_cache_close(job->cache);
    drop_kept_worker(job);
    td_worker_stop(job->unused_worker);
    json_decref(job->prompt);
    json_decref(job->past);
    json_decref(job->timelines);
    json_decref(job->document);
}

td_scope td_job_scope(const td_job *job, int64_t threads) {
    td_scope scope;
    uint64_t identity = td_machine_identity(job->machine);
    TD_EACH (device, td_json_at(job->machine, "devices")) {
        const char *description = td_json_text(device, "description");
        bool gpu = strcmp(td_json_text(device, "type"), "gpu") == 0;
        identity = td_hash(identity, description, gpu ? strlen(description) : 0);
    }
    snprintf(scope.text, sizeof scope.text, "%016" PRIx64 " %.64s t%" PRId64, identity,
             td_json_text(job->engine, "build"), threads);
    return scope;
}

void td_job_progress(td_job *job, const char *activity, double fraction) {
    job->activity = activity;
    if (!job->request->progress) {
        return;
    }
    char line[160];
    if (json_array_size(job->rows) > 1) {
        snprintf(line, sizeof line, "[%zu/%zu] %s", job->row + 1, json_array_size(job->rows),
                 activity);
        activity = line;
    }
    job->request->progress(job->request->progress_user, activity, fmin(fraction, 1));
}

void td_job_notice(const td_job *job, const char *text) {
    if (*text && job->request->progress) {
        job->request->progress(job->request->progress_user, text, TOKDYNO_NOTICE);
    }
}

bool td_is_loopback_server(const json_t *device) {
    const char *endpoint = td_json_text(device, "description");
    return strcmp(td_json_text(device, "backend"), "RPC") == 0 &&
           (td_starts_with(endpoint, "127.") || td_starts_with(endpoint, "localhost:"));
}

td_watch td_watch_start(const td_worker *worker) {
    struct rusage ended = {0};
    getrusage(RUSAGE_CHILDREN, &ended);
    double ended_ms = 1e3 * (double)(ended.ru_utime.tv_sec + ended.ru_stime.tv_sec) +
                      (double)(ended.ru_utime.tv_usec + ended.ru_stime.tv_usec) / 1e3;
    return (td_watch){td_os_activity(""), td_clock_ms(CLOCK_PROCESS_CPUTIME_ID) + ended_ms +
                                              (worker ? td_worker_cpu_ms(worker) : 0)};
}

bool td_watch_end(const td_job *job, td_watch started, const td_worker *worker, int64_t threads,
                  json_t *warnings) {
    td_watch now = td_watch_start(worker);
    /* The work of a server on this machine cannot be told from other load. */
    TD_EACH (device, td_json_at(job->machine, "devices")) {
        now.own_cpu_ms = td_is_loopback_server(device) ? NAN : now.own_cpu_ms;
    }
    return td_find_disturbance(job->machine, started.activity, now.activity,
                               now.own_cpu_ms - started.own_cpu_ms, threads, warnings);
}

td_row td_start_row(json_t *source, json_t *settings) {
    json_t *model = source
                        ? json_pack("{sO sO? sO? sO? sn}", "name", td_json_at(source, "name"), "id",
                                    td_json_at(source, "id"), "quant", td_json_at(source, "quant"),
                                    "origin", td_json_at(source, "origin"), "files")
                        : NULL;
    return (td_row){.source = source,
                    .settings = settings,
                    .result = json_pack("{sn ss sn so* sO}", "id", "uid", td_random_uid().text,
                                        "created_at", "model", model, "settings", settings),
                    .warnings = json_array(),
                    .stage = "load"};
}

json_t *td_finish_row(td_row *row, const tokdyno_error *failure) {
    json_object_update_new(row->result,
                           json_pack("{so so? ss}", "warnings", row->warnings, "error",
                                     failure ? td_row_error(failure, row->stage) : NULL,
                                     "created_at", td_label_utc(time(NULL)).text));
    return row->result;
}

void td_row_note_model(td_row *row, const json_t *reply) {
    json_object_update(td_json_at(row->result, "model"), td_json_at(reply, "model"));
    json_object_set(row->result, "devices_used", td_json_at(reply, "devices_used"));
}

json_t *td_row_open_model(td_row *row, td_worker *worker, json_t *request, double limit_ms,
                          tokdyno_error *error) {
    json_t *settings = json_copy(row->settings);
    json_object_update(settings, td_json_at(request, "instead"));
    json_object_del(request, "instead");
    json_object_update_new(request, json_pack("{so so}", "model",
                                              td_json_at(row->source, "config")
                                                  ? td_source_for_worker(row->source)
                                                  : json_incref(row->source),
                                              "settings", settings));
    json_t *reply = td_worker_call(worker, request, limit_ms, error);
    td_row_note_model(row, reply);
    /* llama.cpp meets many impossible values in a header with an assertion. */
    bool asserted = !reply && !td_worker_alive(worker) && error->code == TOKDYNO_ERROR_RUNTIME &&
                    strstr(error->message, "the engine crashed");
    if (asserted) {
        td_error_set(error, TOKDYNO_ERROR_INPUT,
                     "%s while opening %s; its header may be damaged, so download it again, or try "
                     "other settings or a newer engine",
                     error->message, td_json_text(row->source, "name"));
    }
    return reply;
}

json_t *td_row_run(td_row *row, td_worker *worker, json_t *request, tokdyno_error *error) {
    json_t *reply = td_worker_call(worker, request, TD_NO_LIMIT, error);
    if (!reply && error->code == TOKDYNO_ERROR_RUNTIME && !strchr(error->message, ';')) {
        td_error_set(error, error->code,
                     "%s; try a smaller -d or -p, other settings or another engine",
                     error->message);
    }
    if (td_json_int(reply, "peak_rss_bytes") > td_json_int(row->result, "peak_rss_bytes")) {
        json_object_set(row->result, "peak_rss_bytes", td_json_at(reply, "peak_rss_bytes"));
    }
    return reply;
}

static void show_fetching(void *job, const char *activity, double fraction) {
    td_job_progress(job, activity, fraction);
    ((td_job *)job)->activity = "";
}

static bool fetch(td_job *job, td_row *row, bool whole, tokdyno_error *error) {
    bool was_here = td_json_at(row->source, "files") != NULL;
    if (!td_hub_fetch(row->source, whole, show_fetching, job, error)) {
        return false;
    }
    bool headers_only = td_json_at(row->source, "descriptors.0") != NULL;
    if (headers_only && !was_here) {
        /* It was started too early to have inherited them. */
        td_worker_stop(job->unused_worker);
        job->unused_worker = NULL;
    }
    if (!headers_only) {
        json_object_set(td_json_at(row->result, "model"), "files",
                        td_json_at(row->source, "files"));
    }
    if (td_json_flag(row->source, "stale")) {
        td_warn(row->warnings, "hub_unreachable", "Check the network, or set HF_HUB_OFFLINE=1.",
                "The Hub cannot be reached, so only what is in the cache was used.");
    }
    return true;
}

bool td_row_get_headers(td_job *job, td_row *row, tokdyno_error *error) {
    return fetch(job, row, false, error);
}

bool td_row_get_weights(td_job *job, td_row *row, tokdyno_error *error) {
    return (!td_json_at(row->source, "config") ||
            TD_FAIL(error, TOKDYNO_ERROR_USAGE,
                    "%s is a shape with no weights; use predict, or give a GGUF file",
                    td_json_text(row->source, "name"))) &&
           fetch(job, row, true, error);
}

td_lengths td_row_lengths(td_row *row, bool generates) {
    td_lengths lengths = {td_json_int(row->settings, "n_prompt"),
                          td_json_int(row->settings, "n_gen"),
                          td_json_int(row->settings, "n_depth")};
    if (!generates) {
        lengths.generated = lengths.depth = 0;
        td_warn(row->warnings, "encoder", "Read prefill as the speed of encoding.",
                "This model keeps no context, so -n and -d do not apply to it.");
    }
    return lengths;
}
