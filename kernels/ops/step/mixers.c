/* The half of a layer that mixes tokens: attention or the delta rule, between two projections. */
#include "ops/delta_net/delta_net.h"
#include "ops/gate/gate.h"
#include "ops/linear/linear.h"
#include "ops/rope/rope.h"
#include "ops/split/split.h"
#include "ops/step/draft.h"

static struct problem linear_for(const struct draft *draft, int64_t in, struct stack stack)
{
    struct linear_shape shape = {draft->tokens, in, .layer = draft_layer_keys(draft, stack)};
    for (int i = 0; i < MAX_MEMBERS; ++i)
        shape.out_features += stack.widths[i];
    const struct recipe recipe = draft_recipe(draft);
    return PROBLEM_OF(linear_op, draft_precision(draft, stack.first), draft->pass, shape, recipe);
}

static void add_input_projection(const struct draft *draft, const char *label, struct stack stack)
{
    draft_add(draft, (struct station){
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
    draft_add(draft, (struct station){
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

static void add_split(const struct draft *draft, const struct split_shape *pieces)
{
    const bool rotates = draft->model.rotary_dim > 0;
    draft_add(draft,
              (struct station){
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
    draft_add(draft,
              (struct station){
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
    draft_add(draft, attention_in(draft, forward, differs ? PASS_FWD : draft->pass));
    if (!differs)
        return;
    struct station late = attention_in(draft, recipe->attention_backward_precision, PASS_TRAIN);
    late.label = "attention_backward";
    late.wires[ATTENTION_O] = UNWIRED;
    late.is_late = true;
    draft_add(draft, late);
}

static void add_gate(const struct draft *draft, const struct split_shape *pieces)
{
    const struct gate_shape shape = {draft->tokens, pieces->widths[PIECE_GATE],
                                     first_col_of(pieces, MAX_PIECES),
                                     first_col_of(pieces, PIECE_GATE)};
    draft_add(draft, (struct station){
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

void add_attention_mixer(const struct draft *draft)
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

void add_delta_mixer(const struct draft *draft)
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
    draft_add(draft, (struct station){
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
