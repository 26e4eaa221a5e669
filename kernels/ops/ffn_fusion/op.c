#include <inttypes.h>

#include "ops/activation/activation.h"
#include "ops/activation/reference_passes.h"
#include "ops/ffn_fusion/ffn_fusion.h"

static const struct key shape_keys[] = {
    NORM_SIZE_KEYS,
    KEY_SIZE(struct ffn_fusion_shape, ffn, "columns of each layer's w2"),
    KEY_RANGE(struct ffn_fusion_shape, layers, "consecutive residual FFNs", 1, MAX_FUSED_LAYERS),
    KEY_REAL(struct ffn_fusion_shape, dependency,
             "RMS of each layer's update over that of x, with weights drawn for normal data", 1e-6,
             100, .preset = "0.1"),
    KEY_WORD(struct ffn_fusion_shape, activation, "the names with glu are gated", activation_names,
             .preset = "gelu"),
    NORM_KIND_KEYS,
    KEY_FLAG(struct ffn_fusion_shape, bias, "add biases", .preset = "true"),
    KEY_RANGE(struct ffn_fusion_shape, tp,
              "ranks that share the layers, of which this is the first", 1, 65536, .preset = "1"),
    {0},
};

static const char *const fusion_names[] = {"sequential", "parallel", NULL};

static const struct key recipe_keys[] = {
    KEY_WORD(struct ffn_fusion_recipe, fusion, "parallel gives every layer x, as one wide FFN",
             fusion_names, .preset = "sequential"),
    SCALING_KEY,
    FAST_ACCUM_KEY,
    DELAYED_SCALING_KEYS(with_delayed_scaling),
    KEY_FLAG(struct recipe, weight_2d, "one NVFP4 scale for each 16x16 tile of a weight",
             .preset = "true", .applies = in_nvfp4),
    /* These act on backward alone. They are accepted, so that sweeps can share their keys. */
    KEY_FLAG(struct recipe, stochastic_rounding, "no effect on a forward", .preset = "true",
             .applies = never),
    KEY_FLAG(struct recipe, hadamard, "no effect on a forward", .preset = "true", .applies = never),
    {0},
};

struct problem ffn_fusion_member(const struct problem *problem, int64_t layers)
{
    const struct ffn_fusion_shape *shape = ffn_fusion_shape_of(problem);
    const struct ln_mlp_shape member = {
        .norm = shape->norm,
        .ffn = layers * shape->ffn,
        .activation = shape->activation,
        .layer = {.bias = shape->bias, .frozen = true, .tp = shape->tp},
        .skip = true,
        .inference = true,
    };
    return ln_mlp_problem(problem->precision, PASS_FWD, member,
                          (struct ln_mlp_recipe){.common = *recipe_of(problem)});
}

static bool validate(const struct problem *problem, struct error *error)
{
    const struct ffn_fusion_shape *shape = ffn_fusion_shape_of(problem);
    const struct problem layer = ffn_fusion_member(problem, 1);
    const struct projection fc1 = ln_mlp_fc1(&layer);
    const int64_t rows = shape->layers * larger(fc1.out, fc1.in);
    const int64_t most_rows = (int64_t)key_find(shape_keys, "ffn")->most;
    if (rows > most_rows)
        return fail(error, BAD_INPUT,
                    "a stack of weights would have %" PRId64 " rows, and the limit is %" PRId64,
                    rows, most_rows);
    return problem_validate(&layer, error);
}

/* Of f(u) for a normal u with this variance, by the midpoint rule over six deviations each way. */
static double mean_square_of_curve(enum curve curve, double variance)
{
    enum { POINTS = 192 };
    double sum = 0, total = 0;
    for (int i = 0; i < POINTS; ++i) {
        const double deviations = 12 * (i + 0.5) / POINTS - 6;
        const double density = exp(-deviations * deviations / 2);
        const double f = exact_curve(curve, (float)(deviations * sqrt(variance))).value;
        sum += density * f * f;
        total += density;
    }
    return sum / total;
}

/* The RMS of a layer's update on normal data, were w2 and b2 drawn as other weights are. Each of
 * gamma, the 1 that is added to it, beta and b1 adds 1 to the variance of z. */
