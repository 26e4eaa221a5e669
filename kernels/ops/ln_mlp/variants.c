/* ln_mlp as parts: a norm that feeds one projection, and an activation that feeds another. */
#include "ops/linear/projector.h"
#include "ops/ln_mlp/activate.h"
#include "ops/ln_mlp/ln_mlp.h"

/* One phase of the layer. */
struct mlp {
    const struct layer *layer;
    const struct ln_mlp_shape *shape;
    const buffer_id *buffers;
    struct projector fc1, fc2;
    buffer_id z; /* none while nothing needs it */
};

static struct mlp open_mlp(const struct layer *layer)
{
    const struct problem *problem = &layer->part->problem;
    const buffer_id *buffers = layer->part->buffers;
    struct mlp mlp = {
        .layer = layer,
        .shape = ln_mlp_shape_of(problem),
        .buffers = buffers,
        .fc1 = projector_open(layer, "fc1", ln_mlp_fc1(problem), buffers[LN_MLP_NORMED]),
        .fc2 = projector_open(layer, "fc2", ln_mlp_fc2(problem), buffers[LN_MLP_H]),
        .z = layer->phase >= layer->part->operands[LN_MLP_Z].phase ? buffers[LN_MLP_Z] : 0,
    };
    mlp.fc1.x.intermediate = mlp.fc2.x.intermediate = mlp.fc1.dy.intermediate = true;
    mlp.fc2.dy.plain = buffers[LN_MLP_DY];
    return mlp;
}

/* What is normalized. */
static buffer_id stream_of(const struct mlp *mlp)
{
    return mlp->buffers[mlp->shape->norm.residual ? LN_MLP_SUM : LN_MLP_X];
}

/* Adds a norm that feeds fc1. `request` has the buffers that are not the same every time. */
static bool add_norm(struct mlp *mlp, enum pass pass, struct norm_keys keys,
                     struct part_request request)
{
    const struct layer *layer = mlp->layer;
    const struct problem *problem = &layer->part->problem;
    struct feed *normed = &mlp->fc1.x;
    const bool packs = feed_wants_packs(normed) && layer_fuses(layer);
    const struct norm_shape shape = {
        .keys = keys,
        .transposed = packs && normed->wants_packed[TRANSPOSED],
        .plain = packs && normed->wants_plain,
        .frozen = mlp->shape->layer.frozen_vectors,
    };
    request.label = "norm";
    request.problem =
        norm_problem(packs ? problem->precision : PRECISION_BF16, pass, shape, *recipe_of(problem));
    request.buffers[NORM_GAMMA] = mlp->buffers[LN_MLP_GAMMA];
    request.buffers[NORM_BETA] = mlp->buffers[LN_MLP_BETA];
    feed_connect(normed, NORM_OUTLET, &request);

    const struct part *norm = layer_add_part(layer, NULL, request);
    if (!norm)
        return false;
    const struct outlet outlet = norm_outlet(&norm->problem);
    return layer_receive(layer, norm, &outlet, normed);
}

/* The norm whose backward is the layer's. */
static bool add_first_norm(struct mlp *mlp)
{
    struct plan *plan = mlp->layer->plan;
    const struct norm_keys keys = mlp->shape->norm;
    const buffer_id *buffers = mlp->buffers;
    const enum pass pass = mlp->layer->part->problem.pass == PASS_FWD ? PASS_FWD : PASS_TRAIN;
    struct part_request request = {
        .buffers =
            {
                [NORM_X] = buffers[LN_MLP_X],
                [NORM_RESIDUAL] = buffers[LN_MLP_RESIDUAL],
                [NORM_SUM] = buffers[LN_MLP_SUM],
                [NORM_STATISTICS] = buffers[LN_MLP_STATISTICS],
                [NORM_DSUM] = buffers[LN_MLP_DSUM],
                [NORM_DX] = buffers[LN_MLP_DX],
                [NORM_DGAMMA] = buffers[LN_MLP_DGAMMA],
                [NORM_DBETA] = buffers[LN_MLP_DBETA],
            },
    };
    if (!buffers[LN_MLP_STATISTICS])
        request.buffers[NORM_STATISTICS] =
            plan_scratch(plan, "statistics", plain_tensor(F32, keys.tokens, 2));
    if (pass != PASS_FWD)
        request.buffers[NORM_DY] =
            plan_scratch(plan, "dnormed", plain_tensor(BF16, keys.tokens, keys.hidden));
    return add_norm(mlp, pass, keys, request);
}

