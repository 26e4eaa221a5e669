/* delta_net on a GPU's tensor cores: its tunings, its scratch and its launches. */
#include <inttypes.h>

#include "ops/delta_net/chunks.h"
#include "ops/delta_net/delta_net.h"
#include "ops/quantize/outlet.h"

enum { WIDEST_HEAD = 128, CHANNELS_OF_WARP = 16 };

struct tuning {
    int64_t warps, stages;
};

static bool has_backward(const struct problem *problem)
{
    return problem->pass != PASS_FWD;
}

static const struct key tuning_keys[] = {
    KEY_CHOICE(struct tuning, warps, "of a scan's block, each with 16 value channels", 1, 2, 4, 8),
    KEY_RANGE(struct tuning, stages, "slices in flight to the gradients' kernel", 1, 4,
              .applies = has_backward),
    {0},
};

static int width_of(const struct problem *problem)
{
    return padded_head_dim(delta_geometry_of(problem));
}

static int64_t scan_blocks(const struct problem *problem, int64_t warps)
{
    const struct delta_geometry geometry = delta_geometry_of(problem);
    return (int64_t)geometry.samples.count * geometry.value_heads * width_of(problem) /
           (CHANNELS_OF_WARP * warps);
}

/* A scan's warps share their loads, so a block takes as many as still leave most SMs one. */
static void complete_tuning(const struct problem *problem, const struct device *device,
                            void *settings)
{
    struct tuning *tuning = settings;
    const int width = width_of(problem);
    if (!tuning->warps) {
        tuning->warps = width / CHANNELS_OF_WARP;
        while (tuning->warps > 2 &&
               (scan_shared_bytes(width, (int)tuning->warps) > device->shared_bytes ||
                2 * scan_blocks(problem, tuning->warps) <= device->multiprocessors))
            tuning->warps /= 2;
    }
    if (!tuning->stages && has_backward(problem)) {
        tuning->stages = width / SLICE;
        while (tuning->stages > 1 &&
               gradient_shared_bytes(width, (int)tuning->stages) > device->shared_bytes)
            --tuning->stages;
    }
}

/* One phase's launches, and the scratch that passes between them. */
struct job {
    struct plan *plan;
    const struct part *part;
    const struct tuning *tuning;
    struct delta_geometry geometry;
    int width;
    int64_t slots, units; /* a unit is a slot of one value head */
    buffer_id heads, gates, triangles, outputs, updates, states;
    buffer_id doutputs, dqueries, dkeys, dvalues, dstates;
};

#define OPERAND(name) VIEW_ARGUMENT(job->part->buffers[DELTA_##name])
#define VECTOR(name) POINTER_ARGUMENT(job->part->buffers[DELTA_##name], 0)
#define SCRATCH(name) VIEW_ARGUMENT(job->name)
#define GATES POINTER_ARGUMENT(job->gates, 0)
#define LAUNCH(launch, ...)                                                                        \
    add_launch(job, launch, (const struct argument[]){__VA_ARGS__},                                \
               COUNT_OF(((const struct argument[]){__VA_ARGS__})))

static void add_launch(const struct job *job, struct launch launch,
                       const struct argument *arguments, int count)
{
    const struct argument first[] = {STRUCT_ARGUMENT(job->geometry), VECTOR(CU_SEQLENS)};
    kernel_add_macros(&launch.kernel, &(struct macro){"ST_WIDTH", job->width}, 1);
    launch_add_arguments(&launch, first, COUNT_OF(first));
    launch_add_arguments(&launch, arguments, count);
    plan_launch(job->plan, &launch);
}

static struct launch walk(const struct job *job, const char *source, const char *entry, int heads)
{
    const struct delta_geometry *geometry = &job->geometry;
    const bool aligned = geometry->head_dim % 8 == 0 && geometry->value_heads % 4 == 0;
    return (struct launch){
        .kernel = {.source = source,
                   .entry = entry,
                   .macros = {{"ST_ALIGNED", aligned},
                              {"ST_TRAINS", !delta_net_shape_of(&job->part->problem)->frozen}}},
        .blocks = job->slots * ceil_div((int64_t)heads * job->width / 8, WALK_THREADS),
        .threads = WALK_THREADS,
    };
}

