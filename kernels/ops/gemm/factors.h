/* The two matrices that tensor cores multiply: a gemm's operands as they are, or decoded. */
#pragma once

#include "ops/gemm/gemm.h"

struct factor {
    buffer_id buffer;
    struct tensor tensor;
    bool k_major;
};

struct factors {
    struct factor sides[SIDE_COUNT];
    /* If they were decoded: the floats of `enum coefficient`. */
    buffer_id coefficients;
};

/* Whether the problem's format is one that only Blackwell multiplies. A code times its block's
 * scale is exact in bf16, so bf16 tensor cores form the same products from decoded operands. */
bool gemm_decodes(const struct problem *problem);

/* Adds the decoding, if there is any, to the plan. */
struct factors gemm_add_factors(struct plan *plan, const struct part *part);

/* The same without a plan, and so without buffers. */
struct factor gemm_describe_factor(const struct problem *problem, enum side side);

/* For a card without FP8, or without its scaling: a side under f32 scales, copied into bf16. Codes
 * are exact there, and stay so times a block's power of two. Other scales are left out. */
buffer_id gemm_add_widened(struct plan *plan, const struct part *part, enum side side);
struct tensor gemm_widened_tensor(int64_t rows, int64_t k);

/* A side of the adapter's product. Without an adapter it has no buffer. */
struct factor gemm_adapter_factor(const struct part *part, enum side side);

/* Fails with UNSUPPORTED unless TMA can read the rows of every factor, the adapter's included. */
bool gemm_check_pitches(const struct problem *problem, struct error *error);

/* For copies of swizzled boxes. */
struct argument gemm_factor_map(const struct factor *factor, int box_rows, int box_bytes);
