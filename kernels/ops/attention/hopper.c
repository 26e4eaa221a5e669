/* Attention on Hopper: the launches of forward.cu and backward.cu, and what goes around them. */
#include "ops/attention/hopper.h"

/* One of the main kernels, being launched. */
struct job {
    struct plan *plan;
    const struct part *part;
    struct geometry geometry;
    struct tasks tasks;
};

static const struct attention_tuning *tuning_of(const struct part *part)
{
    return (const struct attention_tuning *)&part->choice.tuning;
}

static bool check_support(const struct part *part, struct error *error)
{
    if (attention_recipe_of(&part->problem)->deterministic &&
        tuning_of(part)->backward == BACKWARD_SINGLE)
        return fail(error, UNSUPPORTED, "the single pass adds dq in no fixed order");
    return check_head_dim(&part->problem, error);
}

static bool start_job(struct job *job, struct plan *plan, const struct part *part, enum stage stage,
                      struct error *error)
{
    *job = (struct job){.plan = plan, .part = part};
    const struct geometry *geometry = &job->geometry;
    if (!stage_geometry(&part->problem, &plan->device, tuning_of(part), stage, &job->geometry,
                        error))
        return false;
    job->tasks = tasks_for(&part->problem, &plan->device, resident_rows(*geometry),
                           geometry->by_keys, tuning_of(part)->section, geometry->adds_dq);
    return true;
}

static int64_t block_count(const struct job *job)
{
    return smaller(most_tasks(&job->tasks), job->plan->device.multiprocessors);
}

/* A layer for each head, so that TMA pads head_dim with zeros. The box is a panel of a SharedTile.
 */
static struct argument tile_map(const struct job *job, const struct forms *forms,
                                const struct factor *factor, int tokens)
{
    const enum element element = factor->tensor.format.element;
    const int bytes = element_bits(element) / 8, head_dim = job->tasks.work.head_dim;
    const int64_t pitch = tensor_layout(factor->tensor).pitch;
    const int tile_cols = factor->transposed ? tokens : job->geometry.head_dim;
    return (struct argument){
        .kind = ARGUMENT_TENSOR_MAP,
        .buffer = factor->buffer,
        .map = {.element = element,
                .rows = factor->transposed ? head_dim : factor->tensor.rows,
                .cols = factor->transposed ? factor->tensor.cols : head_dim,
                .pitch = pitch,
                .box_rows = factor->transposed ? job->geometry.head_dim : tokens,
                .box_cols = widest_swizzle(tile_cols * bytes) / bytes,
                .swizzled = true,
                .layers = forms->heads,
                .layer_pitch = head_dim * (factor->transposed ? pitch : bytes)},
    };
}

static const struct argument no_map = {.kind = ARGUMENT_TENSOR_MAP};

static struct argument score_map(const struct job *job, const struct forms *forms, int tokens,
                                 bool used)
{
    return used ? tile_map(job, forms, &forms->for_scores, tokens) : no_map;
}

static struct argument sum_map(const struct job *job, const struct forms *forms, int tokens,
                               bool used)
{
    return used ? tile_map(job, forms, &forms->for_sums, tokens) : no_map;
}

/* Where FP8 sums are moved aside; see sums.cuh. */
static struct argument add_aside(const struct job *job)
{
    const struct tensor floats = plain_tensor(F32, block_count(job) * sum_registers(job->geometry),
                                              128 * (int64_t)job->geometry.consumers);
    const bool needed = job->geometry.sums == E4M3;
    return (struct argument)POINTER_ARGUMENT(needed ? plan_scratch(job->plan, "aside", floats) : 0,
                                             0);
}