static struct launch convolution(const struct job *job, const char *entry)
{
    const struct delta_geometry geometry = job->geometry;
    struct launch launch = walk(job, "ops/delta_net/convolve.cu", entry, convolved_heads(geometry));
    kernel_add_macros(&launch.kernel,
                      &(struct macro){"ST_GROUP", geometry.value_heads / geometry.key_heads}, 1);
    return launch;
}

static struct launch gating(const struct job *job, const char *entry)
{
    return walk(job, "ops/delta_net/gate.cu", entry, job->geometry.value_heads);
}

static struct launch scan(const struct job *job, const char *entry)
{
    const int warps = (int)job->tuning->warps;
    return (struct launch){
        .kernel = {.source = "ops/delta_net/scan.cu",
                   .entry = entry,
                   .macros = {{"ST_WARPS", warps}}},
        .blocks = scan_blocks(&job->part->problem, warps),
        .threads = 32 * warps,
        .shared_bytes = scan_shared_bytes(job->width, warps),
    };
}

static buffer_id by_token(const struct job *job, const char *name, int64_t heads)
{
    return plan_scratch(job->plan, name,
                        plain_tensor(BF16, job->geometry.samples.tokens, heads * job->width));
}

/* A square for each unit. */
static buffer_id by_unit(const struct job *job, const char *name, int64_t side)
{
    return plan_scratch(job->plan, name, plain_tensor(BF16, job->units * side, side));
}

/* Partial sums of a parameter's gradient, if it has one. */
static struct banded_sum bands_for(const struct job *job, enum delta_net_operand gradient,
                                   const char *name, int64_t bands)
{
    const struct tensor sums = job->part->operands[gradient].tensor;
    if (!job->part->buffers[gradient])
        return (struct banded_sum){0};
    return (struct banded_sum){
        plan_scratch(job->plan, name, plain_tensor(F32, bands, sums.rows * sums.cols)),
        job->part->buffers[gradient]};
}

static void add_sums(const struct job *job, struct banded_sum first, struct banded_sum second)
{
    if (first.sums)
        add_two_sums_of_bands(job->plan, first, second);
}

static bool open_job(struct plan *plan, const struct part *part, struct job *job,
                     struct error *error)
{
    const struct delta_geometry geometry = delta_geometry_of(&part->problem);
    *job = (struct job){
        .plan = plan,
        .part = part,
        .tuning = (const struct tuning *)&part->choice.tuning,
        .geometry = geometry,
        .width = width_of(&part->problem),
        .slots = slot_count(geometry.samples),
        .units = slot_count(geometry.samples) * geometry.value_heads,
    };
    if (geometry.head_dim > WIDEST_HEAD)
        return fail(error, UNSUPPORTED,
                    "the state of a head_dim above %d does not fit in registers", WIDEST_HEAD);
    if (job->slots > INT32_MAX / CHUNK)
        return fail(error, UNSUPPORTED, "%" PRId64 " chunks are too many", job->slots);
    return job->tuning->warps * CHANNELS_OF_WARP <= job->width ||
           fail(error, UNSUPPORTED, "head_dim=%d has no work for %" PRId64 " warps",
                geometry.head_dim, job->tuning->warps);
}

/* From x to o. */
static void add_delta_rule(struct job *job, enum delta_net_operand o)
{
    job->outputs = job->part->buffers[o];
    job->heads = by_token(job, "heads", convolved_heads(job->geometry));
    LAUNCH(convolution(job, "delta_convolve"), OPERAND(X), VECTOR(CONV), SCRATCH(heads));

    job->gates = plan_scratch(job->plan, "gates",
                              plain_tensor(F32, job->units, sizeof(struct gates) / sizeof(float)));
    job->triangles = by_unit(job, "triangles", CHUNK);
    const struct launch solve = {
        .kernel = {.source = "ops/delta_net/solve.cu", .entry = "delta_solve"},
        .blocks = job->units,
        .threads = SOLVE_THREADS,
    };
    LAUNCH(solve, OPERAND(X), VECTOR(A_LOG), VECTOR(DT_BIAS), SCRATCH(heads), GATES,
           SCRATCH(triangles));

    LAUNCH(scan(job, "delta_scan"), SCRATCH(heads), SCRATCH(triangles), GATES, SCRATCH(outputs),
           SCRATCH(updates), SCRATCH(states));
}

