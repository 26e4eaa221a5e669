#include "ops/linear/adapters.h"

#include "ops/linear/reduction.h"
#include "ops/regroup/regroup.h"

/* From lora_a[groups * rank,in] to A, in which each group has its padded rank of rows. */
static struct regroup_map map_of_a(const struct projection *projection)
{
    const int64_t groups = adapter_count(&projection->keys), rank = projection->keys.lora_rank;
    const int64_t padded = projection_padded_rank(projection);
    return (struct regroup_map){
        .from = {groups * rank, projection->in, .step.row = rank},
        .to = {groups * padded, projection->in, .step.row = padded},
        .blocks = groups,
        .block_rows = rank,
        .block_cols = projection->in,
    };
}

/* From lora_b to B, in which each adapter's rows have columns of their own. */
static struct regroup_map map_of_b(const struct projection *projection)
{
    const int64_t groups = adapter_count(&projection->keys), rank = projection->keys.lora_rank;
    const int64_t padded = projection_padded_rank(projection);
    struct regroup_map map = {
        .from = {.rows = projection_adapted_width(projection), .cols = rank},
        .to = {projection->out, groups * padded, .step.col = padded},
        .blocks = groups,
        .block_cols = rank,
    };
    for (int i = 0; projection->keys.members[0] && i < groups; ++i) {
        const struct adapter adapter = projection_adapter(projection, i);
        map.runs[i] = (struct regroup_run){adapter.first_row, adapter.first_col, adapter.width};
    }
    return map;
}

static bool moves_nothing(const struct regroup_map *map)
{
    return map->from.rows == map->to.rows && map->from.cols == map->to.cols;
}

static struct regroup_map reversed(struct regroup_map map)
{
    const struct regroup_side from = map.from;
    map.from = map.to;
    map.to = from;
    for (struct regroup_run *run = map.runs; run < map.runs + MAX_RUNS; ++run)
        *run = (struct regroup_run){run->to_row, run->from_row, run->rows};
    return map;
}

/* Returns the result, which is scratch if none is given, or none on failure. */
static buffer_id add_regroup(const struct projector *projector, const char *label,
                             struct regroup_shape shape, buffer_id source, buffer_id result)
{
    const struct part_request request = {
        .label = label,
        .problem = regroup_problem(shape),
        .buffers = {[REGROUP_SOURCE] = source, [REGROUP_RESULT] = result},
    };
    const struct part *part = layer_add_part(projector->layer, projector->scope, request);
    return part ? part->buffers[REGROUP_RESULT] : 0;
}

static bool arrange(const struct projector *projector, const char *label, struct regroup_map map,
                    enum projection_operand operand, buffer_id *arranged)
{
    const buffer_id given = projector->buffers[operand];
    if (!*arranged)
        *arranged = moves_nothing(&map) ? given
                                        : add_regroup(projector, label,
                                                      (struct regroup_shape){.map = map}, given, 0);
    return *arranged != 0;
}

static bool arrange_a(struct projector *projector)
{
    return arrange(projector, "pad_a", map_of_a(&projector->projection), PROJECTION_LORA_A,
                   &projector->lora_a);
}

static bool arrange_b(struct projector *projector)
{
    return arrange(projector, "spread_b", map_of_b(&projector->projection), PROJECTION_LORA_B,
                   &projector->lora_b);
}

static bool reduce_x(struct projector *projector)
{
    if (!arrange_a(projector))
        return false;
    const struct projection *projection = &projector->projection;
    const bool separate = layer_tuning_of(projector->layer)->lora_products == PRODUCTS_SEPARATE;
    const struct multiplication reduce = {
        .scope = projector->scope,
        .label = "reduce_x",
        .layout = LAYOUT_NT,
        .a = projector->x.plain,
        .b = projector->lora_a,
        .c = projector->reduced,
        .sections = separate ? adapter_count(&projection->keys) : 1,
        .alpha = projection_lora_scale(projection),
    };
    projector->reduced = layer_multiply(projector->layer, reduce);
    return projector->reduced != 0;
}

