#include "ops/minor/minor.h"
#include "ops/split/reference_passes.h"
#include "ops/split/split.h"

#define PIECE_KEYS(piece)                                                                          \
    KEY_RANGE(struct split_shape, widths[piece], "columns of the piece", 0, INT32_MAX,             \
              .preset = "0"),                                                                      \
        KEY_FLAG(struct split_shape, copied[piece], "forward copies it out", .preset = "false")

static const struct key shape_keys[] = {
    KEY_SIZE(struct split_shape, rows, "of the matrix"),
    PIECE_KEYS(0),
    PIECE_KEYS(1),
    PIECE_KEYS(2),
    PIECE_KEYS(3),
    {0},
};

_Static_assert(MAX_PIECES == 4, "the keys, the names, the formula and the kernel have four");

static const struct split_shape *shape_of(const struct problem *problem)
{
    return (const struct split_shape *)&problem->shape;
}

static int64_t copied_cols(const struct split_shape *shape)
{
    int64_t cols = 0;
    for (int i = 0; i < MAX_PIECES; ++i)
        cols += shape->copied[i] ? shape->widths[i] : 0;
    return cols;
}

static void describe_operands(const struct problem *problem, struct operand operands[MAX_OPERANDS])
{
    static const char *const names[] = {"piece0", "piece1", "piece2", "piece3"};
    static const char *const gradient_names[] = {"dpiece0", "dpiece1", "dpiece2", "dpiece3"};
    const struct split_shape *shape = shape_of(problem);
    const struct tensor whole = plain_tensor(BF16, shape->rows, first_col_of(shape, MAX_PIECES));
    operands[SPLIT_X] = (struct operand){.name = "x", INPUT, FORWARD, whole};
    operands[SPLIT_DX] = (struct operand){.name = "dx", OUTPUT, BACKWARD, whole, GRADIENT};
    for (int i = 0; i < MAX_PIECES; ++i) {
        const struct tensor piece = plain_tensor(BF16, shape->rows, shape->widths[i]);
        if (shape->copied[i])
            operands[SPLIT_PIECE + i] = (struct operand){.name = names[i], OUTPUT, FORWARD, piece};
        if (piece.cols > 0)
            operands[SPLIT_DPIECE + i] =
                (struct operand){.name = gradient_names[i], INPUT, BACKWARD, piece, GRADIENT};
    }
}

static struct cost cost(const struct problem *problem)
{
    const struct split_shape *shape = shape_of(problem);
    const double per_col = 4 * (double)shape->rows;
    return memory_cost(problem, per_col * (double)copied_cols(shape),
                       per_col * (double)first_col_of(shape, MAX_PIECES));
}

static bool split_reference(struct reference *reference, enum phase phase)
{
    const struct split_shape *shape = shape_of(&reference->part->problem);
    if (phase == BACKWARD) {
        struct joined_formula joined;
        memcpy(joined.pieces, reference->views + SPLIT_DPIECE, sizeof joined.pieces);
        return put_joined(reference, SPLIT_DX, joined);
    }
    for (int i = 0; phase == FORWARD && i < MAX_PIECES; ++i)
        if (shape->copied[i] && !put_rows(reference, SPLIT_PIECE + i, 0,
                                          col_window(operand_source(reference, SPLIT_X),
                                                     first_col_of(shape, i), shape->widths[i])))
            return false;
    return true;
}

static void copy_columns(struct plan *plan, buffer_id result, int64_t offset,
                         const buffer_id sources[MAX_PIECES])
{
    const struct tensor tensor = plan->buffers[result].tensor;
    const struct launch launch = {
        .kernel = {.source = "ops/split/split.cu", .entry = "copy_columns"},
        .arguments = {VIEW_ARGUMENT(result), INT_ARGUMENT(offset), VIEW_ARGUMENT(sources[0]),
                      VIEW_ARGUMENT(sources[1]), VIEW_ARGUMENT(sources[2]),
                      VIEW_ARGUMENT(sources[3])},
    };
    launch_octets(plan, tensor.rows * tensor.cols, launch);
}

static bool emit_forward(struct plan *plan, const struct part *part, struct error *error)
{
    (void)error;
    const struct split_shape *shape = shape_of(&part->problem);
    for (int i = 0; i < MAX_PIECES; ++i)
        if (shape->copied[i])
            copy_columns(plan, part->buffers[SPLIT_PIECE + i], first_col_of(shape, i),
                         (const buffer_id[MAX_PIECES]){part->buffers[SPLIT_X]});
    return true;
}

static bool emit_backward(struct plan *plan, const struct part *part, struct error *error)
{
    (void)error;
    copy_columns(plan, part->buffers[SPLIT_DX], 0, part->buffers + SPLIT_DPIECE);
    return true;
}

static const struct variant on_gpu = {
    .name = "octets",
    .summary = "a thread for each 16 bytes of a result",
    .runs_on = on_any_gpu,
    .emit = {[FORWARD] = emit_forward, [BACKWARD] = emit_backward},
};

static bool emit_cpu_forward(struct plan *plan, const struct part *part, struct error *error)
{
    return copied_cols(shape_of(&part->problem)) == 0 || emit_reference(plan, part, error);
}

static bool emit_cpu_backward(struct plan *plan, const struct part *part, struct error *error)
{
    const unsigned pieces = (1u << SPLIT_DPIECE) - (1u << SPLIT_PIECE);
    return emit_reference_without(plan, part, 1u << SPLIT_X | pieces, error);
}

static const struct variant reference = {
    REFERENCE_VARIANT_FIELDS,
    .emit = {[FORWARD] = emit_cpu_forward, [BACKWARD] = emit_cpu_backward},
};

static const struct op split_op = {
    .name = "split",
    .summary = "pieces of a matrix that lie side by side",
    .shape_keys = shape_keys,
    .passes = {[PASS_FWD] = true, [PASS_TRAIN] = true},
    .describe_operands = describe_operands,
    .cost = cost,
    .reference = split_reference,
    .check_limit = exact_limit,
    MINOR_OP_FIELDS(on_gpu, reference),
};

struct problem split_problem(enum pass pass, struct split_shape shape)
{
    for (int i = 0; i < MAX_PIECES; ++i)
        shape.copied[i] &= shape.widths[i] > 0;
    return MINOR_PROBLEM(split_op, pass, shape);
}
