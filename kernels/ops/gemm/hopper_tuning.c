#include "ops/gemm/hopper_tuning.h"

#include <inttypes.h>
#include <math.h>

enum { LARGEST_CLUSTER = 8, THIN_SIDE = 256 };

const char *const order_names[] = {"auto", "rows", "columns", NULL};

bool loop_promotes(const struct problem *problem)
{
    return in_fp8(problem) && !gemm_decodes(problem) && !gemm_accumulates_fast(problem);
}

struct geometry loop_geometry(const struct problem *problem, const struct device *device,
                              const struct loop_user *user, const struct loop_tuning *tuning)
{
    const struct gemm_shape *shape = gemm_shape_of(problem);
    const struct factor b = gemm_describe_factor(problem, SIDE_B);
    struct geometry geometry = {
        .tile_m = (int)tuning->tile_m,
        .tile_n = (int)tuning->tile_n,
        .stages = (int)tuning->stages,
        .b_blocking = b.tensor.format.blocking,
        .b_in_panels = !b.k_major || (shape->adapter_k > 0 && shape->layout != LAYOUT_NT),
        .paired = user->paired,
        .output_bytes = user->output_bytes,
    };
    if (shared_bytes(geometry) > device->shared_bytes)
        geometry.output_bytes -= user->spareable_bytes;
    return geometry;
}

int64_t loop_step_count(const struct problem *problem)
{
    const struct factor a = gemm_describe_factor(problem, SIDE_A);
    const int64_t k = a.k_major ? a.tensor.cols : a.tensor.rows;
    return ceil_div(k * element_bits(a.tensor.format.element) / 8, STEP_BYTES);
}

static int64_t cluster_rows(const struct problem *problem, const struct loop_tuning *tuning)
{
    return ceil_div(gemm_shape_of(problem)->m, tuning->tile_m * loop_cluster_m(tuning));
}

static int64_t cluster_cols(const struct problem *problem, const struct loop_tuning *tuning)
{
    return ceil_div(gemm_shape_of(problem)->n, tuning->tile_n * loop_cluster_n(tuning));
}

static int64_t wave_count(const struct problem *problem, const struct device *device,
                          const struct loop_tuning *tuning)
{
    return ceil_div(cluster_rows(problem, tuning) * cluster_cols(problem, tuning),
                    device->multiprocessors / tuning->cluster);
}

int64_t loop_block_count(const struct problem *problem, const struct device *device,
                         const struct loop_tuning *tuning)
{
    const int64_t tiles = cluster_rows(problem, tuning) * cluster_cols(problem, tuning);
    if (tuning->split_k > 1)
        return tiles * tuning->split_k;
    return ceil_div(tiles, wave_count(problem, device, tuning)) * tuning->cluster;
}

int64_t loop_band_breadth(const struct problem *problem, const struct loop_tuning *tuning)
{
    return (tuning->order == ORDER_COLUMNS ? cluster_cols : cluster_rows)(problem, tuning);
}

static bool check_tile(const struct problem *problem, struct geometry geometry, struct error *error)
{
    const struct gemm_shape *shape = gemm_shape_of(problem);
    if (geometry.b_blocking == PER_128X128 && geometry.paired && shape->n / 2 % 128 != 0)
        return fail(error, UNSUPPORTED,
                    "the halves of n=%" PRId64 " meet inside one of b's 128x128 blocks", shape->n);
    if (geometry.b_blocking == PER_128X128 && 128 % chunk_cols(geometry, true) != 0)
        return fail(error, UNSUPPORTED, "tile_n=%d would straddle b's 128x128 blocks",
                    geometry.tile_n);
    if (geometry.tile_n > 256 && gemm_describe_factor(problem, SIDE_B).k_major)
        return fail(error, UNSUPPORTED, "tile_n=%d needs a b that does not lie along k",
                    geometry.tile_n);
    if (shape->accumulate && geometry.tile_n % 32 != 0)
        return fail(error, UNSUPPORTED, "an f32 c takes 32 columns at a time, and tile_n is %d",
                    geometry.tile_n);
    if (accumulator_registers(geometry, loop_promotes(problem)) > MAX_ACCUMULATOR_REGISTERS)
        return fail(error, UNSUPPORTED, "a %dx%d tile needs %d accumulators a thread, and %d fit",
                    geometry.tile_m, geometry.tile_n,
                    accumulator_registers(geometry, loop_promotes(problem)),
                    MAX_ACCUMULATOR_REGISTERS);
    return true;
}

