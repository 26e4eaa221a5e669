/* An outlet on a GPU: what its producers are told, and the chores around them. */
#include "ops/quantize/outlet.h"
#include "ops/quantize/tiled.h"

/* An outlet at work in one phase. */
struct job {
    const struct part *part;
    const struct outlet *outlet;
    const buffer_id *buffers; /* by `enum quantize_operand` */
    buffer_id amaxes, band_sums;
};

static struct job job_for(const struct part *part, const struct outlet *outlet)
{
    const buffer_id *buffers = part->buffers + outlet->first_operand;
    return (struct job){part, outlet, buffers, .amaxes = buffers[QUANTIZE_AMAXES]};
}

/* A plain outlet's quantizer is all zeros, which says no to everything. */
static void add_macros(struct kernel *kernel, const struct outlet *outlet)
{
    const struct problem *quantizer = &outlet->quantizer;
    const struct quantize_shape *shape = quantize_shape_of(quantizer);
    const struct format format = quantize_copy(quantizer, STRAIGHT).format;
    const struct macro macros[] = {
        {"ST_DELIVERY", outlet->delivery},
        {"ST_ELEMENT", format.element},
        {"ST_BLOCKING", format.blocking},
        {"ST_STRAIGHT", shape->straight},
        {"ST_TRANSPOSED", shape->transposed},
        {"ST_ROTATE_STRAIGHT", quantize_rotates(quantizer, STRAIGHT)},
        {"ST_ROTATE_TRANSPOSED", quantize_rotates(quantizer, TRANSPOSED)},
        {"ST_DITHER_STRAIGHT", quantize_dithers(quantizer, STRAIGHT)},
        {"ST_DITHER_TRANSPOSED", quantize_dithers(quantizer, TRANSPOSED)},
        {"ST_SQUARE", recipe_of(quantizer)->weight_2d},
        {"ST_DELAYED", with_delayed_scaling(quantizer)},
        {"ST_SUMS", shape->sums},
    };
    kernel_add_macros(kernel, macros, COUNT_OF(macros));
}

static void add_pass(struct plan *plan, const struct job *job, struct launch launch, bool priming)
{
    const struct argument arguments[] = {
        INT_ARGUMENT(job->outlet->plain.rows),
        INT_ARGUMENT(job->outlet->plain.cols),
        VIEW_ARGUMENT(job->buffers[QUANTIZE_X]),
        VIEW_ARGUMENT(job->buffers[QUANTIZE_Q]),
        VIEW_ARGUMENT(job->buffers[QUANTIZE_Q_T]),
        POINTER_ARGUMENT(job->amaxes, 0),
        POINTER_ARGUMENT(job->buffers[QUANTIZE_STEP], 0),
        VIEW_ARGUMENT(job->buffers[QUANTIZE_AMAX_HISTORY]),
        VIEW_ARGUMENT(job->band_sums),
        LONG_ARGUMENT(job->part->identity),
        INT_ARGUMENT(recipe_of(&job->outlet->quantizer)->margin),
        INT_ARGUMENT(priming),
    };
    add_macros(&launch.kernel, job->outlet);
    launch_add_arguments(&launch, arguments, COUNT_OF(arguments));
    plan_launch(plan, &launch);
}

#define ADD_CHORE(name, block_count, ...)                                                          \
    plan_launch(                                                                                   \
        plan,                                                                                      \
        &(struct launch){                                                                          \
            .kernel = {.source = "ops/quantize/chores.cu", .entry = (name), .exact_math = true},   \
            .blocks = (block_count),                                                               \
            .threads = QUANTIZE_THREADS,                                                           \
            .arguments = {__VA_ARGS__},                                                            \
        })

void add_two_sums_of_bands(struct plan *plan, struct banded_sum first, struct banded_sum second)
{
    const int64_t blocks_each = ceil_div(plan->buffers[first.bands].tensor.cols, 32);
    ADD_CHORE("sum_bands", second.sums ? 2 * blocks_each : blocks_each, VIEW_ARGUMENT(first.bands),
              POINTER_ARGUMENT(first.sums, 0), POINTER_ARGUMENT(second.bands, 0),
              POINTER_ARGUMENT(second.sums, 0));
}

