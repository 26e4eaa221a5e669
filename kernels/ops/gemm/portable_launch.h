/* The host's side of portable_loop.cuh, for any kernel that is built around it. */
#pragma once

#include "ops/gemm/factors.h"
#include "ops/gemm/portable_geometry.h"

/* Such a variant's tuning. */
struct portable_tuning {
    int64_t tile_m, tile_n, step_bytes, stages, band, split_k;
};

enum { MOST_SHARES = 64 };

/* All but `split_k`. The arguments are the choices of `tile_n`. */
/* clang-format off */
#define PORTABLE_TUNING_KEYS(...) \
    KEY_CHOICE(struct portable_tuning, tile_m, "rows of c per block", 16, 32, 64, 128, 256), \
    KEY_CHOICE(struct portable_tuning, tile_n, "columns of c per block", __VA_ARGS__), \
    KEY_CHOICE(struct portable_tuning, step_bytes, "bytes of k in a stage", 64, 128), \
    KEY_RANGE(struct portable_tuning, stages, "depth of the shared-memory ring", 2, 8), \
    KEY_RANGE(struct portable_tuning, band, "rows of tiles that are walked together", 1, 64)
/* clang-format on */

/* These serve as a variant's functions of the same names. */
bool portable_runs_on(const struct device *device);
void portable_complete_tuning(const struct problem *problem, const struct device *device,
                              void *values);
bool portable_is_worth_trying(const struct problem *problem, const struct device *device,
                              const void *values, size_t field);

/* Whether the card has no faster instruction than mma.sync. */
bool portable_leads_on(const struct device *device);

struct portable_geometry portable_geometry_of(const struct problem *problem,
                                              const struct device *device,
                                              const struct portable_tuning *tuning);

/* Of one section. */
int64_t portable_tile_count(const struct problem *problem, const struct portable_tuning *tuning);

/* The element that the tensor cores are given. */
enum element portable_element(const struct problem *problem, const struct device *device);
bool portable_promotes(const struct problem *problem, const struct device *device);

/* Adds whatever must be done to the factors to the plan, and gives the launch that is to follow,
 * with the loop's macros and arguments. It is that of the first section, and has a block along y
 * for each share of k. If `paired`, a tile has the same columns of each half of c. Fails with
 * UNSUPPORTED. */
bool portable_prepare_launch(struct plan *plan, const struct part *part, bool paired,
                             struct launch *launch, struct error *error);

/* Makes it the next section's. */
void portable_advance_section(struct launch *launch);
