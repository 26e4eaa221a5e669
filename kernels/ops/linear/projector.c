#include "ops/linear/projector.h"

#include "ops/linear/adapters.h"
#include "ops/linear/bias_gradient.h"

static bool packs(const struct projector *projector)
{
    return projection_packs(&projector->layer->part->problem, &projector->projection);
}

static bool keeps_packed(const struct projector *projector)
{
    return projection_keeps_packed(&projector->layer->part->problem, &projector->projection);
}

static struct feed input_feed(const struct projector *projector, buffer_id plain)
{
    const struct layer *layer = projector->layer;
    const struct projection *projection = &projector->projection;
    const bool serves_backward = layer->phase == BACKWARD || projection->retention == RETAIN_SAVED;
    return (struct feed){
        .scope = projector->scope,
        .label = "quantize_x",
        .role = ACTIVATION,
        .wants_plain = !packs(projector) || projection->keys.lora_rank > 0,
        .wants_packed = {[STRAIGHT] = packs(projector),
                         [TRANSPOSED] =
                             packs(projector) && !projection->keys.frozen && serves_backward},
        .plain = plain,
        .packed = {[TRANSPOSED] = projector->buffers[PROJECTION_X_T_PACKED]},
    };
}

static struct feed weight_feed(const struct projector *projector)
{
    const buffer_id *buffers = projector->buffers;
    return (struct feed){
        .scope = projector->scope,
        .label = "quantize_w",
        .role = WEIGHT,
        .intermediate = projector->projection.keys.base_mode == BASE_HP,
        .plain = buffers[PROJECTION_W],
        .packed = {buffers[PROJECTION_W_PACKED], buffers[PROJECTION_W_T_PACKED]},
    };
}

static struct feed gradient_feed(const struct projector *projector)
{
    const struct layer *layer = projector->layer;
    const struct layer_keys *keys = &projector->projection.keys;
    const bool packed = packs(projector), packer_sums = packed && layer_fuses(layer);
    const buffer_id db = projector->buffers[PROJECTION_DB];
    return (struct feed){
        .scope = projector->scope,
        .label = "quantize_dy",
        .role = GRADIENT,
        .wants_plain = !packed || keys->lora_rank > 0 || (db && !packer_sums),
        .wants_packed = {[STRAIGHT] = packed, [TRANSPOSED] = packed && !keys->frozen},
        .sums = packer_sums ? db : 0,
    };
}

struct projector projector_open(const struct layer *layer, const char *scope,
                                struct projection projection, buffer_id x)
{
    struct projector projector = {
        .layer = layer,
        .scope = scope,
        .projection = projection,
        .buffers = layer->part->buffers + projection.first_operand,
    };
    projector.x = input_feed(&projector, x);
    projector.w = weight_feed(&projector);
    projector.dy = gradient_feed(&projector);
    projector.reduced = projector.buffers[PROJECTION_REDUCED];
    return projector;
}

void projector_skip_forward(struct projector *projector)
{
    projector->x.wants_plain =
        projection_rereads_input(&projector->layer->part->problem, &projector->projection);
    projector->x.wants_packed[STRAIGHT] = false;
}

bool projector_add_setup(struct projector *projector)
{
    struct feed *w = &projector->w;
    if (!keeps_packed(projector) || projector->projection.keys.packed_elsewhere)
        return true;
    w->wants_packed[STRAIGHT] = true;
    w->wants_packed[TRANSPOSED] = w->packed[TRANSPOSED] != 0;
    return layer_pack_once(projector->layer, w);
}

static bool pack_weight(struct projector *projector, bool straight, bool transposed)
{
    if (!packs(projector))
        return true;
    projector->w.wants_packed[STRAIGHT] = straight;
    projector->w.wants_packed[TRANSPOSED] = transposed;
    return layer_pack(projector->layer, &projector->w);
}

static bool make_forward_weight(struct projector *projector)
{
    if (keeps_packed(projector))
        return packs(projector) || layer_unpack(projector->layer, "dequantize_w", &projector->w);
    const bool for_dgrad_too =
        projector->w.packed[TRANSPOSED] || projector->layer->phase == BACKWARD;
    return pack_weight(projector, true, for_dgrad_too);
}

static bool make_dgrad_weight(struct projector *projector)
{
    if (keeps_packed(projector))
        return packs(projector) ||
               layer_unpack(projector->layer, "dequantize_w_for_dgrad", &projector->w);
    return projector->w.packed[TRANSPOSED] || pack_weight(projector, false, true);
}