/* All but the arguments. */
static struct launch launch_of(const struct job *job, enum element output)
{
    const struct problem *problem = &job->part->problem;
    const struct geometry *geometry = &job->geometry;
    struct launch launch = {
        .kernel =
            {
                .source =
                    geometry->forward ? "ops/attention/forward.cu" : "ops/attention/backward.cu",
                .entry = geometry->forward ? "attention_forward" : "attention_backward",
                .macros =
                    {
                        {"ST_FORWARD", geometry->forward},
                        {"ST_MAKES_DS", geometry->makes_ds},
                        {"ST_MAKES_DV", geometry->makes_dv},
                        {"ST_ADDS_DQ", geometry->adds_dq},
                        {"ST_CONSUMERS", geometry->consumers},
                        {"ST_STAGES", geometry->stages},
                        {"ST_RESIDENTS", geometry->residents},
                        {"ST_TURNS", !geometry->forward || tuning_of(job->part)->turns == TURNS_ON},
                        {"ST_DITHERS_DQ",
                         geometry->adds_dq && attention_dithers(problem, DS_FOR_DQ)},
                    },
            },
        .blocks = block_count(job),
        .threads = 128 * (1 + geometry->consumers),
        .shared_bytes = shared_bytes(*geometry),
    };
    add_recipe_macros(&launch.kernel, problem,
                      (struct kernel_role){geometry->forward, geometry->by_keys, geometry->makes_ds,
                                           geometry->makes_dv, geometry->tile, output});
    return launch;
}

static bool add_forward(struct plan *plan, const struct part *part, struct error *error)
{
    struct job job;
    struct materials all = {0};
    if (!start_job(&job, plan, part, STAGE_FORWARD, error) ||
        !open_forward(plan, part, &all, error))
        return false;

    const struct forms *forms = all.forms;
    const buffer_id schedule = add_schedule(plan, part, &job.tasks);
    const struct argument arguments[] = {
        score_map(&job, &forms[INPUT_Q], resident_rows(job.geometry), true),
        score_map(&job, &forms[INPUT_K], job.geometry.tile, true),
        sum_map(&job, &forms[INPUT_V], job.geometry.tile, true),
        STRUCT_ARGUMENT(job.tasks.work),
        POINTER_ARGUMENT(schedule, 0),
        POINTER_ARGUMENT(part->buffers[ATTENTION_CU_SEQLENS], 0),
        forms[INPUT_Q].scale,
        forms[INPUT_K].scale,
        forms[INPUT_V].scale,
        VIEW_ARGUMENT(part->buffers[ATTENTION_O]),
        VIEW_ARGUMENT(all.lse),
        add_aside(&job),
    };
    struct launch launch = launch_of(&job, BF16);
    memcpy(launch.arguments, arguments, sizeof arguments);
    plan_launch(plan, &launch);
    close_forward(plan, part, &all);
    return true;
}

static struct argument statistics_map(const struct job *job, buffer_id statistics)
{
    const struct tensor tensor = job->plan->buffers[statistics].tensor;
    if (!job->geometry.by_keys)
        return no_map;
    return (struct argument){
        .kind = ARGUMENT_TENSOR_MAP,
        .buffer = statistics,
        .map = {F32, tensor.rows, tensor.cols, tensor_layout(tensor).pitch, .box_rows = 2,
                .box_cols = job->geometry.tile},
    };
}

