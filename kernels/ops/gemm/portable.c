/* gemm's variant for any GPU since Ampere: its tunings, and how c leaves the main loop. */
#include "ops/gemm/portable_launch.h"

static const struct key tuning_keys[] = {
    PORTABLE_TUNING_KEYS(32, 64, 128, 256),
    KEY_RANGE(struct portable_tuning, split_k, "blocks that divide a tile's k", 1, MOST_SHARES),
    {0},
};

static enum way_out way_out_for(const struct gemm_shape *shape, int64_t shares)
{
    if (shares > 1)
        return OUT_AS_SHARES;
    return shape->accumulate ? OUT_ADDED : shape->n % 8 == 0 ? OUT_IN_EIGHTS : OUT_SINGLY;
}

static void add_sum_of_shares(struct plan *plan, buffer_id shares, int64_t count, buffer_id c)
{
    const struct tensor tensor = plan->buffers[c].tensor;
    const struct launch launch = {
        .kernel = {.source = "ops/gemm/portable_chores.cu", .entry = "gemm_sum_shares"},
        .blocks = ceil_div(tensor.rows * tensor.cols, CHORE_THREADS),
        .threads = CHORE_THREADS,
        .arguments = {POINTER_ARGUMENT(shares, 0), INT_ARGUMENT(count), VIEW_ARGUMENT(c)},
    };
    plan_launch(plan, &launch);
}

static bool emit_forward(struct plan *plan, const struct part *part, struct error *error)
{
    const struct gemm_shape *shape = gemm_shape_of(&part->problem);
    struct launch launch;
    if (!portable_prepare_launch(plan, part, false, &launch, error))
        return false;
    const int64_t count = launch.y.blocks;
    if (count > 1 && shape->row_sums)
        return fail(error, UNSUPPORTED, "a's rows are summed only where k is not split");

    const buffer_id c = part->buffers[GEMM_C];
    const buffer_id shares =
        count > 1 ? plan_scratch(plan, "shares", plain_tensor(F32, count * shape->m, shape->n)) : 0;
    const struct macro macros[] = {
        {"ST_WAY_OUT", way_out_for(shape, count)},
        {"ST_ROW_SUMS", shape->row_sums},
    };
    const struct argument arguments[] = {
        VIEW_ARGUMENT(shares ? shares : c),
        VIEW_ARGUMENT(part->buffers[GEMM_ADDEND]),
        POINTER_ARGUMENT(part->buffers[GEMM_ROW_SUMS], 0),
    };
    launch.kernel.source = "ops/gemm/portable.cu";
    launch.kernel.entry = "gemm_portable";
    kernel_add_macros(&launch.kernel, macros, COUNT_OF(macros));
    launch_add_arguments(&launch, arguments, COUNT_OF(arguments));
    for (int64_t section = 0; section < shape->sections; ++section) {
        if (section > 0)
            portable_advance_section(&launch);
        plan_launch(plan, &launch);
    }
    if (shares)
        add_sum_of_shares(plan, shares, count, c);
    return true;
}

const struct variant gemm_portable = {
    .name = "portable",
    .summary = "on mma.sync and cp.async, for any GPU since Ampere",
    .tuning_keys = tuning_keys,
    .runs_on = portable_runs_on,
    .leads_on = portable_leads_on,
    .complete_tuning = portable_complete_tuning,
    .is_worth_trying = portable_is_worth_trying,
    .emit = {[SETUP] = gemm_pack_operands, [FORWARD] = emit_forward},
};