void add_sum_of_bands(struct plan *plan, buffer_id bands, buffer_id sums)
{
    add_two_sums_of_bands(plan, (struct banded_sum){bands, sums}, (struct banded_sum){0});
}

static void add_start(struct plan *plan, const struct job *job, buffer_id first_amaxes)
{
    if (job->buffers[QUANTIZE_STEP])
        ADD_CHORE("quantize_start", 1, POINTER_ARGUMENT(job->buffers[QUANTIZE_STEP], 0),
                  LONG_ARGUMENT(job->part->seed),
                  VIEW_ARGUMENT(job->buffers[QUANTIZE_AMAX_HISTORY]),
                  POINTER_ARGUMENT(first_amaxes, 0));
}

void outlet_add_setup(struct plan *plan, const struct part *part, const struct outlet *outlet)
{
    const struct job job = job_for(part, outlet);
    add_start(plan, &job, 0);
}

void outlet_add_measured_setup(struct plan *plan, const struct part *part,
                               const struct outlet *outlet, struct launch measurer)
{
    /* Only x, since the rest have yet to be written. */
    const buffer_id x[QUANTIZE_OPERAND_COUNT] = {part->buffers[outlet->first_operand]};
    const struct job job = job_for(part, outlet);
    const struct job measuring = {
        part, outlet, x, .amaxes = plan_scratch(plan, "amax", quantize_amaxes(&outlet->quantizer))};
    ADD_CHORE("quantize_clear", 1, POINTER_ARGUMENT(0, 0), VIEW_ARGUMENT(measuring.amaxes));
    add_pass(plan, &measuring, measurer, false);
    add_start(plan, &job, measuring.amaxes);
}

static void begin_delayed_step(struct plan *plan, const struct job *job, struct launch producer)
{
    const struct problem *quantizer = &job->outlet->quantizer;
    if (quantize_shape_of(quantizer)->intermediate)
        add_pass(plan, job, producer, true);
    ADD_CHORE("quantize_advance", 1, POINTER_ARGUMENT(job->buffers[QUANTIZE_STEP], 0),
              VIEW_ARGUMENT(job->buffers[QUANTIZE_AMAX_HISTORY]), POINTER_ARGUMENT(job->amaxes, 0),
              VIEW_ARGUMENT(job->buffers[QUANTIZE_Q]), VIEW_ARGUMENT(job->buffers[QUANTIZE_Q_T]),
              INT_ARGUMENT(recipe_of(quantizer)->margin));
}

void outlet_add_passes(struct plan *plan, const struct part *part, const struct outlet *outlet,
                       const struct launch *passes, int count)
{
    const struct problem *quantizer = &outlet->quantizer;
    const bool delayed = with_delayed_scaling(quantizer);
    const bool measures = count > 1 || outlet->delivery == DELIVER_MEASURED;
    struct job job = job_for(part, outlet);
    if (!job.amaxes && (measures || delayed))
        job.amaxes = plan_scratch(plan, "amax", quantize_amaxes(quantizer));
    if (job.buffers[QUANTIZE_SUMS]) {
        const int64_t bands = ceil_div(outlet->plain.rows, SUM_BAND_ROWS);
        job.band_sums =
            plan_scratch(plan, "band_sums", plain_tensor(F32, bands, outlet->plain.cols));
    }

    if (delayed)
        begin_delayed_step(plan, &job, passes[count - 1]);
    else if (measures || job.buffers[QUANTIZE_STEP])
        ADD_CHORE("quantize_clear", 1, POINTER_ARGUMENT(job.buffers[QUANTIZE_STEP], 0),
                  VIEW_ARGUMENT(measures ? job.amaxes : 0));
    for (int i = 0; i < count; ++i)
        add_pass(plan, &job, passes[i], false);
    if (job.band_sums)
        add_sum_of_bands(plan, job.band_sums, job.buffers[QUANTIZE_SUMS]);
    plan->emulated |=
        outlet_packs(outlet) &&
        !packs_natively(&plan->device, quantize_copy(quantizer, STRAIGHT).format.element);
}

void outlet_add_producer(struct plan *plan, const struct part *part, const struct outlet *outlet,
                         struct launch producer)
{
    outlet_add_passes(plan, part, outlet, &producer, 1);
}