static void add_backward_kernel(const struct job *job, const struct materials *all)
{
    const struct part *part = job->part;
    const struct geometry geometry = job->geometry;
    const bool by_keys = geometry.by_keys, apart = !sums_share_tiles(geometry);
    const int rows = resident_rows(geometry), tile = geometry.tile;
    const struct forms *own = &all->forms[by_keys ? INPUT_K : INPUT_Q];
    const struct forms *own_for_dp = &all->forms[by_keys ? INPUT_V : INPUT_DO];
    const struct forms *other = &all->forms[by_keys ? INPUT_Q : INPUT_K];
    const struct forms *other_for_dp = &all->forms[by_keys ? INPUT_DO : INPUT_V];
    const buffer_id gradient = by_keys ? all->dk : part->buffers[ATTENTION_DQ];

    const buffer_id schedule = add_schedule(job->plan, part, &job->tasks);
    const struct argument arguments[] = {
        score_map(job, own, rows, true),
        score_map(job, own_for_dp, rows, geometry.makes_ds),
        sum_map(job, own, rows, apart && geometry.adds_dq),
        score_map(job, other, tile, true),
        score_map(job, other_for_dp, tile, geometry.makes_ds),
        sum_map(job, other, tile, apart && geometry.makes_ds),
        sum_map(job, other_for_dp, tile, apart && geometry.makes_dv),
        statistics_map(job, all->statistics),
        STRUCT_ARGUMENT(job->tasks.work),
        POINTER_ARGUMENT(schedule, 0),
        POINTER_ARGUMENT(part->buffers[ATTENTION_CU_SEQLENS], 0),
        all->forms[INPUT_Q].scale,
        all->forms[INPUT_K].scale,
        all->forms[INPUT_V].scale,
        all->forms[INPUT_DO].scale,
        VIEW_ARGUMENT(all->statistics),
        VIEW_ARGUMENT(geometry.makes_ds ? gradient : 0),
        VIEW_ARGUMENT(geometry.makes_dv ? all->dv : 0),
        VIEW_ARGUMENT(geometry.adds_dq ? all->dq_sums : 0),
        add_aside(job),
        POINTER_ARGUMENT(part->buffers[ATTENTION_STEP], 0),
        LONG_ARGUMENT(part->identity),
    };
    _Static_assert(COUNT_OF(arguments) <= MAX_ARGUMENTS, "a launch has room for them");
    struct launch launch = launch_of(job, job->plan->buffers[gradient].tensor.format.element);
    memcpy(launch.arguments, arguments, sizeof arguments);
    plan_launch(job->plan, &launch);
}

static bool add_stage(struct plan *plan, const struct part *part, enum stage stage,
                      const struct materials *all, struct error *error)
{
    struct job job;
    if (!has_stage(&part->problem, tuning_of(part), stage))
        return true;
    if (!start_job(&job, plan, part, stage, error))
        return false;
    add_backward_kernel(&job, all);

    if (job.geometry.makes_dv)
        close_gradient(plan, part, all, ATTENTION_DV);
    if (stage == STAGE_DKDV)
        close_gradient(plan, part, all, ATTENTION_DK);
    if (job.geometry.adds_dq)
        add_dq_finish(plan, part, all->dq_sums);
    return true;
}

/* See attention_finish_dq. */
static buffer_id add_dq_sums(struct plan *plan, const struct problem *problem)
{
    const int64_t strips = attention_shape_of(problem)->heads * padded_head_dim(problem) / 16;
    const int64_t places = padded_tokens(attention_samples(problem, false));
    return plan_scratch(plan, "dq_sums", plain_tensor(F32, strips, 16 * places));
}

static bool add_backward(struct plan *plan, const struct part *part, struct error *error)
{
    struct materials all = {0};
    if (tuning_of(part)->backward == BACKWARD_SINGLE)
        all.dq_sums = add_dq_sums(plan, &part->problem);
    return open_backward(plan, part, &all, error) &&
           add_stage(plan, part, STAGE_DKDV, &all, error) &&
           add_stage(plan, part, STAGE_DV, &all, error) &&
           add_stage(plan, part, STAGE_DQ, &all, error);
}

static bool emit_forward(struct plan *plan, const struct part *part, struct error *error)
{
    return check_support(part, error) &&
           emit_on_whole_heads(plan, part, FORWARD, add_forward, error);
}

static bool emit_backward(struct plan *plan, const struct part *part, struct error *error)
{
    return emit_on_whole_heads(plan, part, BACKWARD, add_backward, error);
}

const struct variant attention_hopper = {
    .name = "hopper",
    .summary = "flash attention, persistent and warp-specialised, on TMA and wgmma",
    .tuning_keys = attention_tuning_keys,
    .runs_on = on_hopper,
    .complete_tuning = attention_complete_tuning,
    .is_worth_trying = attention_is_worth_trying,
    .emit = {[FORWARD] = emit_forward, [BACKWARD] = emit_backward},
};
