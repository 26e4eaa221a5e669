/* One product by cuBLASLt, for the variants that are made of such calls. */
#pragma once

#include "ops/gemm/factors.h"

enum { CUBLASLT_WORKSPACE_BYTES = 32 << 20 }; /* what NVIDIA recommends for Hopper */

/* What the library does to the product and its terms before it stores them. */
enum matmul_epilogue {
    MATMUL_STORE,
    MATMUL_RELU,
    MATMUL_GELU,
    MATMUL_GELU_KEEPING_Z,
    MATMUL_GELU_DERIVATIVE,
};

/* What the library is given. */
enum matmul_feed {
    FEED_AS_STORED,
    FEED_RETILED, /* the codes as they are stored, and their scales as in cublaslt_tiles.h */
    FEED_DECODED, /* bf16: the codes times any block scales */
};

struct matmul {
    /* gemm's, or that of an op which starts as gemm does. Its adapter is left out. */
    struct problem problem;
    enum matmul_epilogue epilogue;
    enum matmul_feed feed;
    /* The call only writes the codes' sums, in f32: the scales of rows or tensors, and the terms,
     * are left to a kernel. */
    bool leaves_sums;
};

/* A side as the library gets it, without a buffer. */
struct factor matmul_describe_factor(const struct matmul *matmul, enum side side);

/* The buffers of the call. The addend may be c itself. */
enum {
    CALL_A,
    CALL_B,
    CALL_C,
    CALL_BIAS,
    CALL_ADDEND,
    CALL_ROW_SUMS,
    CALL_Z,
    CALL_A_SCALES, /* if retiled */
    CALL_B_SCALES,
    CALL_COEFFICIENTS,
    CALL_WORKSPACE,
};

struct cublaslt_tuning {
    char algorithm[96];
};

extern const struct key cublaslt_tuning_keys[];

buffer_id cublaslt_add_workspace(struct plan *plan);

/* Fails with UNSUPPORTED unless the sizes and the GPU are those that every epilogue has. */
bool cublaslt_check_epilogue(const struct gemm_shape *shape, const struct device *device,
                             struct error *error);

/* For a variant's `list_tunings`. */
bool matmul_list_algorithms(const struct matmul *matmul, union settings tunings[MAX_LISTED_TUNINGS],
                            int *count, struct error *error);

/* For a library's `open`. A tuning that names no algorithm takes the heuristic's first. */
bool matmul_open(const struct matmul *matmul, const union settings *tuning, void **handle,
                 struct error *error);

bool matmul_run(const struct part *part, enum phase phase, struct machine *machine, void *handle,
                const struct view views[MAX_OPERANDS], void *stream, struct error *error);
void matmul_close(void *handle);
bool matmul_version(char text[LIBRARY_VERSION_CAPACITY], struct error *error);

#define CUBLASLT_LIBRARY(opener)                                                                   \
    {                                                                                              \
        .name = "cuBLASLt", .open = (opener), .run = matmul_run, .close = matmul_close,            \
        .version = matmul_version                                                                  \
    }
