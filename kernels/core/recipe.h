/* The recipe keys of everything that quantizes or multiplies, and the formats that they imply. */
#pragma once

#include "core/op.h"

enum scaling { SCALING_TENSOR, SCALING_DELAYED, SCALING_ROW, SCALING_BLOCK, SCALING_MX };
enum fast_accum { FAST_ACCUM_FALSE, FAST_ACCUM_FORWARD, FAST_ACCUM_TRUE };

/* An op's recipe is this struct, or starts with it. */
struct recipe {
    enum scaling scaling;
    enum fast_accum fast_accum;
    int64_t amax_history, margin;
    bool stochastic_rounding, hadamard, weight_2d;
    bool lazy_history; /* a key of layers: all their quantizers are `intermediate` */
};

static inline const struct recipe *recipe_of(const struct problem *problem)
{
    return (const struct recipe *)&problem->recipe;
}

/* How a tensor in this role is stored for the problem's GEMMs. */
struct format operand_format(const struct problem *problem, enum role role);

/* Conditions for `applies`. */
bool with_backward(const struct problem *problem);
bool below_bf16(const struct problem *problem);
bool in_fp8(const struct problem *problem);
bool in_nvfp4(const struct problem *problem);
bool with_delayed_scaling(const struct problem *problem);
bool with_optional_promotion(const struct problem *problem);
bool never(const struct problem *problem);

extern const char *const scaling_names[], *const fast_accum_names[], *const role_names[];

#define SCALING_KEY                                                                                \
    KEY_WORD(struct recipe, scaling, "which elements share an FP8 scale", scaling_names,           \
             .preset = "tensor", .applies = in_fp8)

#define FAST_ACCUM_KEY                                                                             \
    KEY_WORD(struct recipe, fast_accum, "skip promoting FP8 partial sums to f32 every 128 of k",   \
             fast_accum_names, .preset = "false", .applies = with_optional_promotion)

#define DELAYED_SCALING_KEYS(condition)                                                            \
    KEY_RANGE(struct recipe, amax_history, "steps whose amax delayed scaling remembers", 1, 65536, \
              .preset = "1024", .applies = (condition)),                                           \
        KEY_RANGE(struct recipe, margin, "powers of two of headroom in delayed scaling", 0, 8,     \
                  .preset = "0", .applies = (condition))

#define NVFP4_KEYS(value, condition)                                                               \
    KEY_FLAG(struct recipe, stochastic_rounding, "round to NVFP4 at random, without bias",         \
             .preset = (value), .applies = (condition)),                                           \
        KEY_FLAG(struct recipe, hadamard, "rotate each 16 values before rounding to NVFP4",        \
                 .preset = (value), .applies = (condition)),                                       \
        KEY_FLAG(struct recipe, weight_2d, "one NVFP4 scale for each 16x16 tile",                  \
                 .preset = (value), .applies = (condition))
