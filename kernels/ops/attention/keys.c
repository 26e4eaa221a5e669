/* attention's keys, and what they come to at a precision and a pass. */
#include <inttypes.h>

#include "ops/attention/keys.h"

/* Keeps the columns of a row within 32 bits. */
enum { MOST_HEADS = 1 << 16, MOST_HEAD_DIM = 1 << 12 };

bool attention_has_backward(const struct problem *problem)
{
    return problem->pass != PASS_FWD;
}

static bool in_nvfp4_backward(const struct problem *problem)
{
    return in_nvfp4(problem) && attention_has_backward(problem);
}

static bool dithers(const struct problem *problem)
{
    return in_nvfp4_backward(problem) && attention_recipe_of(problem)->stochastic_rounding;
}

static bool dithers_gradient_products(const struct problem *problem)
{
    return dithers(problem) && attention_quantizes_gradients(problem);
}

bool attention_quantizes_gradients(const struct problem *problem)
{
    return below_bf16(problem) && attention_recipe_of(problem)->grad_matmuls == GRAD_MATMULS_LOW;
}

bool attention_saves_packs(const struct problem *problem)
{
    return attention_quantizes_gradients(problem) && attention_recipe_of(problem)->save_packs;
}

bool attention_dithers(const struct problem *problem, enum random_stream stream)
{
    if (stream == DO_FOR_DP)
        return dithers(problem);
    return dithers_gradient_products(problem) &&
           (stream == DS_FOR_DK || !attention_recipe_of(problem)->rtn_grad_packs);
}

struct format attention_format(const struct problem *problem, enum role role)
{
    if (in_fp8(problem))
        return (struct format){role == GRADIENT ? E5M2 : E4M3, PER_TENSOR};
    return in_nvfp4(problem) ? (struct format){E2M1, PER_1X16} : (struct format){BF16, UNSCALED};
}

const struct key attention_shape_keys[] = {
    KEY_RANGE(struct attention_shape, seq, "queries in a row of the batch", 1, MOST_TOKENS),
    KEY_RANGE(struct attention_shape, heads, "query heads", 1, MOST_HEADS),
    KEY_RANGE(struct attention_shape, head_dim, "values in a head", 1, MOST_HEAD_DIM,
              .is_no_size = true),
    KEY_RANGE(struct attention_shape, batch, "rows", 1, MOST_TOKENS, .preset = "1"),
    KEY_RANGE(struct attention_shape, kv_heads, "key and value heads; 0 is as many as heads", 0,
              MOST_HEADS, .preset = "0"),
    KEY_RANGE(struct attention_shape, seq_kv, "keys in a row; 0 is as many as seq", 0, MOST_TOKENS,
              .preset = "0"),
    KEY_FLAG(struct attention_shape, causal, "a query sees no later key", .preset = "true"),
    KEY_RANGE(struct attention_shape, window, "a query sees only keys nearer than this; 0 is all",
              0, MOST_TOKENS, .preset = "0"),
    PACKED_KEY(struct attention_shape),
    {0},
};

static const char *const scratch_names[] = {"none", "fp32", "bf16", NULL};
static const char *const matmul_names[] = {"low", "bf16", NULL};
static const char *const exp_names[] = {"hardware", "quadratic", "cubic", NULL};

const struct key attention_recipe_keys[] = {
    KEY_FLAG(struct attention_recipe, save_packs,
             "keep q, k and v for backward packed, not in bf16", .preset = "true",
             .applies = attention_quantizes_gradients),
    KEY_WORD(struct attention_recipe, dkdv_scratch,
             "sum a group's dk and dv in the kernel, or through a buffer of this type",
             scratch_names, .preset = "none", .applies = attention_has_backward,
             .alias = {"dkdv_scratch_bf16", .if_true = "bf16", .if_false = "fp32"}),
    KEY_WORD(struct attention_recipe, grad_matmuls, "the operands of the dq, dk and dv products",
             matmul_names, .preset = "low", .applies = below_bf16),
    KEY_FLAG(struct attention_recipe, stochastic_rounding, "round gradient operands at random",
             .preset = "false", .applies = in_nvfp4_backward),
    KEY_FLAG(struct attention_recipe, rtn_grad_packs, "except those of the dv and dq products",
             .preset = "false", .applies = dithers_gradient_products),
    KEY_FLAG(struct attention_recipe, smooth_k, "subtract k's mean over tokens before quantizing",
             .preset = "false", .applies = below_bf16),
    KEY_WORD(struct attention_recipe, exp, "how the exponential is computed", exp_names,
             .preset = "hardware"),
    KEY_FLAG(struct attention_recipe, deterministic, "the same gradients to the bit in every run",
             .preset = "false", .applies = attention_has_backward),
    {0},
};

void attention_complete(struct problem *problem)
{
    struct attention_shape *shape = (struct attention_shape *)&problem->shape;
    if (shape->kv_heads == 0)
        shape->kv_heads = shape->heads;
    if (shape->seq_kv == 0)
        shape->seq_kv = shape->seq;
}

bool attention_validate(const struct problem *problem, struct error *error)
{
    const struct attention_shape *shape = attention_shape_of(problem);
    if (shape->heads % shape->kv_heads != 0)
        return fail(error, BAD_INPUT, "heads=%" PRId64 " is not a multiple of kv_heads=%" PRId64,
                    shape->heads, shape->kv_heads);
    if (shape->packed[0] && shape->seq_kv != shape->seq)
        return fail(error, BAD_INPUT, "packed samples need seq_kv to equal seq");
    return packing_validate(attention_packing(problem, shape->seq_kv > shape->seq), error);
}
