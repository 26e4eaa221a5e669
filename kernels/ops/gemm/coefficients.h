/* What the kernel that decodes or retiles leaves for the GEMM. Compiled by C and by NVRTC. */
#pragma once

#include "core/tensor.h"

/* Floats on the device for c = alpha a b + beta c. Alpha is the product of NVFP4's tensor scales,
 * and cuBLASLt wants beta in the same kind of memory. */
enum coefficient { ALPHA, ZERO, ONE, COEFFICIENT_COUNT };

PORTABLE float tensor_factor(const struct view *packed, enum element element)
{
    const uint8_t *scale = packed->data + packed->layout.tensor_scale;
    return element == E2M1 ? ((const struct tensor_scale *)scale)->decode : 1;
}

PORTABLE void write_coefficients(const struct view *a, const struct view *b, enum element element,
                                 float *coefficients)
{
    coefficients[ALPHA] = tensor_factor(a, element) * tensor_factor(b, element);
    coefficients[ZERO] = 0;
    coefficients[ONE] = 1;
}
