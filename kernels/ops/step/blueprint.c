#include "ops/step/blueprint.h"

#include <inttypes.h>
#include <stdio.h>

#include "ops/delta_net/delta_net.h"
#include "ops/embedding/embedding.h"
#include "ops/gate/gate.h"
#include "ops/linear/linear.h"
#include "ops/lm_loss/lm_loss.h"
#include "ops/ln_mlp/ln_mlp.h"
#include "ops/split/split.h"

/* Rows of logits must be whole multiples of 16 bytes for the fast GEMMs. */
enum { VOCAB_MULTIPLE = 8 };

/* A block while it is drawn up. */
struct draft {
    const struct step_shape *shape;
    const struct step_recipe *recipe;
    struct model model; /* this rank's shard */
    int64_t tokens;
    bool frozen, stays_bf16;
    enum precision precision;
    enum visit visit;
    enum pass pass;
    struct block *block;
};

int64_t step_classes(const struct step_shape *shape)
{
    return ceil_div(shape->model.vocab, shape->tp);
}

static struct model shard_of(const struct step_shape *shape)
{
    struct model model = shape->model;
    model.vocab = round_up(step_classes(shape), VOCAB_MULTIPLE);
    model.ffn /= shape->tp;
    model.heads /= shape->tp;
    model.kv_heads = larger(model.kv_heads / shape->tp, 1);
    model.key_heads /= shape->tp;
    model.value_heads /= shape->tp;
    return model;
}

static void add(const struct draft *draft, struct station station)
{
    draft->block->stations[draft->block->count++] = station;
}

static enum precision precision_of(const struct draft *draft, enum module module)
{
    return draft->stays_bf16 || draft->recipe->exclude & 1u << module ? PRECISION_BF16
                                                                      : draft->precision;
}

/* Setup sees none of the tensors that pass between the parts. */
static struct recipe matmul_recipe(const struct draft *draft)
{
    struct recipe recipe = draft->recipe->common;
    recipe.lazy_history = true;
    return recipe;
}

static struct norm_keys norm_keys_of(const struct draft *draft)
{
    const struct model *model = &draft->model;
    return (struct norm_keys){draft->tokens,
                              model->hidden,
                              model->normalization,
                              model->eps,
                              model->zero_centered_gamma,
                              .residual = true};
}

/* For modules that follow each other from `first` on, and run as one GEMM. */
struct stack {
    enum module first;
    int64_t widths[MAX_MEMBERS];
    bool bias;
};

static bool is_adapted(const struct draft *draft, enum module module)
{
    return draft->frozen && draft->shape->lora_targets & 1u << module;
}

static struct layer_keys layer_keys_for(const struct draft *draft, struct stack stack)
{
    struct layer_keys keys = {
        .bias = stack.bias,
        .frozen = draft->frozen,
        .lora_alpha = draft->shape->lora_alpha,
        .lora_groups = 1,
        .tp = 1,
        .frozen_vectors = draft->frozen,
        .base_mode = draft->recipe->base_mode,
        .packed_elsewhere = draft->visit == VISIT_AHEAD,
    };
    for (int i = 0; i < MAX_MEMBERS && stack.widths[i] > 0; ++i) {
        keys.members[i] = stack.widths[i];
        if (is_adapted(draft, stack.first + i))
            keys.lora_rank = draft->shape->lora_rank;
        else
            keys.unadapted |= 1 << i;
    }
    return keys;
}

static struct problem linear_for(const struct draft *draft, int64_t in, struct stack stack)
{
    struct linear_shape shape = {draft->tokens, in, .layer = layer_keys_for(draft, stack)};
    for (int i = 0; i < MAX_MEMBERS; ++i)
        shape.out_features += stack.widths[i];
    const struct recipe recipe = matmul_recipe(draft);
    return PROBLEM_OF(linear_op, precision_of(draft, stack.first), draft->pass, shape, recipe);
}

static void add_norm(const struct draft *draft, enum wire dsum)
{
    const struct norm_shape shape = {norm_keys_of(draft), .frozen = draft->frozen};
    add(draft, (struct station){
                   "norm",
                   norm_problem(PRECISION_BF16, draft->pass, shape, (struct recipe){0}),
                   .wires = {[NORM_X] = BRANCH,
                             [NORM_RESIDUAL] = STREAM,
                             [NORM_SUM] = SUM,
                             [NORM_OUTLET + QUANTIZE_X] = NORMED,
                             [NORM_DY] = D_NORMED,
                             [NORM_DSUM] = dsum,
                             [NORM_DX] = D_INPUT},
               });
}

