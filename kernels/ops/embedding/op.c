#include "ops/embedding/embedding.h"
#include "ops/minor/minor.h"

static const char SOURCE[] = "ops/embedding/embedding.cu";

static bool has_positions(const struct problem *problem)
{
    return embedding_shape_of(problem)->positions > 0;
}

#define OPTIONAL_SIZE(field, help, ...)                                                            \
    KEY_RANGE(struct embedding_shape, field, help, 0, INT32_MAX, .preset = "0", __VA_ARGS__)

static const struct key shape_keys[] = {
    KEY_SIZE(struct embedding_shape, tokens, "rows of y"),
    KEY_SIZE(struct embedding_shape, hidden, "columns of y"),
    KEY_SIZE(struct embedding_shape, vocab, "rows of w"),
    OPTIONAL_SIZE(positions, "rows of p", .applies = NULL),
    OPTIONAL_SIZE(seq, "tokens in a sample, unless they are packed", .applies = has_positions),
    OPTIONAL_SIZE(samples, "how many are packed", .applies = has_positions),
    KEY_FLAG(struct embedding_shape, accumulate, "add to what dw holds", .preset = "false"),
    {0},
};

static struct operand indices(const char *name, int64_t count)
{
    return (struct operand){
        .name = name, INPUT, FORWARD, plain_tensor(I32, 1, count), .vector = true};
}

static void describe_operands(const struct problem *problem, struct operand operands[MAX_OPERANDS])
{
    const struct embedding_shape *shape = embedding_shape_of(problem);
    const struct tensor y = plain_tensor(BF16, shape->tokens, shape->hidden);
    const struct tensor w = plain_tensor(BF16, shape->vocab, shape->hidden);
    const struct tensor p = plain_tensor(BF16, shape->positions, shape->hidden);
    operands[EMBEDDING_TOKENS] = indices("tokens", shape->tokens);
    operands[EMBEDDING_W] = (struct operand){.name = "w", INPUT, FORWARD, w, WEIGHT};
    operands[EMBEDDING_Y] = (struct operand){.name = "y", OUTPUT, FORWARD, y};
    operands[EMBEDDING_DY] = (struct operand){.name = "dy", INPUT, BACKWARD, y, GRADIENT};
    operands[EMBEDDING_DW] = (struct operand){
        .name = "dw",
        .kind = shape->accumulate ? STATE : OUTPUT,
        .phase = BACKWARD,
        .tensor = w,
        .role = GRADIENT,
        .accumulates = shape->accumulate,
    };
    if (shape->samples > 0)
        operands[EMBEDDING_CU_SEQLENS] = indices("cu_seqlens", shape->samples + 1);
    if (shape->positions > 0) {
        operands[EMBEDDING_P] = (struct operand){.name = "p", INPUT, FORWARD, p, WEIGHT};
        operands[EMBEDDING_DP] = (struct operand){.name = "dp", OUTPUT, BACKWARD, p, GRADIENT};
    }
}

static struct cost cost(const struct problem *problem)
{
    const struct embedding_shape *shape = embedding_shape_of(problem);
    const int64_t words = smaller(shape->tokens, shape->vocab);
    const int64_t read = words + smaller(shape->tokens, shape->positions);
    const int64_t written = (shape->accumulate ? 2 * words : shape->vocab) + shape->positions;
    const double row_bytes = 2 * (double)shape->hidden;
    return memory_cost(problem, row_bytes * (double)(shape->tokens + read),
                       row_bytes * (double)(shape->tokens + written));
}

/* Scratch with each place's position, or none where there is no such table. */
static buffer_id find_positions(struct plan *plan, const struct part *part)
{
    const struct embedding_shape *shape = embedding_shape_of(&part->problem);
    if (shape->positions == 0)
        return 0;
    const buffer_id positions =
        plan_scratch(plan, "positions", plain_tensor(I32, 1, shape->tokens));
    const struct launch launch = {
        .kernel = {.source = SOURCE, .entry = "find_positions"},
        .arguments = {POINTER_ARGUMENT(positions, 0), INT_ARGUMENT(shape->tokens),
                      INT_ARGUMENT(shape->seq),
                      POINTER_ARGUMENT(part->buffers[EMBEDDING_CU_SEQLENS], 0),
                      INT_ARGUMENT(shape->samples)},
    };
    launch_threads(plan, shape->tokens, launch);
    return positions;
}