static double natural_update(const struct ffn_fusion_shape *shape)
{
    const double variance = 1 + shape->norm.zero_centered_gamma +
                            (shape->norm.normalization == LAYERNORM) + shape->bias;
    const double h = mean_square_of_curve(curve_of(shape->activation), variance) *
                     (is_gated(shape->activation) ? variance : 1);
    return sqrt(h + shape->bias);
}

static struct operand stack_of(struct operand operand, int64_t layers)
{
    if (!operand.name)
        return operand;
    if (!operand.vector) {
        operand.dimensions[0] = layers;
        operand.dimensions[1] = operand.tensor.rows;
        operand.dimensions[2] = operand.tensor.cols;
    }
    operand.vector = false;
    operand.tensor.rows *= layers;
    operand.phase = SETUP;
    return operand;
}

static const char *const operand_names[] = {"x",  "gamma", "beta", "w1", "b1",
                                            "w2", "b2",    "y",    NULL};

static void describe_operands(const struct problem *problem, struct operand operands[MAX_OPERANDS])
{
    const struct ffn_fusion_shape *shape = ffn_fusion_shape_of(problem);
    const struct problem layer = ffn_fusion_member(problem, 1);
    struct operand of_layer[MAX_OPERANDS] = {0};
    ln_mlp_op.describe_operands(&layer, of_layer);

    operands[FFN_FUSION_X] = of_layer[LN_MLP_X];
    operands[FFN_FUSION_GAMMA] = of_layer[LN_MLP_GAMMA];
    operands[FFN_FUSION_BETA] = of_layer[LN_MLP_BETA];
    operands[FFN_FUSION_Y] = of_layer[LN_MLP_Y];
    for (int stack = FFN_FUSION_W1; stack <= FFN_FUSION_B2; ++stack)
        operands[stack] = stack_of(of_layer[member_operand(stack)], shape->layers);
    operands[FFN_FUSION_W2].draw_scale = operands[FFN_FUSION_B2].draw_scale =
        shape->dependency / natural_update(shape);
}

/* Either way, each weight is read once and nothing between x and y has to reach memory. */
static struct cost cost(const struct problem *problem)
{
    const struct problem wide = ffn_fusion_member(problem, ffn_fusion_shape_of(problem)->layers);
    return ln_mlp_op.cost(&wide);
}

/* For rounding each sum to bf16. The reference's floors allow for the errors of the updates. */
static double check_limit(const struct problem *problem)
{
    const int64_t sums = is_parallel(problem) ? 1 : ffn_fusion_shape_of(problem)->layers;
    return 0.008 * sqrt((double)sums);
}

#define BOTH_WAYS " fusion=sequential,parallel"

const struct op ffn_fusion_op = {
    .name = "ffn_fusion",
    .summary = "consecutive residual FFNs, one after another or as one wide FFN",
    .example = "tokens=16 hidden=4096 ffn=12288 layers=4 fusion=parallel",
    .shape_keys = shape_keys,
    .recipe_keys = recipe_keys,
    .precisions = {[PRECISION_BF16] = true, [PRECISION_FP8] = true, [PRECISION_NVFP4] = true},
    .passes = {[PASS_FWD] = true},
    .variants = (const struct variant *const[]){&ffn_fusion_fused, &ffn_fusion_unfused,
                                                &ffn_fusion_on_cpu, NULL},
    .validate = validate,
    .describe_operands = describe_operands,
    .operand_names = operand_names,
    .from_model = {.properties = MLP_PROPERTIES},
    .cost = cost,
    .reference = ffn_fusion_reference,
    .approximates = is_parallel,
    .find_figures = ffn_fusion_figures,
    .reference_bytes = ffn_fusion_reference_bytes,
    .check_limit = check_limit,
    .composite = true,
    .quick_selftests =
        (const char *const[]){
            "tokens=33 hidden=72 ffn=40 layers=3 dependency=0.5 activation=swiglu" BOTH_WAYS,
            "tokens=1 hidden=50 ffn=74 tp=2 layers=2 bias=false normalization=rmsnorm "
            "precision=bf16,fp8 scaling=delayed" BOTH_WAYS,
            NULL,
        },
    .large_selftests =
        (const char *const[]){
            "tokens=1,2100 hidden=520 ffn=1096 layers=3 dependency=0.5 activation=swiglu "
            "scaling=tensor,block" BOTH_WAYS,
            NULL,
        },
};
