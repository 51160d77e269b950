#include "measure/phases.h"

#include <tokdyno/profiler.h>

#include <math.h>
#include <string.h>

/* Each phase, and the one after which its memory is read: the last three take turns. */
static const char *const PHASES[][2] = {{TOKDYNO_TOKENIZATION, TOKDYNO_TOKENIZATION},
                                        {TOKDYNO_PREFILL, TOKDYNO_PREFILL},
                                        {TOKDYNO_DECODE, TOKDYNO_DECODE},
                                        {TOKDYNO_SAMPLING, TOKDYNO_DECODE},
                                        {TOKDYNO_DETOKENIZATION, TOKDYNO_DECODE}};

json_t *td_spans_of(const json_t *reply, const char *phase) {
    return td_json_select(td_json_at(reply, "spans"), "phase", phase);
}

double td_spans_ms(const json_t *reply, const char *phase) {
    json_t *spans = td_spans_of(reply, phase);
    double ms = td_json_sum(spans, "duration_ms");
    json_decref(spans);
    return ms;
}

static void add_source(json_t *sources, const char *source) {
    if (source && !td_json_has_text(sources, source)) {
        json_array_append_new(sources, json_string(source));
    }
}

/* Sums over the GPUs, but for the mean utilization. One GPU without a source leaves it unknown. */
static td_usage sum_gpus(const json_t *devices, const td_recorder *recorder, const json_t *spans,
                         const json_t *engine_memory, json_t *sources) {
    td_usage sum = {0};
    double count = 0;
    TD_EACH (device, devices) {
        const char *name = td_json_text(device, "name");
        if (strcmp(td_json_text(device, "type"), "gpu") != 0) {
            continue;
        }
        td_usage usage = td_recorder_usage(recorder, name, spans);
        add_source(sources, usage.source);
        if (isnan(usage.memory_bytes)) {
            usage.memory_bytes = td_json_number(json_object_get(engine_memory, name), "");
            add_source(sources, isnan(usage.memory_bytes) ? NULL : "ggml");
        }
        sum.memory_bytes += usage.memory_bytes;
        sum.utilization_percent += usage.utilization_percent;
        sum.energy_j += usage.energy_j;
        count++;
    }
    sum.utilization_percent /= count;
    return count > 0 ? sum : (td_usage){NULL, NAN, NAN, NAN};
}

static json_t *sum_phase(size_t index, const json_t *replies, const json_t *devices,
                         const td_recorder *recorder, json_t *sources) {
    json_t *spans = json_array();
    const json_t *memory = NULL;
    TD_EACH (reply, replies) {
        json_t *more = td_spans_of(reply, PHASES[index][0]);
        json_array_extend(spans, more);
        memory = json_array_size(more) > 0
                     ? td_json_at(td_json_at(reply, "memory_bytes"), PHASES[index][1])
                     : NULL;
        json_decref(more);
    }
    /* A phase that did not run has no figures, not figures of 0. */
    double requests = json_array_size(spans) > 0 ? (double)json_array_size(replies) : NAN;
    double ms = td_json_sum(spans, "duration_ms");
    double tokens = td_json_sum(spans, "tokens");
    td_usage cpu = td_recorder_usage(recorder, "CPU", spans);
    td_usage gpu = sum_gpus(devices, recorder, spans, memory, sources);
    add_source(sources, cpu.source);
    json_t *phase =
        json_pack("{ss so so so so so so so so so}", "phase", PHASES[index][0], "duration_ms",
                  td_json_new_number(ms / requests), "tokens", td_json_new_whole(tokens / requests),
                  "tok_s", td_json_new_number(1e3 * tokens / ms), "cpu_memory_bytes",
                  td_json_new_count(td_json_int(memory, "CPU")), "cpu_percent",
                  td_json_new_number(100 * td_json_sum(spans, "cpu_ms") / ms), "cpu_energy_j",
                  td_json_new_number(cpu.energy_j / requests), "gpu_memory_bytes",
                  td_json_new_whole(gpu.memory_bytes), "gpu_utilization_percent",
                  td_json_new_number(gpu.utilization_percent), "gpu_energy_j",
                  td_json_new_number(gpu.energy_j / requests));
    json_decref(spans);
    return phase;
}

json_t *td_sum_phases(const json_t *replies, const json_t *devices, const td_recorder *recorder) {
    json_t *phases = json_array();
    json_t *sources = json_array();
    for (size_t i = 0; i < TD_COUNT(PHASES); i++) {
        json_array_append_new(phases, sum_phase(i, replies, devices, recorder, sources));
    }
    return json_pack("{sf sO? sO? sI so so}", "total_ms", td_json_sum(phases, "duration_ms"),
                     "input_tokens", td_json_at(replies, "0.input_tokens"), "output_tokens",
                     td_json_at(replies, "0.output_tokens"), "requests",
                     (json_int_t)json_array_size(replies), "phases", phases, "sources", sources);
}
