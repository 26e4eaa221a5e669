/* Matrices, plain and packed, and where their bytes lie. Compiled by C and by NVRTC.
 *
 * A packed tensor is one buffer: rows of codes, then block scales, then any tensor-wide scale.
 * Its blocks run along the columns, which is the axis that a GEMM contracts. The layout depends on
 * the format and the size alone, so any producer feeds any consumer, cuBLASLt included. */
#pragma once

#include "core/portable.h"

enum element { BF16, F32, U64, E4M3, E5M2, E2M1, I32 };

/* Among I32 labels, marks a token that has none. */
enum { IGNORED_LABEL = -100 };

/* Which elements share a scale. Stored scales decode: value = code * scale. */
enum blocking {
    UNSCALED,
    PER_TENSOR,  /* f32 */
    PER_ROW,     /* f32 */
    PER_1X128,   /* f32 */
    PER_128X128, /* f32 */
    PER_1X32,    /* E8M0: MXFP8 */
    PER_1X16,    /* E4M3, under a `struct tensor_scale`: NVFP4 */
};

struct format {
    enum element element;
    enum blocking blocking;
};

struct tensor {
    struct format format;
    int64_t rows, cols;
};

/* Rows of codes are padded with zeros to a multiple of this many; plain rows are not padded. */
enum { PACKED_ROW_MULTIPLE = 32 };

/* NVFP4's second level: value = code * block scale / encode. NaN if the amax was not finite. */
struct tensor_scale {
    float decode, encode;
};

/* All in bytes. The scale of element (row, col) lies at
 * scales + row / block_rows * scale_row_stride + col / block_cols * scale_col_stride. */
struct layout {
    int64_t pitch; /* from one row of elements or codes to the next */
    int64_t scales, scale_row_stride, scale_col_stride;
    int64_t tensor_scale;
    int64_t bytes;
};

/* A tensor at an address: what kernels and references receive. */
struct view {
    uint8_t *data;
    struct tensor tensor;
    struct layout layout;
};

PORTABLE bool is_packed(struct format format)
{
    return format.blocking != UNSCALED;
}

/* The widest of TMA's swizzled panels, in bytes, that rows of this length are a whole number of. */
PORTABLE_CONSTANT int widest_swizzle(int row_bytes)
{
    return row_bytes % 128 == 0 ? 128 : row_bytes % 64 == 0 ? 64 : 32;
}

#ifndef __CUDACC_RTC__
static inline struct tensor plain_tensor(enum element element, int64_t rows, int64_t cols)
{
    return (struct tensor){{element, UNSCALED}, rows, cols};
}

bool same_tensor(struct tensor a, struct tensor b);

int element_bits(enum element element);

/* Of a large tensor, with each element's share of the scales. */
double bytes_per_element(struct format format);

/* How many rows and columns share one of the tensor's block scales. */
int64_t block_rows(struct tensor tensor);
int64_t block_cols(struct tensor tensor);

/* The tensor must have at most MAX_ELEMENTS elements, which keeps all arithmetic in 64 bits. */
#define MAX_ELEMENTS ((int64_t)1 << 48)
struct layout tensor_layout(struct tensor tensor);

struct view tensor_view(struct tensor tensor, void *data);
#endif
