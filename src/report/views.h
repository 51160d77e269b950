/* The parts of the formats for people. */
#pragma once

#include "report/table.h"

/* A figure's value, or its interval, as a rate or a duration. "-" or "" where there is none. */
td_label td_show_value(const json_t *figure, bool duration);
td_label td_show_interval(const json_t *figure, bool duration);

td_label td_show_bytes(const json_t *object, const char *path);

/* "-" for what is not a number. A share of 0.031 is "3.1%". */
td_label td_show_number(double number);
td_label td_show_share(double share);
td_label td_show_duration(double ms);

/* The same without a fraction that is 0. */
td_label td_show_amount(double number);

/* "1.052x", "1.031 to 1.070", and "decode" for decode_tok_s. */
td_label td_show_ratio(double ratio);
td_label td_show_ratio_interval(const json_t *figure);
const char *td_metric_name(const char *metric);

/* A figure's value with its unit. */
td_label td_show_metric(const char *metric, const json_t *figure);

/* An operation, with its type where that is not f32. */
td_label td_show_op(const json_t *op);

typedef struct {
    char text[256];
} td_setting_label;

/* The first abridges a long text, and the second adds all of it. */
td_setting_label td_show_setting(const json_t *value);
void td_add_setting(td_text *out, const json_t *value);

/* Adds nothing for a NULL figure. `unit` is NULL for a duration. */
void td_add_figure_row(json_t *table, const char *label, const json_t *figure, const char *unit);

/* For prefill, decode and the first token, in that order. */
void td_add_speed_rows(json_t *table, const json_t *speeds);

/* Lines that a model or a stranger wrote, made harmless. */
void td_show_text(td_text *out, const char *text, const char *indent);

/* The flags of the settings that are not at their defaults. */
void td_show_flags(td_text *out, const json_t *settings);

/* The same for a result, with those that only llama-bench has. */
void td_show_all_flags(td_text *out, const json_t *result);

void td_show_engine(td_text *out, const json_t *engine);
td_label td_show_parameters(double count);
void td_show_hardware(td_text *out, const json_t *hardware);

/* The lines that start and end a result about a model. */
void td_show_heading(td_text *out, const json_t *document, const json_t *result);
void td_show_failure(td_text *out, const json_t *result);

/* Everything about one result. */
void td_view_profile(td_text *out, const json_t *result, bool markdown);
void td_view_prediction(td_text *out, const json_t *result);
void td_view_explanation(td_text *out, const json_t *result);
void td_view_fit(td_text *out, const json_t *document, bool markdown);
void td_view_verification(td_text *out, const json_t *document, bool markdown);
void td_view_machine(td_text *out, const json_t *document);
void td_view_model(td_text *out, const json_t *document, const json_t *result);

/* `results` are those of one comparison. */
void td_view_comparison(td_text *out, const json_t *results, bool markdown);
void td_view_tuning(td_text *out, const json_t *result, bool markdown);

/* The suites of a result other than speed. `follows` puts a blank line before the first. */
bool td_has_suite_views(const json_t *result);
void td_view_suites(td_text *out, const json_t *result, bool markdown, bool follows);

/* New tables with a row for each result, and a column for each setting that differs. */
json_t *td_results_table(const json_t *results, bool predicted);
json_t *td_ceilings_table(const json_t *document);
json_t *td_pool_table(const json_t *result);

/* For the engines that are not native: one result, and their part of the table of several. */
void td_view_server(td_text *out, const json_t *result);
void td_add_server_headings(json_t *heading);
void td_add_server_outcome(json_t *row, const json_t *result);
void td_view_highest_loads(td_text *out, const json_t *document);
void td_view_pipeline(td_text *out, const json_t *result);
void td_add_pipeline_headings(json_t *heading);
void td_add_pipeline_outcome(json_t *row, const json_t *result);

/* The commands that run no engine. */
void td_view_history(td_text *out, const json_t *document, bool markdown);
void td_view_import(td_text *out, const json_t *document);
void td_view_export(td_text *out, const json_t *document);
void td_view_local_models(td_text *out, const json_t *document, bool markdown);
void td_view_catalog_models(td_text *out, const json_t *document, bool markdown);
void td_view_catalog_devices(td_text *out, const json_t *document, bool markdown);
