#include "page/summary.h"

#include "core/paths.h"
#include "core/result.h"
#include "history/commands.h"
#include "page/scrub.h"
#include "report/views.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    json_t *results, *secrets;
    bool profiles;
} gathering;

/* An imported record may have anything anywhere, so only single values are copied. `paths` are
 * split by spaces. With `secrets`, texts are scrubbed. */
static json_t *pick(const json_t *from, const char *paths, const json_t *secrets) {
    json_t *picked = json_object();
    td_path list = td_path_of("%s", paths);
    for (char *rest = list.text; rest;) {
        const char *path = strsep(&rest, " ");
        json_t *value = td_json_at(from, path);
        if (value && !json_is_object(value) && !json_is_array(value)) {
            td_json_set_at(picked, path,
                           json_is_string(value) && secrets
                               ? td_scrub(json_string_value(value), secrets)
                               : json_incref(value));
        }
    }
    return picked;
}

static json_t *pick_each(const json_t *items, const char *paths, const json_t *secrets) {
    json_t *picked = json_array();
    TD_EACH (item, items) {
        json_array_append_new(picked, pick(item, paths, secrets));
    }
    return picked;
}

static json_t *pick_figures(const json_t *record) {
    static const char *const KEYS[] = {"prefill_tok_s", "decode_tok_s",   "ttft_ms",
                                       "load_ms",       "first_infer_ms", "subsequent_infer_ms",
                                       "speedup"};
    json_t *figures = json_object();
    for (size_t i = 0; i < TD_COUNT(KEYS); i++) {
        const json_t *figure = td_json_at(record, KEYS[i]);
        json_object_set_new(figures, KEYS[i],
                            td_figure_predicted((td_estimate){td_json_number(figure, "value"),
                                                              td_json_number(figure, "low"),
                                                              td_json_number(figure, "high")}));
    }
    return figures;
}

static json_t *pick_settings(const json_t *settings, const json_t *secrets) {
    json_t *picked = json_object();
    for (const td_option *option = TD_OPTIONS; option->key; option++) {
        if (td_is_result_setting(option) && td_json_at(settings, option->key)) {
            /* A split has slashes, and is no path. */
            json_object_update_new(
                picked,
                pick(settings, option->key,
                     td_list_has("devices tensor_split", " ", option->key) ? NULL : secrets));
        }
    }
    return picked;
}

static json_t *describe_flags(const json_t *settings) {
    td_text flags = {0};
    td_show_flags(&flags, settings);
    json_t *text = json_string(flags.length ? flags.data + 1 : "");
    free(td_text_finish(&flags));
    return text;
}

static json_t *sum_layers_by_role(const json_t *ops) {
    json_t *cells = json_array();
    json_t *by_key = json_object();
    TD_EACH (op, ops) {
        td_path key = td_path_of("%s %lld %s", td_json_text(op, "phase"),
                                 (long long)td_json_int(op, "layer"), td_json_text(op, "role"));
        json_t *cell = json_object_get(by_key, key.text);
        if (cell) {
            json_object_set_new(cell, "duration_ms",
                                td_json_new_number(td_json_number(cell, "duration_ms") +
                                                   td_json_number(op, "duration_ms")));
        } else {
            cell = pick(op, "phase layer role duration_ms", NULL);
            json_object_set(by_key, key.text, cell);
            json_array_append_new(cells, cell);
        }
    }
    json_decref(by_key);
    return cells;
}

static json_t *pick_profile(const json_t *record, const json_t *secrets) {
    return json_pack("{so so so so so}", "phases",
                     pick_each(td_json_at(record, "phases"),
                               "phase duration_ms tokens tok_s bound ceiling_share", NULL),
                     "by_layer_and_role", sum_layers_by_role(td_json_at(record, "ops")), "by_op",
                     pick_each(td_json_at(record, "by_op"),
                               "phase op type share bytes flops gflop_s bound ceiling_share", NULL),
                     "ceilings",
                     pick_each(td_json_at(record, "ceilings"),
                               "device read_gb_s fp32_gflop_s int8_gop_s", secrets),
                     "findings",
                     pick_each(td_json_at(record, "findings"), "message remedy", secrets));
}

