/* The narrow kernel of gemm's `hopper` variant, for products in which m or n is small. */
#pragma once

#include "ops/gemm/hopper_launch.h"
#include "ops/gemm/narrow_geometry.h"

enum eviction { EVICTION_AUTO, EVICTION_NORMAL, EVICTION_FIRST };

/* The variant's tuning. Both kernels have a tile and stages; once it is complete, the other fields
 * of the kernel that it does not choose are zero. */
struct gemm_tuning {
    struct loop_tuning loop;
    int64_t step_bytes;
    enum eviction eviction;
};

/* Whether the problem takes the narrow kernel when no tuning is given. */
bool gemm_is_narrow(const struct problem *problem, const struct device *device);

/* The same under a tuning, complete or not: a value that only one kernel has asks for that one. */
bool narrow_is_chosen(const struct problem *problem, const struct device *device,
                      const struct gemm_tuning *tuning);

void narrow_complete_tuning(const struct problem *problem, const struct device *device,
                            struct gemm_tuning *tuning);

/* For a search: whether the tuning's tile, and then its split, stand a chance in this kernel. */
bool narrow_tile_is_worth_trying(const struct problem *problem, const struct device *device,
                                 const struct gemm_tuning *tuning);
bool narrow_split_is_worth_trying(const struct problem *problem, const struct device *device,
                                  const struct gemm_tuning *tuning);

emitter narrow_emit;

/* What a tuning's tile comes to. */
enum side narrow_side(const struct problem *problem, const struct gemm_tuning *tuning);
struct narrow_geometry narrow_geometry_of(const struct problem *problem,
                                          const struct gemm_tuning *tuning);

/* The rows of a, or the columns of b, in one launch. */
int64_t narrow_extent(const struct problem *problem, enum side side);
int64_t narrow_tile_count(const struct problem *problem, const struct gemm_tuning *tuning);
int64_t narrow_step_count(const struct problem *problem, const struct gemm_tuning *tuning);
