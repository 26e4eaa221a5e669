#include <inttypes.h>

#include "ops/delta_net/delta_net.h"
#include "reference/variant.h"

/* Keeps the columns of a row within 32 bits. */
enum { MOST_HEADS = 1 << 16 };

static bool has_backward(const struct problem *problem)
{
    return problem->pass != PASS_FWD;
}

static const struct key shape_keys[] = {
    KEY_RANGE(struct delta_net_shape, seq, "tokens in a row of the batch", 1, MOST_TOKENS),
    KEY_RANGE(struct delta_net_shape, key_heads, "heads of q, and of k", 1, MOST_HEADS),
    KEY_RANGE(struct delta_net_shape, value_heads, "heads of v, each with a state", 1, MOST_HEADS),
    KEY_RANGE(struct delta_net_shape, batch, "rows", 1, MOST_TOKENS, .preset = "1"),
    KEY_RANGE(struct delta_net_shape, head_dim, "channels in a head", 1, MOST_DELTA_HEAD_DIM,
              .preset = "128", .is_no_size = true),
    PACKED_KEY(struct delta_net_shape),
    KEY_REAL(struct delta_net_shape, eps, "added to the mean square in the norm of o", 1e-20, 1,
             .preset = "1e-6"),
    KEY_FLAG(struct delta_net_shape, frozen, "only x has a gradient", .preset = "false",
             .applies = has_backward),
    {0},
};

struct problem delta_net_problem(enum pass pass, struct delta_net_shape shape)
{
    return problem_of(&delta_net_op, PRECISION_BF16, pass, &shape, sizeof shape, NULL, 0);
}

static struct packing packing_of(const struct problem *problem)
{
    const struct delta_net_shape *shape = delta_net_shape_of(problem);
    return (struct packing){shape->batch, shape->seq, shape->packed};
}

struct delta_geometry delta_geometry_of(const struct problem *problem)
{
    const struct delta_net_shape *shape = delta_net_shape_of(problem);
    return (struct delta_geometry){packing_samples(packing_of(problem)), (int)shape->key_heads,
                                   (int)shape->value_heads, (int)shape->head_dim,
                                   (float)shape->eps};
}

static bool validate(const struct problem *problem, struct error *error)
{
    const struct delta_net_shape *shape = delta_net_shape_of(problem);
    if (shape->value_heads % shape->key_heads != 0)
        return fail(error, BAD_INPUT,
                    "value_heads=%" PRId64 " is not a multiple of key_heads=%" PRId64,
                    shape->value_heads, shape->key_heads);
    return packing_validate(packing_of(problem), error);
}

static void dictate_cu_seqlens(const struct problem *problem, void *contents)
{
    packing_write_starts(packing_of(problem), contents);
}

static struct operand parameter(const char *name, enum role role, int64_t count)
{
    return (struct operand){
        .name = name, INPUT, FORWARD, plain_tensor(BF16, 1, count), role, .vector = true};
}

static struct operand gradient_of(struct operand operand, const char *name)
{
    operand.name = name;
    operand.kind = operand.kind == INPUT ? OUTPUT : INPUT;
    operand.phase = BACKWARD;
    operand.role = GRADIENT;
    return operand;
}

static struct operand by_token(const struct delta_net_shape *shape, const char *name,
                               enum buffer_kind kind, int64_t cols)
{
    return (struct operand){.name = name,
                            kind,
                            FORWARD,
                            plain_tensor(BF16, shape->batch * shape->seq, cols),
                            .dimensions = {shape->batch, shape->seq, cols}};
}

static const char *const operand_names[] = {
    "x",  "cu_seqlens", "conv",   "a_log",    "dt_bias", "gamma", "y",       "dy",
    "dx", "dconv",      "da_log", "ddt_bias", "dgamma",  "o",     "o_again", NULL};

