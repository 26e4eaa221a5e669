#include <inttypes.h>

#include "ops/activation/activation.h"
#include "ops/ln_mlp/ln_mlp.h"

static const struct key shape_keys[] = {
    NORM_SIZE_KEYS,
    KEY_SIZE(struct ln_mlp_shape, ffn,
             "columns of w2, and rows of w1 or of each half of a gated one"),
    KEY_WORD(struct ln_mlp_shape, activation, "the names with glu are gated", activation_names,
             .preset = "gelu"),
    NORM_KIND_KEYS,
    NORM_RESIDUAL_KEY,
    LAYER_KEYS(struct ln_mlp_shape),
    KEY_FLAG(struct ln_mlp_shape, skip, "add the norm's input to y", .preset = "false",
             .internal = true),
    KEY_FLAG(struct ln_mlp_shape, inference, "keep nothing for a backward", .preset = "false",
             .internal = true),
    KEY_FLAG(struct ln_mlp_shape, omits_y, "forward only makes what backward reads",
             .preset = "false", .internal = true),
    {0},
};

static const struct key recipe_keys[] = {
    LAYER_RECIPE_KEYS,
    KEY_FLAG(struct ln_mlp_recipe, recompute,
             "save only the input, and redo all but FC2 in backward", .preset = "false"),
    KEY_FLAG(struct ln_mlp_recipe, bf16_fc1, "FC1 stays in bf16", .preset = "false",
             .applies = below_bf16, .internal = true),
    KEY_FLAG(struct ln_mlp_recipe, bf16_fc2, "FC2 stays in bf16", .preset = "false",
             .applies = below_bf16, .internal = true),
    {0},
};

struct problem ln_mlp_problem(enum precision precision, enum pass pass, struct ln_mlp_shape shape,
                              struct ln_mlp_recipe recipe)
{
    shape.layer.lora_groups = larger(shape.layer.lora_groups, 1);
    shape.layer.tp = larger(shape.layer.tp, 1);
    return PROBLEM_OF(ln_mlp_op, precision, pass, shape, recipe);
}

static enum retention retention_of(const struct problem *problem)
{
    if (ln_mlp_shape_of(problem)->inference)
        return RETAIN_NOTHING;
    return ln_mlp_recipe_of(problem)->recompute ? RETAIN_RECOMPUTED : RETAIN_SAVED;
}

struct projection ln_mlp_fc1(const struct problem *problem)
{
    const struct ln_mlp_shape *shape = ln_mlp_shape_of(problem);
    struct projection fc1 = {
        .number = 1,
        .first_operand = LN_MLP_FC1,
        .tokens = shape->norm.tokens,
        .in = shape->norm.hidden,
        .out = shape->ffn / shape->layer.tp * (is_gated(shape->activation) ? 2 : 1),
        .keys = shape->layer,
        .retention = retention_of(problem),
        .stays_bf16 = ln_mlp_recipe_of(problem)->bf16_fc1,
    };
    if (adapter_count(&fc1.keys) == 0)
        fc1.keys.lora_rank = 0;
    return fc1;
}

struct projection ln_mlp_fc2(const struct problem *problem)
{
    const struct ln_mlp_shape *shape = ln_mlp_shape_of(problem);
    struct projection fc2 = ln_mlp_fc1(problem);
    fc2.number = 2;
    fc2.first_operand = LN_MLP_FC2;
    fc2.in = shape->ffn / shape->layer.tp;
    fc2.out = shape->norm.hidden;
    fc2.stays_bf16 = ln_mlp_recipe_of(problem)->bf16_fc2;
    fc2.keys.lora_rank = shape->layer.unadapted & SECOND_UNADAPTED ? 0 : shape->layer.lora_rank;
    fc2.keys.lora_groups = 1;
    memset(fc2.keys.members, 0, sizeof fc2.keys.members);
    return fc2;
}

static void complete(struct problem *problem)
{
    struct ln_mlp_shape *shape = (struct ln_mlp_shape *)&problem->shape;
    const struct ln_mlp_recipe *recipe = ln_mlp_recipe_of(problem);
    if (recipe->bf16_fc1 && recipe->bf16_fc2)
        problem->precision = PRECISION_BF16;
    shape->layer.frozen |= shape->inference;
    layer_complete_members(&shape->layer, ln_mlp_fc1(problem).out, true);
    layer_keys_complete(&shape->layer, problem->pass);
}

