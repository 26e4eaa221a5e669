#include "ops/quantize/quantize.h"
#include "reference/variant.h"

static bool role_matters(const struct problem *problem)
{
    return in_fp8(problem) && recipe_of(problem)->scaling != SCALING_MX;
}

static const struct key shape_keys[] = {
    KEY_SIZE(struct quantize_shape, rows, "rows of x"),
    KEY_SIZE(struct quantize_shape, cols, "columns of x, along which blocks run"),
    KEY_FLAG(struct quantize_shape, transposed, "also write q_t, the copy blocked along rows",
             .preset = "false"),
    KEY_FLAG(struct quantize_shape, straight, "write q", .preset = "true", .internal = true),
    KEY_FLAG(struct quantize_shape, interleaved, "reorder q_t for FP8 attention", .preset = "false",
             .internal = true),
    KEY_FLAG(struct quantize_shape, measured, "take x's amaxes", .preset = "false",
             .internal = true),
    KEY_FLAG(struct quantize_shape, sums, "also sum x's rows", .preset = "false", .internal = true),
    KEY_FLAG(struct quantize_shape, intermediate, "setup cannot see x", .preset = "false",
             .applies = with_delayed_scaling, .internal = true),
    {0},
};

static const struct key recipe_keys[] = {
    SCALING_KEY,
    DELAYED_SCALING_KEYS(with_delayed_scaling),
    KEY_WORD(struct quantize_recipe, role, "gradients take E5M2, and weights 128x128 blocks",
             role_names, .preset = "activation", .applies = role_matters),
    NVFP4_KEYS("false", in_nvfp4),
    KEY_FLAG(struct quantize_recipe, rotate_straight, "hadamard acts on q too", .preset = "true",
             .applies = in_nvfp4, .internal = true),
    KEY_FLAG(struct quantize_recipe, dither_transposed, "stochastic_rounding acts on q_t too",
             .preset = "true", .applies = in_nvfp4, .internal = true),
    {0},
};

struct problem quantize_problem(enum precision precision, struct quantize_shape shape,
                                struct quantize_recipe recipe)
{
    return PROBLEM_OF(quantize_op, precision, PASS_FWD, shape, recipe);
}

struct problem quantizer_for(const struct problem *layer, enum role role,
                             struct quantize_shape shape)
{
    struct quantize_recipe recipe = {*recipe_of(layer), role, .dither_transposed = true};
    recipe.common.stochastic_rounding &= role == GRADIENT;
    recipe.common.hadamard &= role != WEIGHT && shape.transposed;
    recipe.common.weight_2d &= role == WEIGHT;
    return quantize_problem(layer->precision, shape, recipe);
}

bool quantize_rotates(const struct problem *problem, enum copy copy)
{
    const struct quantize_recipe *recipe = quantize_recipe_of(problem);
    return recipe->common.hadamard && (copy == TRANSPOSED || recipe->rotate_straight);
}

bool quantize_dithers(const struct problem *problem, enum copy copy)
{
    const struct quantize_recipe *recipe = quantize_recipe_of(problem);
    return recipe->common.stochastic_rounding && (copy == STRAIGHT || recipe->dither_transposed);
}

bool quantize_needs_amax_pass(const struct problem *problem)
{
    const enum scaling scaling = recipe_of(problem)->scaling;
    const struct quantize_shape *shape = quantize_shape_of(problem);
    return !shape->measured && (in_nvfp4(problem) || scaling == SCALING_TENSOR ||
                                (scaling == SCALING_ROW && (shape->transposed || shape->sums)));
}

struct tensor quantize_amaxes(const struct problem *problem)
{
    const struct quantize_shape *shape = quantize_shape_of(problem);
    const bool per_row = recipe_of(problem)->scaling == SCALING_ROW;
    return plain_tensor(F32, 1, per_row ? shape->rows + shape->cols : COPY_COUNT);
}

struct tensor quantize_copy(const struct problem *problem, enum copy copy)
{
    const struct quantize_shape *shape = quantize_shape_of(problem);
    const int64_t cols = copy == STRAIGHT ? shape->cols : shape->rows;
    return (struct tensor){
        .format = operand_format(problem, quantize_recipe_of(problem)->role),
        .rows = copy == STRAIGHT ? shape->rows : shape->cols,
        .cols = quantize_rotates(problem, copy) ? round_up(cols, HADAMARD_SIZE) : cols,
    };
}

