#include "ops/minor/minor.h"
#include "ops/optimizer/parts.h"
#include "ops/optimizer/reference_passes.h"

struct gradient_norm_shape {
    int64_t rows;
};

static const struct key shape_keys[] = {
    KEY_SIZE(struct gradient_norm_shape, rows, "of 1024 gradients"),
    {0},
};

static int64_t rows_of(const struct problem *problem)
{
    return ((const struct gradient_norm_shape *)&problem->shape)->rows;
}

static void describe_operands(const struct problem *problem, struct operand operands[MAX_OPERANDS])
{
    const struct tensor flat = plain_tensor(BF16, rows_of(problem), FLAT_COLS);
    const struct tensor scalar = plain_tensor(F32, 1, 1);
    operands[NORM_GRADIENTS] =
        (struct operand){.name = "gradients", INPUT, FORWARD, flat, GRADIENT};
    operands[NORM_RESULT] = (struct operand){.name = "norm", OUTPUT, FORWARD, scalar};
    operands[NORM_STEPS] =
        (struct operand){.name = "steps", STATE, FORWARD, scalar, .accumulates = true};
}

static struct cost cost(const struct problem *problem)
{
    return (struct cost){.bytes = 2.0 * FLAT_COLS * (double)rows_of(problem)};
}

static int64_t reference_bytes(const struct problem *problem, int slab_side)
{
    (void)problem;
    (void)slab_side;
    return sizeof(double);
}

static bool get_squares(struct reference *reference, double *total)
{
    enum { MOST_BANDS = 4096 };
    struct machine *machine = reference->workspace->machine;
    const int64_t rows = rows_of(&reference->part->problem);
    const struct squares_pass pass = {reference->views[NORM_GRADIENTS],
                                      (int)ceil_div(rows, MOST_BANDS),
                                      (double *)workspace_annex(reference->workspace)};
    return machine_fill(machine, pass.total, 0, sizeof *total, reference->error) &&
           run_squares(machine, pass, (int)ceil_div(rows, pass.band), FLAT_COLS / STRIP,
                       reference->error) &&
           machine_download(machine, total, pass.total, sizeof *total, reference->error);
}

/* Squares may underflow in f32, but only in a norm that is far too small to matter. */
static bool gradient_norm_reference(struct reference *reference, enum phase phase)
{
    if (phase == SETUP)
        return true;
    double squares;
    float steps;
    if (!get_squares(reference, &squares) || !get_state(reference, NORM_STEPS, &steps))
        return false;
    const struct constant_formula norm = {{sqrtf((float)squares), (float)CLIP_EPSILON}};
    steps += 1;
    return put_constant(reference, NORM_RESULT, norm) && put_state(reference, NORM_STEPS, &steps);
}

static double check_limit(const struct problem *problem)
{
    (void)problem;
    return 1e-5;
}

static bool emit_forward(struct plan *plan, const struct part *part, struct error *error)
{
    (void)error;
    const buffer_id *buffers = part->buffers;
    const int64_t octets = rows_of(&part->problem) * (FLAT_COLS / OCTET);
    const int64_t blocks = ceil_div(octets, (int64_t)OCTET_THREADS * OCTETS_PER_THREAD);
    const buffer_id sums = plan_scratch(plan, "sums", plain_tensor(F32, 1, blocks));
    const struct launch sum = {
        .kernel = {.source = OPTIMIZER_SOURCE, .entry = "sum_squares"},
        .arguments = {POINTER_ARGUMENT(buffers[NORM_GRADIENTS], 0), LONG_ARGUMENT(octets),
                      POINTER_ARGUMENT(sums, 0)},
    };
    const struct launch finish = {
        .kernel = {.source = OPTIMIZER_SOURCE, .entry = "finish_norm"},
        .arguments = {POINTER_ARGUMENT(sums, 0), INT_ARGUMENT(blocks),
                      POINTER_ARGUMENT(buffers[NORM_RESULT], 0),
                      POINTER_ARGUMENT(buffers[NORM_STEPS], 0)},
    };
    launch_threads(plan, blocks * OCTET_THREADS, sum);
    launch_threads(plan, OCTET_THREADS, finish);
    return true;
}

static const struct variant on_gpu = {
    .name = "two_stage",
    .summary = "a sum for each block, and then theirs",
    .runs_on = on_any_gpu,
    .emit = {[FORWARD] = emit_forward},
};

static const struct op gradient_norm_op = {
    .name = "gradient_norm",
    .summary = "the L2 norm of all gradients, and the count of steps",
    .shape_keys = shape_keys,
    .describe_operands = describe_operands,
    .cost = cost,
    .reference = gradient_norm_reference,
    .reference_bytes = reference_bytes,
    .check_limit = check_limit,
    FORWARD_OP_FIELDS(on_gpu),
};

struct problem gradient_norm_problem(int64_t rows)
{
    const struct gradient_norm_shape shape = {rows};
    return MINOR_PROBLEM(gradient_norm_op, PASS_FWD, shape);
}
