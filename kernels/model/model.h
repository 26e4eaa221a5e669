/* A decoder's architecture, built in or read from a Hugging Face config.json. */
#pragma once

#include "ops/activation/function.h"
#include "ops/norm/norm.h"
#include "ops/rope/rope.h"

enum { MOST_LAYERS = 1024 };

struct model {
    int64_t layers, hidden, ffn, vocab;
    bool tied;         /* the head's weight is the embeddings */
    int64_t positions; /* learned position embeddings; 0 where there are none */

    enum normalization normalization;
    double eps;
    bool zero_centered_gamma; /* of the blocks' norms, the last one, and those of q and k */

    enum activation activation;
    bool mlp_bias;

    int64_t heads, kv_heads, head_dim;
    int64_t window;     /* 0 for none */
    int64_t rotary_dim; /* 0 for no rotation */
    double theta;
    struct rope_stretch stretch;
    bool qk_norm;
    /* q_proj also gives a gate, whose sigmoid multiplies attention's result. */
    bool gated_attention;
    bool joint_qkv; /* q, k and v are one module, with one adapter */
    bool qkv_bias, output_bias;

    /* Every so many layers, the last has attention and the others GatedDeltaNet. 1 is all. */
    int64_t attention_interval;
    int64_t key_heads, value_heads, delta_head_dim;
};

enum { DELTA_NET_TAPS = 4 }; /* the width of its convolution */

static inline bool layer_attends(const struct model *model, int64_t layer)
{
    return (layer + 1) % model->attention_interval == 0;
}

/* Describes every field. */
extern const struct key model_keys[];

/* Resets the fields that others leave without effect and clears the padding, so that equal models
 * are equal byte for byte. Fails with BAD_INPUT if its sizes do not fit together. */
bool model_settle(struct model *model, struct error *error);

/* The weights, biases and gains of the model. Tied embeddings count once. */
double model_parameters(const struct model *model);

enum { MODEL_NAME_CAPACITY = 512 };

/* A name says all there is to the model, so that it means the same on any machine and at any time:
 * a built-in name, or a family and what differs from that family's defaults, as in
 * "qwen3+layers:28+hidden:1024+ffn:3072+heads:16+kv_heads:8+tied:true". */
const char *model_name(const struct model *model, char name[MODEL_NAME_CAPACITY]);

/* Reads such a name, which may also start with a built-in one; or else a config.json, its
 * folder, or a name on the hub. A relative path starts from `folder`, which is empty or ends with a
 * slash. The result is settled. Fails with BAD_INPUT. */
bool model_find(const char *text, const char *folder, struct model *model, struct error *error);

/* Whether `model_find` has something to read, which it may still refuse. */
bool model_exists(const char *text, const char *folder);

/* For a key whose field is a `struct model`. */
extern const struct key_codec model_codec;