static const char *const operand_names[] = {"x", "q", "q_t", "step", "amax_history", NULL};

static void describe_operands(const struct problem *problem, struct operand operands[MAX_OPERANDS])
{
    const struct quantize_shape *shape = quantize_shape_of(problem);
    const struct recipe *recipe = recipe_of(problem);

    operands[QUANTIZE_X] =
        (struct operand){.name = "x", INPUT, FORWARD, plain_tensor(BF16, shape->rows, shape->cols)};
    if (shape->straight)
        operands[QUANTIZE_Q] =
            (struct operand){.name = "q", OUTPUT, FORWARD, quantize_copy(problem, STRAIGHT)};
    if (shape->transposed)
        operands[QUANTIZE_Q_T] =
            (struct operand){.name = "q_t", OUTPUT, FORWARD, quantize_copy(problem, TRANSPOSED)};
    if (with_delayed_scaling(problem) || recipe->stochastic_rounding)
        operands[QUANTIZE_STEP] =
            (struct operand){.name = "step", STATE, SETUP, plain_tensor(U64, 1, 2), .vector = true};
    if (with_delayed_scaling(problem)) {
        operands[QUANTIZE_X].phase = shape->intermediate ? FORWARD : SETUP;
        operands[QUANTIZE_AMAX_HISTORY] =
            (struct operand){.name = "amax_history",
                             STATE,
                             SETUP,
                             plain_tensor(F32, 1, recipe->amax_history),
                             .vector = true};
    }
    if (shape->measured)
        operands[QUANTIZE_AMAXES] = (struct operand){
            .name = "amaxes", INPUT, FORWARD, quantize_amaxes(problem), .vector = true};
    if (shape->sums)
        operands[QUANTIZE_SUMS] = (struct operand){
            .name = "sums", OUTPUT, FORWARD, plain_tensor(BF16, 1, shape->cols), .vector = true};
}

static struct cost cost(const struct problem *problem)
{
    const struct quantize_shape *shape = quantize_shape_of(problem);
    const double reads = quantize_needs_amax_pass(problem) ? 2 : 1;
    const double copies = shape->straight + shape->transposed;
    const double packed = bytes_per_element(quantize_copy(problem, STRAIGHT).format);
    return (struct cost){.bytes = (double)shape->rows * (double)shape->cols *
                                  (2 * reads + copies * packed)};
}

/* Codes and scales must match to the bit whatever the limit. Sums are rounded to bf16. */
static double check_limit(const struct problem *problem)
{
    return quantize_shape_of(problem)->sums ? 0.0045 : 0;
}

static const struct variant quantize_on_cpu = {
    REFERENCE_VARIANT_FIELDS,
    .emit = {[SETUP] = emit_reference, [FORWARD] = emit_reference},
};

#define EVERY_SCALING "scaling=tensor,delayed,row,block,mx "
#define EVERY_ROUNDING "stochastic_rounding=false,true hadamard=false,true weight_2d=false,true "

const struct op quantize_op = {
    .name = "quantize",
    .summary = "a bf16 matrix to packed codes and scales, the amax pass included",
    .example = "rows=16384 cols=8192",
    .shape_keys = shape_keys,
    .recipe_keys = recipe_keys,
    .precisions = {[PRECISION_FP8] = true, [PRECISION_NVFP4] = true},
    .passes = {[PASS_FWD] = true},
    .variants = (const struct variant *const[]){&quantize_tiled, &quantize_on_cpu, NULL},
    .describe_operands = describe_operands,
    .operand_names = operand_names,
    .cost = cost,
    .reference = quantize_reference,
    .check_limit = check_limit,
    .quick_selftests =
        (const char *const[]){
            "rows=129 cols=264 transposed=true role=weight,gradient " EVERY_SCALING EVERY_ROUNDING,
            "rows=1,127 cols=1,100 transposed=false,true data=outliers " EVERY_SCALING,
            NULL,
        },
    .large_selftests =
        (const char *const[]){
            "rows=3001 cols=4104 transposed=false,true data=outliers " EVERY_SCALING EVERY_ROUNDING,
            "rows=16 cols=4096,12288,16384 data=outliers " EVERY_ROUNDING,
            "rows=3 cols=50257 transposed=false,true " EVERY_SCALING,
            "rows=65600 cols=32768 transposed=true scaling=block stochastic_rounding=true",
            "rows=65600 cols=32768 precision=fp8 scaling=row",
            NULL,
        },
};
