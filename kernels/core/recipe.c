#include "core/recipe.h"

const char *const scaling_names[] = {"tensor", "delayed", "row", "block", "mx", NULL};
const char *const fast_accum_names[] = {"false", "forward", "true", NULL};
/* A BIAS is never quantized, so no key offers it. */
const char *const role_names[] = {"activation", "weight", "gradient", NULL};

struct format operand_format(const struct problem *problem, enum role role)
{
    if (problem->precision == PRECISION_BF16)
        return (struct format){BF16, UNSCALED};
    if (problem->precision == PRECISION_NVFP4)
        return (struct format){E2M1, PER_1X16};

    /* Under one scale for many elements, gradients need E5M2's range; small blocks give it. */
    const enum element element = role == GRADIENT ? E5M2 : E4M3;
    switch (recipe_of(problem)->scaling) {
    case SCALING_ROW:
        return (struct format){element, PER_ROW};
    case SCALING_BLOCK:
        return (struct format){E4M3, role == WEIGHT ? PER_128X128 : PER_1X128};
    case SCALING_MX:
        return (struct format){E4M3, PER_1X32};
    default:
        return (struct format){element, PER_TENSOR};
    }
}

bool with_backward(const struct problem *problem)
{
    return problem->pass != PASS_FWD;
}

bool below_bf16(const struct problem *problem)
{
    return problem->precision != PRECISION_BF16;
}

bool in_fp8(const struct problem *problem)
{
    return problem->precision == PRECISION_FP8;
}

bool in_nvfp4(const struct problem *problem)
{
    return problem->precision == PRECISION_NVFP4;
}

bool with_delayed_scaling(const struct problem *problem)
{
    return in_fp8(problem) && recipe_of(problem)->scaling == SCALING_DELAYED;
}

/* Scales that change along k are applied as partial sums are promoted, so there it must be done. */
bool with_optional_promotion(const struct problem *problem)
{
    const enum scaling scaling = recipe_of(problem)->scaling;
    return in_fp8(problem) && scaling != SCALING_BLOCK && scaling != SCALING_MX;
}

bool never(const struct problem *problem)
{
    (void)problem;
    return false;
}
