#include "rehearsal.h"

#include "core/clock.h"
#include "cost.h"
#include "feed.h"
#include "probe.h"
#include "sizing.h"
#include "stage.h"

#include <inttypes.h>
#include <string.h>

enum { MOST_UNITS = 8192 };

/* The first step after a move builds a new graph, and an operation's very first run may allocate
 * a work buffer. That is lost in runs longer than these. Shorter ones are discarded. */
#define SETTLED_STEP_MS 150.0
#define SETTLED_OPERATION_MS 40.0

/* A lone sample of a short unit could be all interruption. */
#define SHORT_MS 10.0
enum { FEWEST_SHORT_SAMPLES = 3, MOST_SAMPLES = 1024 };

/* Going back costs a refill where state is recurrent, so steps may wander this many tokens on. */
enum { DRIFT_TOKENS = 32 };

typedef struct {
    int64_t position, tokens;
    bool output;
} step;

typedef struct {
    probe *operation; /* NULL for a whole step */
    step whole;
    bool idle; /* a step with its work skipped, which leaves what crosses between devices */
    bool has_run;
} unit;

static struct {
    stage on;
    probe_bench bench;
    unit units[MOST_UNITS];
    size_t unit_count;
    json_t *unit_by_signature;
    int flash_attention;
} rehearsal;

typedef struct {
    json_t *operations;
    mask_memo memo;
    uint64_t hash;
    double bytes, flops;
    bool failed;
    int64_t exceeded_table; /* the rows of a table that the step reads past, or 0 */
} step_listing;

static int64_t add_unit(unit added) {
    if (rehearsal.unit_count == MOST_UNITS) {
        return TD_UNKNOWN;
    }
    rehearsal.units[rehearsal.unit_count] = added;
    return (int64_t)rehearsal.unit_count++;
}

static int64_t unit_for_node(const struct ggml_tensor *node, signature signed_as) {
    const json_t *known = json_object_get(rehearsal.unit_by_signature, signed_as.text);
    if (known) {
        return json_integer_value(known);
    }
    probe *made = rehearsal.unit_count < MOST_UNITS ? new_probe(node, signed_as) : NULL;
    int64_t id = made ? add_unit((unit){.operation = made}) : TD_UNKNOWN;
    json_object_set_new(rehearsal.unit_by_signature, signed_as.text, json_integer(id));
    return id;
}

/* A model with learned positions has none past its trained context, and the engine would abort. */
static bool reads_past_table(const struct ggml_tensor *node) {
    if (node->op != GGML_OP_GET_ROWS || !is_weight(node->src[0]) ||
        !comes_from_inputs(node->src[1])) {
        return false;
    }
    const struct ggml_tensor *rows = node->src[1];
    int32_t last = 0;
    ggml_backend_tensor_get(rows, &last, ggml_nbytes(rows) - sizeof last, sizeof last);
    return last >= node->src[0]->ne[1];
}

static double resident_bytes_read(const struct ggml_tensor *node) {
    double bytes = 0;
    for (int slot = 0; slot < GGML_MAX_SRC; slot++) {
        if (node->src[slot] && is_resident(node->src[slot])) {
            bytes += source_bytes(node, slot, (node_use){0});
        }
    }
    return bytes;
}

static void list_node(struct ggml_tensor *node, void *user) {
    step_listing *listing = user;
    if (reads_past_table(node)) {
        listing->exceeded_table = node->src[0]->ne[1];
    }
    signature signed_as = sign_node(node, &listing->memo);
    int64_t id = unit_for_node(node, signed_as);
    if (id == TD_UNKNOWN) {
        listing->failed = true;
        return;
    }
    add_probe_instance(rehearsal.units[id].operation, node);
    json_t *entry = td_json_find(listing->operations, "signature", signed_as.text);
    if (!entry) {
        entry = json_pack("{sI ss}", "unit", (json_int_t)id, "signature", signed_as.text);
        json_array_append_new(listing->operations, entry);
    }
    td_json_add(entry, "count", 1);
    listing->hash = td_hash(listing->hash, signed_as.text, strlen(signed_as.text));
    listing->bytes += resident_bytes_read(node);
    listing->flops += node_flops(node, (node_use){0});
}

/* Signs a step without looking at its graph. */
static json_t *describe_blindly(const char *kind, step planned, int64_t id) {
    struct llama_context *context = rehearsal.on.context;
    const int64_t parts[] = {planned.position, planned.output, rehearsal.flash_attention,
                             llama_model_n_swa(llama_get_model(context)),
                             llama_model_n_head(llama_get_model(context))};
    uint64_t hash = rehearsal.on.grafted.identity;
    for (size_t i = 0; i < TD_COUNT(parts); i++) {
        hash = td_hash_number(hash, parts[i]);
    }
    return json_pack("{sI so si}", "unit", (json_int_t)id, "signature",
                     td_json_new_format("%s %" PRId64 " #%016" PRIx64, kind, planned.tokens, hash),
                     "count", 1);
}

/* A GPU fuses operations and overlaps them, and over a network each would cost a round trip. So on
 * other devices only a prefill behind RPC is taken apart, since a CPU may be at the other end. */
static bool is_indivisible(step planned) {
    return rehearsal.on.grafted.local_gpu ||
           (rehearsal.on.grafted.devices > 0 && planned.tokens == 1);
}

