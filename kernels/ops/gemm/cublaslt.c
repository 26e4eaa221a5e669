/* gemm through cuBLASLt: the peer that our kernels are measured against, and the variant that takes
 * any bf16 size on any GPU. */
#include <inttypes.h>

#include "core/machine.h"
#include "ops/gemm/cublaslt_feed.h"

const struct key cublaslt_tuning_keys[] = {
    KEY_TEXT(struct cublaslt_tuning, algorithm,
             "id/tile/stages/split_k/reduction/swizzle/option/inner_shape/cluster, as in results; "
             "left out, each that the heuristic offers is timed"),
    {0},
};

buffer_id cublaslt_add_workspace(struct plan *plan)
{
    return plan_scratch(plan, "workspace", plain_tensor(F32, 1, CUBLASLT_WORKSPACE_BYTES / 4));
}

bool cublaslt_check_epilogue(const struct gemm_shape *shape, const struct device *device,
                             struct error *error)
{
    if (device->capability < 80)
        return fail(error, UNSUPPORTED, "%s has no bf16 tensor cores for cuBLASLt's epilogues",
                    device->name);
    if (shape->m % 8 != 0 || shape->n % 8 != 0 || shape->k % 8 != 0)
        return fail(error, UNSUPPORTED,
                    "cuBLASLt's epilogues need m=%" PRId64 ", n=%" PRId64 " and k=%" PRId64
                    " to be multiples of 8",
                    shape->m, shape->n, shape->k);
    return true;
}

/* Only the heuristic knows what exists, and a plan is made without it. So this admits no more than
 * the plain wgrad that training frameworks ask for. */
static bool check_row_sums(const struct gemm_shape *shape, const struct device *device,
                           struct error *error)
{
    if (shape->accumulate || shape->bias || shape->addend || shape->adapter_k || shape->alpha != 1)
        return fail(error, UNSUPPORTED, "cuBLASLt sums a only beside a bare product into bf16");
    return cublaslt_check_epilogue(shape, device, error);
}

/* On Hopper, whose own kernels take any size. Elsewhere such sizes are decoded. */
static bool check_fp8_sizes(const struct problem *problem, struct error *error)
{
    const struct gemm_shape *shape = gemm_shape_of(problem);
    if (shape->n % 8 != 0)
        return fail(error, UNSUPPORTED, "cuBLASLt needs n=%" PRId64 " to be a multiple of 8 in FP8",
                    shape->n);
    if (recipe_of(problem)->scaling == SCALING_BLOCK && shape->m % 4 != 0)
        return fail(error, UNSUPPORTED,
                    "cuBLASLt needs m=%" PRId64 " to be a multiple of 4 under block scaling",
                    shape->m);
    return true;
}

/* An adapter's product goes into c first, with the bias and the addend. */
static struct matmul adapter_matmul(const struct problem *problem)
{
    const struct gemm_shape *whole = gemm_shape_of(problem);
    const struct gemm_shape shape = {
        .m = whole->m,
        .n = whole->n,
        .k = whole->adapter_k,
        .layout = whole->layout == LAYOUT_NT ? LAYOUT_NT : LAYOUT_NN,
        .bias = whole->bias,
        .accumulate = whole->accumulate,
        .addend = whole->addend,
    };
    const struct gemm_recipe recipe = {.a_role = ACTIVATION, .b_role = WEIGHT};
    return (struct matmul){.problem = gemm_problem(PRECISION_BF16, shape, recipe)};
}

/* After an adapter, all that is left to add is c. */
static struct matmul main_matmul(const struct problem *problem, const struct device *device)
{
    struct matmul matmul = matmul_for(problem, device);
    struct gemm_shape *shape = (struct gemm_shape *)&matmul.problem.shape;
    if (shape->adapter_k) {
        shape->bias = false;
        shape->addend = !shape->accumulate;
    }
    return matmul;
}

static bool open_adapter(const struct part *part, struct machine *machine, void **handle,
                         struct error *error)
{
    (void)machine;
    const struct matmul matmul = adapter_matmul(&part->problem);
    return matmul_open(&matmul, &(union settings){0}, handle, error);
}

static bool open_main(const struct part *part, struct machine *machine, void **handle,
                      struct error *error)
{
    const struct matmul matmul = main_matmul(&part->problem, &machine->device);
    return matmul_open(&matmul, &part->choice.tuning, handle, error);
}

static const struct library adapter_library = CUBLASLT_LIBRARY(open_adapter);
static const struct library main_library = CUBLASLT_LIBRARY(open_main);

static bool list_tunings(const struct problem *problem, struct machine *machine,
                         union settings tunings[MAX_LISTED_TUNINGS], int *count,
                         struct error *error)
{
    const struct matmul matmul = main_matmul(problem, &machine->device);
    return matmul_list_algorithms(&matmul, tunings, count, error);
}

static bool emit_setup(struct plan *plan, const struct part *part, struct error *error)
{
    if (!gemm_pack_operands(plan, part, error))
        return false;
    const struct matmul matmul = main_matmul(&part->problem, &plan->device);
    matmul_add_setup(plan, part, &matmul);
    return true;
}

static bool emit_forward(struct plan *plan, const struct part *part, struct error *error)
{
    const struct problem *problem = &part->problem;
    const struct gemm_shape *shape = gemm_shape_of(problem);
    const struct matmul matmul = main_matmul(problem, &plan->device);
    if (in_fp8(problem) && matmul.feed == FEED_AS_STORED && !check_fp8_sizes(problem, error))
        return false;
    if (shape->bias && shape->accumulate)
        return fail(error, UNSUPPORTED, "cuBLASLt is not asked to add a bf16 bias into an f32 c");
    if (shape->row_sums && !check_row_sums(shape, &plan->device, error))
        return false;

    const buffer_id *buffers = part->buffers;
    struct call call = {
        .buffers =
            {
                [CALL_C] = buffers[GEMM_C],
                [CALL_BIAS] = buffers[GEMM_BIAS],
                [CALL_ADDEND] = buffers[GEMM_ADDEND],
                [CALL_ROW_SUMS] = buffers[GEMM_ROW_SUMS],
                [CALL_WORKSPACE] = cublaslt_add_workspace(plan),
            },
    };
    if (shape->adapter_k) {
        call.library = &adapter_library;
        call.buffers[CALL_A] = buffers[GEMM_ADAPTER_A];
        call.buffers[CALL_B] = buffers[GEMM_ADAPTER_B];
        plan_call(plan, &call);
        call.buffers[CALL_ADDEND] = buffers[GEMM_C];
    }

    call.library = &main_library;
    matmul_add_call(plan, part, &matmul, call);
    return true;
}

const struct variant gemm_cublaslt = {
    .name = "cublaslt",
    .summary = "NVIDIA's library, with the fastest of the algorithms that it offers",
    .tuning_keys = cublaslt_tuning_keys,
    .runs_on = on_any_gpu,
    .list_tunings = list_tunings,
    .emit = {[SETUP] = emit_setup, [FORWARD] = emit_forward},
};
