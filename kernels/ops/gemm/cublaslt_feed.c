#include "ops/gemm/cublaslt_feed.h"

#include "ops/gemm/coefficients.h"
#include "ops/gemm/cublaslt_tiles.h"
#include "ops/minor/minor.h"

static bool library_is_from(const struct device *device, int capability)
{
    return device->capability >= capability && real_capability(device) >= capability;
}

static bool library_is_hoppers(const struct device *device)
{
    return on_hopper(device) && real_capability(device) == device->capability;
}

static enum matmul_feed feed_for(const struct problem *problem, const struct device *device)
{
    const enum blocking blocking = operand_format(problem, ACTIVATION).blocking;
    if (blocking == UNSCALED || (library_is_hoppers(device) && !gemm_decodes(problem)))
        return FEED_AS_STORED;
    if (gemm_shape_of(problem)->n % 8 != 0)
        return FEED_DECODED;
    if (gemm_decodes(problem) || blocking == PER_1X128)
        return library_is_from(device, 100) ? FEED_RETILED : FEED_DECODED;
    return library_is_from(device, 89) ? FEED_AS_STORED : FEED_DECODED;
}

struct matmul matmul_for(const struct problem *problem, const struct device *device)
{
    const enum blocking blocking = operand_format(problem, ACTIVATION).blocking;
    const enum matmul_feed feed = feed_for(problem, device);
    return (struct matmul){
        .problem = *problem,
        .feed = feed,
        .leaves_sums = (blocking == PER_ROW && !library_is_hoppers(device)) ||
                       (blocking == PER_TENSOR && feed == FEED_DECODED),
    };
}

/* FP8 under f32 scales is widened, and the other formats have a decoder of their own. */
static bool widens(const struct matmul *matmul)
{
    return matmul->feed == FEED_DECODED && !gemm_decodes(&matmul->problem);
}

struct factor matmul_describe_factor(const struct matmul *matmul, enum side side)
{
    const struct problem *problem = &matmul->problem;
    struct factor factor = gemm_describe_factor(problem, side);
    if (widens(matmul))
        factor.tensor = gemm_widened_tensor(factor.tensor.rows, gemm_shape_of(problem)->k);
    if (matmul->feed == FEED_RETILED && gemm_decodes(problem))
        factor.tensor.format = operand_format(problem, ACTIVATION);
    return factor;
}

/* What retiling writes: state where setup does it, and else scratch. */
static const struct {
    int slot;
    const char *name;
} retiled[] = {
    [SIDE_A] = {CALL_A_SCALES, "a_scale_tiles"},
    [SIDE_B] = {CALL_B_SCALES, "b_scale_tiles"},
    [SIDE_COUNT] = {CALL_COEFFICIENTS, "coefficients"},
};

static void add_retiling(struct plan *plan, const struct part *part)
{
    buffer_id (*const add)(struct plan *, const char *, struct tensor) =
        gemm_shape_of(&part->problem)->packed ? plan_scratch : plan_state;
    buffer_id tiles[SIDE_COUNT];
    int64_t blocks[SIDE_COUNT];
    for (enum side side = SIDE_A; side < SIDE_COUNT; ++side) {
        const struct view packed = tensor_view(part->operands[GEMM_A_PACKED + side].tensor, NULL);
        const int64_t count = scale_tile_count(&packed);
        tiles[side] = add(plan, retiled[side].name, plain_tensor(I32, count, SCALE_TILE_ROWS));
        blocks[side] = ceil_div(count, RETILE_TILES);
    }
    const buffer_id coefficients =
        add(plan, retiled[SIDE_COUNT].name, plain_tensor(F32, 1, COEFFICIENT_COUNT));

    const struct launch launch = {
        .kernel = {.source = "ops/gemm/cublaslt_feed.cu", .entry = "retile_scales"},
        .blocks = blocks[SIDE_A] + blocks[SIDE_B],
        .threads = RETILE_THREADS,
        .arguments =
            {
                VIEW_ARGUMENT(part->buffers[GEMM_A_PACKED]),
                VIEW_ARGUMENT(part->buffers[GEMM_B_PACKED]),
                POINTER_ARGUMENT(tiles[SIDE_A], 0),
                POINTER_ARGUMENT(tiles[SIDE_B], 0),
                INT_ARGUMENT(blocks[SIDE_A]),
                POINTER_ARGUMENT(coefficients, 0),
            },
    };
    plan_launch(plan, &launch);
}

void matmul_add_setup(struct plan *plan, const struct part *part, const struct matmul *matmul)
{
    if (matmul->feed == FEED_RETILED && !gemm_shape_of(&part->problem)->packed)
        add_retiling(plan, part);
}

static void add_retiled_factors(struct plan *plan, const struct part *part, struct call *call)
{
    if (gemm_shape_of(&part->problem)->packed)
        add_retiling(plan, part);
    call->buffers[CALL_A] = part->buffers[GEMM_A_PACKED];
    call->buffers[CALL_B] = part->buffers[GEMM_B_PACKED];
    for (size_t i = 0; i < COUNT_OF(retiled); ++i)
        call->buffers[retiled[i].slot] = plan_find_buffer(plan, retiled[i].name);
}

static void add_factors(struct plan *plan, const struct part *part, const struct matmul *matmul,
                        struct call *call)
{
    if (matmul->feed == FEED_RETILED) {
        add_retiled_factors(plan, part, call);
        return;
    }
    const struct factors factors = gemm_add_factors(plan, part);
    for (enum side side = SIDE_A; side < SIDE_COUNT; ++side)
        call->buffers[CALL_A + side] =
            widens(matmul) ? gemm_add_widened(plan, part, side) : factors.sides[side].buffer;
    call->buffers[CALL_COEFFICIENTS] = factors.coefficients;
}

/* Does with the sums what `whole` asks of c. */
static void add_scaling(struct plan *plan, const struct part *part, const struct gemm_shape *shape,
                        buffer_id sums, const buffer_id *whole)
{
    const struct launch launch = {
        .kernel = {.source = "ops/gemm/cublaslt_feed.cu", .entry = "scale_sums"},
        .arguments =
            {
                VIEW_ARGUMENT(sums),
                VIEW_ARGUMENT(part->buffers[GEMM_A_PACKED]),
                VIEW_ARGUMENT(part->buffers[GEMM_B_PACKED]),
                VIEW_ARGUMENT(shape->bias ? whole[CALL_BIAS] : 0),
                VIEW_ARGUMENT(shape->addend ? whole[CALL_ADDEND] : 0),
                VIEW_ARGUMENT(whole[CALL_C]),
            },
    };
    launch_octets(plan, shape->m * shape->n, launch);
}

void matmul_add_call(struct plan *plan, const struct part *part, const struct matmul *matmul,
                     struct call call)
{
    add_factors(plan, part, matmul, &call);
    if (!matmul->leaves_sums) {
        plan_call(plan, &call);
        return;
    }
    const struct gemm_shape *shape = gemm_shape_of(&matmul->problem);
    struct call bare = call;
    bare.buffers[CALL_C] = plan_scratch(plan, "sums", plain_tensor(F32, shape->m, shape->n));
    plan_call(plan, &bare);
    add_scaling(plan, part, shape, bare.buffers[CALL_C], call.buffers);
}
