#include "ops/rope/rope.h"

#include "ops/rope/reference_passes.h"
#include "reference/reference.h"
#include "reference/variant.h"

static struct rope_inputs inputs_of(const struct reference *reference)
{
    const struct view *views = reference->views;
    const struct problem *problem = &reference->part->problem;
    return (struct rope_inputs){rope_geometry_of(problem),
                                rope_shape_of(problem)->stretch,
                                views[ROPE_X],
                                views[ROPE_GAMMA],
                                views[ROPE_TABLE],
                                views[ROPE_DY]};
}

static bool put_values(struct reference *reference, int operand, enum rope_result result)
{
    const struct workspace *workspace = reference->workspace;
    const struct tensor tensor = reference->part->operands[operand].tensor;
    const int rows = (int)tensor.rows, cols = (int)tensor.cols;
    for (struct region region = first_region(workspace, rows, cols); region.rows > 0;
         region = next_region(workspace, rows, cols, region)) {
        const struct slab values = workspace_slab(workspace, SLOT_RESULT, region);
        const struct slab floors = {result == RESULT_DX ? reference->floors : NULL, values.across};
        const struct rope_values_pass pass = {inputs_of(reference), result, region, values, floors};
        if (!run_rope_values(workspace->machine, pass, region.rows, values.across,
                             reference->error) ||
            !reference->sink->values(reference, operand, region, values, floors))
            return false;
    }
    return true;
}

/* Has no data if it does not fit. */
static struct view allocate(const struct reference *reference, struct tensor tensor)
{
    return tensor_view(tensor, machine_allocate(reference->workspace->machine,
                                                tensor_layout(tensor).bytes, reference->error));
}

/* Stores y as bf16, and quantizes that. */
static bool put_pack(struct reference *reference)
{
    const struct tensor y = reference->part->operands[ROPE_Y].tensor;
    struct view views[MAX_OPERANDS];
    memcpy(views, reference->views, sizeof views);
    views[ROPE_Y] = allocate(reference, plain_tensor(BF16, y.rows, y.cols));
    struct reference rounding = *reference;
    rounding.views = views;
    rounding.sink = &storing_sink;

    const bool done = views[ROPE_Y].data && put_values(&rounding, ROPE_Y, RESULT_Y) &&
                      put_quantized(reference, ROPE_Y, operand_source(&rounding, ROPE_Y),
                                    (struct quantizer){.format = y.format});
    machine_release(reference->workspace->machine, views[ROPE_Y].data);
    return done;
}

static bool put_dgamma(struct reference *reference)
{
    struct machine *machine = reference->workspace->machine;
    const struct rope_inputs inputs = inputs_of(reference);
    const int tokens = inputs.geometry.tokens, head_dim = inputs.geometry.head_dim;
    const struct view shares = allocate(reference, plain_tensor(F32, tokens, head_dim));
    const struct product sum = sum_of_rows((struct source){.matrix = matrix_of(shares)});

    const bool done = shares.data &&
                      run_rope_shares(machine, (struct rope_shares_pass){inputs, shares}, tokens,
                                      (int)ceil_div(head_dim, STRIP), reference->error) &&
                      put_product(reference, ROPE_DGAMMA, sum);
    machine_release(machine, shares.data);
    return done;
}

bool rope_reference(struct reference *reference, enum phase phase)
{
    if (phase == SETUP)
        return put_values(reference, ROPE_TABLE, RESULT_TABLE);
    if (phase == BACKWARD)
        return put_values(reference, ROPE_DX, RESULT_DX) &&
               (!has_operand(reference, ROPE_DGAMMA) || put_dgamma(reference));
    if (reference->exact || reference->part->problem.precision == PRECISION_BF16)
        return put_values(reference, ROPE_Y, RESULT_Y);
    return put_pack(reference);
}
