#pragma once

#include "core/result.h"

/* A run whose duration is to be predicted. With no tokens, it is left out. */
typedef struct {
    bool prefill;
    int64_t depth, tokens;
    td_estimate ms;
} td_workload;

/* Prefill and decode, at the depth asked for and with the context full. */
enum { TD_PREFILL, TD_DECODE, TD_FULL_PREFILL, TD_FULL_DECODE, TD_WORKLOADS };
