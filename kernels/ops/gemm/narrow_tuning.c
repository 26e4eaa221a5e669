/* When the narrow GEMM is chosen, and its default tunings. */
#include "ops/gemm/narrow.h"

enum { RESERVED_SHARED_BYTES = 1024 }; /* of an SM's, for each block */

int64_t narrow_extent(const struct problem *problem, enum side side)
{
    const struct gemm_shape *shape = gemm_shape_of(problem);
    return side == SIDE_A ? shape->m : shape->n / shape->sections;
}

static enum side thinner_side(const struct problem *problem)
{
    return narrow_extent(problem, SIDE_A) <= narrow_extent(problem, SIDE_B) ? SIDE_A : SIDE_B;
}

/* Past 32, the main kernel is the better one unless it has too few tiles to keep memory busy, or
 * would first decode the wide operand to memory. Its narrowest tile suits 64 columns exactly. */
bool gemm_is_narrow(const struct problem *problem, const struct device *device)
{
    const struct gemm_shape *shape = gemm_shape_of(problem);
    if (shape->sections > 1 || shape->row_sums)
        return shape->sections > 1;
    const int64_t thin = smaller(shape->m, shape->n), wide = larger(shape->m, shape->n);
    if (in_nvfp4(problem))
        return thin <= 128;
    const int64_t wide_each = ceil_div(wide, device->multiprocessors);
    const bool fills_main_tile = shape->n == PANEL_WIDTH && thin == shape->n &&
                                 problem->precision == PRECISION_BF16 && !shape->adapter_k;
    return thin <= 32 || (thin <= 64 && wide_each <= 64 && !fills_main_tile) ||
           (thin <= 128 && wide_each <= 16);
}

static bool is_below(int64_t tile, int64_t limit)
{
    return tile != 0 && tile < limit;
}

static bool is_main_only(int64_t tile)
{
    return tile > SLAB_ROWS && tile != 2 * SLAB_ROWS;
}

bool narrow_is_chosen(const struct problem *problem, const struct device *device,
                      const struct gemm_tuning *tuning)
{
    const struct loop_tuning *loop = &tuning->loop;
    if (gemm_shape_of(problem)->sections > 1 || is_below(loop->tile_m, 128) ||
        is_below(loop->tile_n, 64) || tuning->step_bytes || tuning->eviction)
        return true;
    if (loop->cluster || loop->band || loop->order || is_main_only(loop->tile_m) ||
        is_main_only(loop->tile_n))
        return false;
    if (loop->split_k || loop->tile_m || loop->tile_n)
        return loop->split_k != 0;
    return gemm_is_narrow(problem, device);
}

enum side narrow_side(const struct problem *problem, const struct gemm_tuning *tuning)
{
    if (tuning->loop.tile_m == tuning->loop.tile_n)
        return thinner_side(problem);
    return tuning->loop.tile_m < tuning->loop.tile_n ? SIDE_A : SIDE_B;
}

static enum element element_of(const struct problem *problem, enum side wide)
{
    return in_nvfp4(problem) ? E2M1 : gemm_describe_factor(problem, wide).tensor.format.element;
}

struct narrow_geometry narrow_geometry_of(const struct problem *problem,
                                          const struct gemm_tuning *tuning)
{
    return (struct narrow_geometry){
        .wide = (int)larger(tuning->loop.tile_m, tuning->loop.tile_n),
        .narrow = (int)smaller(tuning->loop.tile_m, tuning->loop.tile_n),
        .stages = (int)tuning->loop.stages,
        .step_bytes = (int)tuning->step_bytes,
        .element = element_of(problem, !narrow_side(problem, tuning)),
    };
}

int64_t narrow_tile_count(const struct problem *problem, const struct gemm_tuning *tuning)
{
    return ceil_div(narrow_extent(problem, SIDE_A), tuning->loop.tile_m) *
           ceil_div(narrow_extent(problem, SIDE_B), tuning->loop.tile_n);
}

int64_t narrow_step_count(const struct problem *problem, const struct gemm_tuning *tuning)
{
    return ceil_div(gemm_shape_of(problem)->k, step_k(narrow_geometry_of(problem, tuning)));
}

/* Every block reads its part of the narrow operand from L2. Where that would be as many bytes as 64
 * rows of the wide one, a block takes 128. So it does of one that does not lie along k, which DRAM
 * then reads in runs of 256 bytes. */
static void complete_tile(const struct problem *problem, struct gemm_tuning *tuning)
{
    const enum side side = is_below(tuning->loop.tile_m, SLAB_ROWS)   ? SIDE_A
                           : is_below(tuning->loop.tile_n, SLAB_ROWS) ? SIDE_B
                                                                      : thinner_side(problem);
    int64_t *narrow = side == SIDE_A ? &tuning->loop.tile_m : &tuning->loop.tile_n;
    int64_t *wide = side == SIDE_A ? &tuning->loop.tile_n : &tuning->loop.tile_m;
    if (!*narrow) {
        const int64_t most = widest_narrow_side(element_of(problem, !side));
        *narrow = 16;
        while (*narrow < smaller(narrow_extent(problem, side), most))
            *narrow *= 2;
    }
    const bool lies_along_k = gemm_describe_factor(problem, !side).k_major;
    if (!*wide)
        *wide =
            *narrow >= (in_nvfp4(problem) ? 32 : 64) || !lies_along_k ? 2 * SLAB_ROWS : SLAB_ROWS;
}

static int64_t blocks_that_fit(struct narrow_geometry geometry, const struct device *device)
{
    return (device->shared_bytes + RESERVED_SHARED_BYTES) /
           (narrow_shared_bytes(geometry) + RESERVED_SHARED_BYTES);
}

