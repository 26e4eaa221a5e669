/* The GPU variants. They differ in the forward alone. */

#include "ops/quantize/quantize.h"
#include "ops/rope/rope.h"
#include "ops/rope/teams.h"

#define VIEW(operand) VIEW_ARGUMENT(part->buffers[ROPE_##operand])
#define POINTER(operand) POINTER_ARGUMENT(part->buffers[ROPE_##operand], 0)

/* What packed.cuh writes at a time. */
enum { STRIP = 2 * ROPE_PIECE };

/* A matrix that holds the heads, and how the kernels go through it. */
struct input {
    buffer_id buffer;
    struct rope_geometry geometry;
    bool aligned, usual; /* see pieces.cuh */
    struct rope_teams teams;
};

static struct input input_of(buffer_id buffer, int64_t cols, struct rope_geometry geometry)
{
    struct input input = {buffer, geometry, .teams.lanes = 1};
    input.aligned =
        (cols | geometry.offset | geometry.head_stride | geometry.head_dim) % ROPE_PIECE == 0;
    input.usual =
        input.aligned && geometry.half % ROPE_PIECE == 0 && spans_per_head(&geometry) == 1;
    while (input.teams.lanes < ROPE_SUMS && input.teams.lanes * ROPE_PIECE < geometry.head_dim)
        input.teams.lanes *= 2;
    /* The more heads share an item's angles and addresses, the fewer instructions an element. */
    input.teams.heads = !input.usual ? 2 : geometry.heads % 8 == 0 ? 8 : 4;
    return input;
}

static struct input strided_input(const struct part *part)
{
    return input_of(part->buffers[ROPE_X], part->operands[ROPE_X].tensor.cols,
                    rope_geometry_of(&part->problem));
}

static struct input dense_input(const struct part *part, buffer_id buffer)
{
    struct rope_geometry geometry = rope_geometry_of(&part->problem);
    geometry.offset = 0;
    geometry.head_stride = geometry.head_dim;
    return input_of(buffer, part->operands[ROPE_Y].tensor.cols, geometry);
}

/* Over all items. Its arguments are the geometry, the input, and then `rest`. */
static struct launch launch_on(const struct part *part, struct input input, const char *source,
                               const char *entry, const struct argument rest[MAX_ARGUMENTS - 2])
{
    const int64_t spans = spans_per_head(&input.geometry);
    const bool packs = strcmp(source, "ops/rope/pack.cu") == 0;
    const bool is_backward = strcmp(source, "ops/rope/backward.cu") == 0;
    struct launch launch = {
        .kernel = {.source = source,
                   .entry = entry,
                   .exact_math = true,
                   .macros = {{"ST_LANES", input.teams.lanes},
                              {"ST_HEADS", input.teams.heads},
                              {"ST_LONG_HEADS", spans > 1},
                              {"ST_ALIGNED", input.aligned},
                              {"ST_USUAL", input.usual},
                              {"ST_NORM", rope_shape_of(&part->problem)->qk_norm},
                              {"ST_FROZEN", is_backward && rope_shape_of(&part->problem)->frozen},
                              {"ST_NVFP4", packs && in_nvfp4(&part->problem)}}},
        .blocks = band_count(&input.geometry, input.teams) * spans,
        .threads = ROPE_THREADS,
        .arguments = {STRUCT_ARGUMENT(input.geometry), VIEW_ARGUMENT(input.buffer)},
    };
    memcpy(launch.arguments + 2, rest, sizeof launch.arguments - 2 * sizeof *rest);
    return launch;
}

#define LAUNCH_ON(input, file, entry, ...)                                                         \
    launch_on(part, input, "ops/rope/" file, entry,                                                \
              (const struct argument[MAX_ARGUMENTS - 2]){__VA_ARGS__})

static bool emit_setup(struct plan *plan, const struct part *part, struct error *error)
{
    (void)error;
    const struct rope_geometry geometry = rope_geometry_of(&part->problem);
    const struct launch launch = {
        .kernel = {.source = "ops/rope/table.cu", .entry = "rope_table", .exact_math = true},
        .blocks = ceil_div((int64_t)geometry.seq * geometry.half, ROPE_THREADS),
        .threads = ROPE_THREADS,
        .arguments = {STRUCT_ARGUMENT(geometry),
                      STRUCT_ARGUMENT(rope_shape_of(&part->problem)->stretch), VIEW(TABLE)},
    };
    plan_launch(plan, &launch);
    return true;
}

static void add_rotation(struct plan *plan, const struct part *part, struct input input,
                         buffer_id output)
{
    const struct launch launch = LAUNCH_ON(input, "forward.cu", "rope_rotate", POINTER(GAMMA),
                                           VIEW(TABLE), VIEW_ARGUMENT(output));
    plan_launch(plan, &launch);
}

