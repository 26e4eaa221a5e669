/* The small ops of a step, tested alike on the CPU and on a GPU, all in one process. */
#pragma once

#include "../verify/rig.h"

/* The one that is being tested. */
extern struct machine *tested_machine;

/* Each returns how many of its tests failed. */
int test_columns(void), test_embedding(void), test_fill(void), test_optimizer(void);

/* A composite without a reference, made of whatever `emit` adds. It lasts until the next call. */
struct problem toy_problem(emitter *emit, const struct operand *operands, int count);

/* Runs the whole plan under `verify`, which must find it right. */
void assert_verified(struct rig *rig);

/* A plain tensor on the host, as f32. */
struct values {
    float *all; /* to be freed */
    int64_t rows, cols;
};

struct values values_of_buffer(const struct rig *rig, buffer_id id);
struct values values_of(const struct rig *rig, int operand);

static inline float value_at(struct values values, int64_t row, int64_t col)
{
    return values.all[row * values.cols + col];
}

/* Within one rounding to bf16, or both NaN. */
void assert_rounded(float value, double wanted);