static json_t *secrets_of(const json_t *record, json_t *users) {
    static const char *const ADDRESSES[] = {"settings.rpc", "sides.0.settings.rpc", "http.url"};
    json_t *secrets = json_copy(users);
    for (size_t i = 0; i < TD_COUNT(ADDRESSES); i++) {
        td_add_secret_hosts(secrets, td_json_text(record, ADDRESSES[i]));
    }
    return secrets;
}

static json_t *pick_side(const json_t *side, const json_t *secrets) {
    json_t *picked = pick(side, "model.name engine.name", secrets);
    json_t *settings = pick_settings(td_json_at(side, "settings"), secrets);
    json_object_set_new(picked, "flags", describe_flags(settings));
    json_decref(settings);
    return picked;
}

/* What the speed-up of a comparison or a tuning is between. */
static json_t *pick_sides(const json_t *record, const json_t *secrets) {
    json_t *tuned = td_json_at(record, "best")
                        ? json_pack("[{sO?} {sO}]", "settings", td_json_at(record, "settings"),
                                    "settings", td_json_at(record, "best"))
                        : NULL;
    json_t *sides = json_array();
    TD_EACH (side, tuned ? tuned : td_json_at(record, "sides")) {
        json_array_append_new(sides, pick_side(side, secrets));
    }
    json_decref(tuned);
    return sides;
}

static void add_summary(json_t *record, void *user) {
    const gathering *into = user;
    json_t *secrets = secrets_of(record, into->secrets);
    json_t *summary = pick(
        record, "id kind created_at fit tier metric verdict peak_rss_bytes total_ms trace_overhead",
        NULL);
    json_object_update_new(summary,
                           pick(record,
                                "model.name model.parameters model.file_bytes machine.cpu.model "
                                "hardware.name devices_used.0 engine.name engine.kind "
                                "engine.version engine.build engine.commit imported.gpu "
                                "imported.flags memory.total_bytes http.requests_s "
                                "http.output_tok_s error.type error.stage error.message",
                                secrets));
    json_object_update_new(summary, pick_figures(record));
    TD_EACH (phase, td_json_at(record, "phases")) {
        if (td_list_has("prefill decode", " ", td_json_text(phase, "phase"))) {
            json_object_set_new(
                summary, td_path_of("%s_tok_s", td_json_text(phase, "phase")).text,
                td_figure_predicted((td_estimate){td_json_number(phase, "tok_s"), NAN, NAN}));
        }
    }
    json_t *settings = pick_settings(td_json_at(record, "settings"), secrets);
    json_t *flags = describe_flags(settings);
    json_object_update_new(
        summary,
        json_pack("{so so? so? so}", "settings", settings, "flags", flags, "predicted",
                  td_json_at(record, "predicted") ? pick_figures(td_json_at(record, "predicted"))
                                                  : NULL,
                  "warnings", pick_each(td_json_at(record, "warnings"), "code message", secrets)));
    if (into->profiles && td_json_at(record, "phases")) {
        json_object_update_new(summary, pick_profile(record, secrets));
    }
    if (td_json_at(record, "speedup")) {
        json_object_set_new(summary, "sides", pick_sides(record, secrets));
    }
    json_array_append_new(into->results, summary);
    json_decref(secrets);
}

json_t *td_summarize_history(const tokdyno_request *request, int64_t limit, bool profiles,
                             tokdyno_error *error) {
    td_history *history = td_history_open(false, error);
    json_t *filter = history ? td_read_filter(request, history, error) : NULL;
    json_t *document = td_new_document("history", NULL);
    gathering into = {td_json_at(document, "results"), td_list_secrets(), profiles};
    int64_t matching = 0;
    bool ok = filter && td_history_count(history, filter, &matching, error) &&
              td_history_each(history, filter, td_json_at(filter, "ids") ? 0 : limit, add_summary,
                              &into, error);
    json_object_set_new(document, "matching", json_integer(matching));
    json_decref(into.secrets);
    json_decref(filter);
    td_history_close(history);
    if (!ok) {
        json_decref(document);
        return NULL;
    }
    return document;
}
