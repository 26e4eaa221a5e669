/* The portable GEMM's default tunings, and those that are worth a search. */
#include "ops/gemm/portable_launch.h"

enum {
    RESERVED_SHARED_BYTES = 1024, /* of an SM's, for each block */
    LEAST_STAGES = 3,
    MOST_STAGES = 4,
    LEAST_SHARE_BYTES = 1024, /* of k */
    SMALL_TILE = 64 * 64,
};

bool portable_runs_on(const struct device *device)
{
    return multiplies_natively(device, BF16);
}

bool portable_leads_on(const struct device *device)
{
    return device->capability / 10 == 8 || device->capability / 10 == 12;
}

enum element portable_element(const struct problem *problem, const struct device *device)
{
    const enum element packed = in_nvfp4(problem) ? E2M1 : E4M3;
    const bool is_native = problem->precision != PRECISION_BF16 &&
                           recipe_of(problem)->scaling != SCALING_MX &&
                           multiplies_natively(device, packed);
    return is_native ? packed : BF16;
}

bool portable_promotes(const struct problem *problem, const struct device *device)
{
    return portable_element(problem, device) == E4M3 && !gemm_accumulates_fast(problem);
}

/* Promotion's second set of sums, and NVFP4's scales, take the registers of half. Where mma.sync is
 * not the card's own way, ptxas converts FP8 to f16 first, which takes more still. */
static int most_warp_rows(const struct problem *problem, const struct device *device)
{
    const enum element element = portable_element(problem, device);
    if (element == E4M3 && !portable_leads_on(device))
        return 16;
    return element == E2M1 || portable_promotes(problem, device) ? 32 : 64;
}

struct portable_geometry portable_geometry_of(const struct problem *problem,
                                              const struct device *device,
                                              const struct portable_tuning *tuning)
{
    const enum element element = portable_element(problem, device);
    const int64_t padded_k = round_up(gemm_shape_of(problem)->k, PACKED_ROW_MULTIPLE);
    return (struct portable_geometry){
        .tile_m = (int)tuning->tile_m,
        .tile_n = (int)tuning->tile_n,
        .step_bytes = (int)tuning->step_bytes,
        .element = element,
        .most_warp_rows = most_warp_rows(problem, device),
        .aligned = element != E2M1 || padded_k % slice_elements(E2M1) == 0,
    };
}

static int64_t section_cols(const struct problem *problem)
{
    return gemm_shape_of(problem)->n / gemm_shape_of(problem)->sections;
}

int64_t portable_tile_count(const struct problem *problem, const struct portable_tuning *tuning)
{
    return ceil_div(gemm_shape_of(problem)->m, tuning->tile_m) *
           ceil_div(section_cols(problem), tuning->tile_n);
}

/* Of whole waves. A tile costs its products, and as much as 32 more for each row that it loads. */
static int64_t cost_of(const struct problem *problem, const struct device *device,
                       const struct portable_tuning *tile)
{
    return ceil_div(portable_tile_count(problem, tile), device->multiprocessors) *
           (tile->tile_m * tile->tile_n + 32 * (tile->tile_m + tile->tile_n));
}

static struct portable_tuning best_tile(const struct problem *problem, const struct device *device)
{
    static const struct portable_tuning tiles[] = {{.tile_m = 64, .tile_n = 64},
                                                   {.tile_m = 128, .tile_n = 128},
                                                   {.tile_m = 128, .tile_n = 256}};
    if (section_cols(problem) <= 32)
        return (struct portable_tuning){.tile_m = 64, .tile_n = 32};
    if (gemm_shape_of(problem)->m <= 32)
        return (struct portable_tuning){.tile_m = 32, .tile_n = 128};
    const struct portable_tuning *best = tiles;
    for (const struct portable_tuning *tile = tiles; tile < tiles + COUNT_OF(tiles); ++tile)
        if (block_threads(portable_geometry_of(problem, device, tile)) <= MOST_THREADS &&
            cost_of(problem, device, tile) < cost_of(problem, device, best))
            best = tile;
    return *best;
}

/* An SM should have eight warps. */
static int resident_blocks(struct portable_geometry geometry)
{
    return block_threads(geometry) < MOST_THREADS ? 2 : 1;
}

static int64_t stages_that_fit(struct portable_geometry geometry, const struct device *device,
                               int blocks)
{
    return ((device->shared_bytes + RESERVED_SHARED_BYTES) / blocks - RESERVED_SHARED_BYTES) /
           portable_stage_bytes(geometry);
}

