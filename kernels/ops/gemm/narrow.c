/* The narrow GEMM's limits and launches. */
#include "ops/gemm/narrow.h"

#include <inttypes.h>

static const struct gemm_tuning *tuning_of(const struct part *part)
{
    return (const struct gemm_tuning *)&part->choice.tuning;
}

static bool check_support(const struct part *part, const struct device *device, struct error *error)
{
    const struct gemm_tuning *tuning = tuning_of(part);
    const struct narrow_geometry geometry = narrow_geometry_of(&part->problem, tuning);
    const struct gemm_shape *shape = gemm_shape_of(&part->problem);
    if (shape->sections > 1 && (part->problem.precision != PRECISION_BF16 ||
                                shape->layout != LAYOUT_NT || shape->adapter_k))
        return fail(error, UNSUPPORTED, "sections need bf16, layout nt and no adapter");
    if (shape->row_sums)
        return fail(error, UNSUPPORTED, "the narrow kernel does not sum a's rows");
    if (tuning->loop.cluster || tuning->loop.band || tuning->loop.order)
        return fail(error, UNSUPPORTED, "the narrow kernel has no cluster, order or band");
    if (geometry.wide != SLAB_ROWS && geometry.wide != 2 * SLAB_ROWS)
        return fail(error, UNSUPPORTED,
                    "the longer side of the narrow kernel's tile is 64 or 128, not %d",
                    geometry.wide);
    if (geometry.narrow > SLAB_ROWS && geometry.narrow != geometry.wide)
        return fail(error, UNSUPPORTED,
                    "the shorter side of the narrow kernel's tile is a power of two, not %d",
                    geometry.narrow);
    if (geometry.narrow > widest_narrow_side(geometry.element))
        return fail(error, UNSUPPORTED,
                    "below bf16, the narrow kernel's registers hold no %dx%d tile", geometry.narrow,
                    geometry.wide);
    if (narrow_shared_bytes(geometry) > device->shared_bytes)
        return fail(error, UNSUPPORTED,
                    "%d stages of %d bytes need %d bytes of shared memory, and there are %" PRId64,
                    geometry.stages, stage_bytes(geometry), narrow_shared_bytes(geometry),
                    device->shared_bytes);
    return true;
}

/* The wide operand stays as it is packed, and only the narrow one is decoded. */
static struct factors add_nvfp4_factors(struct plan *plan, const struct part *part, enum side side)
{
    const struct tensor wide = part->operands[GEMM_A_PACKED + !side].tensor;
    const struct tensor decoded =
        plain_tensor(BF16, narrow_extent(&part->problem, side), round_up(wide.cols, PANEL_CODES));
    struct factors factors = {.coefficients =
                                  plan_scratch(plan, "coefficient", plain_tensor(F32, 1, 1))};
    factors.sides[!side] = (struct factor){part->buffers[GEMM_A_PACKED + !side], wide, true};
    factors.sides[side] = (struct factor){plan_scratch(plan, "decoded", decoded), decoded, true};

    const int64_t blocks_per_row = ceil_div(decoded.cols / 2, PAIR_DECODER_THREADS);
    const struct launch launch = {
        .kernel = {.source = "ops/gemm/narrow_decode.cu", .entry = "gemm_narrow_decode"},
        .blocks = decoded.rows * blocks_per_row,
        .threads = PAIR_DECODER_THREADS,
        .arguments =
            {
                VIEW_ARGUMENT(part->buffers[GEMM_A_PACKED + side]),
                VIEW_ARGUMENT(factors.sides[!side].buffer),
                VIEW_ARGUMENT(factors.sides[side].buffer),
                INT_ARGUMENT(blocks_per_row),
                POINTER_ARGUMENT(factors.coefficients, 0),
            },
    };
    plan_launch(plan, &launch);
    plan->emulated = true;
    return factors;
}

/* The box is one panel of a stage that has `tile` rows or columns of the factor, by `k`. */
static struct argument panel_map(struct factor factor, int tile, int k)
{
    return factor.k_major ? gemm_factor_map(&factor, tile, PANEL_ROW_BYTES)
                          : gemm_factor_map(&factor, k, widest_swizzle(2 * tile));
}