static bool reads_dy_once(const struct projector *projector)
{
    return layer_tuning_of(projector->layer)->lora_gradients == GRADIENTS_JOINT &&
           reduction_suits(&projector->projection);
}

/* These return dt, or none on failure. */
static buffer_id add_reduction(struct projector *projector)
{
    if (!projector->reduced && !reduce_x(projector))
        return 0;
    const struct part_request request = {
        .label = "reduce_dy_and_wgrad_b",
        .problem = reduction_problem(&projector->projection),
        .buffers = {[REDUCTION_DY] = projector->dy.plain,
                    [REDUCTION_T] = projector->reduced,
                    [REDUCTION_B] = projector->buffers[PROJECTION_LORA_B],
                    [REDUCTION_DB] = projector->buffers[PROJECTION_DLORA_B]},
    };
    const struct part *part = layer_add_part(projector->layer, projector->scope, request);
    return part ? part->buffers[REDUCTION_DT] : 0;
}

static buffer_id add_dt_product(struct projector *projector)
{
    if (!arrange_b(projector))
        return 0;
    const struct multiplication reduce = {
        .scope = projector->scope,
        .label = "reduce_dy",
        .layout = LAYOUT_NN,
        .a = projector->dy.plain,
        .b = projector->lora_b,
        .alpha = projection_lora_scale(&projector->projection),
    };
    return layer_multiply(projector->layer, reduce);
}

static bool reduce_dy(struct projector *projector)
{
    if (!projector->dreduced)
        projector->dreduced =
            reads_dy_once(projector) ? add_reduction(projector) : add_dt_product(projector);
    return projector->dreduced != 0;
}

static bool has_adapters(const struct projector *projector)
{
    return projector->projection.keys.lora_rank > 0;
}

bool adapters_add_saved(struct projector *projector)
{
    return !has_adapters(projector) || reduce_x(projector);
}

bool adapters_join_forward(struct projector *projector, struct multiplication *forward)
{
    if (has_adapters(projector) &&
        !(arrange_a(projector) && arrange_b(projector) && reduce_x(projector)))
        return false;
    forward->adapter_a = projector->reduced;
    forward->adapter_b = projector->lora_b;
    return true;
}

bool adapters_join_dgrad(struct projector *projector, struct multiplication *dgrad)
{
    if (has_adapters(projector) && !(arrange_a(projector) && reduce_dy(projector)))
        return false;
    dgrad->adapter_a = projector->dreduced;
    dgrad->adapter_b = projector->lora_a;
    return true;
}

/* `wgrad` gives the gradient of the arranged matrix, and `map` is how that was arranged. */
static bool add_gradient(const struct projector *projector, struct multiplication wgrad,
                         const char *gather_label, struct regroup_map map)
{
    wgrad.scope = projector->scope;
    wgrad.layout = LAYOUT_TN;
    if (moves_nothing(&map))
        return layer_multiply(projector->layer, wgrad);

    const buffer_id gradient = wgrad.c;
    wgrad.c = 0;
    const buffer_id arranged = layer_multiply(projector->layer, wgrad);
    const struct regroup_shape gather = {reversed(map), projector->projection.keys.accumulate};
    return arranged && add_regroup(projector, gather_label, gather, arranged, gradient);
}

bool adapters_add_gradients(struct projector *projector)
{
    if (!has_adapters(projector))
        return true;
    if ((!projector->reduced && !reduce_x(projector)) || !reduce_dy(projector))
        return false;

    const struct multiplication of_b = {
        .label = "wgrad_b",
        .a = projector->dy.plain,
        .b = projector->reduced,
        .c = projector->buffers[PROJECTION_DLORA_B],
    };
    const struct multiplication of_a = {
        .label = "wgrad_a",
        .a = projector->dreduced,
        .b = projector->x.plain,
        .c = projector->buffers[PROJECTION_DLORA_A],
    };
    return (reads_dy_once(projector) ||
            add_gradient(projector, of_b, "gather_db", map_of_b(&projector->projection))) &&
           add_gradient(projector, of_a, "gather_da", map_of_a(&projector->projection));
}
