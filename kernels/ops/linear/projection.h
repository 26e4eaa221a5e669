/* A projection is one weight matrix of a layer, with its bias and its adapters:
 *
 *     y = x w^T + b + lora_scale * (x A_g^T) B_g^T     in the columns of each adapter g
 *
 * It is not an op. A composite holds one or more, each with a run of the composite's operands. */
#pragma once

#include "core/plan.h"
#include "core/recipe.h"
#include "ops/regroup/map.h"

/* What a frozen weight is kept as below bf16, and what it is multiplied in. */
enum base_mode {
    BASE_COMPUTE, /* packed, and multiplied so */
    BASE_STORAGE, /* packed, and decoded for each product, which is all in bf16 */
    BASE_HP,      /* in bf16, and packed for each product */
};

/* By `enum base_mode`; ends with NULL. */
extern const char *const base_mode_names[];

enum { MAX_MEMBERS = MAX_RUNS, SECOND_UNADAPTED = 1 << MAX_MEMBERS };

/* The keys that every layer of projections has. Its shape holds them as `layer`. */
struct layer_keys {
    bool bias;
    bool frozen;     /* no dw, and setup packs the weight */
    bool accumulate; /* the gradients of weights and adapters are f32 state that backward adds to */
    int64_t lora_rank;
    double lora_alpha; /* zero stands for the rank */
    int64_t lora_groups;
    int64_t tp;

    /* Internal. */
    bool frozen_vectors; /* biases and a norm's parameters have no gradient either */
    enum base_mode base_mode;
    bool packed_elsewhere; /* pass fwd: a frozen weight's pack is given, and there is no w */
    /* If given, in place of lora_groups: the widths of the matrices that w stacks, up to a zero.
     * Each has an adapter unless its bit of `unadapted` is set, and lora_b has rows only for those
     * that do. In ln_mlp they are w1's, and w2's bit is SECOND_UNADAPTED. */
    int64_t members[MAX_MEMBERS];
    int64_t unadapted;
};

/* Of any op that has LAYER_KEYS. */
const struct layer_keys *layer_keys_of(const struct problem *problem);

/* Conditions for `applies`. */
bool with_adapters(const struct problem *problem);
bool with_adapter_groups(const struct problem *problem);
bool with_frozen_base_below_bf16(const struct problem *problem);
bool with_packed_base(const struct problem *problem);

/* clang-format off */
#define LAYER_KEY(owner, field, kind, text, ...) \
    {.name = #field, .type = (kind), .offset = offsetof(owner, layer.field), \
     .size = sizeof(((owner *)0)->layer.field), .help = (text), __VA_ARGS__}

#define MEMBER_KEY(owner, index) \
    {.name = "member" #index, .offset = offsetof(owner, layer.members[index]), \
     .type = KEY_TYPE_INTEGER, .size = sizeof(int64_t), .help = "rows of a matrix that w stacks", \
     .most = INT32_MAX, .preset = "0", .applies = with_adapters, .internal = true}

#define INTERNAL_LAYER_KEYS(owner) \
    LAYER_KEY(owner, frozen_vectors, KEY_TYPE_FLAG, "biases and gains have no gradient", \
              .preset = "false", .internal = true), \
    LAYER_KEY(owner, base_mode, KEY_TYPE_WORD, "how a frozen weight is kept and multiplied", \
              .words = base_mode_names, .preset = "compute", \
              .applies = with_frozen_base_below_bf16, .internal = true), \
    LAYER_KEY(owner, packed_elsewhere, KEY_TYPE_FLAG, "take a frozen weight packed", \
              .preset = "false", .applies = with_packed_base, .internal = true, .borrows = true), \
    MEMBER_KEY(owner, 0), MEMBER_KEY(owner, 1), MEMBER_KEY(owner, 2), MEMBER_KEY(owner, 3), \
    LAYER_KEY(owner, unadapted, KEY_TYPE_INTEGER, "a bit for each member without an adapter", \
              .most = 2 * SECOND_UNADAPTED - 1, .preset = "0", .applies = with_adapters, \
              .internal = true)

#define LAYER_KEYS(owner) \
    LAYER_KEY(owner, bias, KEY_TYPE_FLAG, "add biases", .preset = "true"), \
    LAYER_KEY(owner, frozen, KEY_TYPE_FLAG, "weights have no gradient, and stay packed", \
              .preset = "false"), \
    LAYER_KEY(owner, accumulate, KEY_TYPE_FLAG, \
              "add the gradients of weights and adapters into f32", .preset = "false"), \
    LAYER_KEY(owner, lora_rank, KEY_TYPE_INTEGER, "rank of each adapter; 0 is none", \
              .least = 0, .most = 65536, .preset = "0"), \
    LAYER_KEY(owner, lora_alpha, KEY_TYPE_REAL, \
              "adapters are scaled by this over their rank; 0 is the rank", \
              .least = 0, .most = 1e6, .preset = "0", .applies = with_adapters), \
    LAYER_KEY(owner, lora_groups, KEY_TYPE_INTEGER, \
              "projections that share the input, each with an adapter of its own", \
              .least = 1, .most = 4096, .preset = "1", .applies = with_adapters), \
    LAYER_KEY(owner, tp, KEY_TYPE_INTEGER, "ranks that share the layer, of which this is the first", \
              .least = 1, .most = 65536, .preset = "1"), \
    INTERNAL_LAYER_KEYS(owner)

