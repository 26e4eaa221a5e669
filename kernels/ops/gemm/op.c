#include "ops/gemm/factors.h"
#include "ops/quantize/quantize.h"
#include "reference/variant.h"

const char *const gemm_layout_names[] = {"nt", "nn", "tn", NULL};

static const struct key shape_keys[] = {
    KEY_SIZE(struct gemm_shape, m, "rows of c"),
    KEY_SIZE(struct gemm_shape, n, "columns of c"),
    KEY_SIZE(struct gemm_shape, k, "length of the sums"),
    GEMM_SHAPE_KEYS,
    {0},
};

/* The operands are quantized once, to nearest, so the keys about history and rounding do nothing
 * here. They are accepted so that one recipe can be given to every op. */
static const struct key recipe_keys[] = {
    SCALING_KEY,
    FAST_ACCUM_KEY,
    DELAYED_SCALING_KEYS(never),
    NVFP4_KEYS("true", never),
    GEMM_ROLE_KEYS,
    {0},
};

struct problem gemm_problem(enum precision precision, struct gemm_shape shape,
                            struct gemm_recipe recipe)
{
    shape.sections = larger(shape.sections, 1);
    shape.alpha = shape.alpha == 0 ? 1 : shape.alpha;
    return PROBLEM_OF(gemm_op, precision, PASS_FWD, shape, recipe);
}

bool gemm_accumulates_fast(const struct problem *problem)
{
    const enum fast_accum fast_accum = recipe_of(problem)->fast_accum;
    return fast_accum == FAST_ACCUM_TRUE ||
           (fast_accum == FAST_ACCUM_FORWARD && gemm_shape_of(problem)->layout == LAYOUT_NT);
}

bool gemm_is_k_major(const struct problem *problem, enum side side)
{
    const enum gemm_layout layout = gemm_shape_of(problem)->layout;
    return side == SIDE_A ? layout != LAYOUT_TN : layout == LAYOUT_NT;
}

static enum role role_of(const struct problem *problem, enum side side)
{
    return side == SIDE_A ? gemm_recipe_of(problem)->a_role : gemm_recipe_of(problem)->b_role;
}

static void describe_side(const struct problem *problem, enum side side,
                          struct operand operands[MAX_OPERANDS])
{
    const struct gemm_shape *shape = gemm_shape_of(problem);
    const bool quantized = problem->precision != PRECISION_BF16;
    const int64_t outer = side == SIDE_A ? shape->m : shape->n;
    const enum role role = role_of(problem, side);

    if (!quantized || !shape->packed)
        operands[GEMM_A + side] = (struct operand){
            .name = side == SIDE_A ? "a" : "b",
            .kind = INPUT,
            .phase = quantized ? SETUP : FORWARD,
            .tensor = gemm_is_k_major(problem, side) ? plain_tensor(BF16, outer, shape->k)
                                                     : plain_tensor(BF16, shape->k, outer),
            .role = role,
            .fan_in = shape->k,
        };
    if (quantized)
        operands[GEMM_A_PACKED + side] = (struct operand){
            .name = side == SIDE_A ? "a_packed" : "b_packed",
            .kind = shape->packed ? INPUT : STATE,
            .phase = shape->packed ? FORWARD : SETUP,
            .tensor = {operand_format(problem, role), outer, shape->k},
            .role = role,
            .fan_in = shape->k,
        };
}

static void describe_terms(const struct gemm_shape *shape, struct operand operands[MAX_OPERANDS])
{
    const int64_t m = shape->m, n = shape->n, k = shape->adapter_k;
    if (shape->bias)
        operands[GEMM_BIAS] = (struct operand){
            .name = "bias", INPUT, FORWARD, plain_tensor(BF16, 1, n), BIAS, .vector = true};
    if (shape->addend)
        operands[GEMM_ADDEND] =
            (struct operand){.name = "addend", INPUT, FORWARD, plain_tensor(BF16, m, n)};
    if (k == 0)
        return;
    const struct tensor b =
        shape->layout == LAYOUT_NT ? plain_tensor(BF16, n, k) : plain_tensor(BF16, k, n);
    operands[GEMM_ADAPTER_A] =
        (struct operand){.name = "adapter_a", INPUT, FORWARD, plain_tensor(BF16, m, k)};
    operands[GEMM_ADAPTER_B] =
        (struct operand){.name = "adapter_b", INPUT, FORWARD, b, WEIGHT, .fan_in = k};
}

static const char *const operand_names[] = {"a", "b", "c", "a_packed", "b_packed", NULL};

static void describe_operands(const struct problem *problem, struct operand operands[MAX_OPERANDS])
{
    const struct gemm_shape *shape = gemm_shape_of(problem);
    describe_side(problem, SIDE_A, operands);
    describe_side(problem, SIDE_B, operands);
    describe_terms(shape, operands);
    if (shape->row_sums)
        operands[GEMM_ROW_SUMS] = (struct operand){
            .name = "row_sums", OUTPUT, FORWARD, plain_tensor(BF16, 1, shape->m), .vector = true};
    operands[GEMM_C] = (struct operand){
        .name = "c",
        .kind = shape->accumulate ? STATE : OUTPUT,
        .phase = FORWARD,
        .tensor = plain_tensor(shape->accumulate ? F32 : BF16, shape->m, shape->n),
        .accumulates = shape->accumulate,
    };
}

static bool pack_side(struct plan *plan, const struct part *part, enum side side,
                      struct error *error)
{
    const struct problem *problem = &part->problem;
    const struct tensor source = part->operands[GEMM_A + side].tensor;
    const bool straight = gemm_is_k_major(problem, side);
    const enum scaling scaling =
        with_delayed_scaling(problem) ? SCALING_TENSOR : recipe_of(problem)->scaling;

