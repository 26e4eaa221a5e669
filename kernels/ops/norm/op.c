#include "ops/norm/norm.h"
#include "reference/variant.h"

const char *const normalization_names[] = {"layernorm", "rmsnorm", NULL};

static const struct key shape_keys[] = {
    NORM_SIZE_KEYS,
    NORM_KIND_KEYS,
    NORM_RESIDUAL_KEY,
    KEY_FLAG(struct norm_shape, transposed, "also write y_t, the copy blocked along tokens",
             .preset = "false", .applies = below_bf16),
    KEY_FLAG(struct norm_shape, plain, "also write y in bf16", .preset = "false",
             .applies = below_bf16, .internal = true),
    KEY_FLAG(struct norm_shape, frozen, "gamma and beta have no gradient", .preset = "false",
             .applies = with_backward, .internal = true),
    {0},
};

static bool with_nvfp4_transposed(const struct problem *problem)
{
    return in_nvfp4(problem) && norm_shape_of(problem)->transposed;
}

/* A layer's input is rounded to nearest, and is no weight. */
static const struct key recipe_keys[] = {
    SCALING_KEY,
    DELAYED_SCALING_KEYS(with_delayed_scaling),
    KEY_FLAG(struct recipe, stochastic_rounding, "acts only on a layer's gradients",
             .preset = "true", .applies = never),
    KEY_FLAG(struct recipe, hadamard, "rotate each 16 tokens of y_t before rounding to NVFP4",
             .preset = "true", .applies = with_nvfp4_transposed),
    KEY_FLAG(struct recipe, weight_2d, "acts only on a layer's weights", .preset = "true",
             .applies = never),
    {0},
};

struct problem norm_problem(enum precision precision, enum pass pass, struct norm_shape shape,
                            struct recipe recipe)
{
    return PROBLEM_OF(norm_op, precision, pass, shape, recipe);
}

struct outlet norm_outlet(const struct problem *problem)
{
    const struct norm_shape *shape = norm_shape_of(problem);
    const enum delivery packed = shape->plain ? DELIVER_BOTH : DELIVER_PACKED;
    const struct outlet_request request = {
        .delivery = below_bf16(problem) ? packed : DELIVER_PLAIN,
        .straight = true,
        .transposed = shape->transposed,
    };
    return outlet_of(problem, NORM_OUTLET, request,
                     plain_tensor(BF16, shape->keys.tokens, shape->keys.hidden), ACTIVATION);
}

static const char *const operand_names[] = {
    "x",    "residual",     "gamma", "beta", "y",  "y_t",    "sum",   "statistics",
    "step", "amax_history", "dy",    "dsum", "dx", "dgamma", "dbeta", NULL};

static void describe_operands(const struct problem *problem, struct operand operands[MAX_OPERANDS])
{
    const struct norm_shape *shape = norm_shape_of(problem);
    const struct norm_keys *keys = &shape->keys;
    const struct tensor matrix = plain_tensor(BF16, keys->tokens, keys->hidden);
    const struct tensor row = plain_tensor(BF16, 1, keys->hidden);

    operands[NORM_X] = (struct operand){.name = "x", INPUT, FORWARD, matrix};
    operands[NORM_GAMMA] =
        (struct operand){.name = "gamma", INPUT, FORWARD, row, BIAS, .vector = true};
    operands[NORM_STATISTICS] =
        (struct operand){.name = "statistics", SAVED, FORWARD, plain_tensor(F32, keys->tokens, 2)};
    operands[NORM_DY] = (struct operand){.name = "dy", INPUT, BACKWARD, matrix, GRADIENT};
    operands[NORM_DX] = (struct operand){.name = "dx", OUTPUT, BACKWARD, matrix};
    if (!shape->frozen)
        operands[NORM_DGAMMA] =
            (struct operand){.name = "dgamma", OUTPUT, BACKWARD, row, .vector = true};
    if (keys->normalization == LAYERNORM) {
        operands[NORM_BETA] =
            (struct operand){.name = "beta", INPUT, FORWARD, row, BIAS, .vector = true};
        if (!shape->frozen)
            operands[NORM_DBETA] =
                (struct operand){.name = "dbeta", OUTPUT, BACKWARD, row, .vector = true};
    }
    if (keys->residual) {
        operands[NORM_RESIDUAL] = (struct operand){.name = "residual", INPUT, FORWARD, matrix};
        operands[NORM_SUM] =
            (struct operand){.name = "sum", OUTPUT, FORWARD, matrix, .reread = true};
        operands[NORM_DSUM] = (struct operand){.name = "dsum", INPUT, BACKWARD, matrix, GRADIENT};
    }

    const struct outlet outlet = norm_outlet(problem);
    outlet_describe(&outlet, shape->plain ? "y_bf16" : "y", (const char *const[]){"y", "y_t"},
                    operands);
}