static void add_input_projection(const struct draft *draft, const char *label, struct stack stack)
{
    add(draft, (struct station){
                   label,
                   linear_for(draft, draft->model.hidden, stack),
                   .wires = {[LINEAR_X] = NORMED,
                             [LINEAR_Y] = PROJECTED,
                             [LINEAR_DY] = D_PROJECTED,
                             [LINEAR_DX] = D_NORMED},
               });
}

static void add_output_projection(const struct draft *draft, enum module module, int64_t in,
                                  bool bias)
{
    add(draft, (struct station){
                   "out",
                   linear_for(draft, in, (struct stack){module, {draft->model.hidden}, bias}),
                   .wires = {[LINEAR_X] = MIXED,
                             [LINEAR_Y] = MIXER_BRANCH,
                             [LINEAR_DY] = D_SUM,
                             [LINEAR_DX] = D_MIXED},
                   .closing_projection = LINEAR_PROJECTION,
               });
}

/* The columns of attention's input projection. */
enum piece { PIECE_Q, PIECE_GATE, PIECE_K, PIECE_V };

static struct split_shape pieces_of(const struct draft *draft)
{
    const struct model *model = &draft->model;
    const int64_t q = model->heads * model->head_dim, k = model->kv_heads * model->head_dim;
    const bool unrotated = model->rotary_dim == 0;
    return (struct split_shape){
        draft->tokens,
        .widths = {q, model->gated_attention ? q : 0, k, k},
        .copied = {[PIECE_Q] = unrotated, [PIECE_K] = unrotated, [PIECE_V] = true},
    };
}

static int64_t first_col_of(const struct split_shape *pieces, int piece)
{
    int64_t col = 0;
    for (int i = 0; i < piece; ++i)
        col += pieces->widths[i];
    return col;
}

static void add_split(const struct draft *draft, const struct split_shape *pieces)
{
    const bool rotates = draft->model.rotary_dim > 0;
    add(draft, (struct station){
                   "split",
                   split_problem(draft->pass, *pieces),
                   .wires = {[SPLIT_X] = PROJECTED,
                             [SPLIT_DX] = D_PROJECTED,
                             [SPLIT_PIECE + PIECE_Q] = QUERIES,
                             [SPLIT_PIECE + PIECE_K] = KEYS,
                             [SPLIT_PIECE + PIECE_V] = VALUES,
                             [SPLIT_DPIECE + PIECE_Q] = rotates ? D_UNROTATED_QUERIES : D_QUERIES,
                             [SPLIT_DPIECE + PIECE_GATE] = D_GATES,
                             [SPLIT_DPIECE + PIECE_K] = rotates ? D_UNROTATED_KEYS : D_KEYS,
                             [SPLIT_DPIECE + PIECE_V] = D_VALUES},
               });
}

/* Positions run on through a row's packed samples. Scores depend only on their differences. */
static void add_rope(const struct draft *draft, const struct split_shape *pieces, enum piece piece)
{
    const struct model *model = &draft->model;
    const struct rope_shape shape = {
        .seq = draft->shape->seq,
        .heads = pieces->widths[piece] / model->head_dim,
        .head_dim = model->head_dim,
        .batch = draft->shape->batch,
        .rotary_dim = model->rotary_dim,
        .theta = model->theta,
        .qk_norm = model->qk_norm,
        .zero_centered_gamma = model->zero_centered_gamma,
        .eps = model->eps,
        .projection = first_col_of(pieces, MAX_PIECES),
        .offset = first_col_of(pieces, piece),
        .stretch = model->stretch,
        .frozen = draft->frozen,
    };
    const bool of_keys = piece == PIECE_K;
    add(draft, (struct station){
                   of_keys ? "rope_k" : "rope_q",
                   problem_of(&rope_op, PRECISION_BF16, draft->pass, &shape, sizeof shape, NULL, 0),
                   .wires = {[ROPE_X] = PROJECTED,
                             [ROPE_TABLE] = ROTATIONS,
                             [ROPE_Y] = of_keys ? KEYS : QUERIES,
                             [ROPE_DY] = of_keys ? D_KEYS : D_QUERIES,
                             [ROPE_DX] = of_keys ? D_UNROTATED_KEYS : D_UNROTATED_QUERIES},
               });
}

