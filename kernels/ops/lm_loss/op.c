#include <inttypes.h>

#include "ops/lm_loss/lm_loss.h"
#include "ops/lm_loss/parts.h"

static bool is_frozen_below_bf16(const struct problem *problem)
{
    return lm_loss_shape_of(problem)->frozen && below_bf16(problem);
}

static const struct key shape_keys[] = {
    KEY_SIZE(struct lm_loss_shape, tokens, "rows of x, each with a label"),
    KEY_SIZE(struct lm_loss_shape, hidden, "columns of x and w"),
    KEY_SIZE(struct lm_loss_shape, vocab, "rows of w: the classes"),
    KEY_FLAG(struct lm_loss_shape, frozen, "w has no gradient, and stays packed", .preset = "true"),
    KEY_RANGE(struct lm_loss_shape, padding, "last rows of w that are no classes", 0, INT32_MAX,
              .preset = "0", .internal = true),
    KEY_WORD(struct lm_loss_shape, base_mode, "how a frozen w is kept and multiplied",
             base_mode_names, .preset = "compute", .applies = is_frozen_below_bf16,
             .internal = true),
    {0},
};

static const struct key recipe_keys[] = {LAYER_RECIPE_KEYS, {0}};

struct problem lm_loss_problem(enum precision precision, struct lm_loss_shape shape,
                               struct recipe recipe)
{
    return PROBLEM_OF(lm_loss_op, precision, PASS_TRAIN, shape, recipe);
}

struct projection lm_loss_projection(const struct problem *problem)
{
    const struct lm_loss_shape *shape = lm_loss_shape_of(problem);
    return (struct projection){
        .first_operand = LM_LOSS_PROJECTION,
        .tokens = shape->tokens,
        .in = shape->hidden,
        .out = shape->vocab,
        .keys = {.frozen = shape->frozen, .lora_groups = 1, .tp = 1, .base_mode = shape->base_mode},
        .retention = RETAIN_RECOMPUTED,
    };
}

static bool validate(const struct problem *problem, struct error *error)
{
    const struct lm_loss_shape *shape = lm_loss_shape_of(problem);
    return shape->padding < shape->vocab ||
           fail(error, BAD_INPUT, "padding=%" PRId64 " leaves no class of vocab=%" PRId64,
                shape->padding, shape->vocab);
}

static const char *const operand_names[] = {"x",  "labels",   "loss",       "dx", "w",
                                            "dw", "w_packed", "w_t_packed", NULL};

static void describe_operands(const struct problem *problem, struct operand operands[MAX_OPERANDS])
{
    const struct lm_loss_shape *shape = lm_loss_shape_of(problem);
    const struct projection projection = lm_loss_projection(problem);
    const struct tensor x = plain_tensor(BF16, shape->tokens, shape->hidden);
    const enum phase first_read =
        projection_starts_histories(problem, &projection) ? SETUP : FORWARD;
    operands[LM_LOSS_X] = (struct operand){.name = "x", INPUT, first_read, x};
    operands[LM_LOSS_LABELS] = labels_operand(shape->tokens);
    operands[LM_LOSS_LABELS].classes = shape->vocab - shape->padding;
    operands[LM_LOSS_LOSS] = (struct operand){
        .name = "loss", OUTPUT, FORWARD, plain_tensor(F32, 1, 1), .vector = true, .is_loss = true};
    operands[LM_LOSS_DX] = (struct operand){.name = "dx", OUTPUT, FORWARD, x};
    projection_describe(problem, &projection, operands);
    operands[LM_LOSS_DW].phase = FORWARD;
}

/* The logits need never reach memory, so they do not count. */
static struct cost cost(const struct problem *problem)
{
    const struct projection projection = lm_loss_projection(problem);
    struct cost total = projection_cost(problem, &projection);
    total.bytes += (double)projection.tokens * (4 * (double)projection.in + 4);
    return total;
}

/* The recipe rounds the logits to bf16. Below bf16 that is lost in the formats' own error. */
static bool approximates(const struct problem *problem)
{
    return !below_bf16(problem);
}

/* A label's gradient is one term that outweighs the rest, so in bf16 its rounding and the result's
 * can both be at their worst in a whole block. Below bf16, about twice the error on normal data. */
static double check_limit(const struct problem *problem)
{
    static const double limits[] = {
        [PRECISION_BF16] = 0.009, [PRECISION_FP8] = 0.12, [PRECISION_NVFP4] = 0.36};
    return limits[problem->precision];
}

const struct op lm_loss_op = {
    .name = "lm_loss",
    .summary = "a language model's head: the mean cross-entropy of x w^T, and its gradients",
    .example = "tokens=8192 hidden=4096 vocab=128256",
    .shape_keys = shape_keys,
    .recipe_keys = recipe_keys,
    .precisions = {[PRECISION_BF16] = true, [PRECISION_FP8] = true, [PRECISION_NVFP4] = true},
    .passes = {[PASS_TRAIN] = true},
    .variants = (const struct variant *const[]){&lm_loss_chunked, &lm_loss_materialized,
                                                &lm_loss_on_cpu, NULL},
    .validate = validate,
    .describe_operands = describe_operands,
    .operand_names = operand_names,
    .from_model = {.properties = "hidden vocab"},
    .cost = cost,
    .reference = lm_loss_reference,
    .approximates = approximates,
    .reference_bytes = lm_loss_reference_bytes,
    .reference_effort = 1.7,
    .check_limit = check_limit,
    .composite = true,
    .quick_selftests =
        (const char *const[]){
            ("tokens=136 hidden=72 vocab=264 frozen=false,true chunk=128" IN_EVERY_SCALING),
            "tokens=1,33 hidden=100 vocab=1,7,1001 frozen=false precision=bf16",
            "tokens=5 hidden=24 vocab=50257 frozen=false",
            "tokens=40 hidden=64 vocab=1000 precision=bf16 data=zeros,outliers,large",
            NULL,
        },
    .large_selftests =
        (const char *const[]){
            "tokens=3001 hidden=768 vocab=50257,128256 frozen=false,true precision=bf16 "
            "data=normal,outliers,large",
            "tokens=2200 hidden=256 vocab=248320 frozen=false,true" IN_EVERY_SCALING,
            "tokens=3 hidden=64 vocab=524400,524401 precision=bf16",
            "tokens=8704 hidden=64 vocab=248320 precision=bf16",
            NULL,
        },
};
