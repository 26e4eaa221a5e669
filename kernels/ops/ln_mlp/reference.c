/* The whole layer, a band of tokens at a time.
 *
 * The recipe's result is rounded to bf16 wherever the layer stores, and is never quantized. Where
 * the candidate keeps z, that is checked and all that follows starts from it: one rounding of z can
 * carry it across a kink of the activation, and change a derivative altogether. */
#include "ops/ln_mlp/reference.h"

#include "ops/activation/reference.h"
#include "ops/norm/reference.h"

int64_t tallest_band(int64_t tokens, int slab_side)
{
    return smaller(tokens, round_up(slab_side / 4, SLAB_SIDE_MULTIPLE));
}

struct band band_at(int64_t first, int64_t tokens, int slab_side)
{
    const int64_t count = smaller(tallest_band(tokens, slab_side), tokens - first);
    return (struct band){first, count, .last = first + count == tokens};
}

struct mlp take_mlp(struct annex *annex, const struct problem *problem, int64_t band)
{
    const struct projection fc1 = ln_mlp_fc1(problem), fc2 = ln_mlp_fc2(problem);
    struct mlp mlp = {.shape = *ln_mlp_shape_of(problem)};
    mlp.fc1 = take_weights(annex, fc1, band, problem->pass != PASS_FWD);
    mlp.fc2 = take_weights(annex, fc2, band, problem->pass != PASS_FWD);
    mlp.normed = take_temporary(annex, band, fc1.in);
    mlp.z = take_temporary(annex, band, fc1.out);
    mlp.h = take_temporary(annex, band, fc2.in);
    return mlp;
}

static struct norm_inputs norm_of(const struct mlp *mlp, struct source x)
{
    return (struct norm_inputs){&mlp->shape.norm, x, mlp->gamma, mlp->beta};
}

static bool first_half(struct reference *reference, const struct mlp *mlp, struct source x,
                       struct product *z)
{
    const struct source normed = as_tall_as(mlp->normed, x);
    return set_normalized(reference, normed, norm_of(mlp, x)) && as_stored(reference, normed) &&
           project(reference, &mlp->fc1, normed, z);
}

static bool second_half(struct reference *reference, const struct mlp *mlp, struct source z,
                        struct product *y)
{
    const struct source h = as_tall_as(mlp->h, z);
    return set_activated(reference, h, mlp->shape.activation, z) && as_stored(reference, h) &&
           project(reference, &mlp->fc2, h, y);
}

static bool store_product(struct reference *reference, struct source into, struct product product)
{
    return set_product(reference, into, product) && as_stored(reference, into);
}

bool mlp_forward(struct reference *reference, const struct mlp *mlp, struct source x,
                 struct product *y)
{
    const struct source z = as_tall_as(mlp->z, x);
    struct product product;
    return first_half(reference, mlp, x, &product) && store_product(reference, z, product) &&
           second_half(reference, mlp, z, y);
}

struct layer {
    struct reference *reference;
    enum phase phase;
    struct mlp mlp;
    struct band band;
    struct source x, z; /* the band's, with the residual added; and as the activation reads it */
    /* Temporaries. */
    struct source sum, result; /* the result is y or dx */
    struct source dh, dz, dnormed, shares, dgamma, dbeta;
};

static struct layer take_layer(struct annex *annex, const struct problem *problem, int slab_side)
{
    const struct norm_keys *norm = &ln_mlp_shape_of(problem)->norm;
    const int64_t band = tallest_band(norm->tokens, slab_side);
    struct layer layer = {.mlp = take_mlp(annex, problem, band)};
    layer.sum = take_temporary(annex, norm->residual ? band : 0, norm->hidden);
    layer.result = take_temporary(annex, band, norm->hidden);
    if (problem->pass == PASS_FWD)
        return layer;

    layer.dh = take_temporary(annex, band, source_cols(&layer.mlp.h));
    layer.dz = take_temporary(annex, band, source_cols(&layer.mlp.z));
    layer.dnormed = take_temporary(annex, band, norm->hidden);
    layer.shares = take_temporary(annex, band, norm->hidden);
    layer.dgamma = take_temporary(annex, 1, norm->hidden);
    layer.dbeta = take_temporary(annex, 1, norm->hidden);
    return layer;
}

int64_t ln_mlp_reference_bytes(const struct problem *problem, int slab_side)
{
    struct annex annex = {0};
    take_layer(&annex, problem, slab_side);
    return annex.used;
}

static struct source band_of(const struct layer *layer, int operand)
{
    return row_window(operand_source(layer->reference, operand), layer->band.first,
                      layer->band.count);
}

