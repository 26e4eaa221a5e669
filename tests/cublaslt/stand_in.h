/* Lets cuBLASLt's calls run without a GPU, on operands in host memory. The library still keeps
 * the descriptors. A plain loop reads them back, and does what cublasLt.h says of them. */
#pragma once

#include <cublasLt.h>
#include <stdint.h>

#include "core/op.h"

/* Puts the stand-in in place, or skips the test where there is no cuBLASLt. */
void need_the_library(void);

/* Whose rules apply. Optionally MAX_OPERANDS views that count as its memory, where alpha and beta
 * must lie if, and only if, the pointer mode says so. */
extern struct stand_in_card {
    int capability;
    const struct view *memory;
} stand_in_card;

/* Counts the products. */
extern int stand_in_calls;

/* That of the latest product. The heuristic offers only one of all zeros. Others have id 0 and a
 * tile below 100, and need rows on multiples of 16 bytes and 1 MiB of workspace for each split of
 * k. */
extern cublasLtMatmulAlgo_t stand_in_algorithm;

/* Of a bf16 or f32 array. */
float element_at(const void *data, bool is_f32, int64_t index);
void set_element(void *data, bool is_f32, int64_t index, float value);

/* Of an array of bf16, or of narrower codes. */
float code_at(const void *data, enum element element, int64_t index);