/* Forward reads x, and again where an amax must come first. Backward reads x and dy, and writes dx.
 * A residual adds itself and the sum to the one, and dsum to the other. */
static struct cost cost(const struct problem *problem)
{
    const struct norm_keys *keys = &norm_shape_of(problem)->keys;
    const struct outlet outlet = norm_outlet(problem);
    const double matrix = 2 * (double)keys->tokens * (double)keys->hidden;
    const int reads = outlet_packs(&outlet) && quantize_needs_amax_pass(&outlet.quantizer) ? 2 : 1;
    const double forward = matrix * (reads + 2 * keys->residual) + outlet_bytes(&outlet);
    const double backward = matrix * (3 + keys->residual);
    return (struct cost){.bytes = (problem->pass == PASS_BWD ? 0 : forward) +
                                  (problem->pass == PASS_FWD ? 0 : backward)};
}

/* Rounding to bf16 moves an element by up to 0.0039. The rest is for the order of the sums. */
static double check_limit(const struct problem *problem)
{
    (void)problem;
    return 0.0045;
}

/* Backward is not handed what it does not read, which would then count as saved. */
static bool emit_backward_on_cpu(struct plan *plan, const struct part *part, struct error *error)
{
    struct part reader = *part;
    if (part->buffers[NORM_SUM])
        reader.buffers[NORM_X] = reader.buffers[NORM_RESIDUAL] = 0;
    for (int i = 0; i < QUANTIZE_OPERAND_COUNT; ++i)
        reader.buffers[NORM_OUTLET + i] = 0;
    return emit_reference(plan, &reader, error);
}

static const struct variant norm_on_cpu = {
    REFERENCE_VARIANT_FIELDS,
    .emit = {emit_reference, emit_reference, emit_backward_on_cpu},
};

#define BOTH_NORMS "normalization=layernorm,rmsnorm "
#define EVERY_PACK                                                                                 \
    "precision=fp8,nvfp4 pass=fwd scaling=tensor,delayed,row,block,mx transposed=false,true "

const struct op norm_op = {
    .name = "norm",
    .summary = "LayerNorm or RMSNorm, with its result in the format that the next GEMM reads",
    .example = "tokens=32768 hidden=4096",
    .shape_keys = shape_keys,
    .recipe_keys = recipe_keys,
    .precisions = {[PRECISION_BF16] = true, [PRECISION_FP8] = true, [PRECISION_NVFP4] = true},
    .passes = {[PASS_FWD] = true, [PASS_BWD] = true, [PASS_TRAIN] = true},
    .variants = (const struct variant *const[]){&norm_rows, &norm_on_cpu, NULL},
    .describe_operands = describe_operands,
    .operand_names = operand_names,
    .from_model = {.properties = NORM_PROPERTIES},
    .cost = cost,
    .reference = norm_reference,
    .reference_bytes = norm_reference_bytes,
    .check_limit = check_limit,
    .quick_selftests =
        (const char *const[]){
            "tokens=1,33 hidden=1,7,1000,4099 precision=bf16 data=outliers " BOTH_NORMS,
            "tokens=19 hidden=264 precision=bf16 residual=true zero_centered_gamma=true "
            "data=normal,zeros,large " BOTH_NORMS,
            "tokens=3 hidden=50257 precision=bf16 residual=true",
            "tokens=129 hidden=264 zero_centered_gamma=true " EVERY_PACK,
            "tokens=3 hidden=101 normalization=rmsnorm residual=true data=outliers " EVERY_PACK,
            NULL,
        },
    .large_selftests =
        (const char *const[]){
            "tokens=3001 hidden=1024,2560,4096,8200,16384 precision=bf16 residual=false,true "
            "data=outliers " BOTH_NORMS,
            "tokens=16,3001 hidden=4104 normalization=rmsnorm data=outliers " EVERY_PACK,
            "tokens=3 hidden=50257 " EVERY_PACK,
            "tokens=3 hidden=3000001 precision=bf16 " BOTH_NORMS,
            "tokens=262200 hidden=8192 precision=bf16",
            "tokens=262200 hidden=8192 precision=fp8 pass=fwd scaling=block transposed=true",
            NULL,
        },
    .internal_selftests =
        (const char *const[]){
            "tokens=300 hidden=4096 normalization=rmsnorm residual=true frozen=true",
            "tokens=3 hidden=50257 frozen=true",
            NULL,
        },
};
