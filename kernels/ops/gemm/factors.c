#include "ops/gemm/factors.h"

#include <inttypes.h>

#include "ops/gemm/coefficients.h"
#include "ops/quantize/decode.h"
#include "ops/quantize/dequantize.h"

bool gemm_decodes(const struct problem *problem)
{
    return in_nvfp4(problem) || recipe_of(problem)->scaling == SCALING_MX;
}

struct factor gemm_describe_factor(const struct problem *problem, enum side side)
{
    struct operand operands[MAX_OPERANDS] = {0};
    gemm_op.describe_operands(problem, operands);
    if (problem->precision == PRECISION_BF16)
        return (struct factor){.tensor = operands[GEMM_A + side].tensor,
                               .k_major = gemm_is_k_major(problem, side)};

    struct tensor tensor = operands[GEMM_A_PACKED + side].tensor;
    tensor.cols = round_up(tensor.cols, PACKED_ROW_MULTIPLE); /* the padding is zeros */
    if (gemm_decodes(problem))
        tensor = decoded_tensor(tensor);
    return (struct factor){.tensor = tensor, .k_major = true};
}

/* Decoding inside the GEMM would repeat the work for every tile that an element meets. */
static void add_decoding(struct plan *plan, const struct part *part, struct factors *factors)
{
    struct factor *a = &factors->sides[SIDE_A], *b = &factors->sides[SIDE_B];
    a->buffer = plan_scratch(plan, "a_decoded", a->tensor);
    b->buffer = plan_scratch(plan, "b_decoded", b->tensor);
    factors->coefficients =
        plan_scratch(plan, "coefficients", plain_tensor(F32, 1, COEFFICIENT_COUNT));

    const struct launch launch = {
        .kernel = {.source = "ops/gemm/decode.cu",
                   .entry = "gemm_decode",
                   .macros = {{"ST_ELEMENT", part->operands[GEMM_A_PACKED].tensor.format.element}}},
        .blocks = decode_blocks(a->tensor) + decode_blocks(b->tensor),
        .threads = DECODE_THREADS,
        .arguments =
            {
                VIEW_ARGUMENT(part->buffers[GEMM_A_PACKED]),
                VIEW_ARGUMENT(part->buffers[GEMM_B_PACKED]),
                POINTER_ARGUMENT(a->buffer, 0),
                POINTER_ARGUMENT(b->buffer, 0),
                INT_ARGUMENT(decode_blocks(b->tensor)),
                POINTER_ARGUMENT(factors->coefficients, 0),
            },
    };
    plan_launch(plan, &launch);
    plan->emulated = true;
}

struct factors gemm_add_factors(struct plan *plan, const struct part *part)
{
    const int first = part->problem.precision == PRECISION_BF16 ? GEMM_A : GEMM_A_PACKED;
    struct factors factors = {0};
    for (enum side side = SIDE_A; side < SIDE_COUNT; ++side) {
        factors.sides[side] = gemm_describe_factor(&part->problem, side);
        factors.sides[side].buffer = part->buffers[first + side];
    }
    if (gemm_decodes(&part->problem))
        add_decoding(plan, part, &factors);
    return factors;
}

struct tensor gemm_widened_tensor(int64_t rows, int64_t k)
{
    return plain_tensor(BF16, rows, round_up(k, 8));
}

buffer_id gemm_add_widened(struct plan *plan, const struct part *part, enum side side)
{
    const struct tensor packed = part->operands[GEMM_A_PACKED + side].tensor;
    const buffer_id widened = plan_scratch(plan, side == SIDE_A ? "a_widened" : "b_widened",
                                           gemm_widened_tensor(packed.rows, packed.cols));
    add_dequantization(plan, part->buffers[GEMM_A_PACKED + side], widened,
                       recipe_of(&part->problem)->scaling == SCALING_BLOCK);
    plan->emulated = true;
    return widened;
}

struct factor gemm_adapter_factor(const struct part *part, enum side side)
{
    return (struct factor){
        part->buffers[GEMM_ADAPTER_A + side], part->operands[GEMM_ADAPTER_A + side].tensor,
        .k_major = side == SIDE_A || gemm_shape_of(&part->problem)->layout == LAYOUT_NT};
}

bool gemm_check_pitches(const struct problem *problem, struct error *error)
{
    for (enum side side = SIDE_A; side < SIDE_COUNT; ++side) {
        const struct factor factor = gemm_describe_factor(problem, side);
        if (tensor_layout(factor.tensor).pitch % 16 != 0)
            return fail(error, UNSUPPORTED,
                        "%s=%" PRId64 " is not a multiple of 8, so TMA cannot read the rows of %s",
                        factor.k_major   ? "k"
                        : side == SIDE_A ? "m"
                                         : "n",
                        factor.tensor.cols, side == SIDE_A ? "a" : "b");
    }
    const struct gemm_shape *shape = gemm_shape_of(problem);
    if (shape->adapter_k && shape->layout != LAYOUT_NT && shape->n % 8 != 0)
        return fail(error, UNSUPPORTED,
                    "n=%" PRId64
                    " is not a multiple of 8, so TMA cannot read the rows of adapter_b",
                    shape->n);
    return true;
}

struct argument gemm_factor_map(const struct factor *factor, int box_rows, int box_bytes)
{
    const struct tensor tensor = factor->tensor;
    return (struct argument){
        .kind = ARGUMENT_TENSOR_MAP,
        .buffer = factor->buffer,
        .map = {.element = tensor.format.element,
                .rows = tensor.rows,
                .cols = tensor.cols,
                .pitch = tensor_layout(tensor).pitch,
                .box_rows = box_rows,
                .box_cols = box_bytes * 8 / element_bits(tensor.format.element),
                .swizzled = true},
    };
}
