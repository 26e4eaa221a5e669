/* quantize: a bf16 matrix to packed codes and scales, as it lies, transposed, or both.
 * The transposed copy is exactly what quantizing x^T would give. */
#pragma once

#include "core/plan.h"
#include "core/recipe.h"
#include "core/scales.h"
#include "ops/quantize/copy.h"

struct quantize_shape {
    int64_t rows, cols;
    bool transposed; /* write q_t */
    bool straight;   /* write q */
    /* Each 16 columns of q_t hold x's rows 0 1 8 9 2 3 10 11 4 5 12 13 6 7 14 15: the order in
     * which accumulators become an FP8 operand without shuffles. Needs whole 16s of rows. */
    bool interleaved;
    bool measured; /* x's producer has found its amaxes, so there is no pass for them */
    bool sums;     /* also sum x's rows, which for a gradient is its bias's gradient */
    /* x is made inside a composite, so setup cannot see it. Under delayed scaling setup leaves the
     * history at zero, and the first step begins by putting x's amax in entry 0. */
    bool intermediate;
};

struct quantize_recipe {
    struct recipe common;
    enum role role;
    bool rotate_straight;   /* whether `hadamard` acts on q as well as on q_t */
    bool dither_transposed; /* whether `stochastic_rounding` acts on q_t as well as on q */
};

enum quantize_operand {
    QUANTIZE_X,
    /* The two copies. A rotated one has its columns rounded up to a multiple of 16. */
    QUANTIZE_Q,
    QUANTIZE_Q_T,
    /* A `struct step_counter`, for delayed scaling and stochastic rounding. Setup gives it step 0
     * and the plan's seed. Copy c draws from random_key(counter, part->identity, c). */
    QUANTIZE_STEP,
    /* Setup fills it with x's amax. A launch scales by its largest finite entry, and then replaces
     * entry step % amax_history with x's amax; if that is not finite, the stored scale is NaN. */
    QUANTIZE_AMAX_HISTORY,
    /* If `measured`: in f32, each copy's amax, or under row scaling that of each row of q and then
     * of q_t. Those of a copy that is not written are zero. */
    QUANTIZE_AMAXES,
    QUANTIZE_SUMS, /* cols values, in bf16 */
    QUANTIZE_OPERAND_COUNT,
};

static inline const struct quantize_shape *quantize_shape_of(const struct problem *problem)
{
    return (const struct quantize_shape *)&problem->shape;
}

static inline const struct quantize_recipe *quantize_recipe_of(const struct problem *problem)
{
    return (const struct quantize_recipe *)&problem->recipe;
}

bool quantize_rotates(const struct problem *problem, enum copy copy);
bool quantize_dithers(const struct problem *problem, enum copy copy);
struct tensor quantize_copy(const struct problem *problem, enum copy copy);

struct tensor quantize_amaxes(const struct problem *problem);

/* Whether this quantizer must read all of x before it can round any of it. */
bool quantize_needs_amax_pass(const struct problem *problem);

struct problem quantize_problem(enum precision precision, struct quantize_shape shape,
                                struct quantize_recipe recipe);

/* The quantizer of a tensor that has this role in `layer`, whose recipe starts with a `struct
 * recipe`. Rotation is along tokens, for wgrad; only gradients round at random, and only weights in
 * tiles. */
struct problem quantizer_for(const struct problem *layer, enum role role,
                             struct quantize_shape shape);

extern const struct op quantize_op;
extern const struct variant quantize_tiled;

bool quantize_reference(struct reference *reference, enum phase phase);