static struct station attention_in(const struct draft *draft, enum precision precision,
                                   enum pass pass)
{
    const struct model *model = &draft->model;
    struct attention_shape shape = {.batch = draft->shape->batch, .seq = draft->shape->seq};
    memcpy(shape.packed, draft->shape->packed, sizeof shape.packed);
    shape.heads = model->heads;
    shape.kv_heads = model->kv_heads;
    shape.head_dim = model->head_dim;
    shape.causal = true;
    shape.window = model->window < shape.seq ? model->window : 0;
    struct attention_recipe recipe = draft->recipe->attention;
    recipe.save_packs &= pass != PASS_FWD;
    return (struct station){
        "attention",
        PROBLEM_OF(attention_op, precision, pass, shape, recipe),
        .wires = {[ATTENTION_Q] = QUERIES,
                  [ATTENTION_K] = KEYS,
                  [ATTENTION_V] = VALUES,
                  [ATTENTION_CU_SEQLENS] = CU_SEQLENS,
                  [ATTENTION_O] = model->gated_attention ? UNGATED : MIXED,
                  [ATTENTION_DO] = model->gated_attention ? D_UNGATED : D_MIXED,
                  [ATTENTION_DQ] = D_QUERIES,
                  [ATTENTION_DK] = D_KEYS,
                  [ATTENTION_DV] = D_VALUES},
    };
}

/* A backward in another precision needs o and lse of its own, so it repeats the forward. */
static void add_attention(const struct draft *draft)
{
    const struct step_recipe *recipe = draft->recipe;
    const enum precision forward = draft->stays_bf16 ? PRECISION_BF16 : recipe->attention_precision;
    const bool differs = !draft->stays_bf16 && recipe->attention_backward_precision != forward;
    add(draft, attention_in(draft, forward, differs ? PASS_FWD : draft->pass));
    if (!differs)
        return;
    struct station late = attention_in(draft, recipe->attention_backward_precision, PASS_TRAIN);
    late.label = "attention_backward";
    late.wires[ATTENTION_O] = UNWIRED;
    late.is_late = true;
    add(draft, late);
}

static void add_gate(const struct draft *draft, const struct split_shape *pieces)
{
    const struct gate_shape shape = {draft->tokens, pieces->widths[PIECE_GATE],
                                     first_col_of(pieces, MAX_PIECES),
                                     first_col_of(pieces, PIECE_GATE)};
    add(draft, (struct station){
                   "gate",
                   gate_problem(draft->pass, shape),
                   .wires = {[GATE_X] = UNGATED,
                             [GATE_SOURCE] = PROJECTED,
                             [GATE_Y] = MIXED,
                             [GATE_DY] = D_MIXED,
                             [GATE_DX] = D_UNGATED,
                             [GATE_DG] = D_GATES},
               });
}

static void add_attention_mixer(const struct draft *draft)
{
    const struct model *model = &draft->model;
    const struct split_shape pieces = pieces_of(draft);
    const int64_t k = pieces.widths[PIECE_K], all = first_col_of(&pieces, MAX_PIECES);
    add_input_projection(draft, "qkv",
                         model->joint_qkv
                             ? (struct stack){Q_PROJ, {all}, model->qkv_bias}
                             : (struct stack){Q_PROJ, {all - 2 * k, k, k}, model->qkv_bias});
    add_split(draft, &pieces);
    if (model->rotary_dim > 0) {
        add_rope(draft, &pieces, PIECE_Q);
        add_rope(draft, &pieces, PIECE_K);
    }
    add_attention(draft);
    if (model->gated_attention)
        add_gate(draft, &pieces);
    add_output_projection(draft, O_PROJ, pieces.widths[PIECE_Q], model->output_bias);
}

static void add_delta_mixer(const struct draft *draft)
{
    const struct model *model = &draft->model;
    const int64_t heads = model->value_heads;
    const int64_t k = model->key_heads * model->delta_head_dim, v = heads * model->delta_head_dim;
    struct delta_net_shape shape = {draft->shape->seq,      model->key_heads,      heads,
                                    draft->shape->batch,    model->delta_head_dim, model->eps,
                                    .frozen = draft->frozen};
    memcpy(shape.packed, draft->shape->packed, sizeof shape.packed);

    add_input_projection(draft, "in",
                         (struct stack){IN_PROJ_QKV, .widths = {2 * k + v, v, heads, heads}});
    add(draft, (struct station){
                   "delta_net",
                   delta_net_problem(draft->pass, shape),
                   .wires = {[DELTA_X] = PROJECTED,
                             [DELTA_CU_SEQLENS] = CU_SEQLENS,
                             [DELTA_Y] = MIXED,
                             [DELTA_DY] = D_MIXED,
                             [DELTA_DX] = D_PROJECTED},
               });
    add_output_projection(draft, OUT_PROJ, v, false);
}