static bool check_split(const struct problem *problem, struct geometry geometry,
                        const struct loop_tuning *tuning, struct error *error)
{
    const struct gemm_shape *shape = gemm_shape_of(problem);
    const int split = loop_split(tuning);
    if (split == 1)
        return true;
    if (tuning->cluster > 1)
        return fail(error, UNSUPPORTED, "blocks that split k have no operand to share");
    if (shape->adapter_k > 0 || shape->row_sums)
        return fail(error, UNSUPPORTED, "k is not split beside an adapter or row sums");
    if (split > loop_step_count(problem))
        return fail(error, UNSUPPORTED, "k=%" PRId64 " is too short for %d blocks", shape->k,
                    split);
    if (share_slots(split) * share_bytes(geometry) > output_offset(geometry))
        return fail(error, UNSUPPORTED, "%d stages have no room for the sums of %d blocks",
                    geometry.stages, split);
    return true;
}

bool loop_check_tuning(const struct problem *problem, const struct device *device,
                       const struct loop_user *user, const struct loop_tuning *tuning,
                       struct error *error)
{
    const struct geometry geometry = loop_geometry(problem, device, user, tuning);
    if (!check_tile(problem, geometry, error) || !check_split(problem, geometry, tuning, error))
        return false;
    if (shared_bytes(geometry) > device->shared_bytes)
        return fail(error, UNSUPPORTED,
                    "%d stages of a %dx%d tile need %d bytes of shared memory, and there are "
                    "%" PRId64,
                    geometry.stages, geometry.tile_m, geometry.tile_n, shared_bytes(geometry),
                    device->shared_bytes);
    return true;
}

/* A fifth stage is worth the user's spareable memory, and a sixth is not. */
static int64_t most_stages(struct geometry geometry, const struct device *device,
                           const struct loop_user *user)
{
    for (geometry.stages = MAX_STAGES; geometry.stages > 2; --geometry.stages) {
        geometry.output_bytes =
            user->output_bytes - (geometry.stages <= 5 ? user->spareable_bytes : 0);
        if (shared_bytes(geometry) <= device->shared_bytes)
            break;
    }
    return geometry.stages;
}

/* A cluster lies within one group of SMs. The groups are uneven, so the larger the clusters, the
 * more SMs are left over. */
static bool split_runs_at_once(const struct problem *problem, const struct device *device,
                               const struct loop_tuning *tuning)
{
    const int eighths = tuning->split_k <= 2 ? 8 : tuning->split_k <= 4 ? 7 : 6;
    return loop_block_count(problem, device, tuning) <= device->multiprocessors * eighths / 8;
}

/* The model of a product's time, in clocks. Its constants were fitted to an H100's times at models'
 * shapes, and most of them stand for power: the clock sags with each byte that moves, and recovers
 * where SMs are idle. */
static const double CLOCKS_FOR_A_ROW = 0.37, CLOCKS_FOR_A_COLUMN = 0.26; /* in each step */
static const double IDLE_REFUND = 0.3, SMALL_TILE_TOLL = 1.02;
static const double L2_BYTES_A_CLOCK = 5000;
static const double LEAST_SCALED_STEP = 590, STEPS_UNTIL_ADRIFT = 400;
static const double STEPS_AFTER_HELD_TILE = 1, STEPS_AFTER_TILE = 1.9, STEPS_AT_THE_END = 4;
static const double SPLIT_CLOCKS = 2800, SPLIT_CLOCKS_FOR_A_COLUMN = 12;

static double tensor_clocks(struct geometry geometry)
{
    return geometry.tile_m * geometry.tile_n / 32.0;
}

/* Panels of b that start off a multiple of 64 straddle L2's lines. */
static bool straddles(struct geometry geometry)
{
    return geometry.b_in_panels && geometry.tile_n % PANEL_WIDTH != 0;
}

