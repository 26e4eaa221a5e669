#include "ops/linear/linear.h"

static const char *const tp_mode_names[] = {"column", "row", NULL};

static bool is_sharded(const struct problem *problem)
{
    return linear_shape_of(problem)->layer.tp > 1;
}

static const struct key shape_keys[] = {
    KEY_SIZE(struct linear_shape, tokens, "rows of x and y"),
    KEY_SIZE(struct linear_shape, in_features, "columns of x and w"),
    KEY_SIZE(struct linear_shape, out_features, "rows of w, and columns of y"),
    LAYER_KEYS(struct linear_shape),
    KEY_WORD(struct linear_shape, tp_mode, "column divides out_features, and row in_features",
             tp_mode_names, .preset = "column", .applies = is_sharded),
    {0},
};

static const struct key recipe_keys[] = {LAYER_RECIPE_KEYS, {0}};

struct projection linear_projection(const struct problem *problem)
{
    const struct linear_shape *shape = linear_shape_of(problem);
    return (struct projection){
        .first_operand = LINEAR_PROJECTION,
        .tokens = shape->tokens,
        .in = shape->in_features / (shape->tp_mode == TP_ROW ? shape->layer.tp : 1),
        .out = shape->out_features / (shape->tp_mode == TP_COLUMN ? shape->layer.tp : 1),
        .keys = shape->layer,
    };
}

static void complete(struct problem *problem)
{
    struct layer_keys *keys = &((struct linear_shape *)&problem->shape)->layer;
    keys->frozen_vectors &= keys->bias;
    layer_complete_members(keys, linear_projection(problem).out, false);
    layer_keys_complete(keys, problem->pass);
}

static bool validate(const struct problem *problem, struct error *error)
{
    const struct linear_shape *shape = linear_shape_of(problem);
    const struct projection projection = linear_projection(problem);
    const bool by_rows = shape->tp_mode == TP_ROW;
    return layer_check_shards(&shape->layer, by_rows ? "in_features" : "out_features",
                              by_rows ? shape->in_features : shape->out_features, error) &&
           projection_validate(problem, &projection, error);
}

static const char *const operand_names[] = {
    "x",  "y",       "dy",      "dx",       "w",          "b",          "lora_a",  "lora_b", "dw",
    "db", "dlora_a", "dlora_b", "w_packed", "w_t_packed", "x_t_packed", "reduced", NULL};

static void describe_operands(const struct problem *problem, struct operand operands[MAX_OPERANDS])
{
    const struct projection projection = linear_projection(problem);
    const struct tensor x = plain_tensor(BF16, projection.tokens, projection.in);
    const struct tensor y = plain_tensor(BF16, projection.tokens, projection.out);
    operands[LINEAR_X] = (struct operand){.name = "x", INPUT, FORWARD, x};
    operands[LINEAR_Y] = (struct operand){.name = "y", OUTPUT, FORWARD, y};
    operands[LINEAR_DY] = (struct operand){.name = "dy", INPUT, BACKWARD, y, GRADIENT};
    operands[LINEAR_DX] = (struct operand){.name = "dx", OUTPUT, BACKWARD, x};
    projection_describe(problem, &projection, operands);

    if (projection_starts_histories(problem, &projection)) {
        operands[LINEAR_X].phase = SETUP;
        if (problem->pass != PASS_FWD)
            operands[LINEAR_DY].phase = SETUP;
    }
}

static struct cost cost(const struct problem *problem)
{
    const struct projection projection = linear_projection(problem);
    const double x = 2 * (double)projection.tokens * (double)projection.in;
    const double y = 2 * (double)projection.tokens * (double)projection.out;
    const bool trains = !projection.keys.frozen || with_adapters(problem);

    struct cost total = projection_cost(problem, &projection);
    if (problem->pass != PASS_BWD)
        total.bytes += x + y;
    if (problem->pass != PASS_FWD)
        total.bytes += y + (trains ? 2 * x : x);
    return total;
}

/* Below bf16, about twice the error of the worst output on normal data. In bf16 an adapter's
 * products are rounded on their way as well as at the end. */