static bool validate(const struct problem *problem, struct error *error)
{
    const struct ln_mlp_shape *shape = ln_mlp_shape_of(problem);
    const struct projection fc1 = ln_mlp_fc1(problem);
    const int64_t most_rows = (int64_t)key_find(shape_keys, "ffn")->most;
    if ((shape->skip || shape->inference) && problem->pass != PASS_FWD)
        return fail(error, BAD_INPUT, "%s needs pass=fwd", shape->skip ? "skip" : "inference");
    if (shape->omits_y && problem->pass == PASS_FWD)
        return fail(error, BAD_INPUT, "omits_y needs a backward");
    if (fc1.out > most_rows)
        return fail(error, BAD_INPUT,
                    "a gated w1 would have %" PRId64 " rows, and the limit is %" PRId64, fc1.out,
                    most_rows);
    return layer_check_shards(&shape->layer, "ffn", shape->ffn, error) &&
           projection_validate(problem, &fc1, error);
}

static void describe_norm(const struct ln_mlp_shape *whole, struct operand operands[MAX_OPERANDS])
{
    const struct norm_shape shape = {whole->norm, .frozen = whole->layer.frozen_vectors};
    const struct problem norm = norm_problem(PRECISION_BF16, PASS_TRAIN, shape, (struct recipe){0});
    struct operand of_norm[MAX_OPERANDS] = {0};
    norm_op.describe_operands(&norm, of_norm);
    operands[LN_MLP_X] = of_norm[NORM_X];
    operands[LN_MLP_RESIDUAL] = of_norm[NORM_RESIDUAL];
    operands[LN_MLP_GAMMA] = of_norm[NORM_GAMMA];
    operands[LN_MLP_BETA] = of_norm[NORM_BETA];
    if (!whole->omits_y)
        operands[LN_MLP_Y] = of_norm[NORM_OUTLET + QUANTIZE_X];
    operands[LN_MLP_SUM] = of_norm[NORM_SUM];
    operands[LN_MLP_DY] = of_norm[NORM_DY];
    operands[LN_MLP_DSUM] = of_norm[NORM_DSUM];
    operands[LN_MLP_DX] = of_norm[NORM_DX];
    operands[LN_MLP_DGAMMA] = of_norm[NORM_DGAMMA];
    operands[LN_MLP_DBETA] = of_norm[NORM_DBETA];
}

static struct operand saved(const char *name, enum element element, int64_t rows, int64_t cols)
{
    return (struct operand){.name = name, SAVED, FORWARD, plain_tensor(element, rows, cols)};
}

static const char *const operand_names[] = {"x",           "residual",
                                            "gamma",       "beta",
                                            "y",           "sum",
                                            "statistics",  "normed",
                                            "z",           "h",
                                            "dy",          "dsum",
                                            "dx",          "dgamma",
                                            "dbeta",       "w1",
                                            "b1",          "lora_a1",
                                            "lora_b1",     "dw1",
                                            "db1",         "dlora_a1",
                                            "dlora_b1",    "w1_packed",
                                            "w1_t_packed", "normed_t_packed",
                                            "reduced1",    "w2",
                                            "b2",          "lora_a2",
                                            "lora_b2",     "dw2",
                                            "db2",         "dlora_a2",
                                            "dlora_b2",    "w2_packed",
                                            "w2_t_packed", "h_t_packed",
                                            "reduced2",    NULL};

static void describe_operands(const struct problem *problem, struct operand operands[MAX_OPERANDS])
{
    const struct projection fc1 = ln_mlp_fc1(problem), fc2 = ln_mlp_fc2(problem);
    describe_norm(ln_mlp_shape_of(problem), operands);
    projection_describe(problem, &fc1, operands);
    projection_describe(problem, &fc2, operands);
    if (projection_starts_histories(problem, &fc2) && problem->pass != PASS_FWD)
        operands[LN_MLP_DY].phase = SETUP;

    /* An operand even where it is made again, so that the reference can start from it. */
    if (retention_of(problem) == RETAIN_RECOMPUTED)
        operands[LN_MLP_Z] = (struct operand){
            .name = "z", SCRATCH, BACKWARD, plain_tensor(BF16, fc1.tokens, fc1.out)};
    if (retention_of(problem) != RETAIN_SAVED)
        return;
    operands[LN_MLP_STATISTICS] = saved("statistics", F32, fc1.tokens, 2);
    operands[LN_MLP_Z] = saved("z", BF16, fc1.tokens, fc1.out);
    if (projection_rereads_input(problem, &fc1))
        operands[LN_MLP_NORMED] = saved("normed", BF16, fc1.tokens, fc1.in);
    if (projection_rereads_input(problem, &fc2))
        operands[LN_MLP_H] = saved("h", BF16, fc2.tokens, fc2.in);
}

