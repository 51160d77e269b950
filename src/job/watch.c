/* Tells our own use of the machine from that of others. */
#include "job/job.h"

#include "core/clock.h"
#include "machine/findings.h"

#include <math.h>
#include <string.h>
#include <sys/resource.h>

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
