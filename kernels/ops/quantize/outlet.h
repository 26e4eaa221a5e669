/* An outlet is how an op that makes a matrix does a quantizer's work too, or a part of it.
 *
 * From some slot on, such an op's operands are those of `enum quantize_operand`. QUANTIZE_X is the
 * result in bf16, and it and QUANTIZE_AMAXES are outputs. Its recipe starts with a `struct recipe`.
 */
#pragma once

#include "ops/quantize/delivery.h"
#include "ops/quantize/quantize.h"

/* The part of an op's shape that says what is wanted. In bf16 that is always DELIVER_PLAIN. */
struct outlet_request {
    enum delivery delivery;
    bool straight, transposed; /* the copies that are packed, or measured for */
    bool sums;                 /* with packed copies: as in a quantizer */
};

struct outlet {
    int first_operand;
    enum delivery delivery;
    struct tensor plain;
    struct problem quantizer; /* all zeros under DELIVER_PLAIN */
};

/* Its quantizer is `intermediate`. */
struct outlet outlet_of(const struct problem *problem, int first_operand,
                        struct outlet_request request, struct tensor plain, enum role role);

static inline bool outlet_packs(const struct outlet *outlet)
{
    return outlet->delivery == DELIVER_PACKED || outlet->delivery == DELIVER_BOTH;
}

/* Names the result `name` in bf16, and `packed_names` by `enum copy`. */
void outlet_describe(const struct outlet *outlet, const char *name,
                     const char *const packed_names[COPY_COUNT],
                     struct operand operands[MAX_OPERANDS]);

/* What one step writes. */
double outlet_bytes(const struct outlet *outlet);

/* For a GPU variant's setup: starts any state. */
void outlet_add_setup(struct plan *plan, const struct part *part, const struct outlet *outlet);

/* The same where the matrix is an input that setup can read, so that the history starts at its
 * amax, which `measurer` finds. The quantizer is then not `intermediate`. */
void outlet_add_measured_setup(struct plan *plan, const struct part *part,
                               const struct outlet *outlet, struct launch measurer);

/* Adds `producer`, a kernel that includes outlet.cuh and makes the whole matrix, with the small
 * kernels that must come before and after it. Its macros and arguments gain the outlet's. It gets
 * no amaxes of this step to pack by. Under delayed scaling it is launched twice, and the first
 * launch returns at once in every step but the first. */
void outlet_add_producer(struct plan *plan, const struct part *part, const struct outlet *outlet,
                         struct launch producer);

/* The same for a producer, the last of `passes`, that packs by the amaxes that the rest measure. */
void outlet_add_passes(struct plan *plan, const struct part *part, const struct outlet *outlet,
                       const struct launch *passes, int count);

/* Sums the rows of f32 `bands`, in a fixed order, into the bf16 vector `sums`. */
void add_sum_of_bands(struct plan *plan, buffer_id bands, buffer_id sums);

/* Two such sums of one size in one launch. The second may be all zeros, for none. */
struct banded_sum {
    buffer_id bands, sums;
};
void add_two_sums_of_bands(struct plan *plan, struct banded_sum first, struct banded_sum second);
