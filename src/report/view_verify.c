/* Predictions beside real runs. */
#include "report/views.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static td_label show_error(const json_t *check, const char *key) {
    td_label label;
    snprintf(label.text, sizeof label.text, "%+.1f%%", 100 * td_json_number(check, key));
    return label;
}

static td_label show_figure(const json_t *check, const char *path) {
    return td_json_at(check, "device") ? td_show_bytes(check, path)
                                       : td_show_number(td_json_number(check, path));
}

static void add_check(json_t *table, const json_t *result, const json_t *check, bool first) {
    json_t *row = td_table_add_row(table);
    td_table_add_cell(row, "%s", first ? td_json_text(result, "case") : "");
    if (td_json_at(check, "device")) {
        td_table_add_cell(row, "memory, %s", td_json_text(check, "device"));
    } else {
        td_table_add_cell(row, "%s tok/s", td_metric_name(td_json_text(check, "metric")));
    }
    td_table_add_cell(row, "%s", show_figure(check, "predicted.value").text);
    td_table_add_cell(row, "%s to %s", show_figure(check, "predicted.low").text,
                      show_figure(check, "predicted.high").text);
    td_table_add_cell(row, "%s", show_figure(check, "measured").text);
    td_table_add_cell(row, "%s", show_error(check, "error").text);
    td_table_add_cell(row, "%s", show_error(check, "rerun_error").text);
    const char *verdict = td_json_text(check, "verdict");
    td_table_add_cell(row, "%s", strcmp(verdict, "within") == 0 ? "" : verdict);
}

static void show_machine(td_text *out, const json_t *document, const char *bullet) {
    const json_t *machine = td_json_at(document, "machine");
    td_text_add(out, "%stokdyno %s with ", bullet, td_json_text(document, "tokdyno"));
    td_show_engine(out, td_json_at(document, "engine"));
    td_text_add(out, ", on %s\n%s%s, %lld cores, %s\n", td_json_text(machine, "os.name"), bullet,
                td_json_text(machine, "cpu.model"),
                (long long)td_json_int(machine, "cpu.usable_cores"),
                td_show_bytes(machine, "memory.total_bytes").text);
    json_t *gpus = td_json_select(td_json_at(machine, "devices"), "type", "gpu");
    TD_EACH (gpu, gpus) {
        /* An RPC server is described by its address, which is not for a bug report. */
        bool remote = strcmp(td_json_text(gpu, "backend"), "RPC") == 0;
        td_text_add(out, "%s%s: %s, %s\n", bullet, td_json_text(gpu, "name"),
                    remote ? "an RPC server" : td_json_text(gpu, "description"),
                    td_show_bytes(gpu, "total_bytes").text);
    }
    json_decref(gpus);
}

static void show_cases(td_text *out, const json_t *results, bool markdown) {
    json_t *table = json_pack("[[ssss]]", "case", "<model", "size", "<flags");
    TD_EACH (result, results) {
        td_text flags = {0};
        td_show_flags(&flags, td_json_at(result, "settings"));
        json_t *row = td_table_add_row(table);
        td_table_add_cell(row, "%s", td_json_text(result, "case"));
        td_table_add_cell(row, "%s", td_json_text(result, "model.name"));
        td_table_add_cell(row, "%s", td_show_bytes(result, "model.file_bytes").text);
        td_table_add_cell(row, "%s", flags.length > 0 && !flags.failed ? flags.data + 1 : "");
        free(td_text_finish(&flags));
    }
    td_table_finish(out, table, markdown);
}

static void show_memory_sources(td_text *out, const json_t *checks) {
    static const char *const SOURCES[][2] = {
        {"driver", "is the driver's figure"},
        {"free memory", "is the fall in its free memory, without the driver's context"},
        {"engine's buffers", "is the engine's count of its buffers, since the device tells none"}};
    json_t *seen = json_object();
    TD_EACH (check, checks) {
        const char *device = td_json_text(check, "device");
        for (size_t i = 0; i < TD_COUNT(SOURCES) && !json_object_get(seen, device); i++) {
            if (strcmp(td_json_text(check, "source"), SOURCES[i][0]) == 0) {
                td_text_add(out, "The memory of %s %s.\n", device, SOURCES[i][1]);
                json_object_set_new(seen, device, json_true());
            }
        }
    }
    json_decref(seen);
}

static void show_summary(td_text *out, const json_t *checks) {
    json_t *errors[2] = {json_array(), json_array()};
    size_t off = 0;
    size_t unsure = 0;
    TD_EACH (check, checks) {
        off += strcmp(td_json_text(check, "verdict"), "off") == 0;
        unsure += strcmp(td_json_text(check, "verdict"), "unsure") == 0;
        if (!td_json_at(check, "device")) {
            json_array_append_new(errors[0],
                                  td_json_new_number(fabs(td_json_number(check, "error"))));
            json_array_append_new(errors[1],
                                  td_json_new_number(fabs(td_json_number(check, "rerun_error"))));
        }
    }
    td_text_add(out, "Speeds are off by a median of %s, and a rerun by %s.\n",
                td_show_share(td_json_median(errors[0])).text,
                td_show_share(td_json_median(errors[1])).text);
    if (off > 0) {
        td_text_add(out, "%zu of %zu figures are further off than claimed.\n", off,
                    json_array_size(checks));
    }
    if (unsure > 0) {
        td_text_add(out, "%zu of %zu figures cannot be judged, because the machine was busy.\n",
                    unsure, json_array_size(checks));
    }
    if (off + unsure == 0) {
        td_text_add(out, "All %zu figures are as close as claimed.\n", json_array_size(checks));
    }
    json_decref(errors[0]);
    json_decref(errors[1]);
}

void td_view_verification(td_text *out, const json_t *document, bool markdown) {
    const json_t *results = td_json_at(document, "results");
    show_machine(out, document, markdown ? "- " : "");
    td_text_add(out, "\n");
    show_cases(out, results, markdown);
    json_t *table = json_pack("[[ssssssss]]", "case", "<figure", "predicted", "claimed", "measured",
                              "error", "rerun", "<");
    json_t *checks = json_array();
    TD_EACH (result, results) {
        TD_EACH (check, td_json_at(result, "checks")) {
            add_check(table, result, check, check_index == 0);
            json_array_append(checks, check);
        }
    }
    if (json_array_size(checks) > 0) {
        td_text_add(out, "\n");
        td_table_finish(out, json_incref(table), markdown);
        td_text_add(out, "\n");
        show_memory_sources(out, checks);
        show_summary(out, checks);
    }
    TD_EACH (result, results) {
        if (td_json_at(result, "error")) {
            td_text_add(out, "\nThe case '%s' failed.\n", td_json_text(result, "case"));
        }
    }
    json_decref(table);
    json_decref(checks);
}