static void add_mlp(const struct draft *draft)
{
    const struct model *model = &draft->model;
    const struct stack fc1 =
        is_gated(model->activation)
            ? (struct stack){GATE_PROJ, {model->ffn, model->ffn}, model->mlp_bias}
            : (struct stack){UP_PROJ, {model->ffn}, model->mlp_bias};
    struct ln_mlp_shape shape = {norm_keys_of(draft), model->ffn, model->activation,
                                 layer_keys_for(draft, fc1),
                                 .omits_y = draft->visit == VISIT_AGAIN};
    if (is_adapted(draft, DOWN_PROJ))
        shape.layer.lora_rank = draft->shape->lora_rank;
    else
        shape.layer.unadapted |= 1 << MAX_MEMBERS;

    const struct ln_mlp_recipe recipe = {
        matmul_recipe(draft),
        .recompute = draft->visit == VISIT_AHEAD,
        .bf16_fc1 = precision_of(draft, UP_PROJ) == PRECISION_BF16,
        .bf16_fc2 = precision_of(draft, DOWN_PROJ) == PRECISION_BF16,
    };
    const enum precision precision =
        recipe.bf16_fc1 && recipe.bf16_fc2 ? PRECISION_BF16 : draft->precision;
    add(draft, (struct station){
                   "mlp",
                   ln_mlp_problem(precision, draft->pass, shape, recipe),
                   .wires = {[LN_MLP_X] = MIXER_BRANCH,
                             [LN_MLP_RESIDUAL] = SUM,
                             [LN_MLP_Y] = NEXT_BRANCH,
                             [LN_MLP_SUM] = NEXT_STREAM,
                             [LN_MLP_DY] = D_OUTPUT,
                             [LN_MLP_DSUM] = D_OUTPUT,
                             [LN_MLP_DX] = D_SUM},
                   .closing_projection = LN_MLP_FC2,
               });
}

static void draw_layer(struct draft *draft, int64_t layer)
{
    const struct step_recipe *recipe = draft->recipe;
    snprintf(draft->block->name, sizeof draft->block->name, "layer%" PRId64, layer);
    draft->stays_bf16 = layer < recipe->bf16_first_layers ||
                        layer >= draft->shape->layers - recipe->bf16_last_layers;
    add_norm(draft, D_SUM);
    if (layer_attends(&draft->model, layer))
        add_attention_mixer(draft);
    else
        add_delta_mixer(draft);
    add_mlp(draft);
}

static void draw_embedding(const struct draft *draft)
{
    const struct model *model = &draft->model;
    const struct packing packing = step_packing(draft->shape);
    const struct embedding_shape shape = {
        .tokens = draft->tokens,
        .hidden = model->hidden,
        .vocab = model->vocab,
        .seq = draft->shape->seq,
        .samples = model->positions && packing.packed[0] ? packing_samples(packing).count : 0,
        .positions = model->positions,
        .accumulate = model->tied && !draft->frozen,
    };
    snprintf(draft->block->name, sizeof draft->block->name, "input");
    add(draft, (struct station){
                   "embedding",
                   embedding_problem(draft->frozen ? PASS_FWD : PASS_TRAIN, shape),
                   .wires = {[EMBEDDING_TOKENS] = TOKENS,
                             [EMBEDDING_CU_SEQLENS] = CU_SEQLENS,
                             [EMBEDDING_Y] = NEXT_BRANCH,
                             [EMBEDDING_DY] = D_OUTPUT},
               });
}

static void draw_head(const struct draft *draft)
{
    const struct model *model = &draft->model;
    const struct lm_loss_shape shape = {draft->tokens,
                                        model->hidden,
                                        model->vocab,
                                        draft->frozen,
                                        .padding = model->vocab - step_classes(draft->shape),
                                        .base_mode = draft->recipe->base_mode};
    snprintf(draft->block->name, sizeof draft->block->name, "head");
    add_norm(draft, ZEROS);
    add(draft, (struct station){
                   "loss",
                   lm_loss_problem(precision_of(draft, LM_HEAD), shape, matmul_recipe(draft)),
                   .wires = {[LM_LOSS_X] = NORMED,
                             [LM_LOSS_LABELS] = LABELS,
                             [LM_LOSS_LOSS] = LOSS,
                             [LM_LOSS_DX] = D_NORMED,
                             [LM_LOSS_W] = model->tied ? EMBEDDINGS : UNWIRED,
                             [LM_LOSS_DW] = model->tied ? D_EMBEDDINGS : UNWIRED},
               });
}

struct block block_at(const struct problem *step, int64_t index, enum visit visit)
{
    const struct step_shape *shape = step_shape_of(step);
    struct block block = {.count = 0};
    struct draft draft = {
        .shape = shape,
        .recipe = step_recipe_of(step),
        .model = shard_of(shape),
        .tokens = shape->batch * shape->seq,
        .frozen = shape->lora_rank > 0,
        .precision = step->precision,
        .visit = visit,
        .pass = visit == VISIT_AHEAD ? PASS_FWD : PASS_TRAIN,
        .block = &block,
    };
    if (index == 0)
        draw_embedding(&draft);
    else if (index <= shape->layers)
        draw_layer(&draft, index - 1);
    else
        draw_head(&draft);
    return block;
}
