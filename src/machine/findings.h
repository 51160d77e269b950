/* What holds a machine back. Each finding is a warning with a remedy. */
#pragma once

#include "core/json.h"
#include "machine/os.h"

/* `machine` has the engine's `devices` in it. */
void td_find_engine_limits(const json_t *machine, const json_t *engine, json_t *warnings);

void td_find_thread_limits(const json_t *machine, int64_t threads, json_t *warnings);

/* Looks at what happened between two readings, during which we used `own_cpu_ms` on `threads`.
 * Returns whether timings from that span are not those of an idle machine. */
bool td_find_disturbance(const json_t *machine, td_activity before, td_activity after,
                         double own_cpu_ms, int64_t threads, json_t *warnings);
