/* A projector adds one phase of a projection's parts.
 *
 *     forward  y  = x  w^T + t  B^T     x and w are quantized along in      t  = s x A^T
 *     dgrad    dx = dy w   + dt A       dy and w^T along out                dt = s dy B
 *     wgrad    dw = dy^T x              dy^T and x^T along tokens           dB = dy^T t
 *                                                                           dA = dt^T x
 *
 * A is every adapter's, one under another, and B is theirs spread along a block diagonal, so that
 * all the adapters are one more term of the base layer's GEMM.
 *
 * The composite makes the feeds `x` and `dy`, and then asks for the products. Whatever else those
 * need is made when it is first missed: what forward saved is there from the start, and what it did
 * not is made again. */
#pragma once

#include "ops/linear/layer.h"
#include "ops/linear/projection.h"

struct projector {
    const struct layer *layer;
    const char *scope; /* of its parts' labels; may be NULL */
    struct projection projection;
    const buffer_id *buffers; /* by `enum projection_operand` */
    struct feed x, w, dy;
    buffer_id lora_a, lora_b;    /* A and B, as above */
    buffer_id reduced, dreduced; /* t and dt */
};

/* `x` is the input in bf16, where the composite has a buffer for it. The feed `x` wants what the
 * forward product reads, and what backward will unless that is for a later phase to make. */
struct projector projector_open(const struct layer *layer, const char *scope,
                                struct projection projection, buffer_id x);

/* Where the forward product is left out: `x` wants only what gradients read. */
void projector_skip_forward(struct projector *projector);

/* Packs a weight that is kept so. */
bool projector_add_setup(struct projector *projector);

/* These add all that must come before the product, and describe it but for its c. */
bool projector_prepare_forward(struct projector *projector, struct multiplication *forward);
bool projector_prepare_dgrad(struct projector *projector, struct multiplication *dgrad);

/* These add the product too, as a plain gemm. `addend` may be none. */
bool projector_add_forward(struct projector *projector, buffer_id y, buffer_id addend);
bool projector_add_dgrad(struct projector *projector, buffer_id dx);

/* In place of the forward product: only what that would have saved for backward. */
bool projector_add_saved(struct projector *projector);

/* The gradients of the weight, the bias and the adapters. */
bool projector_add_gradients(struct projector *projector);