static void describe_operands(const struct problem *problem, struct operand operands[MAX_OPERANDS])
{
    const struct delta_net_shape *shape = delta_net_shape_of(problem);
    const struct delta_geometry geometry = delta_geometry_of(problem);
    const struct tensor conv = plain_tensor(BF16, first_col_of_z(geometry), TAPS);
    operands[DELTA_X] = by_token(shape, "x", INPUT, row_width(geometry));
    operands[DELTA_CU_SEQLENS] = packing_operand(packing_of(problem), dictate_cu_seqlens);
    operands[DELTA_CONV] =
        (struct operand){.name = "conv", INPUT, FORWARD, conv, WEIGHT, .fan_in = TAPS};
    operands[DELTA_A_LOG] = parameter("a_log", BIAS, shape->value_heads);
    operands[DELTA_DT_BIAS] = parameter("dt_bias", BIAS, shape->value_heads);
    operands[DELTA_GAMMA] = parameter("gamma", WEIGHT, shape->head_dim);
    operands[DELTA_Y] = by_token(shape, "y", OUTPUT, shape->value_heads * shape->head_dim);
    operands[DELTA_DY] = gradient_of(operands[DELTA_Y], "dy");
    operands[DELTA_DX] = gradient_of(operands[DELTA_X], "dx");
    const struct tensor o =
        plain_tensor(BF16, geometry.samples.tokens, shape->value_heads * padded_head_dim(geometry));
    operands[DELTA_O] = (struct operand){.name = "o", SCRATCH, FORWARD, o};
    operands[DELTA_O_AGAIN] = (struct operand){.name = "o_again", SCRATCH, BACKWARD, o};
    if (shape->frozen)
        return;
    operands[DELTA_DCONV] = gradient_of(operands[DELTA_CONV], "dconv");
    operands[DELTA_DA_LOG] = gradient_of(operands[DELTA_A_LOG], "da_log");
    operands[DELTA_DDT_BIAS] = gradient_of(operands[DELTA_DT_BIAS], "ddt_bias");
    operands[DELTA_DGAMMA] = gradient_of(operands[DELTA_GAMMA], "dgamma");
}

/* The recurrence's own work: a token reads the state twice and writes it once. */
static struct cost cost(const struct problem *problem)
{
    const struct delta_net_shape *shape = delta_net_shape_of(problem);
    const double tokens = (double)(shape->batch * shape->seq);
    const double y = (double)(shape->value_heads * shape->head_dim);
    const double x = row_width(delta_geometry_of(problem));
    const double forwards = problem->pass != PASS_BWD, backwards = problem->pass != PASS_FWD;
    return (struct cost){
        .flops = 6 * tokens * y * (double)shape->head_dim * (forwards + 2 * backwards),
        .bytes = 2 * tokens * (forwards * (x + y) + backwards * (2 * x + y)),
    };
}

/* The recipe rounds q, k, v and o to bf16. */
static bool approximates(const struct problem *problem)
{
    (void)problem;
    return true;
}

/* The state, u and both triangles are rounded to bf16 wherever they are a factor. Among the
 * millions of blocks of a model with lasting states, the worst comes to 0.02. */
static double check_limit(const struct problem *problem)
{
    (void)problem;
    return 0.04;
}

static const struct variant delta_net_on_cpu = {
    REFERENCE_VARIANT_FIELDS,
    .emit = {[FORWARD] = emit_reference, [BACKWARD] = emit_reference},
};

const struct op delta_net_op = {
    .name = "delta_net",
    .summary = "a GatedDeltaNet layer: causal convolution, gated delta rule and gated norm",
    .example = "batch=4 seq=2048 key_heads=16 value_heads=32",
    .shape_keys = shape_keys,
    .recipe_keys = (const struct key[]){{0}},
    .precisions = {[PRECISION_BF16] = true},
    .passes = {[PASS_FWD] = true, [PASS_BWD] = true, [PASS_TRAIN] = true},
    .variants = (const struct variant *const[]){&delta_net_chunked, &delta_net_on_cpu, NULL},
    .validate = validate,
    .describe_operands = describe_operands,
    .operand_names = operand_names,
    .from_model = {.properties = "key_heads value_heads head_dim=delta_head_dim eps",
                   .needs = MODEL_WITH_DELTA_NET},
    .cost = cost,
    .reference = delta_net_reference,
    .approximates = approximates,
    .reference_bytes = delta_net_reference_bytes,
    .reference_effort = 50,
    .check_limit = check_limit,
    .quick_selftests =
        (const char *const[]){
            "seq=1,63,130 key_heads=2 value_heads=4 head_dim=64,128",
            "batch=2 seq=200 packed=1+0+130+2+67 key_heads=1 value_heads=3 head_dim=20",
            "seq=150 key_heads=2 value_heads=4 frozen=true data=zeros,outliers",
            NULL,
        },
    .large_selftests =
        (const char *const[]){
            "batch=3 seq=1001 key_heads=3 value_heads=12 head_dim=96 warps=1,2,4,8 stages=2",
            "batch=2 seq=3000 packed=random:9,random:400 key_heads=4 value_heads=4 data=uniform",
            "seq=700 key_heads=5 value_heads=5 head_dim=1,101 stages=1,3",
            "batch=2800 seq=64 key_heads=16 value_heads=32 frozen=true",
            NULL,
        },
};
