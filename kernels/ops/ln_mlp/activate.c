#include "ops/ln_mlp/activate.h"

#include "ops/activation/activation.h"

struct stage {
    const struct layer *layer;
    enum activation activation;
    struct multiplication product;
    buffer_id z; /* the derivative's; none for the activation itself */
    struct feed *result;
};

/* The gemm's request, made into one for its product and the activation together. */
static struct part_request joint_request(const struct stage *stage, enum delivery delivery)
{
    static const struct variant *const variants[] = {[ENGINE_CUBLASLT] = &activation_cublaslt,
                                                     [ENGINE_HOPPER] = &activation_hopper,
                                                     [ENGINE_PORTABLE] = &activation_portable};
    const struct feed *result = stage->result;
    struct part_request request = gemm_request_for(stage->layer, &stage->product);
    struct activation_shape shape = {
        .product = *gemm_shape_of(&request.problem),
        .activation = stage->activation,
        .derivative = stage->z != 0,
        .keeps_product = stage->product.c != 0,
        .outlet.delivery = delivery,
    };
    if (delivery != DELIVER_PLAIN) {
        shape.outlet.straight = result->wants_packed[STRAIGHT];
        shape.outlet.transposed = result->wants_packed[TRANSPOSED];
        shape.outlet.sums = result->sums != 0;
    }
    request.label = shape.derivative ? "dgrad_and_derivative" : "forward_and_activation";
    request.problem = activation_problem(request.problem.precision, shape,
                                         gemm_recipe_for(stage->layer, &stage->product));
    if (is_gpu(&stage->layer->plan->device))
        request.variant = variants[layer_engine(stage->layer)];
    return request;
}

/* The request for the activation alone, of a product that is stored. */
static struct part_request elementwise_request(const struct stage *stage, buffer_id product)
{
    const struct tensor c = stage->layer->plan->buffers[product].tensor;
    const struct activation_shape shape = {
        .product = {.m = c.rows, .n = c.cols},
        .activation = stage->activation,
        .derivative = stage->z != 0,
    };
    return (struct part_request){
        .label = shape.derivative ? "derivative" : "activation",
        .problem = activation_problem(PRECISION_BF16, shape, (struct gemm_recipe){.common = {0}}),
        .buffers = {[GEMM_C] = product},
    };
}

static const struct part *add_request(const struct stage *stage, struct part_request request)
{
    request.buffers[ACTIVATION_Z] = stage->z;
    feed_connect(stage->result, ACTIVATION_OUTLET, &request);
    return layer_add_part(stage->layer, stage->product.scope, request);
}

static bool receive(const struct stage *stage, const struct part *producer)
{
    const struct outlet outlet = activation_outlet(&producer->problem);
    return layer_receive(stage->layer, producer, &outlet, stage->result);
}

/* Whether a quantizer on its own would read the result twice. */
static bool measuring_saves_a_pass(const struct stage *stage)
{
    const struct feed *result = stage->result;
    const struct quantize_shape shape = {.transposed = result->wants_packed[TRANSPOSED],
                                         .sums = result->sums != 0};
    const struct problem quantizer =
        quantizer_for(&stage->layer->part->problem, result->role, shape);
    return quantize_needs_amax_pass(&quantizer);
}

/* The CPU's variant takes anything, so it is asked only what Hopper's would take, and then tests
 * the same parts. */
static bool is_worth_asking(const struct stage *stage, enum delivery delivery)
{
    const bool fuses = layer_fuses(stage->layer);
    if (delivery == DELIVER_PLAIN)
        return fuses || is_gpu(&stage->layer->plan->device);
    if (!fuses || !feed_wants_packs(stage->result))
        return false;
    const struct problem joint = joint_request(stage, delivery).problem;
    return activation_hopper_delivers(&joint) &&
           (delivery != DELIVER_MEASURED || measuring_saves_a_pass(stage));
}

static bool add_stage(const struct stage *stage)
{
    const enum delivery deliveries[] = {
        stage->result->wants_plain ? DELIVER_BOTH : DELIVER_PACKED,
        DELIVER_MEASURED,
        DELIVER_PLAIN,
    };
    for (size_t i = 0; i < COUNT_OF(deliveries); ++i) {
        if (!is_worth_asking(stage, deliveries[i]))
            continue;
        const struct part *joint = add_request(stage, joint_request(stage, deliveries[i]));
        if (joint || !layer_was_declined(stage->layer))
            return joint && receive(stage, joint);
    }

    const buffer_id stored = layer_multiply(stage->layer, stage->product);
    const struct part *alone =
        stored ? add_request(stage, elementwise_request(stage, stored)) : NULL;
    return alone && receive(stage, alone);
}

bool add_activation(const struct layer *layer, enum activation activation,
                    struct multiplication forward, struct feed *h)
{
    return add_stage(&(struct stage){layer, activation, forward, .result = h});
}

bool add_derivative(const struct layer *layer, enum activation activation,
                    struct multiplication dgrad, buffer_id z, struct feed *dz)
{
    return add_stage(&(struct stage){layer, activation, dgrad, z, dz});
}
