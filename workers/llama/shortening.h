/* Times a long matrix product on a part of its tokens, where the whole is that many times the part.
 */
#pragma once

#include "probe.h"

/* Tries a probe that has not run yet, and shortens it if that is safe. `cache_bytes` is the size of
 * the CPU's caches. Sets `*times` to the multiple of the probe's time that the whole takes. */
bool shorten_probe(probe_bench *bench, probe *timed, size_t cache_bytes, double *times,
                   tokdyno_error *error);