/* The norm reads the sum in bf16, in the exact result too. */
static bool find_x(struct layer *layer)
{
    struct reference *reference = layer->reference;
    const struct source x = band_of(layer, LN_MLP_X);
    layer->x = x;
    if (!layer->mlp.shape.norm.residual)
        return true;
    layer->x = as_tall_as(layer->sum, x);
    return set_sum(reference, layer->x, x, band_of(layer, LN_MLP_RESIDUAL)) &&
           (layer->phase != FORWARD ||
            put_rows(reference, LN_MLP_SUM, layer->band.first, layer->x)) &&
           round_to_bf16(reference, layer->x);
}

static bool find_z(struct layer *layer)
{
    struct reference *reference = layer->reference;
    const enum phase written = reference->part->operands[LN_MLP_Z].phase;
    const struct source own = as_tall_as(layer->mlp.z, layer->x);
    struct product z;
    if (!first_half(reference, &layer->mlp, layer->x, &z))
        return false;
    if (reference->exact || !has_operand(reference, LN_MLP_Z) || written > layer->phase) {
        layer->z = own;
        return store_product(reference, own, z);
    }
    layer->z = band_of(layer, LN_MLP_Z);
    return written < layer->phase || (set_product(reference, own, z) &&
                                      put_rows(reference, LN_MLP_Z, layer->band.first, own));
}

static bool put_y(const struct layer *layer, struct product y)
{
    const struct source result = as_tall_as(layer->result, layer->x);
    if (layer->mlp.shape.omits_y)
        return true;
    if (layer->mlp.shape.skip)
        y.addend = layer->x;
    return set_product(layer->reference, result, y) &&
           put_rows(layer->reference, LN_MLP_Y, layer->band.first, result);
}

/* From a projection's dy to the gradients of its weights, and to that of its input in `dx`. */
static bool back_through(const struct layer *layer, const struct weights *weights, struct source x,
                         struct source dy, struct source dx)
{
    struct product product;
    return project_back(layer->reference, weights, dy, &product) &&
           store_product(layer->reference, dx, product) &&
           project_gradients(layer->reference, weights, layer->band, as_tall_as(x, dy), dy);
}

static bool back_through_norm(const struct layer *layer, struct source dnormed)
{
    struct reference *reference = layer->reference;
    const struct source dx = as_tall_as(layer->result, dnormed);
    const struct source shares = as_tall_as(layer->shares, dnormed);
    return set_norm_gradients(reference, dx, shares, norm_of(&layer->mlp, layer->x), dnormed) &&
           put_sum_rows(reference, LN_MLP_DX, layer->band.first, dx, band_of(layer, LN_MLP_DSUM)) &&
           add_band(reference, LN_MLP_DGAMMA, layer->dgamma, layer->band, sum_of_rows(shares)) &&
           add_band(reference, LN_MLP_DBETA, layer->dbeta, layer->band, sum_of_rows(dnormed));
}

static bool put_gradients(const struct layer *layer)
{
    const struct mlp *mlp = &layer->mlp;
    const struct source dy = band_of(layer, LN_MLP_DY);
    const struct source dh = as_tall_as(layer->dh, dy), dz = as_tall_as(layer->dz, dy);
    const struct source dnormed = as_tall_as(layer->dnormed, dy);
    return back_through(layer, &mlp->fc2, mlp->h, dy, dh) &&
           set_activation_gradient(layer->reference, dz, mlp->shape.activation, layer->z, dh) &&
           as_stored(layer->reference, dz) &&
           back_through(layer, &mlp->fc1, mlp->normed, dz, dnormed) &&
           back_through_norm(layer, dnormed);
}

static bool put_band(struct layer *layer)
{
    struct product y;
    return find_x(layer) && find_z(layer) &&
           second_half(layer->reference, &layer->mlp, layer->z, &y) &&
           (layer->phase == FORWARD ? put_y(layer, y) : put_gradients(layer));
}

bool ln_mlp_reference(struct reference *reference, enum phase phase)
{
    if (phase == SETUP)
        return true;
    const int side = reference->workspace->size.side;
    struct annex annex = annex_of(reference);
    struct layer layer = take_layer(&annex, &reference->part->problem, side);
    layer.reference = reference;
    layer.phase = phase;
    layer.mlp.gamma = operand_source(reference, LN_MLP_GAMMA);
    layer.mlp.beta = operand_source(reference, LN_MLP_BETA);

    const int64_t tokens = layer.mlp.shape.norm.tokens;
    bool done = weights_open(reference, &layer.mlp.fc1) && weights_open(reference, &layer.mlp.fc2);
    for (int64_t first = 0; done && first < tokens; first += layer.band.count) {
        layer.band = band_at(first, tokens, side);
        done = put_band(&layer);
    }
    return done;
}