static bool emit_fused(struct plan *plan, const struct part *part, struct error *error)
{
    const struct input x = strided_input(part);
    if (part->problem.precision == PRECISION_BF16) {
        add_rotation(plan, part, x, part->buffers[ROPE_Y]);
        return true;
    }
    if (x.geometry.head_dim % STRIP != 0)
        return fail(error, UNSUPPORTED, "head_dim=%d is not a multiple of %d, which packing needs",
                    x.geometry.head_dim, STRIP);
    plan->emulated |= !packs_natively(&plan->device, in_nvfp4(&part->problem) ? E2M1 : E4M3);

    const struct argument amax =
        POINTER_ARGUMENT(plan_scratch(plan, "amax", plain_tensor(F32, 1, 1)), 0);
    const struct launch measure =
        LAUNCH_ON(x, "pack.cu", "rope_amax", POINTER(GAMMA), VIEW(TABLE), amax);
    const struct launch pack =
        LAUNCH_ON(x, "pack.cu", "rope_pack", POINTER(GAMMA), VIEW(TABLE), amax, VIEW(Y));
    struct launch clear = {.kernel = pack.kernel, .blocks = 1, .threads = 1, .arguments = {amax}};
    clear.kernel.entry = "rope_clear";
    plan_launch(plan, &clear);
    plan_launch(plan, &measure);
    plan_launch(plan, &pack);
    return true;
}

static bool emit_unfused(struct plan *plan, const struct part *part, struct error *error)
{
    const enum precision precision = part->problem.precision;
    const struct tensor y = part->operands[ROPE_Y].tensor,
                        dense = plain_tensor(BF16, y.rows, y.cols);
    const buffer_id copy = plan_scratch(plan, "copy", dense);
    const buffer_id rotated =
        precision == PRECISION_BF16 ? part->buffers[ROPE_Y] : plan_scratch(plan, "rotated", dense);

    const struct launch launch =
        LAUNCH_ON(strided_input(part), "forward.cu", "rope_copy", VIEW_ARGUMENT(copy));
    plan_launch(plan, &launch);
    add_rotation(plan, part, dense_input(part, copy), rotated);
    if (precision == PRECISION_BF16)
        return true;

    const struct part_request request = {
        .label = "quantize",
        .problem =
            quantize_problem(precision, (struct quantize_shape){y.rows, y.cols, .straight = true},
                             (struct quantize_recipe){.role = ACTIVATION}),
        .buffers = {[QUANTIZE_X] = rotated, [QUANTIZE_Q] = part->buffers[ROPE_Y]},
    };
    return plan_add_part(plan, &request, error) != NULL;
}

static void add_normed_backward(struct plan *plan, const struct part *part)
{
    const struct input x = strided_input(part);
    const int64_t resident = (int64_t)plan->device.multiprocessors * ROPE_RESIDENT_BLOCKS;
    const int64_t spans = spans_per_head(&x.geometry);
    const int64_t rows = smaller(band_count(&x.geometry, x.teams), larger(resident / spans, 1));
    const buffer_id sums =
        part->buffers[ROPE_DGAMMA]
            ? plan_scratch(plan, "sums", plain_tensor(F32, rows, x.geometry.head_dim))
            : 0;

    struct launch launch =
        LAUNCH_ON(x, "backward.cu", "rope_backward_normed", POINTER(GAMMA), VIEW(TABLE), VIEW(DY),
                  VIEW(DX), INT_ARGUMENT(rows), VIEW_ARGUMENT(sums));
    launch.blocks = rows * spans;
    plan_launch(plan, &launch);
    if (!sums)
        return;

    struct launch total = {
        .kernel = launch.kernel,
        .blocks = ceil_div(x.geometry.head_dim, ROPE_THREADS / 32),
        .threads = ROPE_THREADS,
        .arguments = {VIEW_ARGUMENT(sums), POINTER(DGAMMA)},
    };
    total.kernel.entry = "rope_dgamma";
    plan_launch(plan, &total);
}

static bool emit_backward(struct plan *plan, const struct part *part, struct error *error)
{
    (void)error;
    if (rope_shape_of(&part->problem)->qk_norm) {
        add_normed_backward(plan, part);
        return true;
    }
    const struct launch launch = LAUNCH_ON(dense_input(part, part->buffers[ROPE_DY]), "backward.cu",
                                           "rope_backward", VIEW(TABLE), VIEW(DX));
    plan_launch(plan, &launch);
    return true;
}

const struct variant rope_fused = {
    .name = "fused",
    .summary = "from the projection straight to the result, after a pass for a pack's amax",
    .runs_on = on_any_gpu,
    .emit = {[SETUP] = emit_setup, [FORWARD] = emit_fused, [BACKWARD] = emit_backward},
};

const struct variant rope_unfused = {
    .name = "unfused",
    .summary = "copies the heads, rotates them, then quantizes",
    .runs_on = on_any_gpu,
    .emit = {[SETUP] = emit_setup, [FORWARD] = emit_unfused, [BACKWARD] = emit_backward},
};
