/* The fused activation on the portable GEMM: what it can take on, and its launch. */
#include "ops/activation/activation.h"
#include "ops/gemm/portable_launch.h"

static const struct key tuning_keys[] = {PORTABLE_TUNING_KEYS(64, 128, 256), {0}};

static void complete_tuning(const struct problem *problem, const struct device *device,
                            void *values)
{
    struct portable_tuning *tuning = values;
    portable_complete_tuning(problem, device, tuning);
    tuning->split_k = 1;
}

/* The activation needs whole sums, and a gated one two panels. */
static bool is_narrow(const struct problem *problem, const struct device *device)
{
    struct portable_tuning tuning = {0};
    portable_complete_tuning(problem, device, &tuning);
    return tuning.split_k > 1 || tuning.tile_n == PIECE_COLS;
}

static bool emit_forward(struct plan *plan, const struct part *part, struct error *error)
{
    const struct problem *problem = &part->problem;
    const struct activation_shape *shape = activation_shape_of(problem);
    if (!activation_check_fusion(problem, is_narrow(problem, &plan->device), error))
        return false;
    if (activation_outlet(problem).delivery != DELIVER_PLAIN)
        return fail(error, UNSUPPORTED, "the portable kernel writes only bf16");

    const bool paired = is_gated(shape->activation) && !shape->derivative;
    struct launch launch;
    if (!portable_prepare_launch(plan, part, paired, &launch, error))
        return false;
    const struct macro macros[] = {
        {"ST_ACTIVATION", shape->activation},
        {"ST_DERIVATIVE", shape->derivative},
    };
    const struct argument arguments[] = {
        VIEW_ARGUMENT(part->buffers[ACTIVATION_OUTLET + QUANTIZE_X]),
        VIEW_ARGUMENT(part->buffers[shape->derivative ? (int)ACTIVATION_Z : (int)GEMM_C]),
    };
    launch.kernel.source = "ops/activation/portable.cu";
    launch.kernel.entry = "activation_portable";
    kernel_add_macros(&launch.kernel, macros, COUNT_OF(macros));
    launch_add_arguments(&launch, arguments, COUNT_OF(arguments));
    plan_launch(plan, &launch);
    return true;
}

const struct variant activation_portable = {
    .name = "portable",
    .summary = "in the epilogue of gemm's portable loop",
    .tuning_keys = tuning_keys,
    .runs_on = portable_runs_on,
    .leads_on = portable_leads_on,
    .complete_tuning = complete_tuning,
    .is_worth_trying = portable_is_worth_trying,
    .emit = {[FORWARD] = emit_forward},
};
