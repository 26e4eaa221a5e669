#include "ops/minor/minor.h"
#include "ops/optimizer/parts.h"
#include "ops/optimizer/reference_passes.h"

struct adamw_shape {
    int64_t rows;
    double learning_rate;
};

static const struct key shape_keys[] = {
    KEY_SIZE(struct adamw_shape, rows, "of 1024 weights"),
    KEY_REAL(struct adamw_shape, learning_rate, "of AdamW", 0, FLT_MAX),
    {0},
};

static const struct adamw_shape *shape_of(const struct problem *problem)
{
    return (const struct adamw_shape *)&problem->shape;
}

static void describe_operands(const struct problem *problem, struct operand operands[MAX_OPERANDS])
{
    const struct tensor narrow = plain_tensor(BF16, shape_of(problem)->rows, FLAT_COLS);
    const struct tensor wide = plain_tensor(F32, narrow.rows, FLAT_COLS);
    const struct tensor scalar = plain_tensor(F32, 1, 1);
    operands[ADAMW_GRADIENTS] =
        (struct operand){.name = "gradients", INPUT, FORWARD, narrow, GRADIENT};
    operands[ADAMW_NORM] = (struct operand){.name = "norm", INPUT, FORWARD, scalar};
    operands[ADAMW_STEPS] = (struct operand){.name = "steps", INPUT, FORWARD, scalar};
    operands[ADAMW_PARAMETERS] =
        (struct operand){.name = "parameters", STATE, SETUP, narrow, WEIGHT, .accumulates = true};
    operands[ADAMW_MASTER] = (struct operand){.name = "master", STATE, SETUP, wide};
    operands[ADAMW_FIRST_MOMENT] = (struct operand){.name = "first_moment", STATE, SETUP, wide};
    operands[ADAMW_SECOND_MOMENT] = (struct operand){.name = "second_moment", STATE, SETUP, wide};
}

/* It reads a gradient, writes a weight, and rewrites three f32 values. */
static struct cost cost(const struct problem *problem)
{
    return (struct cost){.bytes = (2 + 2 + 3 * 8.0) * FLAT_COLS * (double)shape_of(problem)->rows};
}

static bool put_start(struct reference *reference)
{
    const struct constant_formula zero = {0};
    return put_rows(reference, ADAMW_MASTER, 0, operand_source(reference, ADAMW_PARAMETERS)) &&
           put_constant(reference, ADAMW_FIRST_MOMENT, zero) &&
           put_constant(reference, ADAMW_SECOND_MOMENT, zero);
}

static bool adamw_reference(struct reference *reference, enum phase phase)
{
    if (phase == SETUP)
        return put_start(reference);
    float norm, steps;
    if (!get_state(reference, ADAMW_NORM, &norm) || !get_state(reference, ADAMW_STEPS, &steps))
        return false;
    struct update_formula update = {
        .gradients = reference->views[ADAMW_GRADIENTS],
        .master = reference->views[ADAMW_MASTER],
        .first_moment = reference->views[ADAMW_FIRST_MOMENT],
        .second_moment = reference->views[ADAMW_SECOND_MOMENT],
        .learning_rate = shape_of(&reference->part->problem)->learning_rate,
        .clip = is_finite(norm) ? fmin(1 / (norm + CLIP_EPSILON), 1) : NAN,
        .first_correction = 1 - pow(FIRST_BETA, steps),
        .second_correction = 1 - pow(SECOND_BETA, steps),
    };
    for (update.result = NEW_PARAMETERS; update.result < NEW_COUNT; ++update.result)
        if (!put_update(reference, ADAMW_PARAMETERS + (int)update.result, update))
            return false;
    return true;
}

static double check_limit(const struct problem *problem)
{
    (void)problem;
    return ADAMW_LIMIT;
}

_Static_assert(FLAT_COLS % (QUARTET * OCTET_THREADS) == 0, "the kernels check no bounds");

/* Both kernels take the state first. */
static bool launch_quartets(struct plan *plan, const struct part *part, const char *entry,
                            const struct argument *more, int count)
{
    struct launch launch = {.kernel = {.source = OPTIMIZER_SOURCE, .entry = entry}};
    for (int i = 0; i < NEW_COUNT; ++i)
        launch.arguments[i] =
            (struct argument)POINTER_ARGUMENT(part->buffers[ADAMW_PARAMETERS + i], 0);
    if (more)
        launch_add_arguments(&launch, more, count);
    launch_threads(plan, shape_of(&part->problem)->rows * (FLAT_COLS / QUARTET), launch);
    return true;
}

static bool emit_setup(struct plan *plan, const struct part *part, struct error *error)
{
    (void)error;
    return launch_quartets(plan, part, "start_adamw", NULL, 0);
}

static bool emit_forward(struct plan *plan, const struct part *part, struct error *error)
{
    (void)error;
    const float rate = (float)shape_of(&part->problem)->learning_rate;
    const struct argument more[] = {
        POINTER_ARGUMENT(part->buffers[ADAMW_GRADIENTS], 0),
        POINTER_ARGUMENT(part->buffers[ADAMW_NORM], 0),
        POINTER_ARGUMENT(part->buffers[ADAMW_STEPS], 0),
        STRUCT_ARGUMENT(rate),
    };
    return launch_quartets(plan, part, "adamw", more, COUNT_OF(more));
}

static const struct variant on_gpu = {
    .name = "fused",
    .summary = "clipping, both moments and the update in one pass",
    .runs_on = on_any_gpu,
    .emit = {[SETUP] = emit_setup, [FORWARD] = emit_forward},
};

static const struct variant reference = {
    REFERENCE_VARIANT_FIELDS,
    .emit = {[SETUP] = emit_reference, [FORWARD] = emit_reference},
};

static const struct op adamw_op = {
    .name = "adamw",
    .summary = "AdamW on clipped gradients, with master weights in f32",
    .shape_keys = shape_keys,
    .passes = {[PASS_FWD] = true},
    .describe_operands = describe_operands,
    .cost = cost,
    .reference = adamw_reference,
    .check_limit = check_limit,
    MINOR_OP_FIELDS(on_gpu, reference),
};

struct problem adamw_problem(int64_t rows, double learning_rate)
{
    const struct adamw_shape shape = {rows, learning_rate};
    return MINOR_PROBLEM(adamw_op, PASS_FWD, shape);
}