static bool add_fc1_and_activation(struct mlp *mlp)
{
    struct feed *h = &mlp->fc2.x;
    if (!h->wants_plain && !feed_wants_packs(h))
        return projector_add_forward(&mlp->fc1, mlp->z, 0);

    struct multiplication forward;
    if (!projector_prepare_forward(&mlp->fc1, &forward))
        return false;
    forward.c = mlp->z;
    return add_activation(mlp->layer, mlp->shape->activation, forward, h);
}

/* Makes what forward did not save, down to the statistics that `first_norm`'s backward reads. */
static bool recompute(struct mlp *mlp, const struct part *first_norm)
{
    struct norm_keys keys = mlp->shape->norm;
    keys.residual = false;
    const struct part_request request = {
        .buffers =
            {[NORM_X] = stream_of(mlp), [NORM_STATISTICS] = first_norm->buffers[NORM_STATISTICS]},
    };
    projector_skip_forward(&mlp->fc2);
    return add_norm(mlp, PASS_FWD, keys, request) && add_fc1_and_activation(mlp);
}

/* Makes only what backward reads, which under `recompute` is no more than the norm's sum. */
static bool add_saved(struct mlp *mlp)
{
    projector_skip_forward(&mlp->fc2);
    return add_first_norm(mlp) &&
           (!mlp->z || (add_fc1_and_activation(mlp) && projector_add_saved(&mlp->fc2)));
}

static bool emit_setup(struct plan *plan, const struct part *part, struct error *error)
{
    const struct layer layer = {plan, part, SETUP, error};
    struct mlp mlp = open_mlp(&layer);
    return projector_add_setup(&mlp.fc1) && projector_add_setup(&mlp.fc2);
}

static bool emit_forward(struct plan *plan, const struct part *part, struct error *error)
{
    const struct layer layer = {plan, part, FORWARD, error};
    struct mlp mlp = open_mlp(&layer);
    if (mlp.shape->omits_y)
        return add_saved(&mlp);
    return add_first_norm(&mlp) && add_fc1_and_activation(&mlp) &&
           projector_add_forward(&mlp.fc2, part->buffers[LN_MLP_Y],
                                 mlp.shape->skip ? stream_of(&mlp) : 0);
}

/* Each projection's gradients come before its dgrad, so that what only they read is gone by the
 * time the next gradient needs memory. */
static bool emit_backward(struct plan *plan, const struct part *part, struct error *error)
{
    const struct layer layer = {plan, part, BACKWARD, error};
    struct mlp mlp = open_mlp(&layer);
    const struct part *norm = plan_find_part(plan, "norm");
    if (ln_mlp_recipe_of(&part->problem)->recompute && !recompute(&mlp, norm))
        return false;

    struct multiplication dgrad;
    return layer_pack(&layer, &mlp.fc2.dy) && projector_add_gradients(&mlp.fc2) &&
           projector_prepare_dgrad(&mlp.fc2, &dgrad) &&
           add_derivative(&layer, mlp.shape->activation, dgrad, mlp.z, &mlp.fc1.dy) &&
           projector_add_gradients(&mlp.fc1) &&
           projector_add_dgrad(&mlp.fc1, norm->buffers[NORM_DY]) &&
           plan_add_backward(plan, "norm", error);
}

const struct variant ln_mlp_fused = {
    FUSED_VARIANT_FIELDS,
    .summary = "the norm packs, and the activation and its derivative ride in our GEMM",
    .emit = {emit_setup, emit_forward, emit_backward},
};

const struct variant ln_mlp_unfused = {
    UNFUSED_VARIANT_FIELDS,
    .summary = "cuBLASLt with its own epilogues, and a kernel for each other stage",
    .emit = {emit_setup, emit_forward, emit_backward},
};

const struct variant ln_mlp_on_cpu = {
    CPU_VARIANT_FIELDS,
    .emit = {emit_setup, emit_forward, emit_backward},
};
