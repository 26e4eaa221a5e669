#include "ops/gemm/portable_launch.h"

#include <inttypes.h>

#include "ops/gemm/coefficients.h"

static bool check_support(const struct problem *problem, const struct device *device,
                          const struct portable_tuning *tuning, struct error *error)
{
    const struct portable_geometry geometry = portable_geometry_of(problem, device, tuning);
    const int64_t shared_bytes = tuning->stages * portable_stage_bytes(geometry);
    if (block_threads(geometry) > MOST_THREADS)
        return fail(error, UNSUPPORTED, "the registers of %d threads hold no %dx%d tile here",
                    MOST_THREADS, geometry.tile_m, geometry.tile_n);
    if (portable_promotes(problem, device) && geometry.step_bytes != 128)
        return fail(error, UNSUPPORTED,
                    "sums that are promoted every 128 of k need step_bytes=128");
    if (shared_bytes > device->shared_bytes)
        return fail(error, UNSUPPORTED,
                    "%" PRId64 " stages of a %dx%d tile need %" PRId64
                    " bytes of shared memory, and there are %" PRId64,
                    tuning->stages, geometry.tile_m, geometry.tile_n, shared_bytes,
                    device->shared_bytes);
    return true;
}

/* What the loop is given. */
struct inputs {
    buffer_id factors[SIDE_COUNT];
    struct argument scales[SIDE_COUNT]; /* that do not change along k */
};

/* The matrix, or a copy of it whose rows start on 16 bytes. */
static buffer_id add_aligned(struct plan *plan, const char *name, buffer_id matrix)
{
    if (!matrix || tensor_layout(plan->buffers[matrix].tensor).pitch % 16 == 0)
        return matrix;
    struct tensor tensor = plan->buffers[matrix].tensor;
    tensor.cols = round_up(tensor.cols, 8);
    const buffer_id aligned = plan_scratch(plan, name, tensor);
    const struct launch launch = {
        .kernel = {.source = "ops/gemm/portable_chores.cu", .entry = "gemm_align"},
        .blocks = ceil_div(tensor.rows * tensor.cols / 8, CHORE_THREADS),
        .threads = CHORE_THREADS,
        .arguments = {VIEW_ARGUMENT(matrix), VIEW_ARGUMENT(aligned)},
    };
    plan_launch(plan, &launch);
    return aligned;
}

static bool has_block_scales(struct format format)
{
    return format.blocking == PER_1X128 || format.blocking == PER_128X128;
}

static struct argument whole_scales(const struct part *part, enum side side)
{
    const struct tensor packed = part->operands[GEMM_A_PACKED + side].tensor;
    const struct layout layout = tensor_layout(packed);
    return (struct argument)POINTER_ARGUMENT(
        has_block_scales(packed.format) ? 0 : part->buffers[GEMM_A_PACKED + side],
        has_block_scales(packed.format) ? 0
        : in_nvfp4(&part->problem)      ? layout.tensor_scale
                                        : layout.scales);
}

static struct inputs add_inputs(struct plan *plan, const struct part *part)
{
    const struct problem *problem = &part->problem;
    const bool is_native = portable_element(problem, &plan->device) != BF16;
    struct inputs inputs = {.scales = {POINTER_ARGUMENT(0, 0), POINTER_ARGUMENT(0, 0)}};
    if (gemm_decodes(problem) && !is_native) {
        const struct factors decoded = gemm_add_factors(plan, part);
        inputs.factors[SIDE_A] = decoded.sides[SIDE_A].buffer;
        inputs.factors[SIDE_B] = decoded.sides[SIDE_B].buffer;
        inputs.scales[SIDE_A] =
            (struct argument)POINTER_ARGUMENT(decoded.coefficients, ALPHA * sizeof(float));
        return inputs;
    }
    for (enum side side = SIDE_A; side < SIDE_COUNT; ++side) {
        const char *name = side == SIDE_A ? "a_copy" : "b_copy";
        const buffer_id packed = part->buffers[GEMM_A_PACKED + side];
        inputs.factors[side] = !packed     ? add_aligned(plan, name, part->buffers[GEMM_A + side])
                               : is_native ? packed
                                           : gemm_add_widened(plan, part, side);
        if (packed)
            inputs.scales[side] = whole_scales(part, side);
    }
    plan->emulated |=
        is_native && (in_nvfp4(problem) ? is_posing(&plan->device)
                                        : in_fp8(problem) && widens_fp8(&plan->device));
    return inputs;
}