static struct kernel kernel_for(const struct part *part, const struct factors *factors)
{
    const struct narrow_geometry geometry = narrow_geometry_of(&part->problem, tuning_of(part));
    const enum side side = narrow_side(&part->problem, tuning_of(part));
    const struct factor *wide = &factors->sides[!side], *narrow = &factors->sides[side];
    /* Without an adapter, b stands in for its b; in bf16 that makes the very same kernel. */
    const struct factor adapter_b = gemm_shape_of(&part->problem)->adapter_k
                                        ? gemm_adapter_factor(part, SIDE_B)
                                        : factors->sides[SIDE_B];
    return (struct kernel){
        .source = "ops/gemm/narrow.cu",
        .entry = "gemm_narrow",
        .macros =
            {
                {"ST_WIDE", geometry.wide},
                {"ST_NARROW", geometry.narrow},
                {"ST_STAGES", geometry.stages},
                {"ST_STEP_BYTES", geometry.step_bytes},
                {"ST_A_IS_NARROW", side == SIDE_A},
                {"ST_WIDE_ELEMENT", wide->tensor.format.element},
                {"ST_NARROW_ELEMENT", narrow->tensor.format.element},
                {"ST_WIDE_K_MAJOR", wide->k_major},
                {"ST_NARROW_K_MAJOR", narrow->k_major},
                {"ST_ADAPTER_B_K_MAJOR", adapter_b.k_major},
            },
    };
}

static struct narrow_work work_of(const struct problem *problem, const struct gemm_tuning *tuning)
{
    const struct gemm_shape *shape = gemm_shape_of(problem);
    return (struct narrow_work){
        .rows = (int)narrow_extent(problem, SIDE_A),
        .cols = (int)narrow_extent(problem, SIDE_B),
        .pitch = shape->n,
        .steps = (int)narrow_step_count(problem, tuning),
        .adapter_steps = (int)ceil_div(shape->adapter_k, ADAPTER_STEP_K),
        .split = (int)tuning->loop.split_k,
        .alpha = in_nvfp4(problem) ? DECODED_UNIT * DECODED_UNIT : (float)shape->alpha,
        .evict_first = tuning->eviction == EVICTION_FIRST,
    };
}

static void add_section(struct plan *plan, const struct part *part, const struct factors *factors,
                        int64_t section)
{
    const struct problem *problem = &part->problem;
    const struct narrow_geometry geometry = narrow_geometry_of(problem, tuning_of(part));
    struct narrow_work work = work_of(problem, tuning_of(part));
    const enum side narrow = narrow_side(problem, tuning_of(part)), wide = !narrow;
    const int64_t first_col = section * work.cols;

    struct argument maps[SIDE_COUNT];
    maps[wide] = panel_map(factors->sides[wide], geometry.wide, step_k(geometry));
    maps[narrow] = panel_map(factors->sides[narrow], geometry.narrow, step_k(geometry));
    if (factors->sides[SIDE_B].k_major) {
        maps[SIDE_B].offset = first_col * maps[SIDE_B].map.pitch;
        maps[SIDE_B].map.rows = work.cols;
    }
    /* TMA is slow to make rows of zeros. What lies in their place reaches no sum that is stored. */
    if (factors->sides[narrow].k_major && narrow_extent(problem, narrow) < geometry.narrow) {
        maps[narrow].map.box_rows = (int)narrow_extent(problem, narrow);
        work.missing_rows = geometry.narrow - maps[narrow].map.box_rows;
    }

    const bool accumulates = gemm_shape_of(problem)->accumulate;
    const buffer_id c = part->buffers[GEMM_C];
    const struct launch launch = {
        .kernel = kernel_for(part, factors),
        .blocks = narrow_tile_count(problem, tuning_of(part)) * work.split,
        .threads = narrow_threads(geometry),
        .cluster = work.split,
        .shared_bytes = narrow_shared_bytes(geometry),
        .arguments =
            {
                maps[wide],
                maps[narrow],
                panel_map(gemm_adapter_factor(part, wide), geometry.wide, ADAPTER_STEP_K),
                panel_map(gemm_adapter_factor(part, narrow), geometry.narrow, ADAPTER_STEP_K),
                VIEW_ARGUMENT(factors->sides[wide].buffer),
                VIEW_ARGUMENT(factors->sides[narrow].buffer),
                STRUCT_ARGUMENT(work),
                POINTER_ARGUMENT(factors->coefficients, 0),
                POINTER_ARGUMENT(accumulates ? 0 : c, 2 * first_col),
                POINTER_ARGUMENT(accumulates ? c : 0, 4 * first_col),
                POINTER_ARGUMENT(part->buffers[GEMM_BIAS], 2 * first_col),
                POINTER_ARGUMENT(part->buffers[GEMM_ADDEND], 2 * first_col),
            },
    };
    plan_launch(plan, &launch);
}

bool narrow_emit(struct plan *plan, const struct part *part, struct error *error)
{
    const struct problem *problem = &part->problem;
    if (!gemm_check_pitches(problem, error) || !check_support(part, &plan->device, error))
        return false;
    const struct factors factors =
        in_nvfp4(problem) ? add_nvfp4_factors(plan, part, narrow_side(problem, tuning_of(part)))
                          : gemm_add_factors(plan, part);
    for (int64_t section = 0; section < gemm_shape_of(problem)->sections; ++section)
        add_section(plan, part, &factors, section);
    return true;
}
