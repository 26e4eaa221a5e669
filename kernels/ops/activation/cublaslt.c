/* An activation in one of cuBLASLt's own epilogues: the baseline, wherever the library has one. It
 * works on the product before that is rounded to bf16. */
#include "ops/activation/activation.h"
#include "ops/gemm/cublaslt_call.h"

static bool check_support(const struct problem *problem, const struct device *device,
                          struct error *error)
{
    const struct activation_shape *shape = activation_shape_of(problem);
    if (shape->product.k == 0)
        return fail(error, UNSUPPORTED, "cuBLASLt applies an activation only to its own product");
    if (shape->activation != GELU && shape->activation != RELU)
        return fail(error, UNSUPPORTED, "cuBLASLt has epilogues only for gelu and relu, ungated");
    if (shape->activation == RELU && (shape->keeps_product || shape->derivative))
        return fail(error, UNSUPPORTED, "cuBLASLt's relu keeps a mask of bits in the place of z");
    if (problem->precision != PRECISION_BF16)
        return fail(error, UNSUPPORTED, "cuBLASLt's activations are used only in bf16");
    if (shape->product.adapter_k)
        return fail(error, UNSUPPORTED, "cuBLASLt cannot add an adapter before its activation");
    if (shape->derivative && shape->product.bias)
        return fail(error, UNSUPPORTED, "cuBLASLt cannot add a bias before a derivative");
    return cublaslt_check_epilogue(&shape->product, device, error);
}

static struct matmul matmul_of(const struct problem *problem)
{
    const struct activation_shape *shape = activation_shape_of(problem);
    if (shape->activation == RELU)
        return (struct matmul){*problem, .epilogue = MATMUL_RELU};
    if (shape->derivative)
        return (struct matmul){*problem, .epilogue = MATMUL_GELU_DERIVATIVE};
    return (struct matmul){*problem,
                           .epilogue = shape->keeps_product ? MATMUL_GELU_KEEPING_Z : MATMUL_GELU};
}

static bool open_call(const struct part *part, struct machine *machine, void **handle,
                      struct error *error)
{
    (void)machine;
    const struct matmul matmul = matmul_of(&part->problem);
    return matmul_open(&matmul, &part->choice.tuning, handle, error);
}

static const struct library library = CUBLASLT_LIBRARY(open_call);

static bool list_tunings(const struct problem *problem, struct machine *machine,
                         union settings tunings[MAX_LISTED_TUNINGS], int *count,
                         struct error *error)
{
    (void)machine;
    const struct matmul matmul = matmul_of(problem);
    return matmul_list_algorithms(&matmul, tunings, count, error);
}

static bool emit_forward(struct plan *plan, const struct part *part, struct error *error)
{
    if (!check_support(&part->problem, &plan->device, error))
        return false;
    const buffer_id *buffers = part->buffers;
    const bool derivative = activation_shape_of(&part->problem)->derivative;
    const struct call call = {
        .library = &library,
        .buffers =
            {
                [CALL_A] = buffers[GEMM_A],
                [CALL_B] = buffers[GEMM_B],
                [CALL_C] = buffers[ACTIVATION_OUTLET + QUANTIZE_X],
                [CALL_BIAS] = buffers[GEMM_BIAS],
                [CALL_Z] = buffers[derivative ? ACTIVATION_Z : GEMM_C],
                [CALL_WORKSPACE] = cublaslt_add_workspace(plan),
            },
    };
    plan_call(plan, &call);
    return true;
}

const struct variant activation_cublaslt = {
    .name = "cublaslt",
    .summary = "NVIDIA's library, in its own epilogues",
    .tuning_keys = cublaslt_tuning_keys,
    .runs_on = on_any_gpu,
    .list_tunings = list_tunings,
    .emit = {[FORWARD] = emit_forward},
};
