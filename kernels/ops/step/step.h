/* step: one training step of a decoder, as parts: embedding, layers, loss, backward, gradient
 * clipping and AdamW. Setup draws the weights. All else is in the forward phase, so that what the
 * layers save is scratch, and shares its memory by lifetime. */
#pragma once

#include "model/modules.h"
#include "ops/attention/attention.h"
#include "ops/linear/projection.h"

struct step_shape {
    struct model model; /* resolved */
    int64_t batch, seq;
    int64_t layers; /* the model's, unless they were given */
    char packed[PACKED_CAPACITY];
    int64_t lora_rank;       /* 0 trains all weights */
    double lora_alpha;       /* the rank, unless it was given */
    module_set lora_targets; /* never LM_HEAD */
    int64_t tp;
    double learning_rate;
};

struct step_recipe {
    struct recipe common;                                             /* of the linear layers */
    enum precision attention_precision, attention_backward_precision; /* resolved */
    struct attention_recipe attention;
    bool checkpointing;
    enum base_mode base_mode;
    module_set exclude; /* of modules that run as one GEMM, it has all or none */
    int64_t bf16_first_layers, bf16_last_layers;
};

enum step_operand {
    STEP_TOKENS, /* i32, dictated */
    STEP_LABELS, /* the token that follows each in its sample, or -100 */
    STEP_CU_SEQLENS,
    STEP_LOSS, /* one f32 */
    /* bf16 state: all that is trained, one tensor after another in rows of FLAT_COLS, and their
     * gradients in the same places, before clipping. */
    STEP_PARAMETERS,
    STEP_GRADIENTS,
};

static inline const struct step_shape *step_shape_of(const struct problem *problem)
{
    return (const struct step_shape *)&problem->shape;
}

static inline const struct step_recipe *step_recipe_of(const struct problem *problem)
{
    return (const struct step_recipe *)&problem->recipe;
}

static inline struct packing step_packing(const struct step_shape *shape)
{
    return (struct packing){shape->batch, shape->seq, shape->packed};
}

/* keys.c and validate.c. A valid problem's `tp` divides its heads of each kind but kv_heads, and
 * its ffn; it divides kv_heads or is a multiple of it. */
extern const struct key step_shape_keys[];
extern struct key_table step_recipe_keys; /* filled in as the program is loaded */
void step_complete(struct problem *problem);
bool step_validate(const struct problem *problem, struct error *error);

extern const struct op step_op;
extern const struct variant step_graph, step_on_cpu;
