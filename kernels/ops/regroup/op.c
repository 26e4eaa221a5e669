#include "ops/minor/minor.h"
#include "ops/regroup/regroup.h"

enum { THREADS = 256 };

#define MAP_KEY(field, help) KEY_RANGE(struct regroup_map, field, help, 0, INT32_MAX)
#define RUN_KEY(field, help) KEY_RANGE(struct regroup_map, field, help, 0, INT32_MAX, .preset = "0")
#define RUN_KEYS(i)                                                                                \
    RUN_KEY(runs[i].from_row, "the block's first in the source"),                                  \
        RUN_KEY(runs[i].to_row, "the block's first in the result"),                                \
        RUN_KEY(runs[i].rows, "of the block")

static const struct key shape_keys[] = {
    MAP_KEY(from.rows, "of the matrix"),
    MAP_KEY(from.cols, "of the matrix"),
    MAP_KEY(from.step.row, "from one block to the next"),
    MAP_KEY(from.step.col, "from one block to the next"),
    MAP_KEY(from.half_step.row, "from one half to the other"),
    MAP_KEY(from.half_step.col, "from one half to the other"),
    MAP_KEY(to.rows, "of the matrix"),
    MAP_KEY(to.cols, "of the matrix"),
    MAP_KEY(to.step.row, "from one block to the next"),
    MAP_KEY(to.step.col, "from one block to the next"),
    MAP_KEY(to.half_step.row, "from one half to the other"),
    MAP_KEY(to.half_step.col, "from one half to the other"),
    MAP_KEY(origin.row, "of the source's first block"),
    MAP_KEY(origin.col, "of the source's first block"),
    MAP_KEY(blocks, "how many there are"),
    MAP_KEY(halves, "of each block"),
    MAP_KEY(block_rows, "of each half; 0 shares out the rows"),
    MAP_KEY(block_cols, "of each half"),
    RUN_KEYS(0),
    RUN_KEYS(1),
    RUN_KEYS(2),
    RUN_KEYS(3),
    KEY_FLAG(struct regroup_shape, accumulate, "add into an f32 result", .preset = "false"),
    {0},
};

static void describe_operands(const struct problem *problem, struct operand operands[MAX_OPERANDS])
{
    const struct regroup_shape *shape = regroup_shape_of(problem);
    const struct regroup_side *from = &shape->map.from, *to = &shape->map.to;
    operands[REGROUP_SOURCE] = (struct operand){
        .name = "source", INPUT, FORWARD, plain_tensor(BF16, from->rows, from->cols)};
    operands[REGROUP_RESULT] = (struct operand){
        .name = "result",
        .kind = shape->accumulate ? STATE : OUTPUT,
        .phase = FORWARD,
        .tensor = plain_tensor(shape->accumulate ? F32 : BF16, to->rows, to->cols),
        .accumulates = shape->accumulate,
    };
}

static struct cost cost(const struct problem *problem)
{
    const struct regroup_shape *shape = regroup_shape_of(problem);
    const double elements = (double)shape->map.to.rows * (double)shape->map.to.cols;
    return (struct cost){.bytes = elements * (shape->accumulate ? 10 : 4)};
}

static bool emit_forward(struct plan *plan, const struct part *part, struct error *error)
{
    (void)error;
    const struct regroup_map *map = &regroup_shape_of(&part->problem)->map;
    const struct launch launch = {
        .kernel = {.source = "ops/regroup/regroup.cu", .entry = "regroup"},
        .blocks = ceil_div(map->to.rows * map->to.cols, THREADS),
        .threads = THREADS,
        .arguments =
            {
                VIEW_ARGUMENT(part->buffers[REGROUP_SOURCE]),
                VIEW_ARGUMENT(part->buffers[REGROUP_RESULT]),
                STRUCT_ARGUMENT(map->from),
                STRUCT_ARGUMENT(map->to),
                STRUCT_ARGUMENT(map->origin),
                LONG_ARGUMENT(map->blocks),
                LONG_ARGUMENT(map->halves),
                LONG_ARGUMENT(map->block_rows),
                LONG_ARGUMENT(map->block_cols),
                STRUCT_ARGUMENT(map->runs[0]),
                STRUCT_ARGUMENT(map->runs[1]),
                STRUCT_ARGUMENT(map->runs[2]),
                STRUCT_ARGUMENT(map->runs[3]),
            },
    };
    plan_launch(plan, &launch);
    return true;
}

static const struct variant on_gpu = {
    .name = "gather",
    .summary = "a thread for each element of the result",
    .runs_on = on_any_gpu,
    .emit = {[FORWARD] = emit_forward},
};

static const struct op regroup_op = {
    .name = "regroup",
    .summary = "blocks of one matrix, copied to other places in another",
    .shape_keys = shape_keys,
    .describe_operands = describe_operands,
    .cost = cost,
    .reference = regroup_reference,
    .check_limit = exact_limit,
    FORWARD_OP_FIELDS(on_gpu),
};

struct problem regroup_problem(struct regroup_shape shape)
{
    shape.map.blocks = larger(shape.map.blocks, 1);
    shape.map.halves = larger(shape.map.halves, 1);
    return MINOR_PROBLEM(regroup_op, PASS_FWD, shape);
}