static bool emit_forward(struct plan *plan, const struct part *part, struct error *error)
{
    (void)error;
    const struct embedding_shape *shape = embedding_shape_of(&part->problem);
    const buffer_id *buffers = part->buffers, positions = find_positions(plan, part);
    const struct launch launch = {
        .kernel = {.source = SOURCE, .entry = "embed"},
        .arguments = {VIEW_ARGUMENT(buffers[EMBEDDING_Y]), VIEW_ARGUMENT(buffers[EMBEDDING_W]),
                      POINTER_ARGUMENT(buffers[EMBEDDING_TOKENS], 0),
                      VIEW_ARGUMENT(buffers[EMBEDDING_P]), POINTER_ARGUMENT(positions, 0)},
    };
    launch_octets(plan, shape->tokens * shape->hidden, launch);
    return true;
}

/* The gradient of the table whose rows `rows_of_places` names. */
static void sum_gradient(struct plan *plan, const struct part *part, int operand,
                         buffer_id rows_of_places)
{
    const struct operand *gradient = &part->operands[operand];
    const int64_t places = embedding_shape_of(&part->problem)->tokens, rows = gradient->tensor.rows;
    const buffer_id sorted = plan_scratch(plan, "sorted", plain_tensor(I32, 1, places));
    const buffer_id spans = plan_scratch(plan, "spans", plain_tensor(I32, rows, 2));
    const struct launch sort = {
        .kernel = {.source = SOURCE, .entry = "sort_places"},
        .arguments = {POINTER_ARGUMENT(rows_of_places, 0), INT_ARGUMENT(places), INT_ARGUMENT(rows),
                      POINTER_ARGUMENT(sorted, 0), POINTER_ARGUMENT(spans, 0)},
    };
    const struct launch sum = {
        .kernel = {.source = SOURCE, .entry = "sum_places"},
        .arguments = {VIEW_ARGUMENT(part->buffers[operand]),
                      VIEW_ARGUMENT(part->buffers[EMBEDDING_DY]), POINTER_ARGUMENT(sorted, 0),
                      POINTER_ARGUMENT(spans, 0), INT_ARGUMENT(gradient->accumulates)},
    };
    launch_threads(plan, rows, sort);
    launch_threads(plan, rows * ceil_div(gradient->tensor.cols, OCTET), sum);
}

static bool emit_backward(struct plan *plan, const struct part *part, struct error *error)
{
    (void)error;
    sum_gradient(plan, part, EMBEDDING_DW, part->buffers[EMBEDDING_TOKENS]);
    if (has_positions(&part->problem))
        sum_gradient(plan, part, EMBEDDING_DP, find_positions(plan, part));
    return true;
}

static const struct variant on_gpu = {
    .name = "sorted",
    .summary = "a gather; backward sorts the tokens, and sums each row in order",
    .runs_on = on_any_gpu,
    .emit = {[FORWARD] = emit_forward, [BACKWARD] = emit_backward},
};

static bool emit_cpu_backward(struct plan *plan, const struct part *part, struct error *error)
{
    return emit_reference_without(plan, part, 1u << EMBEDDING_Y, error);
}

static const struct variant reference = {
    REFERENCE_VARIANT_FIELDS,
    .emit = {[FORWARD] = emit_reference, [BACKWARD] = emit_cpu_backward},
};

static const struct op embedding_op = {
    .name = "embedding",
    .summary = "the rows of a table that the tokens name, plus those of their positions",
    .shape_keys = shape_keys,
    .passes = {[PASS_FWD] = true, [PASS_TRAIN] = true},
    .describe_operands = describe_operands,
    .cost = cost,
    .reference = embedding_reference,
    .reference_bytes = embedding_reference_bytes,
    .check_limit = rounding_limit,
    MINOR_OP_FIELDS(on_gpu, reference),
};

struct problem embedding_problem(enum pass pass, struct embedding_shape shape)
{
    return MINOR_PROBLEM(embedding_op, pass, shape);
}
