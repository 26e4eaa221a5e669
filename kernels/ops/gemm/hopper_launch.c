#include "ops/gemm/hopper_launch.h"

/* A k-major tile arrives in so many boxes; any other in square panels. */
static struct argument factor_map(const struct factor *factor, int64_t tile, int boxes)
{
    return gemm_factor_map(factor, factor->k_major ? (int)tile / boxes : PANEL_WIDTH, STEP_BYTES);
}

static struct argument block_scales_map(const struct factor *factor, int64_t tile, bool paired)
{
    const struct layout layout = tensor_layout(factor->tensor);
    const int64_t rows = factor->tensor.rows, steps = ceil_div(factor->tensor.cols, 128);
    struct argument argument = {ARGUMENT_TENSOR_MAP, .buffer = factor->buffer,
                                .offset = layout.scales};
    if (factor->tensor.format.blocking == PER_1X128)
        argument.map = (struct tensor_map){
            F32, steps, rows, layout.scale_col_stride, .box_rows = 1, .box_cols = (int)tile};
    else if (factor->tensor.format.blocking == PER_128X128)
        argument.map = (struct tensor_map){F32,
                                           ceil_div(rows, 128),
                                           steps,
                                           layout.scale_row_stride,
                                           .box_rows = paired ? 1 : 2,
                                           .box_cols = SQUARE_BOX_COLS};
    else
        return (struct argument){.kind = ARGUMENT_TENSOR_MAP};
    return argument;
}

static struct argument scales_pointer(const struct factor *factor)
{
    return (struct argument)POINTER_ARGUMENT(factor->buffer, tensor_layout(factor->tensor).scales);
}

static struct gemm_sizes sizes_of(const struct problem *problem, const struct loop_tuning *tuning)
{
    const struct gemm_shape *shape = gemm_shape_of(problem);
    return (struct gemm_sizes){
        .m = (int)shape->m,
        .n = (int)shape->n,
        .steps = (int)loop_step_count(problem),
        .adapter_steps = (int)ceil_div(shape->adapter_k, PANEL_WIDTH),
        .band = (int)tuning->band,
        .bands_of_columns = tuning->order == ORDER_COLUMNS,
        .alpha = (float)shape->alpha,
    };
}

static struct kernel kernel_for(const struct problem *problem, const struct loop_user *user,
                                const struct loop_tuning *tuning, struct geometry geometry,
                                const struct factors *factors)
{
    const struct gemm_shape *shape = gemm_shape_of(problem);
    const struct factor *a = &factors->sides[SIDE_A], *b = &factors->sides[SIDE_B];
    return (struct kernel){
        .source = user->source,
        .entry = user->entry,
        .macros =
            {
                {"ST_TILE_M", tuning->tile_m},
                {"ST_TILE_N", tuning->tile_n},
                {"ST_STAGES", tuning->stages},
                {"ST_CLUSTER_M", loop_cluster_m(tuning)},
                {"ST_CLUSTER_N", loop_cluster_n(tuning)},
                {"ST_SPLIT", loop_split(tuning)},
                {"ST_A_ELEMENT", a->tensor.format.element},
                {"ST_B_ELEMENT", b->tensor.format.element},
                {"ST_A_K_MAJOR", a->k_major},
                {"ST_B_K_MAJOR", b->k_major},
                {"ST_B_BLOCKING", b->tensor.format.blocking},
                {"ST_DECODED", factors->coefficients != 0},
                {"ST_PROMOTE", loop_promotes(problem)},
                {"ST_SCALED", shape->alpha != 1},
                {"ST_BIAS", shape->bias},
                {"ST_ADAPTER", shape->adapter_k > 0},
                {"ST_ADAPTER_B_K_MAJOR", shape->adapter_k > 0 && shape->layout == LAYOUT_NT},
                {"ST_PAIRED", user->paired},
                {"ST_OUTPUT_BYTES", geometry.output_bytes},
            },
    };
}

bool loop_prepare_launch(struct plan *plan, const struct part *part, const struct loop_user *user,
                         struct launch *launch, struct error *error)
{
    const struct problem *problem = &part->problem;
    const struct loop_tuning *tuning = (const struct loop_tuning *)&part->choice.tuning;
    if (!gemm_check_pitches(problem, error) ||
        !loop_check_tuning(problem, &plan->device, user, tuning, error))
        return false;

    const struct factors factors = gemm_add_factors(plan, part);
    const struct factor *a = &factors.sides[SIDE_A], *b = &factors.sides[SIDE_B];
    const struct factor adapter_a = gemm_adapter_factor(part, SIDE_A);
    const struct factor adapter_b = gemm_adapter_factor(part, SIDE_B);
    const struct gemm_sizes sizes = sizes_of(problem, tuning);
    const struct geometry geometry = loop_geometry(problem, &plan->device, user, tuning);
    const int a_boxes = loop_cluster_n(tuning), b_boxes = user->paired ? 2 : loop_cluster_m(tuning);
    *launch = (struct launch){
        .kernel = kernel_for(problem, user, tuning, geometry, &factors),
        .blocks = loop_block_count(problem, &plan->device, tuning),
        .threads = THREADS,
        .cluster = (int)tuning->cluster * loop_split(tuning),
        .shared_bytes = shared_bytes(geometry),
        .arguments =
            {
                factor_map(a, tuning->tile_m, a_boxes),
                factor_map(b, tuning->tile_n, b_boxes),
                block_scales_map(a, tuning->tile_m, false),
                block_scales_map(b, tuning->tile_n, user->paired),
                factor_map(&adapter_a, tuning->tile_m, a_boxes),
                factor_map(&adapter_b, tuning->tile_n, b_boxes),
                STRUCT_ARGUMENT(sizes),
                factors.coefficients ? (struct argument)POINTER_ARGUMENT(factors.coefficients, 0)
                                     : scales_pointer(a),
                scales_pointer(b),
                POINTER_ARGUMENT(part->buffers[GEMM_BIAS], 0),
            },
    };
    return true;
}
