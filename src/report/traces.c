/* A profile for other viewers: Chrome's trace event format, and folded stacks for flame graphs. */
#include "report/report.h"
#include "report/views.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { UNTRACED_THREAD = 1, TRACED_THREAD = 2 };

typedef struct {
    td_text *out;
    json_int_t process;
    int thread;
    double origin_ms;
    size_t written;
} track;

static void add_event(track *on, json_t *event) {
    json_object_update_new(event, json_pack("{sI si}", "pid", on->process, "tid", on->thread));
    td_text_add(on->out, on->written++ ? ",\n" : "\n");
    td_text_add_json(on->out, event, JSON_COMPACT | JSON_REAL_PRECISION(15));
    json_decref(event);
}

static void add_name(track *on, const char *of, const char *name) {
    add_event(on, json_pack("{ss ss s{so}}", "ph", "M", "name", of, "args", "name",
                            td_json_new_text(name)));
}

/* Both ends are rounded alike, so that slices still nest. The unit is microseconds. */
static void add_slice(track *on, const char *name, const char *category, double start_ms,
                      double duration_ms, json_t *details) {
    double start_ns = round(1e6 * (start_ms - on->origin_ms));
    double end_ns = round(1e6 * (start_ms + duration_ms - on->origin_ms));
    add_event(on, json_pack("{ss ss ss sf sf so*}", "ph", "X", "name", name, "cat", category, "ts",
                            start_ns / 1e3, "dur", (end_ns - start_ns) / 1e3, "args", details));
}

static void add_request(track *on, int thread, const char *name, const json_t *reply) {
    on->thread = thread;
    on->origin_ms = td_json_number(reply, "spans.0.start_ms");
    add_name(on, "thread_name", name);
    json_t *by_id = json_array();
    const char *key = NULL;
    json_t *op = NULL;
    json_object_foreach (td_json_at(reply, "ops"), key, op) {
        json_array_append(by_id, op);
    }
    const json_t *timeline = td_json_at(reply, "timeline");
    size_t next = 0;
    TD_EACH (span, td_json_at(reply, "spans")) {
        double start = td_json_number(span, "start_ms");
        double duration = td_json_number(span, "duration_ms");
        add_slice(on, td_json_text(span, "phase"), "phase", start, duration,
                  json_pack("{sO?}", "tokens", td_json_at(span, "tokens")));
        for (const json_t *call; (call = json_array_get(timeline, next)) &&
                                 td_json_number(call, "1") < start + duration;
             next++) {
            op = json_array_get(by_id, (size_t)td_json_int(call, "0"));
            add_slice(on, td_json_text(op, "op"), td_json_text(op, "role"),
                      td_json_number(call, "1"), td_json_number(call, "2"),
                      json_pack("{sO* sO* sO* sO* sO*}", "layer", td_json_at(op, "layer"), "name",
                                td_json_at(op, "name"), "weight", td_json_at(op, "weight"), "type",
                                td_json_at(op, "type"), "device", td_json_at(op, "device")));
        }
    }
    json_decref(by_id);
}

/* The caller frees it. */
static char *title_of(const json_t *result) {
    td_text title = {0};
    td_text_add(&title, "%s", td_json_text(result, "model.name"));
    td_show_flags(&title, td_json_at(result, "settings"));
    return td_text_finish(&title);
}

void td_report_trace(td_text *out, const json_t *timelines) {
    track on = {.out = out};
    td_text_add(out, "{\"displayTimeUnit\":\"ms\",\"traceEvents\":[");
    TD_EACH (timeline, timelines) {
        on.process++;
        on.thread = UNTRACED_THREAD;
        char *title = title_of(td_json_at(timeline, "result"));
        add_name(&on, "process_name", title);
        free(title);
        add_request(&on, UNTRACED_THREAD, "untraced request", td_json_at(timeline, "untraced"));
        add_request(&on, TRACED_THREAD, "traced request", td_json_at(timeline, "traced"));
    }
    td_text_add(out, "\n]}\n");
}

static void add_stack(json_t *stacks, const char *root, const char *frames, double ms) {
    json_t *stack = td_json_new_format("%s%s%s", root, *root ? ";" : "", frames);
    if (ms > 0) {
        td_json_add(stacks, td_json_text(stack, ""), td_round(1e6 * ms));
    }
    json_decref(stack);
}

/* Operations are scaled to their phase's untraced time, so that the widths are the request's. */
static void add_phase_stacks(json_t *stacks, const char *root, const json_t *phase,
                             const json_t *all_ops) {
    const char *name = td_json_text(phase, "phase");
    json_t *ops = td_json_select(all_ops, "phase", name);
    double scale = td_json_number(phase, "duration_ms") / td_json_sum(ops, "duration_ms");
    TD_EACH (op, ops) {
        char layer[40] = "";
        if (td_json_at(op, "layer")) {
            snprintf(layer, sizeof layer, ";layer %lld", (long long)td_json_int(op, "layer"));
        }
        char frames[400];
        snprintf(frames, sizeof frames, "%s;%s;%s%s", name, td_json_text(op, "role"),
                 td_show_op(op).text, layer);
        add_stack(stacks, root, frames, scale * td_json_number(op, "duration_ms"));
    }
    if (json_array_size(ops) == 0) {
        add_stack(stacks, root, name, td_json_number(phase, "duration_ms"));
    }
    json_decref(ops);
}

void td_report_folded(td_text *out, json_t *document) {
    json_t *stacks = json_object();
    TD_EACH (result, td_json_at(document, "results")) {
        char *root = td_json_at(document, "results.1") ? title_of(result) : NULL;
        for (char *at = root; at && (at = strchr(at, ';'));) {
            *at = ',';
        }
        TD_EACH (phase, td_json_at(result, "phases")) {
            add_phase_stacks(stacks, root ? root : "", phase, td_json_at(result, "ops"));
        }
        free(root);
    }
    const char *stack = NULL;
    json_t *ns = NULL;
    json_object_foreach (stacks, stack, ns) {
        long long microseconds = (json_integer_value(ns) + 500) / 1000;
        if (microseconds > 0) {
            td_text_add(out, "%s %lld\n", stack, microseconds);
        }
    }
    json_decref(stacks);
}
