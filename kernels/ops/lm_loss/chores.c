#include "ops/lm_loss/parts.h"
#include "ops/minor/minor.h"

enum { THREADS = 1024, SUMS_PER_THREAD = 8 };

/* Each is also its kernel's entry. */
static const char *const chore_names[] = {"count_labels", "average_losses", "clear_sums",
                                          "round_sums", NULL};

static const struct key shape_keys[] = {
    KEY_WORD(struct chore_shape, chore, "what is to be done", chore_names),
    KEY_SIZE(struct chore_shape, rows, "rows of the larger operand"),
    KEY_SIZE(struct chore_shape, cols, "columns of the larger operand"),
    {0},
};

static struct operand source(struct tensor tensor)
{
    return (struct operand){.name = "source", INPUT, FORWARD, tensor};
}

static struct operand result(struct tensor tensor)
{
    return (struct operand){.name = "result", OUTPUT, FORWARD, tensor};
}

static void describe_operands(const struct problem *problem, struct operand operands[MAX_OPERANDS])
{
    const struct chore_shape *shape = chore_shape_of(problem);
    const struct tensor floats = plain_tensor(F32, shape->rows, shape->cols);
    switch (shape->chore) {
    case COUNT_LABELS:
        operands[CHORE_SOURCE] = labels_operand(shape->cols);
        operands[CHORE_RESULT] = count_operand(OUTPUT);
        break;
    case AVERAGE:
        operands[CHORE_SOURCE] = source(floats);
        operands[CHORE_COUNT] = count_operand(INPUT);
        operands[CHORE_RESULT] = result(plain_tensor(F32, 1, 1));
        break;
    case CLEAR_SUMS:
        operands[CHORE_RESULT] = result(floats);
        break;
    case ROUND_SUMS:
        operands[CHORE_SOURCE] = source(floats);
        operands[CHORE_RESULT] = result(plain_tensor(BF16, shape->rows, shape->cols));
    }
}

static struct cost cost(const struct problem *problem)
{
    const struct chore_shape *shape = chore_shape_of(problem);
    const double elements = (double)shape->rows * (double)shape->cols;
    return (struct cost){.bytes = elements * (shape->chore == ROUND_SUMS ? 6 : 4)};
}

/* Rounding to bf16, or to f32. */
static double check_limit(const struct problem *problem)
{
    return chore_shape_of(problem)->chore == ROUND_SUMS ? 0.004 : 1e-6;
}

static bool emit_forward(struct plan *plan, const struct part *part, struct error *error)
{
    (void)error;
    const struct chore_shape *shape = chore_shape_of(&part->problem);
    const int64_t elements = shape->rows * shape->cols;
    const bool reduces = shape->chore == COUNT_LABELS || shape->chore == AVERAGE;
    const struct launch launch = {
        .kernel = {.source = "ops/lm_loss/chores.cu",
                   .entry = chore_names[shape->chore],
                   .macros = {{"ST_THREADS", THREADS}, {"ST_SUMS_PER_THREAD", SUMS_PER_THREAD}}},
        .blocks = reduces ? 1 : ceil_div(ceil_div(elements, SUMS_PER_THREAD), THREADS),
        .threads = THREADS,
        .arguments = {POINTER_ARGUMENT(part->buffers[CHORE_SOURCE], 0),
                      POINTER_ARGUMENT(part->buffers[CHORE_RESULT], 0), LONG_ARGUMENT(elements),
                      POINTER_ARGUMENT(part->buffers[CHORE_COUNT], 0)},
    };
    plan_launch(plan, &launch);
    return true;
}

static const struct variant on_gpu = {
    .name = "plain",
    .summary = "one block for a count or a mean, and a thread for every few sums",
    .runs_on = on_any_gpu,
    .emit = {[FORWARD] = emit_forward},
};

static const struct op loss_chore_op = {
    .name = "loss_chore",
    .summary = "what comes before a loss's first chunk and after its last",
    .shape_keys = shape_keys,
    .describe_operands = describe_operands,
    .cost = cost,
    .reference = loss_chore_reference,
    .check_limit = check_limit,
    FORWARD_OP_FIELDS(on_gpu),
};

struct problem loss_chore_problem(struct chore_shape shape)
{
    return MINOR_PROBLEM(loss_chore_op, PASS_FWD, shape);
}
