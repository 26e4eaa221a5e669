#include "ops/step/blueprint.h"

#include <inttypes.h>
#include <stdio.h>

#include "ops/embedding/embedding.h"
#include "ops/lm_loss/lm_loss.h"
#include "ops/ln_mlp/ln_mlp.h"
#include "ops/step/draft.h"

/* Rows of logits must be whole multiples of 16 bytes for the fast GEMMs. */
enum { VOCAB_MULTIPLE = 8 };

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

static void add_norm(const struct draft *draft, enum wire dsum)
{
    const struct norm_shape shape = {norm_keys_of(draft), .frozen = draft->frozen};
    draft_add(draft, (struct station){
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

static void add_mlp(const struct draft *draft)
{
    const struct model *model = &draft->model;
    const struct stack fc1 =
        is_gated(model->activation)
            ? (struct stack){GATE_PROJ, {model->ffn, model->ffn}, model->mlp_bias}
            : (struct stack){UP_PROJ, {model->ffn}, model->mlp_bias};
    struct ln_mlp_shape shape = {norm_keys_of(draft), model->ffn, model->activation,
                                 draft_layer_keys(draft, fc1),
                                 .omits_y = draft->visit == VISIT_AGAIN};
    if (draft_adapts(draft, DOWN_PROJ))
        shape.layer.lora_rank = draft->shape->lora_rank;
    else
        shape.layer.unadapted |= 1 << MAX_MEMBERS;

    const struct ln_mlp_recipe recipe = {
        draft_recipe(draft),
        .recompute = draft->visit == VISIT_AHEAD,
        .bf16_fc1 = draft_precision(draft, UP_PROJ) == PRECISION_BF16,
        .bf16_fc2 = draft_precision(draft, DOWN_PROJ) == PRECISION_BF16,
    };
    const enum precision precision =
        recipe.bf16_fc1 && recipe.bf16_fc2 ? PRECISION_BF16 : draft->precision;
    draft_add(draft, (struct station){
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
    draft_add(draft, (struct station){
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
    draft_add(draft,
              (struct station){
                  "loss",
                  lm_loss_problem(draft_precision(draft, LM_HEAD), shape, draft_recipe(draft)),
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