static int best_step_bytes(struct portable_geometry geometry, const struct device *device)
{
    geometry.step_bytes = 128;
    const bool fits = stages_that_fit(geometry, device, resident_blocks(geometry)) >= LEAST_STAGES;
    return fits ? 128 : 64;
}

/* A ring that is too shallow for sharing an SM takes all of one. */
static int64_t best_stages(struct portable_geometry geometry, const struct device *device)
{
    const int64_t sharing = stages_that_fit(geometry, device, resident_blocks(geometry));
    const int64_t most = sharing >= LEAST_STAGES ? sharing : stages_that_fit(geometry, device, 1);
    return larger(smaller(most, MOST_STAGES), 2);
}

static int64_t most_shares(const struct problem *problem, const struct device *device)
{
    const struct gemm_shape *shape = gemm_shape_of(problem);
    const int64_t least_k = step_elements(portable_element(problem, device), LEAST_SHARE_BYTES);
    return shape->row_sums ? 1 : larger(smaller(shape->k / least_k, MOST_SHARES), 1);
}

/* Small tiles are bound by memory, which wants every place on the GPU taken. */
static int64_t best_split(const struct problem *problem, const struct device *device,
                          const struct portable_tuning *tuning)
{
    const int64_t places = 2L * device->multiprocessors / portable_tile_count(problem, tuning);
    const bool is_small = tuning->tile_m * tuning->tile_n <= SMALL_TILE;
    return is_small ? smaller(larger(places, 1), most_shares(problem, device)) : 1;
}

void portable_complete_tuning(const struct problem *problem, const struct device *device,
                              void *values)
{
    struct portable_tuning *tuning = values;
    const struct portable_tuning tile = best_tile(problem, device);
    if (!tuning->tile_n)
        tuning->tile_n = tuning->tile_m > tile.tile_m ? smaller(tile.tile_n, 128) : tile.tile_n;
    if (!tuning->tile_m)
        tuning->tile_m = tile.tile_m;
    if (!tuning->step_bytes && portable_promotes(problem, device))
        tuning->step_bytes = 128;
    if (!tuning->step_bytes)
        tuning->step_bytes = best_step_bytes(portable_geometry_of(problem, device, tuning), device);
    if (!tuning->stages)
        tuning->stages = best_stages(portable_geometry_of(problem, device, tuning), device);
    if (!tuning->band)
        tuning->band = 16;
    if (!tuning->split_k)
        tuning->split_k = best_split(problem, device, tuning);
}

/* A tile of twice the extent only adds padding, and one of less than 64 only suits a thin side. */
static bool suits(int64_t tile, int64_t extent, int64_t least)
{
    return tile != 0 && (tile == least || tile < 2 * extent) && (tile >= 64 || tile >= extent);
}

static bool is_power_of_two(int64_t value)
{
    return value > 0 && (value & (value - 1)) == 0;
}

bool portable_is_worth_trying(const struct problem *problem, const struct device *device,
                              const void *values, size_t field)
{
    const struct portable_tuning *tuning = values;
    const struct gemm_shape *shape = gemm_shape_of(problem);
    const struct portable_geometry geometry = portable_geometry_of(problem, device, tuning);
    switch (field) {
    case offsetof(struct portable_tuning, tile_m):
        return suits(tuning->tile_m, shape->m, PIECE_ROWS);
    case offsetof(struct portable_tuning, tile_n):
        return suits(tuning->tile_n, section_cols(problem), PIECE_COLS) &&
               block_threads(geometry) <= MOST_THREADS;
    case offsetof(struct portable_tuning, step_bytes):
        return tuning->step_bytes == 128 ||
               (tuning->step_bytes && !portable_promotes(problem, device));
    case offsetof(struct portable_tuning, stages):
        return tuning->stages >= LEAST_STAGES &&
               tuning->stages <= stages_that_fit(geometry, device, 1);
    case offsetof(struct portable_tuning, band):
        return is_power_of_two(tuning->band) &&
               tuning->band < 2 * ceil_div(shape->m, tuning->tile_m);
    default:
        return tuning->split_k == 1 || (is_power_of_two(tuning->split_k) &&
                                        tuning->split_k <= most_shares(problem, device) &&
                                        tuning->split_k * portable_tile_count(problem, tuning) <=
                                            4L * device->multiprocessors);
    }
}
