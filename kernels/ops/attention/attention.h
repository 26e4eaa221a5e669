/* attention: o = softmax(q k^T / sqrt(head_dim)) v, within each sample, and its gradients.
 *
 * The recipe, which the kernels and the reference both follow. For one sample and head, with
 * t = q k^T log2(e) / sqrt(head_dim), and 2^t as `exp` says:
 *
 *     forward    m = the row's largest visible t, rounded up to a whole number
 *                p = 2^(t - m), l = sum p, o = [p] v / l, lse = (m + log2 l) ln 2
 *     backward   p = 2^(t - lse log2(e)), ds = p (do v^T - sum(do o))
 *                dv = [p]^T do, dk = [ds]^T q / sqrt(head_dim), dq = [ds] k / sqrt(head_dim)
 *
 * In bf16 with the hardware exponential, any m near the largest t gives the same up to rounding.
 * A row that sees no key has o = 0 and lse = -inf. Backward uses forward's o and lse as stored, and
 * sum(do o) takes do as it came. Below bf16, each operand of each product is quantized along the
 * axis that the product contracts, under one amax for the whole tensor; blocks along tokens count
 * from the start of their sample. do and ds are gradients, so E5M2 in FP8. [p] and [ds] have no
 * amax of their own: see scores.h. With grad_matmuls=bf16, the last three products take p and ds
 * rounded to bf16 and do, q and k as they came.
 *
 * With smooth_k, what is quantized is bf16(k - mean), where the mean over the sample's tokens is
 * summed in f64 and rounded to f32. The `lse` above is then kept as lse_smooth, and the output lse
 * adds q . mean / sqrt(head_dim) to it, with q as it came. */
#pragma once

#include "core/exponentials.h"
#include "core/plan.h"
#include "core/recipe.h"
#include "ops/attention/packing.h"
#include "ops/attention/scores.h"

struct attention_shape {
    int64_t seq, heads, head_dim, batch, kv_heads, seq_kv;
    bool causal;
    /* If not 0, a query sees only keys less than this far from its own place. The last query's
     * place is that of the last key. */
    int64_t window;
    char packed[PACKED_CAPACITY];
    int64_t head_padding; /* no key: zeros that a variant has counted into head_dim */
};

enum dkdv_scratch { DKDV_NONE, DKDV_FP32, DKDV_BF16 };
enum grad_matmuls { GRAD_MATMULS_LOW, GRAD_MATMULS_BF16 };

struct attention_recipe {
    bool save_packs;
    /* With DKDV_BF16, each query head's share of dk and dv is rounded before the group's sum. */
    enum dkdv_scratch dkdv_scratch;
    enum grad_matmuls grad_matmuls;
    bool stochastic_rounding, rtn_grad_packs, smooth_k;
    enum exponential exp;
    bool deterministic;
};

/* lse is f32, and an error in it passes unseen into the reference of backward. */
enum { LSE_STRICTNESS = 30 };

/* Rows are tokens, batch after batch, and columns are heads, one after another. */
enum attention_operand {
    ATTENTION_Q,
    ATTENTION_K,
    ATTENTION_V,
    /* If packed: where each sample starts among all the tokens, and then where the last ends. */
    ATTENTION_CU_SEQLENS,
    ATTENTION_O,
    ATTENTION_LSE, /* f32 [batch * heads, seq] */
    ATTENTION_DO,
    ATTENTION_DQ,
    ATTENTION_DK,
    ATTENTION_DV,
    ATTENTION_LSE_SMOOTH, /* saved under smooth_k; laid out as lse */
    /* A `struct step_counter`, for stochastic rounding: setup starts it, and backward adds one to
     * its step before drawing. See `enum random_stream`. */
    ATTENTION_STEP,
    /* Saved under save_packs, with their tokens in padded places. Only kernels read them. */
    ATTENTION_Q_PACKED,
    ATTENTION_K_PACKED,
    ATTENTION_V_PACKED,
    ATTENTION_Q_T_PACKED,
    ATTENTION_K_T_PACKED,
};

static inline const struct attention_shape *attention_shape_of(const struct problem *problem)
{
    return (const struct attention_shape *)&problem->shape;
}

static inline const struct attention_recipe *attention_recipe_of(const struct problem *problem)
{
    return (const struct attention_recipe *)&problem->recipe;
}

/* What the keys come to at this precision and pass; a key that does not apply holds its preset. */
bool attention_has_backward(const struct problem *problem);
bool attention_saves_packs(const struct problem *problem);
bool attention_quantizes_gradients(const struct problem *problem); /* the last three products */
bool attention_dithers(const struct problem *problem, enum random_stream stream);

struct format attention_format(const struct problem *problem, enum role role);

/* Of the queries, or of the keys. If packed they are the same. */
static inline struct packing attention_packing(const struct problem *problem, bool of_keys)
{
    const struct attention_shape *shape = attention_shape_of(problem);
    return (struct packing){shape->batch, of_keys ? shape->seq_kv : shape->seq, shape->packed};
}

static inline struct samples attention_samples(const struct problem *problem, bool of_keys)
{
    return packing_samples(attention_packing(problem, of_keys));
}

extern const struct op attention_op;
extern const struct variant attention_hopper, attention_portable;

bool attention_reference(struct reference *reference, enum phase phase);
int64_t attention_reference_bytes(const struct problem *problem, int slab_side);
