/* gemm's variant for Hopper: its tunings, its choice of kernel, and how c leaves the main loop. */
#include "ops/gemm/hopper_launch.h"
#include "ops/gemm/narrow.h"

static const char *const eviction_names[] = {"auto", "normal", "first", NULL};

static const struct key tuning_keys[] = {
    KEY_CHOICE(struct loop_tuning, tile_m, "rows of c per block", 16, 32, 64, 128, 256),
    KEY_CHOICE(struct loop_tuning, tile_n, "columns of c per block", 16, 32, LOOP_TILE_WIDTHS),
    LOOP_TUNING_KEYS,
    KEY_RANGE(struct loop_tuning, split_k, "blocks that divide a tile's k", 1, MAX_SPLIT),
    KEY_CHOICE(struct gemm_tuning, step_bytes, "narrow kernel: bytes of k in a stage", 128, 256,
               512),
    KEY_WORD(struct gemm_tuning, eviction, "narrow kernel: how soon the wide operand leaves L2",
             eviction_names),
    {0},
};

/* TMA needs rows that start on 16-byte boundaries; other outputs leave from registers. */
static bool stores_through_tma(const struct gemm_shape *shape)
{
    return shape->n % 8 == 0;
}

static struct loop_user loop_user_for(const struct gemm_shape *shape)
{
    const int panel_bytes = stores_through_tma(shape) ? OUTPUT_PANEL_BYTES : 0;
    return (struct loop_user){
        .source = "ops/gemm/hopper.cu",
        .entry = "gemm_hopper",
        .output_bytes = 2 * panel_bytes + (shape->row_sums ? ONES_BYTES : 0),
        .spareable_bytes = panel_bytes,
    };
}

static void complete_tuning(const struct problem *problem, const struct device *device,
                            void *tuning)
{
    const struct loop_user user = loop_user_for(gemm_shape_of(problem));
    if (narrow_is_chosen(problem, device, tuning))
        narrow_complete_tuning(problem, device, tuning);
    else
        loop_complete_tuning(problem, device, &user, tuning);
}

/* A tile of twice the extent only adds padding. */
static bool is_snug(int64_t tile, int64_t extent, int64_t least)
{
    return tile != 0 && (tile <= least || tile < 2 * extent);
}

/* `cluster` parts the two kernels: the main one has it, and the narrow one leaves it at zero. */
static bool is_worth_trying(const struct problem *problem, const struct device *device,
                            const void *values, size_t field)
{
    const struct gemm_tuning *tuning = values;
    const struct loop_tuning *loop = &tuning->loop;
    const struct gemm_shape *shape = gemm_shape_of(problem);
    const struct loop_user user = loop_user_for(shape);
    const bool is_main = loop->cluster != 0;
    switch (field) {
    case offsetof(struct loop_tuning, tile_m):
        return is_snug(loop->tile_m, shape->m, 128);
    case offsetof(struct loop_tuning, tile_n):
        return is_snug(loop->tile_n, shape->n, 128) &&
               (loop->tile_n < PANEL_WIDTH ||
                loop_tile_is_worth_trying(problem, device, &user, loop));
    case offsetof(struct loop_tuning, stages):
        return loop->stages != 0;
    case offsetof(struct loop_tuning, cluster):
        return is_main ? !narrow_is_chosen(problem, device, tuning)
                       : narrow_tile_is_worth_trying(problem, device, tuning);
    case offsetof(struct loop_tuning, order):
        return is_main == (loop->order != 0);
    case offsetof(struct loop_tuning, band):
        return is_main ? is_snug(loop->band, loop_band_breadth(problem, loop), 1) : !loop->band;
    case offsetof(struct loop_tuning, split_k):
        return is_main ? loop_split_is_worth_trying(problem, device, loop)
                       : narrow_split_is_worth_trying(problem, device, tuning);
    case offsetof(struct gemm_tuning, step_bytes):
        return is_main == !tuning->step_bytes;
    default:
        return is_main == !tuning->eviction;
    }
}

static struct argument output_map(const struct part *part)
{
    if (!stores_through_tma(gemm_shape_of(&part->problem)))
        return (struct argument){.kind = ARGUMENT_TENSOR_MAP};
    const struct tensor c = part->operands[GEMM_C].tensor;
    return (struct argument){
        .kind = ARGUMENT_TENSOR_MAP,
        .buffer = part->buffers[GEMM_C],
        .map = {c.format.element, c.rows, c.cols, tensor_layout(c).pitch, .box_rows = WARP_ROWS,
                .box_cols = 128 * 8 / element_bits(c.format.element), .swizzled = true},
    };
}

static bool emit_main(struct plan *plan, const struct part *part, struct error *error)
{
    const struct gemm_shape *shape = gemm_shape_of(&part->problem);
    const struct loop_user user = loop_user_for(shape);
    struct launch launch;
    if (!loop_prepare_launch(plan, part, &user, &launch, error))
        return false;

    const struct macro macros[] = {
        {"ST_STAGED_OUTPUT", stores_through_tma(shape)},
        {"ST_ACCUMULATE", shape->accumulate},
        {"ST_ADDEND", shape->addend},
        {"ST_ROW_SUMS", shape->row_sums},
    };
    const struct argument arguments[] = {
        output_map(part),
        VIEW_ARGUMENT(part->buffers[GEMM_C]),
        VIEW_ARGUMENT(part->buffers[GEMM_ADDEND]),
        POINTER_ARGUMENT(part->buffers[GEMM_ROW_SUMS], 0),
    };
    kernel_add_macros(&launch.kernel, macros, COUNT_OF(macros));
    launch_add_arguments(&launch, arguments, COUNT_OF(arguments));
    plan_launch(plan, &launch);
    return true;
}

static bool emit_forward(struct plan *plan, const struct part *part, struct error *error)
{
    const struct gemm_tuning *tuning = (const struct gemm_tuning *)&part->choice.tuning;
    return tuning->step_bytes ? narrow_emit(plan, part, error) : emit_main(plan, part, error);
}

const struct variant gemm_hopper = {
    .name = "hopper",
    .summary = "persistent and warp-specialised, on TMA and wgmma",
    .tuning_keys = tuning_keys,
    .runs_on = on_hopper,
    .complete_tuning = complete_tuning,
    .is_worth_trying = is_worth_trying,
    .emit = {[SETUP] = gemm_pack_operands, [FORWARD] = emit_forward},
};
