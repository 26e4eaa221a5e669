/* norm: LayerNorm or RMSNorm along rows, after an optional residual addition, with its result in
 * the format that the next GEMM reads. */
#pragma once

#include "ops/quantize/outlet.h"

enum normalization { LAYERNORM, RMSNORM };

/* The shape of an op that begins with a norm starts with this. */
struct norm_keys {
    int64_t tokens, hidden;
    enum normalization normalization;
    double eps;
    bool zero_centered_gamma; /* the gain is 1 + gamma */
    bool residual;            /* what is normalized is sum = x + residual, rounded to bf16 */
};

extern const char *const normalization_names[];

/* Those that a model fills in. */
#define NORM_PROPERTIES "hidden normalization eps zero_centered_gamma"

/* clang-format off */
#define NORM_SIZE_KEYS \
    KEY_SIZE(struct norm_keys, tokens, "rows of x and y"), \
    KEY_SIZE(struct norm_keys, hidden, "columns of x and y")

#define NORM_KIND_KEYS \
    KEY_WORD(struct norm_keys, normalization, "rmsnorm subtracts no mean, and has no beta", \
             normalization_names, .preset = "layernorm"), \
    KEY_REAL(struct norm_keys, eps, "added to the variance", 1e-30, 1, .preset = "1e-5"), \
    KEY_FLAG(struct norm_keys, zero_centered_gamma, "multiply by 1 + gamma", .preset = "false")

#define NORM_RESIDUAL_KEY \
    KEY_FLAG(struct norm_keys, residual, "normalize x + residual, which is an output too", \
             .preset = "false")
/* clang-format on */

struct norm_shape {
    struct norm_keys keys;
    bool transposed; /* below bf16: also write y_t, the copy that a wgrad reads */
    bool plain;      /* below bf16: also write y in bf16, for adapters */
    bool frozen;     /* internal: gamma and beta have no gradient */
};

/* The recipe is a `struct recipe`, under which y is quantized as a layer's input is. */

enum norm_operand {
    NORM_X,
    NORM_RESIDUAL,
    NORM_GAMMA,
    NORM_BETA,       /* layernorm only */
    NORM_SUM,        /* with `residual`; backward reads it in place of x */
    NORM_STATISTICS, /* saved: [tokens,2] in f32, the mean and 1 / sqrt(variance + eps) */
    NORM_DY,
    NORM_DSUM, /* with `residual`: added to dx, which is the residual's gradient too */
    NORM_DX,
    NORM_DGAMMA,
    NORM_DBETA,
    NORM_OUTLET, /* y */
};

static inline const struct norm_shape *norm_shape_of(const struct problem *problem)
{
    return (const struct norm_shape *)&problem->shape;
}

struct problem norm_problem(enum precision precision, enum pass pass, struct norm_shape shape,
                            struct recipe recipe);

struct outlet norm_outlet(const struct problem *problem);

extern const struct op norm_op;
extern const struct variant norm_rows;

int64_t norm_reference_bytes(const struct problem *problem, int slab_side);
bool norm_reference(struct reference *reference, enum phase phase);
