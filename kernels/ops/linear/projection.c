#include "ops/linear/projection.h"

#include <inttypes.h>

#include "ops/quantize/quantize.h"

const char *const base_mode_names[] = {"compute", "storage", "hp", NULL};

const struct layer_keys *layer_keys_of(const struct problem *problem)
{
    const size_t bias = key_find(problem->op->shape_keys, "bias")->offset;
    return (const struct layer_keys *)&problem->shape
        .bytes[bias - offsetof(struct layer_keys, bias)];
}

bool with_adapters(const struct problem *problem)
{
    return layer_keys_of(problem)->lora_rank > 0;
}

bool with_adapter_groups(const struct problem *problem)
{
    return adapter_count(layer_keys_of(problem)) > 1;
}

bool with_frozen_base_below_bf16(const struct problem *problem)
{
    return layer_keys_of(problem)->frozen && below_bf16(problem);
}

bool with_packed_base(const struct problem *problem)
{
    return with_frozen_base_below_bf16(problem) && layer_keys_of(problem)->base_mode != BASE_HP;
}

void layer_keys_complete(struct layer_keys *keys, enum pass pass)
{
    keys->accumulate &= pass != PASS_FWD && (!keys->frozen || keys->lora_rank > 0);
    keys->frozen_vectors &= pass != PASS_FWD;
    if (keys->lora_alpha == 0)
        keys->lora_alpha = (double)keys->lora_rank;
}

bool layer_check_shards(const struct layer_keys *keys, const char *key, int64_t size,
                        struct error *error)
{
    return size % keys->tp == 0 ||
           fail(error, BAD_INPUT, "%s=%" PRId64 " is not a multiple of tp=%" PRId64, key, size,
                keys->tp);
}

bool projection_validate(const struct problem *problem, const struct projection *projection,
                         struct error *error)
{
    if (projection->keys.packed_elsewhere && problem->pass != PASS_FWD)
        return fail(error, BAD_INPUT, "packed_elsewhere needs pass=fwd");
    return projection_check_members(projection, error);
}

static bool is_below_bf16(const struct problem *problem, const struct projection *projection)
{
    return below_bf16(problem) && !projection->stays_bf16;
}

bool projection_packs(const struct problem *problem, const struct projection *projection)
{
    return is_below_bf16(problem, projection) && projection->keys.base_mode != BASE_STORAGE;
}

bool projection_keeps_packed(const struct problem *problem, const struct projection *projection)
{
    return is_below_bf16(problem, projection) && projection->keys.frozen &&
           projection->keys.base_mode != BASE_HP;
}

bool projection_starts_histories(const struct problem *problem, const struct projection *projection)
{
    return projection_packs(problem, projection) && with_delayed_scaling(problem) &&
           !recipe_of(problem)->lazy_history;
}

bool projection_rereads_input(const struct problem *problem, const struct projection *projection)
{
    const struct layer_keys *keys = &projection->keys;
    return keys->lora_rank > 0 || (!keys->frozen && !projection_packs(problem, projection));
}

/* By operand, then by the projection's number. */
static const char *const names[PROJECTION_OPERAND_COUNT][3] = {
    [PROJECTION_W] = {"w", "w1", "w2"},
    [PROJECTION_B] = {"b", "b1", "b2"},
    [PROJECTION_LORA_A] = {"lora_a", "lora_a1", "lora_a2"},
    [PROJECTION_LORA_B] = {"lora_b", "lora_b1", "lora_b2"},
    [PROJECTION_DW] = {"dw", "dw1", "dw2"},
    [PROJECTION_DB] = {"db", "db1", "db2"},
    [PROJECTION_DLORA_A] = {"dlora_a", "dlora_a1", "dlora_a2"},
    [PROJECTION_DLORA_B] = {"dlora_b", "dlora_b1", "dlora_b2"},
    [PROJECTION_W_PACKED] = {"w_packed", "w1_packed", "w2_packed"},
    [PROJECTION_W_T_PACKED] = {"w_t_packed", "w1_t_packed", "w2_t_packed"},
    [PROJECTION_X_T_PACKED] = {"x_t_packed", "normed_t_packed", "h_t_packed"},
    [PROJECTION_REDUCED] = {"reduced", "reduced1", "reduced2"},
};

static void describe(const struct projection *projection, enum projection_operand slot,
                     struct operand operand, struct operand operands[MAX_OPERANDS])
{
    operand.name = names[slot][projection->number];
    operands[projection->first_operand + slot] = operand;
}

static struct operand weight(int64_t rows, int64_t cols)
{
    return (struct operand){
        .kind = INPUT, FORWARD, plain_tensor(BF16, rows, cols), WEIGHT, .fan_in = cols};
}

static struct operand gradient(const struct layer_keys *keys, int64_t rows, int64_t cols)
{
    if (!keys->accumulate)
        return (struct operand){.kind = OUTPUT, BACKWARD, plain_tensor(BF16, rows, cols)};
    return (struct operand){
        .kind = STATE, BACKWARD, plain_tensor(F32, rows, cols), GRADIENT, .accumulates = true};
}

static struct operand saved(struct tensor tensor)
{
    return (struct operand){.kind = SAVED, FORWARD, tensor};
}

