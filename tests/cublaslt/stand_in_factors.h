/* How the stand-in reads A and B, by the rules of cuBLAS's manual. */
#pragma once

#include <cublasLt.h>
#include <stdbool.h>
#include <stdint.h>

/* `outer` counts the rows of op(A) or the columns of op(B), and `inner` is k. */
struct given_factor {
    const void *data, *scales;
    int32_t type, scale_mode;
    int64_t outer, inner, outer_stride, inner_stride;
};

/* Fails the test unless a card of that capability has this pair. */
void check_factors(const struct given_factor *a, const struct given_factor *b, int capability);

/* Its values times their scales, [outer,inner], which the caller frees. */
float *read_factor(const struct given_factor *factor);

/* Where the scale of a block lies, among rows that have so many blocks. */
int64_t tiled_offset(int64_t row, int64_t block, int64_t blocks);
