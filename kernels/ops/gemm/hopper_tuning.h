/* The tunings of hopper_loop.cuh, for any kernel that is built around it: what they come to, their
 * limits and their defaults. */
#pragma once

#include "ops/gemm/factors.h"
#include "ops/gemm/hopper.h"

enum order { ORDER_AUTO, ORDER_ROWS, ORDER_COLUMNS };

/* Such a variant's tuning starts with this. `split_k` may stay at zero for one. */
struct loop_tuning {
    int64_t tile_m, tile_n, stages, cluster, band, split_k;
    enum order order;
};

extern const char *const order_names[];

/* clang-format off */
#define LOOP_TILE_WIDTHS 64, 80, 96, 112, 128, 144, 160, 176, 192, 208, 224, 240, 256, 320

#define LOOP_TUNING_KEYS \
    KEY_RANGE(struct loop_tuning, stages, "depth of the shared-memory ring", 2, MAX_STAGES), \
    KEY_CHOICE(struct loop_tuning, cluster, \
               "blocks that share their larger operand by multicast", 1, 2), \
    KEY_WORD(struct loop_tuning, order, \
             "whether tiles are walked in bands of rows or of columns", order_names), \
    KEY_RANGE(struct loop_tuning, band, "width of a band, in clusters", 1, 64)
/* clang-format on */

/* What the kernel around the loop asks of it. */
struct loop_user {
    const char *source, *entry;
    int output_bytes;    /* of shared memory, a multiple of 128 */
    int spareable_bytes; /* of those, what it can do without to make room for a stage */
    bool paired;         /* layout nt: a tile has the same columns of each half of c */
};

bool loop_promotes(const struct problem *problem);

struct geometry loop_geometry(const struct problem *problem, const struct device *device,
                              const struct loop_user *user, const struct loop_tuning *tuning);

/* A pair of blocks shares the operand that has the larger tile. */
static inline int loop_cluster_m(const struct loop_tuning *tuning)
{
    return tuning->tile_n >= tuning->tile_m ? (int)tuning->cluster : 1;
}

static inline int loop_cluster_n(const struct loop_tuning *tuning)
{
    return (int)tuning->cluster / loop_cluster_m(tuning);
}

static inline int loop_split(const struct loop_tuning *tuning)
{
    return (int)larger(tuning->split_k, 1);
}

/* The stages that k fills, without an adapter's. */
int64_t loop_step_count(const struct problem *problem);

/* The fewest that need no more waves than the whole GPU would. */
int64_t loop_block_count(const struct problem *problem, const struct device *device,
                         const struct loop_tuning *tuning);

/* How many clusters there are across the bands, which is the width of the widest. */
int64_t loop_band_breadth(const struct problem *problem, const struct loop_tuning *tuning);

/* Fails with UNSUPPORTED. */
bool loop_check_tuning(const struct problem *problem, const struct device *device,
                       const struct loop_user *user, const struct loop_tuning *tuning,
                       struct error *error);

/* k is split only where the tuning says so, or leaves the tile and the cluster open. */
void loop_complete_tuning(const struct problem *problem, const struct device *device,
                          const struct loop_user *user, struct loop_tuning *tuning);

/* For a search: whether the tuning's tile, and then its split, stand a chance. */
bool loop_tile_is_worth_trying(const struct problem *problem, const struct device *device,
                               const struct loop_user *user, const struct loop_tuning *tuning);
bool loop_split_is_worth_trying(const struct problem *problem, const struct device *device,
                                const struct loop_tuning *tuning);