static void describe_adapters(const struct projection *projection,
                              struct operand operands[MAX_OPERANDS])
{
    const struct layer_keys *keys = &projection->keys;
    const int64_t rank = keys->lora_rank, groups = adapter_count(keys);
    const int64_t in = projection->in, out = projection_adapted_width(projection);
    describe(projection, PROJECTION_LORA_A, weight(groups * rank, in), operands);
    describe(projection, PROJECTION_LORA_B, weight(out, rank), operands);
    describe(projection, PROJECTION_DLORA_A, gradient(keys, groups * rank, in), operands);
    describe(projection, PROJECTION_DLORA_B, gradient(keys, out, rank), operands);

    const int64_t width = groups * projection_padded_rank(projection);
    if (projection->retention == RETAIN_SAVED)
        describe(projection, PROJECTION_REDUCED,
                 saved(plain_tensor(BF16, projection->tokens, width)), operands);
}

static struct tensor pack_of(const struct problem *problem, enum role role, int64_t rows,
                             int64_t cols, enum copy copy)
{
    const struct problem quantizer = quantizer_for(
        problem, role, (struct quantize_shape){rows, cols, .transposed = true, .straight = true});
    return quantize_copy(&quantizer, copy);
}

static struct tensor weight_pack(const struct problem *problem, const struct projection *projection,
                                 enum copy copy)
{
    return pack_of(problem, WEIGHT, projection->out, projection->in, copy);
}

/* Only setup reads w, or nothing does. */
static void describe_packed_weight(const struct problem *problem,
                                   const struct projection *projection,
                                   struct operand operands[MAX_OPERANDS])
{
    struct operand w = weight(projection->out, projection->in);
    const struct tensor straight = weight_pack(problem, projection, STRAIGHT);
    const struct tensor transposed = weight_pack(problem, projection, TRANSPOSED);
    if (projection->keys.packed_elsewhere) {
        w.tensor = straight;
        describe(projection, PROJECTION_W_PACKED, w, operands);
        return;
    }
    w.phase = SETUP;
    describe(projection, PROJECTION_W, w, operands);
    describe(projection, PROJECTION_W_PACKED, (struct operand){.kind = STATE, SETUP, straight},
             operands);
    if (problem->pass != PASS_FWD && projection_packs(problem, projection))
        describe(projection, PROJECTION_W_T_PACKED,
                 (struct operand){.kind = STATE, SETUP, transposed}, operands);
}

static void describe_trained_weight(const struct problem *problem,
                                    const struct projection *projection,
                                    struct operand operands[MAX_OPERANDS])
{
    const int64_t in = projection->in, out = projection->out;
    struct operand w = weight(out, in);
    if (projection_starts_histories(problem, projection))
        w.phase = SETUP;
    describe(projection, PROJECTION_W, w, operands);
    describe(projection, PROJECTION_DW, gradient(&projection->keys, out, in), operands);
    if (!projection_packs(problem, projection) || projection->retention != RETAIN_SAVED)
        return;

    describe(projection, PROJECTION_X_T_PACKED,
             saved(pack_of(problem, ACTIVATION, projection->tokens, in, TRANSPOSED)), operands);
    /* NVFP4 is chosen for its memory, so there backward packs w^T for itself. */
    if (in_fp8(problem))
        describe(projection, PROJECTION_W_T_PACKED,
                 saved(weight_pack(problem, projection, TRANSPOSED)), operands);
}

static void describe_bias(const struct projection *projection,
                          struct operand operands[MAX_OPERANDS])
{
    const struct tensor b = plain_tensor(BF16, 1, projection->out);
    describe(projection, PROJECTION_B,
             (struct operand){.kind = INPUT, FORWARD, b, BIAS, .vector = true}, operands);
    if (!projection->keys.frozen_vectors)
        describe(projection, PROJECTION_DB,
                 (struct operand){.kind = OUTPUT, BACKWARD, b, .vector = true}, operands);
}

void projection_describe(const struct problem *problem, const struct projection *projection,
                         struct operand operands[MAX_OPERANDS])
{
    const struct layer_keys *keys = &projection->keys;
    if (projection_keeps_packed(problem, projection))
        describe_packed_weight(problem, projection, operands);
    else if (keys->frozen)
        describe(projection, PROJECTION_W, weight(projection->out, projection->in), operands);
    else
        describe_trained_weight(problem, projection, operands);
    if (keys->bias)
        describe_bias(projection, operands);
    if (keys->lora_rank > 0)
        describe_adapters(projection, operands);
}

struct cost projection_cost(const struct problem *problem, const struct projection *projection)
{
    const struct layer_keys *keys = &projection->keys;
    const double in = (double)projection->in, out = (double)projection->out;
    const double weights = in * out;
    const double adapters =
        (double)keys->lora_rank *
        ((double)adapter_count(keys) * in + (double)projection_adapted_width(projection));
    const double trained = (keys->frozen ? 0 : weights) + adapters;
    const double weight_size = projection_keeps_packed(problem, projection)
                                   ? bytes_per_element(operand_format(problem, WEIGHT))
                                   : 2;

    /* Forward and dgrad each meet every parameter, and wgrad those that are trained. */
    const int sweeps = problem->pass == PASS_TRAIN ? 2 : 1;
    const double gradients = problem->pass == PASS_FWD ? 0 : trained;
    return (struct cost){
        .flops = 2 * (double)projection->tokens * (sweeps * (weights + adapters) + gradients),
        .bytes = sweeps * (weights * weight_size + adapters * 2) +
                 gradients * (keys->accumulate ? 8 : 2),
    };
}
