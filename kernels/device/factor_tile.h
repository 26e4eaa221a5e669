/* The shared memory of a FactorTile. Compiled by C and by NVRTC. */
#pragma once

#include "core/tensor.h"

/* How many elements of k one instruction takes. */
PORTABLE_CONSTANT int slice_elements(enum element element)
{
    return element == BF16 ? 16 : element == E2M1 ? 64 : 32;
}

/* Of NVFP4's scales in a row: a word for each slice, and one more where they start within a word.
 */
PORTABLE_CONSTANT int scale_words(int cols, bool aligned)
{
    return cols / 64 + !aligned;
}

/* An odd number of words from row to row spreads the scales over the banks. */
PORTABLE_CONSTANT int factor_tile_bytes(enum element element, int rows, int cols, bool aligned)
{
    const int scales = (rows * (scale_words(cols, aligned) | 1) + 2 * !aligned) * 4;
    return rows * cols / slice_elements(element) * 32 +
           (element == E2M1 ? (scales + 127) / 128 * 128 : 0);
}
