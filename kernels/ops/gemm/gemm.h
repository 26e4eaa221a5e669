/* gemm: c[m,n] = a b, on operands that setup has quantized along k, or that arrive packed. */
#pragma once

#include "core/plan.h"
#include "core/recipe.h"

/* How the operands lie, for a linear layer's forward, dgrad and wgrad. */
enum gemm_layout {
    LAYOUT_NT, /* a[m,k] b[n,k] */
    LAYOUT_NN, /* a[m,k] b[k,n] */
    LAYOUT_TN, /* a[k,m] b[k,n] */
};

struct gemm_shape {
    int64_t m, n, k;
    enum gemm_layout layout;
    bool bias;       /* add bias[n] to each row */
    bool accumulate; /* add into an f32 c */
    bool packed;     /* the packed operands are the inputs, and there is no a or b */
    bool addend;     /* add a bf16 matrix, such as a residual stream; not with `accumulate` */
    bool row_sums;   /* bf16, tn: also sum a along k, which in a wgrad is the bias's gradient */
    /* Add a second product, in bf16 at every precision: an adapter's. A multiple of 8, or none. */
    int64_t adapter_k;
    /* nt: n is so many equal runs, each a multiple of 8 and multiplied by a launch of its own. Only
     * for a bare bf16 product. */
    int64_t sections;
    double alpha; /* bf16: multiplies a b */
};

struct gemm_recipe {
    struct recipe common;
    enum role a_role, b_role;
};

enum gemm_operand {
    GEMM_A,
    GEMM_B,
    /* Below bf16: [m,k] and [n,k] in every layout. Unless they are inputs, they are state that
     * setup writes, rounding to nearest; delayed scaling is then tensor scaling. */
    GEMM_A_PACKED,
    GEMM_B_PACKED,
    GEMM_BIAS,
    GEMM_C,
    GEMM_ADAPTER_A, /* [m,adapter_k] */
    GEMM_ADAPTER_B, /* [n,adapter_k] in layout nt, else [adapter_k,n] */
    GEMM_ADDEND,
    GEMM_ROW_SUMS, /* m values, in bf16 */
    GEMM_OPERAND_COUNT,
};

/* Added to GEMM_A or GEMM_A_PACKED, gives that side's operand. */
enum side { SIDE_A, SIDE_B, SIDE_COUNT };

static inline const struct gemm_shape *gemm_shape_of(const struct problem *problem)
{
    return (const struct gemm_shape *)&problem->shape;
}

static inline const struct gemm_recipe *gemm_recipe_of(const struct problem *problem)
{
    return (const struct gemm_recipe *)&problem->recipe;
}

/* Whether k is the contiguous axis of that side's bf16 operand. */
bool gemm_is_k_major(const struct problem *problem, enum side side);

/* Whether FP8 partial sums stay in the tensor cores' narrow accumulator for all of k. */
bool gemm_accumulates_fast(const struct problem *problem);

/* `sections` and `alpha` may be left at zero for one. */
struct problem gemm_problem(enum precision precision, struct gemm_shape shape,
                            struct gemm_recipe recipe);

/* For an op whose shape and recipe start with gemm's, and whose first operands are gemm's: the keys
 * that follow m, n and k. The functions of this folder take such an op's problems and parts too. */
extern const char *const gemm_layout_names[];

/* clang-format off */
#define GEMM_OPTION(field, help) \
    KEY_FLAG(struct gemm_shape, field, help, .preset = "false", .internal = true)

#define GEMM_SHAPE_KEYS \
    KEY_WORD(struct gemm_shape, layout, "nt: a[m,k] b[n,k]; nn: a[m,k] b[k,n]; tn: a[k,m] b[k,n]", \
             gemm_layout_names, .preset = "nt"), \
    GEMM_OPTION(bias, "add a bias"), \
    GEMM_OPTION(accumulate, "add into an f32 c"), \
    GEMM_OPTION(packed, "take packed operands"), \
    GEMM_OPTION(addend, "add a matrix"), \
    GEMM_OPTION(row_sums, "also sum a along k"), \
    KEY_RANGE(struct gemm_shape, adapter_k, "length of an added product's sums", 0, INT32_MAX, \
              .preset = "0", .internal = true), \
    KEY_RANGE(struct gemm_shape, sections, "launches that n is divided among", 1, INT32_MAX, \
              .preset = "1", .internal = true), \
    KEY_REAL(struct gemm_shape, alpha, "multiplies the product", -FLT_MAX, FLT_MAX, \
             .preset = "1", .internal = true)

#define GEMM_ROLE_KEYS \
    KEY_WORD(struct gemm_recipe, a_role, "decides a's format", role_names, \
             .preset = "activation", .applies = in_fp8, .internal = true), \
    KEY_WORD(struct gemm_recipe, b_role, "decides b's format", role_names, .preset = "weight", \
             .applies = in_fp8, .internal = true)
/* clang-format on */

/* Every variant's setup: packs a and b where the precision asks for it. */
emitter gemm_pack_operands;

extern const struct op gemm_op;
extern const struct variant gemm_hopper, gemm_cublaslt, gemm_portable, gemm_on_cpu;

/* c in terms of the operands, for the references of gemm and of ops that start as it does. */
struct product gemm_product(const struct reference *reference);
bool gemm_reference(struct reference *reference, enum phase phase);
