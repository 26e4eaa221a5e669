/* The fused activation's host side: what it can take on, and its launch. */
#include "ops/activation/hopper.h"

#include "ops/activation/activation.h"
#include "ops/gemm/hopper_launch.h"
#include "ops/gemm/narrow.h"

static const struct key tuning_keys[] = {LOOP_TUNING_KEYS, {0}};

static struct loop_user loop_user_for(const struct problem *problem)
{
    const struct activation_shape *shape = activation_shape_of(problem);
    return (struct loop_user){
        .source = "ops/activation/hopper.cu",
        .entry = "activation_hopper",
        .output_bytes = HANDED_BYTES + (shape->derivative ? FINISHERS * Z_QUEUE_BYTES : 0),
        .paired = is_gated(shape->activation) && !shape->derivative,
    };
}

static void complete_tuning(const struct problem *problem, const struct device *device,
                            void *values)
{
    struct loop_tuning *tuning = values;
    const struct loop_user user = loop_user_for(problem);
    tuning->tile_m = HANDED_ROWS;
    tuning->tile_n = HANDED_COLS;
    loop_complete_tuning(problem, device, &user, tuning);
}

bool activation_hopper_delivers(const struct problem *problem)
{
    const struct activation_shape *shape = activation_shape_of(problem);
    const struct outlet outlet = activation_outlet(problem);
    const enum scaling scaling = recipe_of(problem)->scaling;
    const bool amax_first =
        in_nvfp4(problem) || scaling == SCALING_TENSOR || scaling == SCALING_ROW;
    const bool two_results = shape->derivative && is_gated(shape->activation);
    if (outlet.delivery == DELIVER_PLAIN)
        return true;
    if (outlet.delivery == DELIVER_MEASURED)
        return amax_first && !(two_results && (scaling == SCALING_ROW ||
                                               quantize_rotates(&outlet.quantizer, TRANSPOSED)));
    if (two_results)
        return scaling == SCALING_DELAYED && !shape->outlet.sums &&
               outlet.plain.cols % PACKED_ROW_MULTIPLE == 0;
    return !amax_first;
}

static bool check_support(const struct problem *problem, const struct device *device,
                          struct error *error)
{
    if (!activation_check_fusion(problem, gemm_is_narrow(problem, device), error))
        return false;
    return activation_hopper_delivers(problem) ||
           fail(error, UNSUPPORTED, "one tile is not enough to deliver this");
}

static bool emit_setup(struct plan *plan, const struct part *part, struct error *error)
{
    (void)error;
    const struct outlet outlet = activation_outlet(&part->problem);
    outlet_add_setup(plan, part, &outlet);
    return true;
}

static bool emit_forward(struct plan *plan, const struct part *part, struct error *error)
{
    const struct problem *problem = &part->problem;
    const struct activation_shape *shape = activation_shape_of(problem);
    const struct loop_user user = loop_user_for(problem);
    struct launch launch;
    if (!check_support(problem, &plan->device, error) ||
        !loop_prepare_launch(plan, part, &user, &launch, error))
        return false;

    const struct macro macros[] = {
        {"ST_ACTIVATION", shape->activation},
        {"ST_DERIVATIVE", shape->derivative},
        {"ST_KEEPS_PRODUCT", shape->keeps_product},
    };
    const struct argument z =
        VIEW_ARGUMENT(part->buffers[shape->derivative ? (int)ACTIVATION_Z : (int)GEMM_C]);
    kernel_add_macros(&launch.kernel, macros, COUNT_OF(macros));
    launch_add_arguments(&launch, &z, 1);
    launch.kernel.exact_math = true;
    const struct outlet outlet = activation_outlet(problem);
    outlet_add_producer(plan, part, &outlet, launch);
    return true;
}

const struct variant activation_hopper = {
    .name = "hopper",
    .summary = "gemm's main loop, with spare warps that finish each tile during the next",
    .tuning_keys = tuning_keys,
    .runs_on = on_hopper,
    .complete_tuning = complete_tuning,
    .emit = {[SETUP] = emit_setup, [FORWARD] = emit_forward},
};