    struct part_request request = {
        .label = side == SIDE_A ? "quantize_a" : "quantize_b",
        .problem = quantize_problem(
            problem->precision,
            (struct quantize_shape){source.rows, source.cols, .transposed = !straight,
                                    .straight = straight},
            (struct quantize_recipe){.common.scaling = scaling, .role = role_of(problem, side)}),
    };
    request.buffers[QUANTIZE_X] = part->buffers[GEMM_A + side];
    request.buffers[straight ? QUANTIZE_Q : QUANTIZE_Q_T] = part->buffers[GEMM_A_PACKED + side];
    return plan_add_part(plan, &request, error);
}

bool gemm_pack_operands(struct plan *plan, const struct part *part, struct error *error)
{
    if (part->problem.precision == PRECISION_BF16 || gemm_shape_of(&part->problem)->packed)
        return true;
    return pack_side(plan, part, SIDE_A, error) && pack_side(plan, part, SIDE_B, error);
}

static struct cost cost(const struct problem *problem)
{
    const struct gemm_shape *shape = gemm_shape_of(problem);
    const double m = (double)shape->m, n = (double)shape->n, k = (double)shape->k;
    const double a_bytes = bytes_per_element(operand_format(problem, role_of(problem, SIDE_A)));
    const double b_bytes = bytes_per_element(operand_format(problem, role_of(problem, SIDE_B)));
    const double c_bytes = shape->accumulate ? 8 : shape->addend ? 4 : 2;
    return (struct cost){
        .flops = 2 * m * n * (k + (double)shape->adapter_k),
        .bytes = m * k * a_bytes + n * k * b_bytes + m * n * c_bytes,
    };
}

/* Rounding c to bf16 moves an element by at most 2^-8 = 0.0039. FP8 tensor cores also truncate
 * their running sum to about 13 bits; left unpromoted, that may cost half of what FP8 itself does.
 * cuBLASLt stores an adapter's product in c first, which rounds once more. So does its bias
 * epilogue on decoded operands with unaligned rows, which an addend leaves no way around. */
static double check_limit(const struct problem *problem)
{
    const struct gemm_shape *shape = gemm_shape_of(problem);
    if (in_fp8(problem) && gemm_accumulates_fast(problem))
        return 0.018;
    const bool rounds_twice =
        (shape->adapter_k > 0 && !shape->accumulate) ||
        (shape->bias && shape->addend && gemm_decodes(problem) && shape->n % 8 != 0);
    return (in_fp8(problem) ? 0.006 : 0.0045) + (rounds_twice ? 0.004 : 0);
}

const struct variant gemm_on_cpu = {
    REFERENCE_VARIANT_FIELDS,
    .emit = {[SETUP] = gemm_pack_operands, [FORWARD] = emit_reference},
};

#define EVERY_RECIPE " scaling=tensor,row,block,mx fast_accum=false,true"

const struct op gemm_op = {
    .name = "gemm",
    .summary = "a bare matrix product, on operands that were quantized beforehand",
    .example = "m=4096 n=4096 k=4096",
    .shape_keys = shape_keys,
    .recipe_keys = recipe_keys,
    .precisions = {[PRECISION_BF16] = true, [PRECISION_FP8] = true, [PRECISION_NVFP4] = true},
    .passes = {[PASS_FWD] = true},
    .variants = (const struct variant *const[]){&gemm_hopper, &gemm_cublaslt, &gemm_portable,
                                                &gemm_on_cpu, NULL},
    .describe_operands = describe_operands,
    .operand_names = operand_names,
    .from_model = {.in = "k", .out = "n"},
    .cost = cost,
    .reference = gemm_reference,
    .check_limit = check_limit,
    .quick_selftests =
        (const char *const[]){
            "m=264 n=392 k=648 layout=nt,nn,tn" EVERY_RECIPE,
            "m=1,129 n=1,257 k=100" EVERY_RECIPE,
            "m=127,135 n=255 k=8 layout=nt,nn,tn data=outliers",
            "m=8,40 n=200 k=1048 layout=nt,nn,tn scaling=tensor,row,block,mx",
            "m=200 n=24,72 k=1048 layout=nt,nn,tn scaling=row,block",
            NULL,
        },
    .large_selftests =
        (const char *const[]){
            "m=2696 n=4360 k=64,1096 layout=nt,nn,tn data=uniform" EVERY_RECIPE,
            "m=1,1000 n=50257 k=100,768" EVERY_RECIPE,
            "m=128,136 n=136 k=65536 scaling=tensor,block",
            /* Hopper's tiles of other widths and heights, and its splits of k. */
            "m=2040 n=760,1272,1400,1784 k=1096 layout=nt,nn,tn scaling=tensor,row "
            "fast_accum=false,true",
            "m=8184 n=2296 k=9224 layout=nt,tn scaling=tensor fast_accum=true",
            "m=2040 n=2552 k=4104 layout=nn,tn precision=bf16",
            "m=504,1016 n=504,760 k=20008 layout=nt,tn scaling=row,block",
            "m=16,24,64,128 n=4104 k=4128 layout=nt,nn,tn scaling=tensor,block",
            "m=4104 n=16,24,64,128 k=4128 layout=nt,nn,tn scaling=tensor,block",
            "m=16 n=65664 k=32768 scaling=block",
            "m=65664 n=32768 k=128",
            "m=65664 n=256 k=32768 layout=nt,tn scaling=block",
            NULL,
        },
};
