#include "ops/fill/fill.h"
#include "ops/fill/reference_passes.h"
#include "ops/minor/minor.h"

struct fill_shape {
    int64_t rows, cols;
    double mean, deviation;
    bool f32;
};

enum { FILL_RESULT };

static const struct key shape_keys[] = {
    KEY_SIZE(struct fill_shape, rows, "of the tensor"),
    KEY_SIZE(struct fill_shape, cols, "of the tensor"),
    KEY_REAL(struct fill_shape, mean, "of the values", -FLT_MAX, FLT_MAX, .preset = "0"),
    KEY_REAL(struct fill_shape, deviation, "of the values", 0, FLT_MAX, .preset = "0"),
    KEY_FLAG(struct fill_shape, f32, "the tensor is f32 and not bf16", .preset = "false"),
    {0},
};

static const struct fill_shape *shape_of(const struct problem *problem)
{
    return (const struct fill_shape *)&problem->shape;
}

static struct tensor tensor_of(const struct problem *problem)
{
    const struct fill_shape *shape = shape_of(problem);
    return plain_tensor(shape->f32 ? F32 : BF16, shape->rows, shape->cols);
}

/* An output even where its buffer is state, of which verification would keep a copy. */
static void describe_operands(const struct problem *problem, struct operand operands[MAX_OPERANDS])
{
    operands[FILL_RESULT] = (struct operand){.name = "result", OUTPUT, SETUP, tensor_of(problem)};
}

static struct cost cost(const struct problem *problem)
{
    return (struct cost){.bytes = (double)tensor_layout(tensor_of(problem)).bytes};
}

static struct normal_source source_of(const struct part *part)
{
    const struct fill_shape *shape = shape_of(&part->problem);
    const uint64_t key = random_key((struct step_counter){.seed = part->seed}, part->identity, 0);
    return (struct normal_source){key, (float)shape->mean, (float)shape->deviation};
}

static bool fill_reference(struct reference *reference, enum phase phase)
{
    const struct part *part = reference->part;
    const struct normal_formula normal = {source_of(part), tensor_of(&part->problem)};
    return phase != SETUP || put_normal(reference, FILL_RESULT, normal);
}

static bool emit_setup(struct plan *plan, const struct part *part, struct error *error)
{
    (void)error;
    const struct fill_shape *shape = shape_of(&part->problem);
    const struct normal_source source = source_of(part);
    const struct launch launch = {
        .kernel = {.source = "ops/fill/fill.cu", .entry = "fill", .exact_math = true},
        .arguments = {VIEW_ARGUMENT(part->buffers[FILL_RESULT]), STRUCT_ARGUMENT(source)},
    };
    launch_octets(plan, shape->rows * shape->cols, launch);
    return true;
}

static const struct variant on_gpu = {
    .name = "octets",
    .summary = "a thread draws eight values, in pairs",
    .runs_on = on_any_gpu,
    .emit = {[SETUP] = emit_setup},
};

static const struct variant reference = {
    REFERENCE_VARIANT_FIELDS,
    .emit = {[SETUP] = emit_reference},
};

static const struct op fill_op = {
    .name = "fill",
    .summary = "seeded normal values, or a constant",
    .shape_keys = shape_keys,
    .passes = {[PASS_FWD] = true},
    .describe_operands = describe_operands,
    .cost = cost,
    .reference = fill_reference,
    .check_limit = exact_limit,
    MINOR_OP_FIELDS(on_gpu, reference),
};

bool add_fill(struct plan *plan, const char *label, buffer_id buffer, double mean, double deviation,
              struct error *error)
{
    const struct tensor tensor = plan->buffers[buffer].tensor;
    const struct fill_shape shape = {
        tensor.rows,
        tensor.cols,
        .mean = mean == 0 ? 0 : mean, /* a negative zero would make another problem */
        .deviation = deviation,
        .f32 = tensor.format.element == F32,
    };
    const struct part_request request = {label, MINOR_PROBLEM(fill_op, PASS_FWD, shape),
                                         .buffers = {[FILL_RESULT] = buffer}};
    return plan_add_part(plan, &request, error) != NULL;
}
