#include "ops/lm_loss/parts.h"
#include "ops/minor/minor.h"
#include "ops/softmax/rows.h"

static const struct key shape_keys[] = {
    KEY_SIZE(struct cross_entropy_shape, rows, "rows of logits"),
    KEY_SIZE(struct cross_entropy_shape, cols, "columns of logits"),
    KEY_SIZE(struct cross_entropy_shape, classes, "the first columns, which alone count"),
    {0},
};

static void describe_operands(const struct problem *problem, struct operand operands[MAX_OPERANDS])
{
    const struct cross_entropy_shape *shape = cross_entropy_shape_of(problem);
    operands[CROSS_ENTROPY_LOGITS] = (struct operand){
        .name = "logits", STATE, FORWARD, plain_tensor(BF16, shape->rows, shape->cols)};
    operands[CROSS_ENTROPY_LABELS] = labels_operand(shape->rows);
    operands[CROSS_ENTROPY_COUNT] = count_operand(INPUT);
    operands[CROSS_ENTROPY_LOSSES] = (struct operand){.name = "losses",
                                                      OUTPUT,
                                                      FORWARD,
                                                      plain_tensor(F32, 1, shape->rows),
                                                      .vector = true,
                                                      .strictness = 30};
}

static struct cost cost(const struct problem *problem)
{
    const struct cross_entropy_shape *shape = cross_entropy_shape_of(problem);
    return (struct cost){.bytes = (double)shape->rows * (4 * (double)shape->cols + 8)};
}

static struct logit_rows rows_of(const struct problem *problem)
{
    const struct cross_entropy_shape *shape = cross_entropy_shape_of(problem);
    return (struct logit_rows){shape->rows, shape->classes, shape->cols,
                               .recipe = {BY_HARDWARE, DIVIDE_RECIPROCAL}};
}

static bool add_launch(struct plan *plan, const struct part *part, const char *source,
                       struct launch launch)
{
    const struct cross_entropy_shape *shape = cross_entropy_shape_of(&part->problem);
    const struct argument arguments[] = {
        POINTER_ARGUMENT(part->buffers[CROSS_ENTROPY_LOGITS], 0),
        POINTER_ARGUMENT(part->buffers[CROSS_ENTROPY_LABELS], 0),
        POINTER_ARGUMENT(part->buffers[CROSS_ENTROPY_COUNT], 0),
        POINTER_ARGUMENT(part->buffers[CROSS_ENTROPY_LOSSES], 0),
        INT_ARGUMENT(shape->rows),
        INT_ARGUMENT(shape->cols),
        INT_ARGUMENT(shape->classes),
    };
    launch.kernel.source = source;
    launch_add_arguments(&launch, arguments, COUNT_OF(arguments));
    plan_launch(plan, &launch);
    return true;
}

static void complete_one_read(const struct problem *problem, const struct device *device,
                              void *tuning)
{
    spread_held_row(cross_entropy_shape_of(problem)->classes, device, tuning);
}

static bool emit_one_read(struct plan *plan, const struct part *part, struct error *error)
{
    const struct logit_rows rows = rows_of(&part->problem);
    const struct row_tuning *tuning = (const struct row_tuning *)&part->choice.tuning;
    return check_row_is_held(rows.length, &plan->device, tuning, "two_reads", error) &&
           add_launch(plan, part, "ops/lm_loss/one_read.cu",
                      held_rows_launch("cross_entropy_one_read", &rows, tuning));
}

static void complete_two_reads(const struct problem *problem, const struct device *device,
                               void *tuning)
{
    (void)device;
    spread_reread_row(cross_entropy_shape_of(problem)->classes, tuning);
}

static bool emit_two_reads(struct plan *plan, const struct part *part, struct error *error)
{
    (void)error;
    const struct logit_rows rows = rows_of(&part->problem);
    const struct row_tuning *tuning = (const struct row_tuning *)&part->choice.tuning;
    return add_launch(plan, part, "ops/lm_loss/two_reads.cu",
                      reread_rows_launch("cross_entropy_two_reads", &rows, tuning));
}

static const struct variant one_read = {
    .name = "one_read",
    .summary = "the row stays in the registers of a block or a cluster",
    .tuning_keys = (const struct key[]){ROW_THREADS_KEY, ROW_CLUSTER_KEY, {0}},
    .runs_on = on_any_gpu,
    .complete_tuning = complete_one_read,
    .emit = {[FORWARD] = emit_one_read},
};

static const struct variant two_reads = {
    .name = "two_reads",
    .summary = "reads the row for its maximum and its sum, and again for its gradient",
    .tuning_keys = (const struct key[]){ROW_THREADS_KEY, {0}},
    .runs_on = on_any_gpu,
    .complete_tuning = complete_two_reads,
    .emit = {[FORWARD] = emit_two_reads},
};

static const struct op cross_entropy_op = {
    .name = "cross_entropy",
    .summary = "each row's loss, and its logits' gradient in their place",
    .shape_keys = shape_keys,
    .recipe_keys = (const struct key[]){{0}},
    .precisions = {[PRECISION_BF16] = true},
    .passes = {[PASS_FWD] = true},
    .variants = (const struct variant *const[]){&one_read, &two_reads, &forward_reference, NULL},
    .describe_operands = describe_operands,
    .cost = cost,
    .reference = cross_entropy_reference,
    .reference_bytes = cross_entropy_reference_bytes,
    .check_limit = rounding_limit,
};

struct problem cross_entropy_problem(struct cross_entropy_shape shape)
{
    return MINOR_PROBLEM(cross_entropy_op, PASS_FWD, shape);
}
