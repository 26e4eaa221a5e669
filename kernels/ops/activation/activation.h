/* A part that users cannot name: an activation or its derivative, applied to a matrix or to a
 * product as it is made, and delivered through an outlet.
 *
 *     forward     h[m,ffn] = f(u) v        from c = z = [u | v], or z = u where there is no gate
 *     derivative  dz = [c v f'(u) | c f(u)]  from c = dh[m,ffn] and z
 *
 * c is rounded to bf16 first, whether it is stored or not. */
#pragma once

#include "ops/activation/function.h"
#include "ops/gemm/gemm.h"
#include "ops/quantize/outlet.h"

struct activation_shape {
    /* c is m x n. With k = 0 it is an input. Otherwise it is this gemm's, in layout nt or nn, on
     * packed operands below bf16, and with no terms but a bias and an adapter. */
    struct gemm_shape product;
    enum activation activation;
    bool derivative;
    bool keeps_product; /* forward, with k > 0: c is an output too */
    struct outlet_request outlet;
};

/* The recipe is a `struct gemm_recipe`, with the layer's keys for the outlet. The result's role is
 * ACTIVATION, or GRADIENT for the derivative. */

enum activation_operand {
    ACTIVATION_Z = GEMM_OPERAND_COUNT, /* the derivative's */
    ACTIVATION_OUTLET,
};

static inline const struct activation_shape *activation_shape_of(const struct problem *problem)
{
    return (const struct activation_shape *)&problem->shape;
}

/* By `enum activation`; ends with NULL. */
extern const char *const activation_names[];

struct problem activation_problem(enum precision precision, struct activation_shape shape,
                                  struct gemm_recipe recipe);

/* The columns of h, and of each half of a gated z. */
int64_t activation_width(const struct activation_shape *shape);

struct outlet activation_outlet(const struct problem *problem);

/* Each declines what it cannot do, which is how a composite finds the most that can be fused.
 *
 *     elementwise  k = 0, DELIVER_PLAIN, in any size and on any GPU
 *     hopper       k > 0, in the Hopper gemm's main loop
 *     cublaslt     k > 0, DELIVER_PLAIN, where the library has the epilogue
 *     portable     k > 0, DELIVER_PLAIN, in the portable gemm's epilogue */
extern const struct variant activation_elementwise, activation_hopper, activation_cublaslt,
    activation_portable, activation_on_cpu;

/* Fails with UNSUPPORTED unless there is a product whose sizes suit a fused kernel of ours. */
bool activation_check_fusion(const struct problem *problem, bool is_narrow, struct error *error);

int64_t activation_reference_bytes(const struct problem *problem, int slab_side);
/* Whether `hopper` can make this delivery, given sizes that suit it. It measures under a scaling
 * that needs an amax first, and otherwise packs. A gated derivative's two results do not fit in a
 * tile as bf16, so of those it can only find the amax, or pack them under delayed scaling. */
bool activation_hopper_delivers(const struct problem *problem);

bool activation_reference(struct reference *reference, enum phase phase);