/* In bf16, a product's layout does the transposing. */
static buffer_id factor(const struct projector *projector, const struct feed *feed, enum copy copy)
{
    return packs(projector) ? feed->packed[copy] : feed->plain;
}

bool projector_prepare_forward(struct projector *projector, struct multiplication *forward)
{
    if (!make_forward_weight(projector))
        return false;
    *forward = (struct multiplication){
        .scope = projector->scope,
        .label = "forward",
        .layout = LAYOUT_NT,
        .a = factor(projector, &projector->x, STRAIGHT),
        .b = factor(projector, &projector->w, STRAIGHT),
        .bias = projector->buffers[PROJECTION_B],
    };
    return adapters_join_forward(projector, forward);
}

bool projector_prepare_dgrad(struct projector *projector, struct multiplication *dgrad)
{
    if (!make_dgrad_weight(projector))
        return false;
    *dgrad = (struct multiplication){
        .scope = projector->scope,
        .label = "dgrad",
        .layout = LAYOUT_NN,
        .a = factor(projector, &projector->dy, STRAIGHT),
        .b = factor(projector, &projector->w, TRANSPOSED),
    };
    return adapters_join_dgrad(projector, dgrad);
}

bool projector_add_forward(struct projector *projector, buffer_id y, buffer_id addend)
{
    struct multiplication forward;
    if (!projector_prepare_forward(projector, &forward))
        return false;
    forward.c = y;
    forward.addend = addend;
    return layer_multiply(projector->layer, forward);
}

bool projector_add_saved(struct projector *projector)
{
    const bool saves_weight = projector->w.packed[TRANSPOSED] && !keeps_packed(projector);
    return (!saves_weight || pack_weight(projector, false, true)) && adapters_add_saved(projector);
}

bool projector_add_dgrad(struct projector *projector, buffer_id dx)
{
    struct multiplication dgrad;
    if (!projector_prepare_dgrad(projector, &dgrad))
        return false;
    dgrad.c = dx;
    return layer_multiply(projector->layer, dgrad);
}

static bool add_bias_pass(const struct projector *projector)
{
    const struct bias_gradient_shape shape = {projector->projection.tokens,
                                              projector->projection.out};
    const struct part_request request = {
        .label = "bias_gradient",
        .problem = bias_gradient_problem(shape),
        .buffers = {[BIAS_GRADIENT_DY] = projector->dy.plain,
                    [BIAS_GRADIENT_DB] = projector->buffers[PROJECTION_DB]},
    };
    return layer_add_part(projector->layer, projector->scope, request);
}

/* `fused` does not give up its own GEMM for the sake of the library's epilogue. */
static bool add_wgrad_with_bias(const struct projector *projector, struct multiplication wgrad)
{
    static const struct variant *const variants[] = {[ENGINE_CUBLASLT] = &gemm_cublaslt,
                                                     [ENGINE_HOPPER] = &gemm_hopper,
                                                     [ENGINE_PORTABLE] = &gemm_portable};
    const struct layer *layer = projector->layer;
    wgrad.label = "wgrad_and_bias";
    wgrad.row_sums = projector->buffers[PROJECTION_DB];
    struct part_request request = gemm_request_for(layer, &wgrad);
    if (is_gpu(&layer->plan->device))
        request.variant = variants[layer_engine(layer)];
    return layer_add_part(layer, projector->scope, request);
}

static bool add_base_gradients(const struct projector *projector)
{
    const struct layer *layer = projector->layer;
    const struct layer_keys *keys = &projector->projection.keys;
    const bool owes_bias = projector->buffers[PROJECTION_DB] && !projector->dy.sums;
    const struct multiplication wgrad = {
        .scope = projector->scope,
        .label = "wgrad",
        .layout = LAYOUT_TN,
        .a = factor(projector, &projector->dy, TRANSPOSED),
        .b = factor(projector, &projector->x, TRANSPOSED),
        .c = projector->buffers[PROJECTION_DW],
    };
    if (owes_bias && !keys->frozen && !packs(projector)) {
        if (add_wgrad_with_bias(projector, wgrad))
            return true;
        if (!layer_was_declined(layer))
            return false;
    }
    return (!owes_bias || add_bias_pass(projector)) &&
           (keys->frozen || layer_multiply(layer, wgrad));
}

bool projector_add_gradients(struct projector *projector)
{
    return add_base_gradients(projector) && adapters_add_gradients(projector);
}
