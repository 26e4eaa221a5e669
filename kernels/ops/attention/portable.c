/* Attention on any GPU since Ampere: the launches of its three kernels. */
#include "ops/attention/portable.h"

static const struct {
    const char *source, *entry;
} kernels[] = {
    [PORTABLE_FORWARD] = {"ops/attention/portable_forward.cu", "attention_portable_forward"},
    [PORTABLE_DKDV] = {"ops/attention/portable_dkdv.cu", "attention_portable_dkdv"},
    [PORTABLE_DQ] = {"ops/attention/portable_dq.cu", "attention_portable_dq"},
};

/* With the arguments that all three start with, and the schedule's launch before it. */
static bool start_launch(struct plan *plan, const struct part *part, enum portable_kernel kernel,
                         const struct materials *all, struct launch *launch, struct error *error)
{
    const struct portable_tuning *tuning = (const struct portable_tuning *)&part->choice.tuning;
    struct portable_geometry geometry;
    if (!attention_portable_geometry(&part->problem, &plan->device, tuning, kernel, &geometry,
                                     error))
        return false;

    plan->emulated |= in_fp8(&part->problem) && widens_fp8(&plan->device);
    const bool forward = kernel == PORTABLE_FORWARD, by_keys = kernel == PORTABLE_DKDV;
    const struct tasks tasks = tasks_for(&part->problem, &plan->device, portable_rows(geometry),
                                         by_keys, tuning->section, false);
    *launch = (struct launch){
        .kernel = {.source = kernels[kernel].source,
                   .entry = kernels[kernel].entry,
                   .macros = {{"ST_KERNEL", kernel},
                              {"ST_WARPS", geometry.warps},
                              {"ST_BANDS", geometry.bands},
                              {"ST_STAGES", geometry.stages},
                              {"ST_HOLDS", geometry.holds}}},
        .blocks = most_tasks(&tasks),
        .threads = 32 * geometry.warps,
        .shared_bytes = portable_shared_bytes(geometry),
        .arguments = {STRUCT_ARGUMENT(tasks.work),
                      POINTER_ARGUMENT(add_schedule(plan, part, &tasks), 0),
                      POINTER_ARGUMENT(part->buffers[ATTENTION_CU_SEQLENS], 0),
                      all->forms[INPUT_Q].scale, all->forms[INPUT_K].scale,
                      all->forms[INPUT_V].scale},
    };
    const enum element output = by_keys ? plan->buffers[all->dk].tensor.format.element : BF16;
    add_recipe_macros(
        &launch->kernel, &part->problem,
        (struct kernel_role){forward, by_keys, !forward, by_keys, geometry.tile, output});
    return true;
}

#define FOR_SCORES(input) VIEW_ARGUMENT(all->forms[INPUT_##input].for_scores.buffer)
#define FOR_SUMS(input) VIEW_ARGUMENT(all->forms[INPUT_##input].for_sums.buffer)

static bool add_forward(struct plan *plan, const struct part *part, struct error *error)
{
    struct materials all[1] = {0};
    struct launch launch;
    if (!open_forward(plan, part, all, error) ||
        !start_launch(plan, part, PORTABLE_FORWARD, all, &launch, error))
        return false;
    const struct argument arguments[] = {FOR_SCORES(Q), FOR_SCORES(K), FOR_SUMS(V),
                                         VIEW_ARGUMENT(part->buffers[ATTENTION_O]),
                                         VIEW_ARGUMENT(all->lse)};
    launch_add_arguments(&launch, arguments, COUNT_OF(arguments));
    plan_launch(plan, &launch);
    close_forward(plan, part, all);
    return true;
}

static bool add_gradient_kernel(struct plan *plan, const struct part *part,
                                enum portable_kernel kernel, const struct materials *all,
                                struct error *error)
{
    struct launch launch;
    if (!start_launch(plan, part, kernel, all, &launch, error))
        return false;
    const struct argument of_both[] = {
        all->forms[INPUT_DO].scale,
        POINTER_ARGUMENT(part->buffers[ATTENTION_STEP], 0),
        LONG_ARGUMENT(part->identity),
        VIEW_ARGUMENT(all->statistics),
        FOR_SCORES(Q),
        FOR_SCORES(K),
        FOR_SCORES(V),
        FOR_SCORES(DO),
    };
    const struct argument of_dkdv[] = {FOR_SUMS(Q), FOR_SUMS(DO), VIEW_ARGUMENT(all->dk),
                                       VIEW_ARGUMENT(all->dv)};
    const struct argument of_dq[] = {FOR_SUMS(K), VIEW_ARGUMENT(part->buffers[ATTENTION_DQ])};
    launch_add_arguments(&launch, of_both, COUNT_OF(of_both));
    if (kernel == PORTABLE_DKDV)
        launch_add_arguments(&launch, of_dkdv, COUNT_OF(of_dkdv));
    else
        launch_add_arguments(&launch, of_dq, COUNT_OF(of_dq));
    plan_launch(plan, &launch);
    return true;
}

static bool add_backward(struct plan *plan, const struct part *part, struct error *error)
{
    struct materials all = {0};
    if (!open_backward(plan, part, &all, error) ||
        !add_gradient_kernel(plan, part, PORTABLE_DKDV, &all, error))
        return false;
    close_gradient(plan, part, &all, ATTENTION_DK);
    close_gradient(plan, part, &all, ATTENTION_DV);
    return add_gradient_kernel(plan, part, PORTABLE_DQ, &all, error);
}

static bool emit_forward(struct plan *plan, const struct part *part, struct error *error)
{
    return check_head_dim(&part->problem, error) &&
           emit_on_whole_heads(plan, part, FORWARD, add_forward, error);
}

static bool emit_backward(struct plan *plan, const struct part *part, struct error *error)
{
    return emit_on_whole_heads(plan, part, BACKWARD, add_backward, error);
}

const struct variant attention_portable = {
    .name = "portable",
    .summary = "flash attention on mma.sync, ldmatrix and cp.async, for sm_80 and later",
    .tuning_keys = attention_portable_keys,
    .runs_on = on_any_gpu,
    .complete_tuning = attention_complete_portable,
    .emit = {[FORWARD] = emit_forward, [BACKWARD] = emit_backward},
};