static json_t *plan_step(step planned, tokdyno_error *error) {
    if (is_indivisible(planned)) {
        return describe_blindly("STEP", planned, add_unit((unit){.whole = planned}));
    }
    step_listing listing = {.operations = json_array(), .hash = TD_HASH_SEED};
    int64_t id = add_unit((unit){.whole = planned});
    bool ok =
        seek_stage(&rehearsal.on, planned.position, error) &&
        walk_step(&rehearsal.on, planned.tokens, planned.output, list_node, &listing, error) &&
        ((!listing.failed && id != TD_UNKNOWN) || TD_FAIL(error, TD_NO_MEMORY)) &&
        (listing.exceeded_table == 0 ||
         TD_FAIL(error, TOKDYNO_ERROR_USAGE,
                 "this model has positions for only %" PRId64 " tokens; lower -c, -d, -p or -n",
                 listing.exceeded_table));
    if (!ok) {
        json_decref(listing.operations);
        return NULL;
    }
    if (rehearsal.on.grafted.devices > 0) {
        json_array_append_new(listing.operations,
                              describe_blindly("TRANSFERS", planned,
                                               add_unit((unit){.whole = planned, .idle = true})));
    }
    return json_pack(
        "{sI so sf sf so}", "unit", (json_int_t)id, "signature",
        td_json_new_format("STEP %" PRId64 " #%016" PRIx64, planned.tokens, listing.hash), "bytes",
        listing.bytes, "flops", listing.flops, "operations", listing.operations);
}

static step read_step(const json_t *description) {
    return (step){td_json_int(description, "position"), td_json_int(description, "tokens"),
                  td_json_flag(description, "output")};
}

json_t *handle_plan(const json_t *request, tokdyno_error *error) {
    const hollow_model *hollow = opened_model(error);
    if (!hollow) {
        return NULL;
    }
    if (rehearsal.on.context) {
        return TD_FAIL_NULL(error, TOKDYNO_ERROR_RUNTIME, "a worker plans once; start another");
    }
    if (!build_stage(&rehearsal.on, hollow, td_json_int(request, "n_ctx"),
                     (size_t)td_json_int(request, "stand_in_bytes"), error)) {
        return NULL;
    }
    rehearsal.unit_by_signature = json_object();
    rehearsal.flash_attention = hollow->context_params.flash_attn_type;
    start_probe_bench(&rehearsal.bench, hollow->context_params.n_threads);
    json_t *planned = json_array();
    TD_EACH (description, td_json_at(request, "steps")) {
        if (json_array_append_new(planned, plan_step(read_step(description), error)) != 0) {
            json_decref(planned);
            return NULL;
        }
    }
    return json_pack("{so si}", "steps", planned, "devices", rehearsal.on.grafted.devices);
}

static bool is_near(step timed) {
    struct llama_context *context = rehearsal.on.context;
    const struct llama_model *model = llama_get_model(context);
    int64_t at = context_position(context);
    return (llama_model_is_recurrent(model) || llama_model_is_hybrid(model)) &&
           at >= timed.position && at <= timed.position + DRIFT_TOKENS &&
           at + timed.tokens <= llama_n_ctx(context);
}

static bool time_step(step timed, bool idle, double *ms, tokdyno_error *error) {
    if (!is_near(timed) && !seek_stage(&rehearsal.on, timed.position, error)) {
        return false;
    }
    llama_synchronize(rehearsal.on.context);
    double start = td_now_ms();
    /* Only logits show when a server has finished. */
    bool output = timed.output || rehearsal.on.grafted.devices > 0;
    bool ok = idle ? walk_step(&rehearsal.on, timed.tokens, output, NULL, NULL, error)
                   : feed_tokens(rehearsal.on.context, NULL, timed.tokens, output, error);
    llama_synchronize(rehearsal.on.context);
    *ms = td_now_ms() - start;
    return ok;
}

static bool time_unit(const unit *timed, double *ms, tokdyno_error *error) {
    return timed->operation ? time_probe(&rehearsal.bench, timed->operation, ms, error)
                            : time_step(timed->whole, timed->idle, ms, error);
}

/* Runs the unit once, and on until `ms` have passed. */
static json_t *sample_unit(unit *timed, double ms, tokdyno_error *error) {
    /* A device may compile its kernels at their first use, which can take any time. */
    if (rehearsal.on.grafted.devices > 0 && !timed->has_run &&
        !time_unit(timed, &(double){0}, error)) {
        return NULL;
    }
    timed->has_run = true;
    json_t *samples = json_array();
    double start = td_now_ms();
    bool settled = timed->operation && timed->operation->runs > 0;
    for (bool more = true; more; settled = true) {
        double sample = 0;
        if (!time_unit(timed, &sample, error)) {
            json_decref(samples);
            return NULL;
        }
        if (settled || sample >= (timed->operation ? SETTLED_OPERATION_MS : SETTLED_STEP_MS)) {
            json_array_append_new(samples, json_real(sample));
        }
        size_t count = json_array_size(samples);
        bool few = count == 0 || (count < FEWEST_SHORT_SAMPLES && td_now_ms() - start < SHORT_MS);
        more = few || (count < MOST_SAMPLES && td_now_ms() - start + sample / 2 < ms);
    }
    return samples;
}

json_t *handle_time(const json_t *request, tokdyno_error *error) {
    if (!fill_graft(&rehearsal.on.grafted, error)) {
        return NULL;
    }
    json_t *all = json_array();
    TD_EACH (order, td_json_at(request, "units")) {
        size_t id = (size_t)td_json_int(order, "unit");
        json_t *samples =
            id < rehearsal.unit_count
                ? sample_unit(&rehearsal.units[id], td_json_number(order, "ms"), error)
                : TD_FAIL_NULL(error, TOKDYNO_ERROR_RUNTIME, "no such unit was planned");
        if (json_array_append_new(all, samples) != 0) {
            json_decref(all);
            return NULL;
        }
    }
    return json_pack("{so}", "samples_ms", all);
}