/* Recomputing is not useful work, and nothing between x and y has to reach memory. */
static struct cost cost(const struct problem *problem)
{
    const struct norm_keys *norm = &ln_mlp_shape_of(problem)->norm;
    const struct projection fc1 = ln_mlp_fc1(problem), fc2 = ln_mlp_fc2(problem);
    struct problem of_fc2 = *problem;
    if (ln_mlp_shape_of(problem)->omits_y)
        of_fc2.pass = PASS_BWD;
    const struct cost first = projection_cost(problem, &fc1),
                      second = projection_cost(&of_fc2, &fc2);
    const int forward_streams = problem->pass == PASS_BWD ? 0 : norm->residual ? 4 : 2;
    const int backward_streams = problem->pass == PASS_FWD ? 0 : norm->residual ? 4 : 3;
    const double stream = 2 * (double)norm->tokens * (double)norm->hidden;
    return (struct cost){
        .flops = first.flops + second.flops,
        .bytes = first.bytes + second.bytes + (forward_streams + backward_streams) * stream,
    };
}

/* The recipe's result is rounded wherever the layer stores. */
static bool approximates(const struct problem *problem)
{
    (void)problem;
    return true;
}

/* What one step may be off by. The floors allow for what the later steps make of that. */
static double check_limit(const struct problem *problem)
{
    static const double limits[] = {
        [PRECISION_BF16] = 0.02, [PRECISION_FP8] = 0.2, [PRECISION_NVFP4] = 0.65};
    return limits[problem->precision];
}

#define EVERY_ACTIVATION                                                                           \
    " activation=gelu,geglu,qgelu,qgeglu,relu,reglu,srelu,sreglu,silu,swiglu,glu"

#define SMALL "tokens=136 hidden=136 ffn=192 activation=swiglu normalization=rmsnorm residual=true "
#define ADAPTED                                                                                    \
    SMALL "bias=false frozen=true frozen_vectors=true lora_rank=16 member0=192 member1=192 "

const struct op ln_mlp_op = {
    .name = "ln_mlp",
    .summary = "a norm, two linear layers and the activation between them, with their gradients",
    .example = "tokens=8192 hidden=4096 ffn=12288 activation=swiglu",
    .shape_keys = shape_keys,
    .recipe_keys = recipe_keys,
    .precisions = {[PRECISION_BF16] = true, [PRECISION_FP8] = true, [PRECISION_NVFP4] = true},
    .passes = {[PASS_FWD] = true, [PASS_BWD] = true, [PASS_TRAIN] = true},
    .variants =
        (const struct variant *const[]){&ln_mlp_fused, &ln_mlp_unfused, &ln_mlp_on_cpu, NULL},
    .complete = complete,
    .validate = validate,
    .describe_operands = describe_operands,
    .operand_names = operand_names,
    .from_model = {.properties = MLP_PROPERTIES},
    .cost = cost,
    .reference = ln_mlp_reference,
    .approximates = approximates,
    .reference_bytes = ln_mlp_reference_bytes,
    .check_limit = check_limit,
    .composite = true,
    .quick_selftests =
        (const char *const[]){
            "tokens=136 hidden=72 ffn=192 activation=swiglu normalization=rmsnorm" IN_EVERY_SCALING,
            "tokens=1,33 hidden=50 ffn=37 residual=true recompute=true scaling=delayed",
            "tokens=72 hidden=64 ffn=80 activation=reglu frozen=true lora_rank=4 lora_groups=2 "
            "tp=2 accumulate=true",
            NULL,
        },
    .large_selftests =
        (const char *const[]){
            "tokens=1001 hidden=520 ffn=1096 precision=bf16" EVERY_ACTIVATION,
            "tokens=3000 hidden=1032 ffn=1096 activation=gelu,swiglu" IN_EVERY_SCALING,
            "tokens=4096 hidden=1024 ffn=2816 activation=swiglu normalization=rmsnorm bias=false "
            "fast_accum=forward" IN_EVERY_SCALING,
            "tokens=1001 hidden=520 ffn=1088 activation=swiglu frozen=false,true lora_rank=12 "
            "lora_groups=2 accumulate=true scaling=delayed",
            "tokens=1000 hidden=520 ffn=1096 activation=swiglu residual=true recompute=true "
            "zero_centered_gamma=true scaling=delayed,block",
            "tokens=1000 hidden=520 ffn=1096 activation=swiglu frozen=true recompute=false,true "
            "precision=fp8 scaling=row fast_accum=true",
            "tokens=1,16 hidden=1024 ffn=2816 activation=swiglu frozen=true pass=fwd",
            "tokens=333 hidden=515 ffn=1091 activation=geglu",
            "tokens=65664 hidden=128 ffn=16384 activation=swiglu precision=fp8 scaling=delayed",
            NULL,
        },
    .internal_selftests =
        (const char *const[]){
            ADAPTED "precision=bf16 unadapted=17",
            ADAPTED "precision=fp8 scaling=delayed omits_y=true",
            ADAPTED "precision=fp8 unadapted=3 bf16_fc1=true",
            ADAPTED "precision=nvfp4 base_mode=storage recompute=true",
            SMALL "precision=fp8 bf16_fc2=true",
            SMALL "precision=fp8 omits_y=true frozen_vectors=true",
            NULL,
        },
};
