#include "model/builtin.h"

#include <string.h>
#include <strings.h>

/* A Llama with tied embeddings. */
typedef struct {
    const char *id, *title;
    int layers, width, feed_forward, heads, kv_heads, vocabulary, context;
} llama_shape;

/* The types that llama-quantize chooses. */
typedef struct {
    const char *name;
    const char *usual, *sensitive, *embedding;
} quant_mix;

static const llama_shape DEFAULT_SHAPE = {TD_DEFAULT_MODEL, "Llama 3.2 1B", 16, 2048, 8192, 32, 8,
                                          128256,           131072};
static const llama_shape TINY_SHAPE = {"tiny", "tiny", 2, 256, 256, 4, 2, 256, 256};

static const quant_mix QUANTS[] = {{"Q4_K_M", "q4_K", "q6_K", "q6_K"},
                                   {"Q5_K_M", "q5_K", "q6_K", "q6_K"},
                                   {"Q4_0", "q4_0", "q4_0", "q6_K"},
                                   {"Q8_0", "q8_0", "q8_0", "q8_0"},
                                   {"F16", "f16", "f16", "f16"}};

static void add_tensor(json_t *tensors, json_t *name, const char *type, int columns, int rows) {
    json_array_append_new(
        tensors, json_pack("{so ss s[ii]}", "name", name, "type", type, "dims", columns, rows));
}

static void add_layer(json_t *tensors, const llama_shape *shape, const quant_mix *mix, int layer) {
    /* The K mixes spend more bits on the first and last eighth, and on every third between. */
    int eighth = shape->layers / 8;
    bool favoured = layer < eighth || layer >= 7 * shape->layers / 8 || (layer - eighth) % 3 == 2;
    const char *sensitive = favoured ? mix->sensitive : mix->usual;
    int width = shape->width;
    int kv_width = width / shape->heads * shape->kv_heads;
    const struct {
        const char *name, *type;
        int columns, rows;
    } parts[] = {{"attn_norm", "f32", width, 1},
                 {"attn_q", mix->usual, width, width},
                 {"attn_k", mix->usual, width, kv_width},
                 {"attn_v", sensitive, width, kv_width},
                 {"attn_output", mix->usual, width, width},
                 {"ffn_norm", "f32", width, 1},
                 {"ffn_gate", mix->usual, width, shape->feed_forward},
                 {"ffn_up", mix->usual, width, shape->feed_forward},
                 {"ffn_down", sensitive, shape->feed_forward, width}};
    for (size_t i = 0; i < TD_COUNT(parts); i++) {
        add_tensor(tensors, td_json_new_format("blk.%d.%s.weight", layer, parts[i].name),
                   parts[i].type, parts[i].columns, parts[i].rows);
    }
}

static json_t *make_source(const llama_shape *shape, const quant_mix *mix) {
    json_t *keys =
        json_pack("{ss so ss si si si si si si si sf}", "general.architecture", "llama",
                  "general.name", td_json_new_text(shape->title), "tokenizer.ggml.model", "none",
                  "llama.vocab_size", shape->vocabulary, "llama.block_count", shape->layers,
                  "llama.context_length", shape->context, "llama.embedding_length", shape->width,
                  "llama.feed_forward_length", shape->feed_forward, "llama.attention.head_count",
                  shape->heads, "llama.attention.head_count_kv", shape->kv_heads,
                  "llama.attention.layer_norm_rms_epsilon", 1e-5);
    json_t *tensors = json_array();
    add_tensor(tensors, json_string("token_embd.weight"), mix->embedding, shape->width,
               shape->vocabulary);
    add_tensor(tensors, json_string("output_norm.weight"), "f32", shape->width, 1);
    for (int layer = 0; layer < shape->layers; layer++) {
        add_layer(tensors, shape, mix, layer);
    }
    return json_pack("{so s{so so}}", "name", td_json_new_format("%s %s", shape->id, mix->name),
                     "shape", "keys", keys, "tensors", tensors);
}

bool td_builtin_exists(const char *id) {
    return strcasecmp(id, DEFAULT_SHAPE.id) == 0;
}

json_t *td_builtin_source(const char *id, const char *quant, tokdyno_error *error) {
    for (size_t i = 0; i < TD_COUNT(QUANTS); i++) {
        if (!*quant || strcasecmp(quant, QUANTS[i].name) == 0) {
            return make_source(&DEFAULT_SHAPE, &QUANTS[i]);
        }
    }
    return TD_FAIL_NULL(error, TOKDYNO_ERROR_USAGE,
                        "%s has no quant '%s'; give Q4_0, Q4_K_M, Q5_K_M, Q8_0 or F16", id, quant);
}

json_t *td_builtin_tiny_source(void) {
    return make_source(&TINY_SHAPE, &QUANTS[0]);
}
