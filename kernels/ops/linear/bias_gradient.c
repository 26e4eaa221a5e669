#include "ops/linear/bias_gradient.h"

#include "ops/minor/minor.h"
#include "ops/quantize/outlet.h"

enum { THREADS = 256, COLS_PER_BLOCK = 256, ROWS_PER_BLOCK = 256 };

static const struct key shape_keys[] = {
    KEY_SIZE(struct bias_gradient_shape, rows, "rows of dy"),
    KEY_SIZE(struct bias_gradient_shape, cols, "columns of dy"),
    {0},
};

static const struct bias_gradient_shape *shape_of(const struct problem *problem)
{
    return (const struct bias_gradient_shape *)&problem->shape;
}

static void describe_operands(const struct problem *problem, struct operand operands[MAX_OPERANDS])
{
    const struct bias_gradient_shape *shape = shape_of(problem);
    operands[BIAS_GRADIENT_DY] = (struct operand){
        .name = "dy", INPUT, FORWARD, plain_tensor(BF16, shape->rows, shape->cols), GRADIENT};
    operands[BIAS_GRADIENT_DB] = (struct operand){
        .name = "db", OUTPUT, FORWARD, plain_tensor(BF16, 1, shape->cols), .vector = true};
}

static struct cost cost(const struct problem *problem)
{
    const struct bias_gradient_shape *shape = shape_of(problem);
    return (struct cost){.bytes = 2 * (double)(shape->rows + 1) * (double)shape->cols};
}

static double check_limit(const struct problem *problem)
{
    (void)problem;
    return 0.0045; /* rounding to bf16 */
}

/* Sums of bands of rows, then the sum of those: no atomics, so every run gives the same bits. */
static bool emit_forward(struct plan *plan, const struct part *part, struct error *error)
{
    (void)error;
    const struct bias_gradient_shape *shape = shape_of(&part->problem);
    const int64_t bands = ceil_div(shape->rows, ROWS_PER_BLOCK);
    const buffer_id sums = plan_scratch(plan, "sums", plain_tensor(F32, bands, shape->cols));

    const struct launch launch = {
        .kernel = {.source = "ops/linear/bias_gradient.cu",
                   .entry = "bias_gradient_bands",
                   .macros = {{"ST_THREADS", THREADS},
                              {"ST_COLS_PER_BLOCK", COLS_PER_BLOCK},
                              {"ST_ROWS_PER_BLOCK", ROWS_PER_BLOCK},
                              {"ST_ALIGNED", shape->cols % 8 == 0}}},
        .blocks = bands * ceil_div(shape->cols, COLS_PER_BLOCK),
        .threads = THREADS,
        .arguments = {VIEW_ARGUMENT(part->buffers[BIAS_GRADIENT_DY]), VIEW_ARGUMENT(sums)},
    };
    plan_launch(plan, &launch);
    add_sum_of_bands(plan, sums, part->buffers[BIAS_GRADIENT_DB]);
    return true;
}

static const struct variant on_gpu = {
    .name = "banded",
    .summary = "sums of bands of rows, then their sum",
    .runs_on = on_any_gpu,
    .emit = {[FORWARD] = emit_forward},
};

static const struct op bias_gradient_op = {
    .name = "bias_gradient",
    .summary = "the sum of a gradient's rows",
    .shape_keys = shape_keys,
    .describe_operands = describe_operands,
    .cost = cost,
    .reference = bias_gradient_reference,
    .check_limit = check_limit,
    FORWARD_OP_FIELDS(on_gpu),
};

struct problem bias_gradient_problem(struct bias_gradient_shape shape)
{
    return MINOR_PROBLEM(bias_gradient_op, PASS_FWD, shape);
}