static struct portable_work work_of(const struct problem *problem,
                                    struct portable_geometry geometry,
                                    const struct portable_tuning *tuning)
{
    const struct gemm_shape *shape = gemm_shape_of(problem);
    const int step_k = step_elements(geometry.element, geometry.step_bytes);
    return (struct portable_work){
        .m = (int)shape->m,
        .end_col = (int)(shape->n / shape->sections),
        .k = (int)shape->k,
        .adapter_k = (int)shape->adapter_k,
        .share_k = (int)round_up(ceil_div(shape->k, tuning->split_k), step_k),
        .band = (int)tuning->band,
        .by_rows = in_fp8(problem) && recipe_of(problem)->scaling == SCALING_ROW,
        .alpha = (float)shape->alpha,
    };
}

static struct kernel kernel_for(const struct plan *plan, const struct part *part, bool paired,
                                const struct inputs *inputs)
{
    const struct problem *problem = &part->problem;
    const struct gemm_shape *shape = gemm_shape_of(problem);
    const struct portable_tuning *tuning = (const struct portable_tuning *)&part->choice.tuning;
    const struct portable_geometry geometry = portable_geometry_of(problem, &plan->device, tuning);
    const struct format a = plan->buffers[inputs->factors[SIDE_A]].tensor.format;
    const struct format b = plan->buffers[inputs->factors[SIDE_B]].tensor.format;
    return (struct kernel){
        .macros = {
            {"ST_TILE_M", tuning->tile_m},
            {"ST_TILE_N", tuning->tile_n},
            {"ST_WARP_ROWS", warp_rows(geometry)},
            {"ST_STEP_BYTES", tuning->step_bytes},
            {"ST_STAGES", tuning->stages},
            {"ST_A_ELEMENT", a.element},
            {"ST_B_ELEMENT", b.element},
            {"ST_A_K_MAJOR", gemm_describe_factor(problem, SIDE_A).k_major},
            {"ST_B_K_MAJOR", gemm_describe_factor(problem, SIDE_B).k_major},
            {"ST_PROMOTE", portable_promotes(problem, &plan->device)},
            {"ST_BLOCK_SCALES", has_block_scales(b)},
            {"ST_ALIGNED_SCALES", geometry.aligned},
            {"ST_ADAPTER", shape->adapter_k > 0},
            {"ST_ADAPTER_B_K_MAJOR", shape->adapter_k > 0 && shape->layout == LAYOUT_NT},
            {"ST_PAIRED", paired},
        }};
}

bool portable_prepare_launch(struct plan *plan, const struct part *part, bool paired,
                             struct launch *launch, struct error *error)
{
    const struct problem *problem = &part->problem;
    const struct portable_tuning *tuning = (const struct portable_tuning *)&part->choice.tuning;
    if (!check_support(problem, &plan->device, tuning, error))
        return false;

    const struct portable_geometry geometry = portable_geometry_of(problem, &plan->device, tuning);
    const struct portable_work work = work_of(problem, geometry, tuning);
    const struct inputs inputs = add_inputs(plan, part);
    const buffer_id adapter_b = add_aligned(plan, "adapter_b_copy", part->buffers[GEMM_ADAPTER_B]);
    *launch = (struct launch){
        .kernel = kernel_for(plan, part, paired, &inputs),
        .blocks = portable_tile_count(problem, tuning),
        .y.blocks = ceil_div(work.k, work.share_k),
        .threads = block_threads(geometry),
        .shared_bytes = tuning->stages * portable_stage_bytes(geometry),
        .arguments =
            {
                STRUCT_ARGUMENT(work),
                VIEW_ARGUMENT(inputs.factors[SIDE_A]),
                VIEW_ARGUMENT(inputs.factors[SIDE_B]),
                VIEW_ARGUMENT(part->buffers[GEMM_ADAPTER_A]),
                VIEW_ARGUMENT(adapter_b),
                inputs.scales[SIDE_A],
                inputs.scales[SIDE_B],
                POINTER_ARGUMENT(part->buffers[GEMM_BIAS], 0),
            },
    };
    return true;
}

void portable_advance_section(struct launch *launch)
{
    struct portable_work work;
    memcpy(&work, launch->arguments[0].fields, sizeof work);
    const int cols = work.end_col - work.first_col;
    work.first_col = work.end_col;
    work.end_col += cols;
    launch->arguments[0] = STRUCT_ARGUMENT(work);
}