static double check_limit(const struct problem *problem)
{
    static const double limits[] = {
        [PRECISION_BF16] = 0.0045, [PRECISION_FP8] = 0.12, [PRECISION_NVFP4] = 0.36};
    return fmax(limits[problem->precision], with_adapters(problem) ? 0.012 : 0);
}

#define STACKED                                                                                    \
    "tokens=136 in_features=264 out_features=200 frozen=true lora_rank=16 member0=104 member1=80 " \
    "member2=8 member3=8 "
#define FROZEN "tokens=33 out_features=133 frozen=true frozen_vectors=true "

const struct op linear_op = {
    .name = "linear",
    .summary = "y = x w^T + b and its gradients, bf16 in and out, with all quantization timed",
    .example = "tokens=8192 in_features=4096 out_features=4096",
    .shape_keys = shape_keys,
    .recipe_keys = recipe_keys,
    .precisions = {[PRECISION_BF16] = true, [PRECISION_FP8] = true, [PRECISION_NVFP4] = true},
    .passes = {[PASS_FWD] = true, [PASS_BWD] = true, [PASS_TRAIN] = true},
    .variants =
        (const struct variant *const[]){&linear_fused, &linear_unfused, &linear_on_cpu, NULL},
    .complete = complete,
    .validate = validate,
    .describe_operands = describe_operands,
    .operand_names = operand_names,
    .from_model = {.in = "in_features", .out = "out_features"},
    .cost = cost,
    .reference = linear_reference,
    .reference_bytes = linear_reference_bytes,
    .check_limit = check_limit,
    .composite = true,
    .quick_selftests =
        (const char *const[]){
            "tokens=136 in_features=264 out_features=200 accumulate=false,true" IN_EVERY_SCALING,
            "tokens=1,33 in_features=100 out_features=37 frozen=false,true" IN_EVERY_SCALING,
            "tokens=136 in_features=264 out_features=200 precision=fp8 scaling=delayed "
            "lazy_history=true",
            "tokens=40 in_features=64 out_features=72 pass=fwd,bwd bias=false fast_accum=forward "
            "stochastic_rounding=false hadamard=false weight_2d=false",
            "tokens=40 in_features=128 out_features=104 lora_rank=5,8 lora_alpha=12 lora_groups=3 "
            "tp=2 tp_mode=row frozen=true accumulate=true",
            NULL,
        },
    .large_selftests =
        (const char *const[]){
            "tokens=3001,4096 in_features=2560 out_features=4104 accumulate=false,true "
            "fast_accum=false,true" IN_EVERY_SCALING,
            "tokens=512 in_features=768 out_features=50257 data=outliers" IN_EVERY_SCALING,
            "tokens=16,3001 in_features=1032 out_features=1096 lora_rank=16 lora_groups=1,3 "
            "accumulate=true",
            "tokens=8200 in_features=64 out_features=4096,12336,270000 lora_rank=12 lora_groups=2 "
            "frozen=true bias=false precision=bf16 variant=fused",
            "tokens=1001 in_features=515 out_features=1091 lora_rank=5 lora_groups=3 frozen=true",
            NULL,
        },
    .internal_selftests =
        (const char *const[]){
            STACKED "precision=bf16",
            STACKED "precision=fp8 unadapted=2 accumulate=true",
            STACKED "precision=nvfp4 unadapted=9 base_mode=storage",
            STACKED "precision=fp8 scaling=delayed base_mode=hp",
            "tokens=1001 in_features=64 out_features=3264 frozen=true lora_rank=16 lora_alpha=24 "
            "member0=2056 member1=1144 member2=32 member3=32 unadapted=4",
            "tokens=200 in_features=64 out_features=2064 frozen=true lora_rank=5 lora_groups=2",
            FROZEN "in_features=264 precision=fp8 scaling=tensor base_mode=storage",
            FROZEN "in_features=100 precision=fp8 scaling=row base_mode=storage",
            FROZEN "in_features=264 precision=fp8 scaling=block base_mode=storage",
            FROZEN "in_features=264 precision=fp8 scaling=mx base_mode=storage",
            NULL,
        },
};
