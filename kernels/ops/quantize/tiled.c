/* The GPU quantizer: a producer whose matrix is x, and which kernels it needs. */
#include "ops/quantize/tiled.h"

#include "ops/quantize/outlet.h"

static struct outlet outlet_for(const struct part *part)
{
    return (struct outlet){.delivery = DELIVER_PACKED,
                           .plain = part->operands[QUANTIZE_X].tensor,
                           .quantizer = part->problem};
}

static struct launch launch_for(const struct problem *problem, const char *entry)
{
    const struct quantize_shape *shape = quantize_shape_of(problem);
    return (struct launch){
        .kernel = {.source = "ops/quantize/tiled.cu",
                   .entry = entry,
                   .exact_math = true,
                   .macros = {{"ST_INTERLEAVED", shape->interleaved},
                              {"ST_ALIGNED", shape->cols % 8 == 0}}},
        .blocks = tile_count(shape->rows, shape->cols),
        .threads = QUANTIZE_THREADS,
    };
}

/* For each thread of a single cluster. */
static int64_t strips_each(const struct problem *problem, const struct device *device)
{
    const struct quantize_shape *shape = quantize_shape_of(problem);
    return ceil_div(shape->rows * padded_strips(shape->cols),
                    (int64_t)largest_cluster(device) * SMALL_THREADS);
}

/* Whether small.cu can do the work of both passes. It knows nothing that spans rows but the amax.
 */
static bool is_small(const struct problem *problem, const struct device *device)
{
    const struct quantize_shape *shape = quantize_shape_of(problem);
    return quantize_needs_amax_pass(problem) && !shape->transposed && !shape->sums &&
           !recipe_of(problem)->weight_2d && strips_each(problem, device) <= SMALL_MOST_STRIPS;
}

static struct launch small_launch(const struct problem *problem, const struct device *device)
{
    const int cluster = largest_cluster(device);
    return (struct launch){
        .kernel = {.source = "ops/quantize/small.cu",
                   .entry = "quantize_small",
                   .exact_math = true,
                   .macros = {{"ST_CLUSTER", cluster},
                              {"ST_STRIPS", strips_each(problem, device)},
                              {"ST_ALIGNED", quantize_shape_of(problem)->cols % 8 == 0}}},
        .blocks = cluster,
        .threads = SMALL_THREADS,
        .cluster = cluster,
    };
}

static bool emit_setup(struct plan *plan, const struct part *part, struct error *error)
{
    (void)error;
    const struct problem *problem = &part->problem;
    const struct outlet outlet = outlet_for(part);
    if (!with_delayed_scaling(problem) || quantize_shape_of(problem)->intermediate)
        outlet_add_setup(plan, part, &outlet);
    else
        outlet_add_measured_setup(plan, part, &outlet, launch_for(problem, "quantize_amax"));
    return true;
}

static bool emit_forward(struct plan *plan, const struct part *part, struct error *error)
{
    (void)error;
    const struct problem *problem = &part->problem;
    const struct quantize_shape *shape = quantize_shape_of(problem);
    const struct outlet outlet = outlet_for(part);
    const struct launch passes[] = {launch_for(problem, "quantize_amax"),
                                    launch_for(problem, "quantize_cast")};
    if (is_small(problem, &plan->device)) {
        outlet_add_producer(plan, part, &outlet, small_launch(problem, &plan->device));
    } else if (quantize_needs_amax_pass(problem)) {
        outlet_add_passes(plan, part, &outlet, passes, COUNT_OF(passes));
    } else if (recipe_of(problem)->scaling == SCALING_ROW && !shape->measured) {
        struct launch by_rows = launch_for(problem, "quantize_rows");
        by_rows.blocks = ceil_div(shape->rows, rows_per_block(shape->cols));
        outlet_add_producer(plan, part, &outlet, by_rows);
    } else {
        outlet_add_producer(plan, part, &outlet, passes[1]);
    }
    return true;
}

const struct variant quantize_tiled = {
    .name = "tiled",
    .summary = "128x128 tiles, read once for both copies",
    .runs_on = on_any_gpu,
    .emit = {[SETUP] = emit_setup, [FORWARD] = emit_forward},
};