static bool emit_forward(struct plan *plan, const struct part *part, struct error *error)
{
    struct job job[1];
    if (!open_job(plan, part, job, error))
        return false;
    add_delta_rule(job, DELTA_O);
    LAUNCH(gating(job, "delta_gate"), OPERAND(X), VECTOR(GAMMA), SCRATCH(outputs), OPERAND(Y));
    return true;
}

static void add_gate_backward(struct job *job)
{
    const struct launch launch = gating(job, "delta_gate_back");
    const struct banded_sum dgamma = bands_for(job, DELTA_DGAMMA, "dgamma_bands", launch.blocks);
    job->doutputs = by_token(job, "doutputs", job->geometry.value_heads);
    LAUNCH(launch, OPERAND(X), VECTOR(GAMMA), SCRATCH(outputs), OPERAND(DY), SCRATCH(doutputs),
           OPERAND(DX), VIEW_ARGUMENT(dgamma.bands));
    add_sums(job, dgamma, (struct banded_sum){0});
}

static void add_delta_rule_backward(struct job *job)
{
    job->dvalues = by_token(job, "dvalues", job->geometry.value_heads);
    job->dstates = by_unit(job, "dstates", job->width);
    LAUNCH(scan(job, "delta_scan_back"), SCRATCH(heads), SCRATCH(triangles), GATES,
           SCRATCH(doutputs), SCRATCH(dvalues), SCRATCH(dstates));

    job->dqueries = by_token(job, "dqueries", job->geometry.value_heads);
    job->dkeys = by_token(job, "dkeys", job->geometry.value_heads);
    const struct banded_sum da_log = bands_for(job, DELTA_DA_LOG, "da_log_bands", job->slots);
    const struct banded_sum dbias = bands_for(job, DELTA_DDT_BIAS, "ddt_bias_bands", job->slots);
    const struct launch gradients = {
        .kernel = {.source = "ops/delta_net/gradients.cu",
                   .entry = "delta_gradients",
                   .macros = {{"ST_STAGES", job->tuning->stages}}},
        .blocks = job->units,
        .threads = GRADIENT_THREADS,
        .shared_bytes = gradient_shared_bytes(job->width, (int)job->tuning->stages),
    };
    LAUNCH(gradients, OPERAND(X), VECTOR(A_LOG), VECTOR(DT_BIAS), SCRATCH(heads), GATES,
           SCRATCH(doutputs), SCRATCH(dvalues), SCRATCH(updates), SCRATCH(states), SCRATCH(dstates),
           SCRATCH(dqueries), SCRATCH(dkeys), OPERAND(DX), POINTER_ARGUMENT(da_log.bands, 0),
           POINTER_ARGUMENT(dbias.bands, 0));
    add_sums(job, da_log, dbias);
}

static void add_convolution_backward(const struct job *job)
{
    const struct banded_sum dconv = bands_for(job, DELTA_DCONV, "dconv_bands", job->slots);
    LAUNCH(convolution(job, "delta_convolve_back"), OPERAND(X), VECTOR(CONV), SCRATCH(dqueries),
           SCRATCH(dkeys), SCRATCH(dvalues), OPERAND(DX), VIEW_ARGUMENT(dconv.bands));
    add_sums(job, dconv, (struct banded_sum){0});
}

static bool emit_backward(struct plan *plan, const struct part *part, struct error *error)
{
    struct job job;
    if (!open_job(plan, part, &job, error))
        return false;
    job.updates = by_token(&job, "updates", job.geometry.value_heads);
    job.states = by_unit(&job, "states", job.width);
    add_delta_rule(&job, DELTA_O_AGAIN);
    add_gate_backward(&job);
    add_delta_rule_backward(&job);
    add_convolution_backward(&job);
    return true;
}

const struct variant delta_net_chunked = {
    .name = "chunked",
    .summary = "chunks of 64 tokens on mma.sync, with the state in registers",
    .tuning_keys = tuning_keys,
    .runs_on = on_any_gpu,
    .complete_tuning = complete_tuning,
    .emit = {[FORWARD] = emit_forward, [BACKWARD] = emit_backward},
};
