/* Single values, for people. */
#include "report/views.h"

#include "core/options.h"

#include <math.h>
#include <string.h>

static td_label show_number(double number, bool duration) {
    return duration ? td_label_duration(number) : td_label_number(number);
}

td_label td_show_value(const json_t *figure, bool duration) {
    double value = td_json_number(figure, "value");
    return isnan(value) ? (td_label){"-"} : show_number(value, duration);
}

td_label td_show_interval(const json_t *figure, bool duration) {
    td_label label = {""};
    double low = td_json_number(figure, "low");
    if (!isnan(low)) {
        snprintf(label.text, sizeof label.text, "%.16s to %.16s", show_number(low, duration).text,
                 show_number(td_json_number(figure, "high"), duration).text);
    }
    return label;
}

td_label td_show_bytes(const json_t *object, const char *path) {
    return td_label_bytes(td_json_int(object, path));
}

void td_show_flags(td_text *out, const json_t *settings) {
    for (const td_option *option = TD_OPTIONS; option->key; option++) {
        const json_t *value = td_json_at(settings, option->key);
        char text[256];
        if (json_is_integer(value)) {
            snprintf(text, sizeof text, "%lld", (long long)json_integer_value(value));
        } else {
            snprintf(text, sizeof text, "%s", td_json_text(value, ""));
            td_make_printable(text);
        }
        bool always = td_list_has("n_prompt n_gen", " ", option->key);
        if (value && (always || !option->fallback || strcmp(text, option->fallback) != 0)) {
            td_text_add(out, " %s %s", option->short_name, text);
        }
    }
}

void td_show_engine(td_text *out, const json_t *engine) {
    const char *kind = td_json_text(engine, "kind");
    td_text_add(out, "%s", *kind ? kind : td_json_text(engine, "name"));
    if (td_json_at(engine, "version")) {
        td_text_add(out, " %s", td_json_text(engine, "version"));
    } else if (td_json_at(engine, "ggml_version")) {
        td_text_add(out, " with ggml %s", td_json_text(engine, "ggml_version"));
    }
}