/* The most with which so many `blocks` fit an SM, and at least two. */
static int most_stages(struct narrow_geometry geometry, const struct device *device, int blocks)
{
    geometry.stages = MAX_STAGES;
    while (geometry.stages > 2 && blocks_that_fit(geometry, device) < blocks)
        --geometry.stages;
    return geometry.stages;
}

/* DRAM likes long runs, so a stage takes 256 bytes of each row if three such stages fit. */
static int best_step_bytes(struct narrow_geometry geometry, const struct device *device)
{
    geometry.step_bytes = 2 * PANEL_ROW_BYTES;
    return most_stages(geometry, device, resident_blocks(geometry)) >= 3 ? geometry.step_bytes
                                                                         : PANEL_ROW_BYTES;
}

/* As many blocks as run at once, less an eighth because clusters do not fill every place, and with
 * two steps or more for each. Clusters of a power of two pack best. */
static int64_t best_split(const struct problem *problem, const struct device *device,
                          const struct gemm_tuning *tuning)
{
    const struct narrow_geometry geometry = narrow_geometry_of(problem, tuning);
    const int64_t resident = smaller(resident_blocks(geometry), blocks_that_fit(geometry, device));
    const int64_t places = resident * device->multiprocessors * 7 / 8;
    const int64_t most = smaller(places / narrow_tile_count(problem, tuning),
                                 narrow_step_count(problem, tuning) / 2);
    int64_t split = MAX_SPLIT;
    while (split > larger(most, 1))
        split /= 2;
    return split;
}

/* A wide operand that cannot stay in L2 should not drive all else out, provided that no line of it
 * is needed again. L2 fetches 256 bytes at a time. */
static enum eviction best_eviction(const struct problem *problem, const struct device *device,
                                   const struct gemm_tuning *tuning)
{
    const struct narrow_geometry geometry = narrow_geometry_of(problem, tuning);
    const enum side side = narrow_side(problem, tuning);
    const struct factor wide = gemm_describe_factor(problem, !side);
    const int run_bytes = wide.k_major ? geometry.step_bytes : 2 * geometry.wide;
    const bool read_once = narrow_extent(problem, side) <= geometry.narrow && run_bytes >= 256;
    const int64_t bytes =
        narrow_extent(problem, !side) * narrow_step_count(problem, tuning) * geometry.step_bytes;
    return read_once && bytes > device->l2_bytes ? EVICTION_FIRST : EVICTION_NORMAL;
}

/* In bf16 there is no arithmetic to cover, so where the tiles just fill the SMs, one block on each
 * with a deep ring reads as fast as several, and has no sums to exchange. */
static bool has_an_sm_for_each_tile(const struct problem *problem, const struct device *device,
                                    const struct gemm_tuning *tuning)
{
    const int64_t tiles = narrow_tile_count(problem, tuning);
    return problem->precision == PRECISION_BF16 && tuning->loop.split_k <= 1 &&
           tiles <= device->multiprocessors && tiles >= device->multiprocessors * 7 / 8;
}

void narrow_complete_tuning(const struct problem *problem, const struct device *device,
                            struct gemm_tuning *tuning)
{
    complete_tile(problem, tuning);
    if (!tuning->step_bytes)
        tuning->step_bytes = best_step_bytes(narrow_geometry_of(problem, tuning), device);
    const struct narrow_geometry geometry = narrow_geometry_of(problem, tuning);
    const bool is_alone = has_an_sm_for_each_tile(problem, device, tuning);
    if (!tuning->loop.stages)
        tuning->loop.stages =
            most_stages(geometry, device, is_alone ? 1 : resident_blocks(geometry));
    if (!tuning->loop.split_k)
        tuning->loop.split_k = is_alone ? 1 : best_split(problem, device, tuning);
    if (!tuning->eviction)
        tuning->eviction = best_eviction(problem, device, tuning);
}

/* Either the wide operand is read only once or twice, or the tiles are too few for the main kernel
 * to fill the GPU. */
bool narrow_tile_is_worth_trying(const struct problem *problem, const struct device *device,
                                 const struct gemm_tuning *tuning)
{
    const struct narrow_geometry geometry = narrow_geometry_of(problem, tuning);
    const int64_t extent = narrow_extent(problem, narrow_side(problem, tuning));
    const bool is_built = (geometry.wide == SLAB_ROWS || geometry.wide == 2 * SLAB_ROWS) &&
                          !is_main_only(geometry.narrow);
    const bool is_snug = geometry.narrow == 16 || geometry.narrow < 2 * extent;
    const bool is_thin = narrow_extent(problem, thinner_side(problem)) == extent;
    const bool has_few_tiles =
        geometry.narrow >= 32 && narrow_tile_count(problem, tuning) <= 2L * device->multiprocessors;
    return is_built && is_snug && is_thin && (extent <= 2L * geometry.narrow || has_few_tiles);
}

/* Splitting pays while it makes no more than a few blocks for each SM. */
bool narrow_split_is_worth_trying(const struct problem *problem, const struct device *device,
                                  const struct gemm_tuning *tuning)
{
    const int64_t blocks = narrow_tile_count(problem, tuning) * tuning->loop.split_k;
    const int64_t most_steps = ceil_div(gemm_shape_of(problem)->k, PANEL_WIDTH);
    return tuning->loop.split_k == 1 ||
           (tuning->loop.split_k > 1 && tuning->loop.split_k <= most_steps &&
            blocks <= 6L * device->multiprocessors);
}
