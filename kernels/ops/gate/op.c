#include "ops/gate/gate.h"
#include "ops/gate/reference_passes.h"
#include "ops/minor/minor.h"

static const struct key shape_keys[] = {
    KEY_SIZE(struct gate_shape, rows, "of x"),
    KEY_SIZE(struct gate_shape, cols, "of x"),
    KEY_SIZE(struct gate_shape, source_cols, "of the matrix that holds the gates"),
    KEY_RANGE(struct gate_shape, offset, "its first column of gates", 0, INT32_MAX, .preset = "0"),
    {0},
};

static const struct gate_shape *shape_of(const struct problem *problem)
{
    return (const struct gate_shape *)&problem->shape;
}

static void describe_operands(const struct problem *problem, struct operand operands[MAX_OPERANDS])
{
    const struct gate_shape *shape = shape_of(problem);
    const struct tensor x = plain_tensor(BF16, shape->rows, shape->cols);
    const struct tensor source = plain_tensor(BF16, shape->rows, shape->source_cols);
    operands[GATE_X] = (struct operand){.name = "x", INPUT, FORWARD, x};
    operands[GATE_SOURCE] = (struct operand){.name = "source", INPUT, FORWARD, source};
    operands[GATE_Y] = (struct operand){.name = "y", OUTPUT, FORWARD, x};
    operands[GATE_DY] = (struct operand){.name = "dy", INPUT, BACKWARD, x, GRADIENT};
    operands[GATE_DX] = (struct operand){.name = "dx", OUTPUT, BACKWARD, x, GRADIENT};
    operands[GATE_DG] = (struct operand){.name = "dg", OUTPUT, BACKWARD, x, GRADIENT};
}

static struct cost cost(const struct problem *problem)
{
    const double bytes = 2 * (double)shape_of(problem)->rows * (double)shape_of(problem)->cols;
    return memory_cost(problem, 3 * bytes, 5 * bytes);
}

static bool gate_reference(struct reference *reference, enum phase phase)
{
    const struct gate_shape *shape = shape_of(&reference->part->problem);
    const struct view *views = reference->views;
    const struct view g =
        col_window(operand_source(reference, GATE_SOURCE), shape->offset, shape->cols).matrix.view;
    if (phase == BACKWARD)
        return put_gated(reference, GATE_DX, (struct gated_formula){g, .values = views[GATE_DY]}) &&
               put_gated(reference, GATE_DG,
                         (struct gated_formula){g, views[GATE_DY], views[GATE_X]});
    return phase == SETUP ||
           put_gated(reference, GATE_Y, (struct gated_formula){g, .values = views[GATE_X]});
}

/* Both kernels take x and the gates, and then the operands from `first` to `last`. */
static bool launch_gate(struct plan *plan, const struct part *part, const char *entry, int first,
                        int last)
{
    const struct gate_shape *shape = shape_of(&part->problem);
    struct launch launch = {
        .kernel = {.source = "ops/gate/gate.cu", .entry = entry},
        .arguments = {VIEW_ARGUMENT(part->buffers[GATE_X]),
                      VIEW_ARGUMENT(part->buffers[GATE_SOURCE]), INT_ARGUMENT(shape->offset)},
    };
    for (int operand = first; operand <= last; ++operand)
        launch_add_arguments(&launch, &(struct argument)VIEW_ARGUMENT(part->buffers[operand]), 1);
    launch_octets(plan, shape->rows * shape->cols, launch);
    return true;
}

static bool emit_forward(struct plan *plan, const struct part *part, struct error *error)
{
    (void)error;
    return launch_gate(plan, part, "gate_forward", GATE_Y, GATE_Y);
}

static bool emit_backward(struct plan *plan, const struct part *part, struct error *error)
{
    (void)error;
    return launch_gate(plan, part, "gate_backward", GATE_DY, GATE_DG);
}

static const struct variant on_gpu = {
    .name = "octets",
    .summary = "a thread for each 16 bytes of x",
    .runs_on = on_any_gpu,
    .emit = {[FORWARD] = emit_forward, [BACKWARD] = emit_backward},
};

static bool emit_cpu_backward(struct plan *plan, const struct part *part, struct error *error)
{
    return emit_reference_without(plan, part, 1u << GATE_Y, error);
}

static const struct variant reference = {
    REFERENCE_VARIANT_FIELDS,
    .emit = {[FORWARD] = emit_reference, [BACKWARD] = emit_cpu_backward},
};

static const struct op gate_op = {
    .name = "gate",
    .summary = "x times the sigmoid of some columns of another matrix",
    .shape_keys = shape_keys,
    .passes = {[PASS_FWD] = true, [PASS_TRAIN] = true},
    .describe_operands = describe_operands,
    .cost = cost,
    .reference = gate_reference,
    .check_limit = rounding_limit,
    MINOR_OP_FIELDS(on_gpu, reference),
};

struct problem gate_problem(enum pass pass, struct gate_shape shape)
{
    return MINOR_PROBLEM(gate_op, pass, shape);
}