#define LAYER_RECIPE_KEYS \
    SCALING_KEY, FAST_ACCUM_KEY, DELAYED_SCALING_KEYS(with_delayed_scaling), \
    KEY_FLAG(struct recipe, lazy_history, "the first step starts each amax history, not setup", \
             .preset = "false", .applies = with_delayed_scaling), \
    NVFP4_KEYS("true", in_nvfp4)
/* clang-format on */

/* Ends a sweep of `selftest`. */
#define IN_EVERY_SCALING " scaling=tensor,delayed,row,block,mx"

/* For an op's `complete`, first: puts the members of a w with `out` rows in their shortest form,
 * which is `lora_groups` where that says the same, and rank 0 where nothing has an adapter. */
void layer_complete_members(struct layer_keys *keys, int64_t out, bool has_second);

/* And then: resets the keys that the others leave without effect. */
void layer_keys_complete(struct layer_keys *keys, enum pass pass);

/* Fails with BAD_INPUT unless `tp` divides this size, which has this key. */
bool layer_check_shards(const struct layer_keys *keys, const char *key, int64_t size,
                        struct error *error);

enum projection_operand {
    PROJECTION_W,      /* [out,in] */
    PROJECTION_B,      /* out values */
    PROJECTION_LORA_A, /* [adapters * rank,in]: each one's A in turn */
    PROJECTION_LORA_B, /* [adapted width,rank]: each one's B, with a row for each column of y */
    PROJECTION_DW,
    PROJECTION_DB,
    PROJECTION_DLORA_A,
    PROJECTION_DLORA_B,
    /* What forward or setup leaves for later. No reference need give these a value. */
    PROJECTION_W_PACKED,
    PROJECTION_W_T_PACKED,
    PROJECTION_X_T_PACKED,
    PROJECTION_REDUCED, /* lora_scale * x A^T */
    PROJECTION_OPERAND_COUNT,
};

/* When the packs and products that backward reads are made. */
enum retention {
    RETAIN_SAVED,      /* in forward */
    RETAIN_RECOMPUTED, /* in backward */
    RETAIN_NOTHING,    /* there is never a backward */
};

struct projection {
    int number;              /* ends its operands' names, as in w1; zero for none */
    int first_operand;       /* the slot of its PROJECTION_W */
    int64_t tokens, in, out; /* of this rank's shard */
    struct layer_keys keys;
    enum retention retention;
    bool stays_bf16; /* whatever the problem's precision */
};

/* lora_alpha / lora_rank. */
static inline double projection_lora_scale(const struct projection *projection)
{
    const struct layer_keys *keys = &projection->keys;
    return keys->lora_alpha == 0 ? 1 : keys->lora_alpha / (double)keys->lora_rank;
}

/* A run of y's columns, and as many rows of lora_b. */
struct adapter {
    int64_t first_col, first_row, width;
};

int64_t adapter_count(const struct layer_keys *keys);
struct adapter projection_adapter(const struct projection *projection, int64_t index);

/* Of all its adapters together. */
int64_t projection_adapted_width(const struct projection *projection);

/* The adapters' products want rows of whole 16 bytes, so each one's rank is padded with zeros. */
static inline int64_t projection_padded_rank(const struct projection *projection)
{
    return round_up(projection->keys.lora_rank, 8);
}

/* Whether its products take packed operands, and whether its weight is kept packed. */
bool projection_packs(const struct problem *problem, const struct projection *projection);
bool projection_keeps_packed(const struct problem *problem, const struct projection *projection);

/* Whether setup reads its x and dy, where those are the composite's own inputs. */
bool projection_starts_histories(const struct problem *problem,
                                 const struct projection *projection);

/* Whether backward reads x in bf16, which the composite must then keep or make again. */
bool projection_rereads_input(const struct problem *problem, const struct projection *projection);

/* Fails with BAD_INPUT if its keys contradict the problem's. */
bool projection_validate(const struct problem *problem, const struct projection *projection,
                         struct error *error);

/* Of that: whether the members or groups share out the columns. */
bool projection_check_members(const struct projection *projection, struct error *error);

void projection_describe(const struct problem *problem, const struct projection *projection,
                         struct operand operands[MAX_OPERANDS]);

/* The products of the problem's pass, and the bytes of weights, adapters and their gradients. */
struct cost projection_cost(const struct problem *problem, const struct projection *projection);
