/* A reference that says what one element of a result is. Compiled by C and by NVRTC.
 *
 * An op's header of passes (see reference/grid.h) has for each formula
 *
 *     struct twist_formula { ... };
 *     PORTABLE struct estimate twist_at(const struct twist_formula *formula, int row, int col)
 *     OP_FORMULA(twist, "ops/OP/reference_passes.h")
 *
 * To C the last line is put_twist(reference, operand, formula), which gives a plain operand its
 * value. An element may depend on its own old value. */
#pragma once

#include "reference/passes.h"

/* The value's error is measured against the floor, where that is the larger of the two. */
struct estimate {
    float value, floor;
};

PORTABLE struct estimate estimate_of(double value, double floor)
{
    const struct estimate estimate = {(float)value, (float)floor};
    return estimate;
}

/* A region of a result in the making. */
struct patch {
    struct region region;
    struct slab values, floors;
};

#define FORMULA_PASS(name, source)                                                                 \
    struct name##_pass {                                                                           \
        struct name##_formula formula;                                                             \
        struct patch patch;                                                                        \
    };                                                                                             \
    PORTABLE void name##_cell(const struct name##_pass *pass, int y, int x)                        \
    {                                                                                              \
        const struct region region = pass->patch.region;                                           \
        for (int i = 0; i < STRIP && x * STRIP + i < region.cols; ++i) {                           \
            const struct estimate estimate =                                                       \
                name##_at(&pass->formula, region.row + y, region.col + x * STRIP + i);             \
            strip_at(pass->patch.values, y, x)->values[i] = estimate.value;                        \
            if (pass->patch.floors.strips)                                                         \
                strip_at(pass->patch.floors, y, x)->values[i] = estimate.floor;                    \
        }                                                                                          \
    }                                                                                              \
    OP_PASS(name, source)

#ifdef __CUDACC_RTC__

#define OP_FORMULA(name, source) FORMULA_PASS(name, source)

#else

#include "reference/reference.h"

/* Moves on to the operand's next region, or from a patch of zeros to its first, if there is one. */
bool next_patch(const struct reference *reference, int operand, struct patch *patch);

#define OP_FORMULA(name, source)                                                                   \
    FORMULA_PASS(name, source)                                                                     \
    static inline bool put_##name(struct reference *reference, int operand,                        \
                                  struct name##_formula formula)                                   \
    {                                                                                              \
        struct name##_pass pass = {.formula = formula};                                            \
        while (next_patch(reference, operand, &pass.patch))                                        \
            if (!run_##name(reference->workspace->machine, pass, pass.patch.region.rows,           \
                            pass.patch.values.across, reference->error) ||                         \
                !reference->sink->values(reference, operand, pass.patch.region, pass.patch.values, \
                                         pass.patch.floors))                                       \
                return false;                                                                      \
        return true;                                                                               \
    }

#endif