/* Pairing saves a little power, but under block scales the waiting for each other costs more, and
 * a tile below 128x128 shortens no step. Where b has a scale for each column, a step in two chunks
 * is slow to promote. A ring of three stages waits for panels that straddle. */
static double multiplying_clocks(struct geometry geometry, const struct loop_tuning *tuning)
{
    const double pairing = tuning->cluster == 1 ? 1 : has_block_scales(geometry) ? 1.02 : 0.993;
    const bool has_two_chunks = geometry.tile_m * geometry.tile_n == 128 * 256;
    const double promoting = geometry.b_blocking == PER_1X128 && has_two_chunks ? 1.07 : 1;
    const double waiting = straddles(geometry) && tuning->stages <= 3 ? 1.08 : 1;
    const double clocks = tensor_clocks(geometry) + CLOCKS_FOR_A_ROW * geometry.tile_m +
                          CLOCKS_FOR_A_COLUMN * geometry.tile_n;
    return pairing * promoting * waiting *
           (has_block_scales(geometry) ? fmax(clocks, LEAST_SCALED_STEP) : clocks);
}

/* Blocks without a partner time as if they got much of a for nothing, so long as their neighbours
 * ask for the same part of it. That is lost in a split, unless c is thin, and under b's 128x128
 * scales, where they drift apart. */
static double paid_share_of_a(const struct problem *problem, struct geometry geometry,
                              const struct loop_tuning *tuning, double steps)
{
    const struct gemm_shape *shape = gemm_shape_of(problem);
    const bool is_thin = shape->m <= THIN_SIDE || shape->n <= THIN_SIDE;
    if (tuning->cluster > 1)
        return 1.0 / loop_cluster_n(tuning);
    if (straddles(geometry))
        return 1;
    if (tuning->split_k > 1 && !is_thin)
        return 0.9;
    return geometry.b_blocking == PER_128X128 && steps > STEPS_UNTIL_ADRIFT ? 0.55 : 0.4;
}

/* What a block asks of L2 in each of its steps. */
static double fetched_bytes(const struct problem *problem, struct geometry geometry,
                            const struct loop_tuning *tuning, double steps)
{
    const double rows = geometry.tile_m * paid_share_of_a(problem, geometry, tuning, steps);
    const double cols =
        loaded_cols(geometry.tile_n, geometry.b_in_panels) * (straddles(geometry) ? 1.33 : 1);
    return (rows + cols / loop_cluster_m(tuning)) * STEP_BYTES;
}

static double modelled_clocks(const struct problem *problem, const struct device *device,
                              struct geometry geometry, const struct loop_tuning *tuning)
{
    const struct gemm_shape *shape = gemm_shape_of(problem);
    const int split = loop_split(tuning);
    const int64_t waves = wave_count(problem, device, tuning);
    const int64_t tiles = ceil_div(shape->m, tuning->tile_m) * ceil_div(shape->n, tuning->tile_n);
    const double idle = 1 - (double)(tiles * split) / (double)(waves * device->multiprocessors);
    const bool is_small = accumulator_registers(geometry, false) < 128 && !loop_promotes(problem);
    const double power = (1 - IDLE_REFUND * idle) * (is_small ? SMALL_TILE_TOLL : 1);
    const double steps = (double)(waves * ceil_div(loop_step_count(problem), split));
    const double bytes = fetched_bytes(problem, geometry, tuning, steps) *
                         (double)loop_block_count(problem, device, tuning);
    const double step =
        fmax(multiplying_clocks(geometry, tuning) * power, bytes / L2_BYTES_A_CLOCK);

    const bool is_held = accumulator_registers(geometry, false) <= 128 && !loop_promotes(problem);
    const double after_tile = is_held ? STEPS_AFTER_HELD_TILE : STEPS_AFTER_TILE;
    return steps * step +
           ((double)waves * after_tile + STEPS_AT_THE_END) * tensor_clocks(geometry) +
           (split > 1 ? SPLIT_CLOCKS + SPLIT_CLOCKS_FOR_A_COLUMN * geometry.tile_n : 0);
}

struct search {
    const struct problem *problem;
    const struct device *device;
    const struct loop_user *user;
    struct loop_tuning best;
    double clocks; /* infinite until a tuning can run */
};

