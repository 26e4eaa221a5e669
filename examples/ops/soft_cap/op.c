/* soft_cap: y = cap tanh(x / cap), which keeps logits between -cap and cap. */
#include "ops/minor/minor.h"
#include "ops/soft_cap/reference_passes.h"

struct soft_cap_shape {
    int64_t rows, cols;
    double cap;
};

static const struct key shape_keys[] = {
    KEY_SIZE(struct soft_cap_shape, rows, "rows of x"),
    KEY_SIZE(struct soft_cap_shape, cols, "columns of x"),
    KEY_REAL(struct soft_cap_shape, cap, "the size that y approaches", 0.5, 1000, .preset = "30"),
    {0},
};

static const struct soft_cap_shape *shape_of(const struct problem *problem)
{
    return (const struct soft_cap_shape *)&problem->shape;
}

enum { X, Y, DY, DX };

static void describe_operands(const struct problem *problem, struct operand operands[MAX_OPERANDS])
{
    const struct tensor x = plain_tensor(BF16, shape_of(problem)->rows, shape_of(problem)->cols);
    operands[X] = (struct operand){.name = "x", INPUT, FORWARD, x};
    operands[Y] = (struct operand){.name = "y", OUTPUT, FORWARD, x};
    operands[DY] = (struct operand){.name = "dy", INPUT, BACKWARD, x, GRADIENT};
    operands[DX] = (struct operand){.name = "dx", OUTPUT, BACKWARD, x, GRADIENT};
}

/* Forward moves x and y, and backward x, dy and dx. */
static struct cost cost(const struct problem *problem)
{
    const double bytes = 2 * (double)shape_of(problem)->rows * (double)shape_of(problem)->cols;
    return memory_cost(problem, 2 * bytes, 3 * bytes);
}

static bool soft_cap_reference(struct reference *reference, enum phase phase)
{
    const struct view *views = reference->views;
    const double cap = shape_of(&reference->part->problem)->cap;
    if (phase == BACKWARD)
        return put_capped(reference, DX, (struct capped_formula){cap, views[X], .dy = views[DY]});
    return phase == SETUP || put_capped(reference, Y, (struct capped_formula){cap, .x = views[X]});
}

static bool emit_forward(struct plan *plan, const struct part *part, struct error *error)
{
    (void)error;
    const struct soft_cap_shape *shape = shape_of(&part->problem);
    const float cap = (float)shape->cap;
    const struct launch launch = {
        .kernel = {.source = "ops/soft_cap/soft_cap.cu", .entry = "soft_cap_forward"},
        .arguments = {VIEW_ARGUMENT(part->buffers[X]), STRUCT_ARGUMENT(cap),
                      VIEW_ARGUMENT(part->buffers[Y])},
    };
    launch_octets(plan, shape->rows * shape->cols, launch);
    return true;
}

static bool emit_backward(struct plan *plan, const struct part *part, struct error *error)
{
    (void)error;
    const struct soft_cap_shape *shape = shape_of(&part->problem);
    const float cap = (float)shape->cap;
    const struct launch launch = {
        .kernel = {.source = "ops/soft_cap/soft_cap.cu", .entry = "soft_cap_backward"},
        .arguments = {VIEW_ARGUMENT(part->buffers[X]), STRUCT_ARGUMENT(cap),
                      VIEW_ARGUMENT(part->buffers[DY]), VIEW_ARGUMENT(part->buffers[DX])},
    };
    launch_octets(plan, shape->rows * shape->cols, launch);
    return true;
}

static const struct variant octets = {
    .name = "octets",
    .summary = "a thread for each 16 bytes of x",
    .runs_on = on_any_gpu,
    .emit = {[FORWARD] = emit_forward, [BACKWARD] = emit_backward},
};

static const struct variant reference = {
    REFERENCE_VARIANT_FIELDS,
    .emit = {[FORWARD] = emit_reference, [BACKWARD] = emit_reference},
};

const struct op soft_cap_op = {
    .name = "soft_cap",
    .summary = "squeezes values into a range, smoothly",
    .example = "rows=8192 cols=32768",
    .shape_keys = shape_keys,
    .precisions = {[PRECISION_BF16] = true},
    .passes = {[PASS_FWD] = true, [PASS_BWD] = true, [PASS_TRAIN] = true},
    .variants = (const struct variant *const[]){&octets, &reference, NULL},
    .describe_operands = describe_operands,
    .operand_names = (const char *const[]){"x", "y", "dy", "dx", NULL},
    .from_model = {.properties = "cols=vocab"},
    .cost = cost,
    .reference = soft_cap_reference,
    .check_limit = rounding_limit,
    .quick_selftests = (const char *const[]){"rows=1,33 cols=7,1000 cap=0.5,30", NULL},
    .large_selftests = (const char *const[]){"rows=1001 cols=50257 data=outliers", NULL},
};
