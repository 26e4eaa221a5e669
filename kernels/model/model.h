/* A decoder's architecture, built in or read from a Hugging Face config.json. */
#pragma once

#include "ops/activation/function.h"
#include "ops/norm/norm.h"
#include "ops/rope/rope.h"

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
    bool
        gated_attention; /* q_proj also gives a gate, whose sigmoid multiplies attention's result */
    bool joint_qkv;      /* q, k and v are one module, with one adapter */
    bool qkv_bias, output_bias;

    /* Every so many layers, the last has attention and the others GatedDeltaNet. 1 is all. */
    int64_t attention_interval;
    int64_t key_heads, value_heads, delta_head_dim;
};

static inline bool layer_attends(const struct model *model, int64_t layer)
{
    return (layer + 1) % model->attention_interval == 0;
}

/* The weight matrices, by the names that Hugging Face gives them. A set has a bit for each. */
enum module {
    Q_PROJ,
    K_PROJ,
    V_PROJ,
    O_PROJ,
    IN_PROJ_QKV,
    IN_PROJ_Z,
    IN_PROJ_B,
    IN_PROJ_A,
    OUT_PROJ,
    GATE_PROJ,
    UP_PROJ, /* the only first matrix of an MLP without a gate */
    DOWN_PROJ,
    LM_HEAD,
    MODULE_COUNT,
};

typedef unsigned module_set;

/* The run from `first` to `last`. */
static inline module_set modules_between(enum module first, enum module last)
{
    return (2u << last) - (1u << first);
}