static void consider(struct search *search, struct loop_tuning tuning)
{
    const struct geometry geometry =
        loop_geometry(search->problem, search->device, search->user, &tuning);
    if (!tuning.stages)
        tuning.stages = most_stages(geometry, search->device, search->user);
    if (!search->best.tile_m)
        search->best = tuning; /* if none can run, the first gives the reason */

    const double clocks = modelled_clocks(search->problem, search->device, geometry, &tuning);
    struct error refusal;
    if (clocks < search->clocks &&
        loop_check_tuning(search->problem, search->device, search->user, &tuning, &refusal)) {
        search->best = tuning;
        search->clocks = clocks;
    }
}

/* At a single panel's width, a step is too short to wait for a partner in. */
static void consider_clusters(struct search *search, struct loop_tuning tuning, bool may_split)
{
    const int64_t given = tuning.cluster;
    for (tuning.cluster = 1; tuning.cluster <= 2; ++tuning.cluster)
        if (given ? tuning.cluster == given : tuning.cluster == 1 || tuning.tile_n > PANEL_WIDTH)
            consider(search, tuning);

    tuning.cluster = 1;
    for (tuning.split_k = 2; may_split && tuning.split_k <= LARGEST_CLUSTER; ++tuning.split_k)
        if (split_runs_at_once(search->problem, search->device, &tuning))
            consider(search, tuning);
}

/* Beside the sums of a larger tile than 128x256, an epilogue that loads much would spill. */
static bool leaves_room(const struct problem *problem, int64_t tile_m, int64_t tile_n)
{
    const struct gemm_shape *shape = gemm_shape_of(problem);
    const bool loads_much = shape->addend || (shape->bias && in_fp8(problem));
    return !loads_much || (tile_m == 128 && tile_n <= 256);
}

static bool is_candidate(const struct problem *problem, const struct loop_tuning *given,
                         int64_t tile_m, int64_t tile_n)
{
    if (given->tile_m || given->tile_n)
        return (!given->tile_m || given->tile_m == tile_m) &&
               (!given->tile_n || given->tile_n == tile_n);
    return leaves_room(problem, tile_m, tile_n);
}

/* Among all that have the given values. */
static struct search fastest(const struct problem *problem, const struct device *device,
                             const struct loop_user *user, struct loop_tuning given, bool may_split)
{
    static const int64_t heights[] = {128, 256}, widths[] = {LOOP_TILE_WIDTHS};
    struct search search = {problem, device, user, .clocks = INFINITY};
    for (size_t i = 0; i < COUNT_OF(heights) * COUNT_OF(widths); ++i) {
        struct loop_tuning tuning = given;
        tuning.tile_m = heights[i / COUNT_OF(widths)];
        tuning.tile_n = widths[i % COUNT_OF(widths)];
        if (is_candidate(problem, &given, tuning.tile_m, tuning.tile_n))
            consider_clusters(&search, tuning, may_split);
    }
    return search;
}

void loop_complete_tuning(const struct problem *problem, const struct device *device,
                          const struct loop_user *user, struct loop_tuning *tuning)
{
    const bool is_open = !tuning->tile_m && !tuning->tile_n && !tuning->cluster && !tuning->split_k;
    *tuning = fastest(problem, device, user, *tuning, is_open).best;
    if (!tuning->order)
        tuning->order = ORDER_ROWS;
    if (!tuning->band)
        tuning->band = 8;
}

/* The model errs most where L2 is the limit, so whole panels always get their trials. */
bool loop_tile_is_worth_trying(const struct problem *problem, const struct device *device,
                               const struct loop_user *user, const struct loop_tuning *tuning)
{
    const struct loop_tuning tile = {.tile_m = tuning->tile_m, .tile_n = tuning->tile_n};
    return tuning->tile_n % PANEL_WIDTH == 0 ||
           fastest(problem, device, user, tile, true).clocks <=
               1.05 * fastest(problem, device, user, (struct loop_tuning){0}, true).clocks;
}

bool loop_split_is_worth_trying(const struct problem *problem, const struct device *device,
                                const struct loop_tuning *tuning)
{
    return !tuning->split_k ||
           (tuning->split_k > 1 && tuning->cluster == 1 &&
            loop_block_count(problem, device, tuning) <= device->multiprocessors);
}
