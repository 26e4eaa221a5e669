#include <inttypes.h>

#include "ops/rope/rope.h"
#include "reference/variant.h"

enum { MOST = INT32_MAX - 1023 }; /* rows or columns of a tensor */

static bool with_norm(const struct problem *problem)
{
    return rope_shape_of(problem)->qk_norm;
}

static bool with_norm_and_backward(const struct problem *problem)
{
    return with_norm(problem) && with_backward(problem);
}

static bool with_stretch(const struct problem *problem)
{
    return rope_shape_of(problem)->stretch.factor != 0;
}

static bool with_uneven_stretch(const struct problem *problem)
{
    return with_stretch(problem) && rope_shape_of(problem)->stretch.original_length > 0;
}

static const struct key shape_keys[] = {
    KEY_SIZE(struct rope_shape, seq, "tokens in a row of the batch, at positions from 0"),
    KEY_SIZE(struct rope_shape, heads, "heads of queries, or of keys"),
    KEY_RANGE(struct rope_shape, head_dim, "channels in a head", 2, MOST),
    KEY_RANGE(struct rope_shape, batch, "rows", 1, MOST, .preset = "1"),
    KEY_RANGE(struct rope_shape, rotary_dim, "a head's first channels, which rotate; 0 is all", 0,
              MOST, .preset = "0"),
    KEY_REAL(struct rope_shape, theta, "the base of the wavelengths", 1, 1e30, .preset = "10000"),
    KEY_FLAG(struct rope_shape, qk_norm, "RMSNorm over each head, before the rotation",
             .preset = "false"),
    KEY_REAL(struct rope_shape, eps, "added to the norm's mean square", 1e-20, 1, .preset = "1e-6",
             .applies = with_norm),
    KEY_FLAG(struct rope_shape, zero_centered_gamma, "the norm's gain is 1 + gamma",
             .preset = "false", .applies = with_norm),
    KEY_RANGE(struct rope_shape, projection, "columns of x; 0 is offset + heads * head_stride", 0,
              MOST, .preset = "0"),
    KEY_RANGE(struct rope_shape, offset, "the column of x where the first head starts", 0, MOST,
              .preset = "0"),
    KEY_RANGE(struct rope_shape, head_stride, "columns from one head to the next; 0 is head_dim", 0,
              MOST, .preset = "0"),
    KEY_REAL(struct rope_shape, stretch.factor, "multiplies the long wavelengths; 0 is none", 0,
             1e30, .preset = "0", .internal = true),
    KEY_RANGE(struct rope_shape, stretch.original_length,
              "in which turns are counted; 0 stretches all", 0, INT32_MAX, .preset = "0",
              .applies = with_stretch, .internal = true),
    KEY_REAL(struct rope_shape, stretch.low_frequency_factor, "fewer turns than this are stretched",
             0, 1e30, .preset = "0", .applies = with_uneven_stretch, .internal = true),
    KEY_REAL(struct rope_shape, stretch.high_frequency_factor, "more turns than this are not", 0,
             1e30, .preset = "0", .applies = with_uneven_stretch, .internal = true),
    KEY_FLAG(struct rope_shape, frozen, "gamma has no gradient", .preset = "false",
             .applies = with_norm_and_backward, .internal = true),
    {0},
};

static void complete(struct problem *problem)
{
    struct rope_shape *shape = (struct rope_shape *)&problem->shape;
    if (shape->stretch.factor == 1)
        shape->stretch.factor = 0;
    if (shape->rotary_dim == 0)
        shape->rotary_dim = shape->head_dim;
    if (shape->head_stride == 0)
        shape->head_stride = shape->head_dim;
    if (shape->projection == 0)
        shape->projection = shape->offset + shape->heads * shape->head_stride;
}

static bool validate(const struct problem *problem, struct error *error)
{
    const struct rope_shape *shape = rope_shape_of(problem);
    const int64_t end = shape->offset + (shape->heads - 1) * shape->head_stride + shape->head_dim;
    if (shape->rotary_dim > shape->head_dim)
        return fail(error, BAD_INPUT, "rotary_dim=%" PRId64 " is more than head_dim=%" PRId64,
                    shape->rotary_dim, shape->head_dim);
    if (shape->rotary_dim % 2 != 0)
        return fail(error, BAD_INPUT, "channels rotate in pairs, but rotary_dim is %" PRId64,
                    shape->rotary_dim);
    if (shape->head_stride < shape->head_dim)
        return fail(error, BAD_INPUT, "head_stride=%" PRId64 " is less than head_dim=%" PRId64,
                    shape->head_stride, shape->head_dim);
    if (end > shape->projection)
        return fail(error, BAD_INPUT,
                    "the heads need %" PRId64 " columns, but projection is %" PRId64, end,
                    shape->projection);
    if (shape->projection > MOST)
        return fail(error, BAD_INPUT, "x has %" PRId64 " columns, and the limit is %d",
                    shape->projection, MOST);
    if (shape->batch * shape->seq > MOST)
        return fail(error, BAD_INPUT, "the batch has %" PRId64 " tokens, and the limit is %d",
                    shape->batch * shape->seq, MOST);
    return true;
}

struct rope_geometry rope_geometry_of(const struct problem *problem)
{
    const struct rope_shape *shape = rope_shape_of(problem);
    return (struct rope_geometry){
        .tokens = (int)(shape->batch * shape->seq),
        .seq = (int)shape->seq,
        .heads = (int)shape->heads,
        .head_dim = (int)shape->head_dim,
        .half = (int)(shape->rotary_dim / 2),
        .offset = (int)shape->offset,
        .head_stride = (int)shape->head_stride,
        .per_channel = 1.0f / (float)shape->head_dim,
        .eps = (float)shape->eps,
        .gain_offset = shape->zero_centered_gamma ? 1.0f : 0.0f,
        .theta = shape->theta,
    };
}

static struct operand dense_heads(const struct rope_shape *shape, struct operand operand)
{
    operand.tensor.rows = shape->batch * shape->seq;
    operand.tensor.cols = shape->heads * shape->head_dim;
    const int64_t dimensions[MAX_RANK] = {shape->batch, shape->seq, shape->heads, shape->head_dim};
    memcpy(operand.dimensions, dimensions, sizeof dimensions);
    return operand;
}

static const char *const operand_names[] = {"x", "table", "gamma", "y", "dy", "dx", "dgamma", NULL};

static void describe_operands(const struct problem *problem, struct operand operands[MAX_OPERANDS])
{
    const struct rope_shape *shape = rope_shape_of(problem);
    const struct tensor x = plain_tensor(BF16, shape->batch * shape->seq, shape->projection);
    const struct tensor gamma = plain_tensor(BF16, 1, shape->head_dim);
    const struct tensor y = {.format = operand_format(problem, ACTIVATION)};
    const struct tensor gradient = {.format = x.format};

    operands[ROPE_X] = (struct operand){
        .name = "x", INPUT, FORWARD, x, .dimensions = {shape->batch, shape->seq, x.cols}};
    operands[ROPE_TABLE] = (struct operand){
        .name = "table", STATE, SETUP, plain_tensor(F32, shape->seq, shape->rotary_dim)};
    operands[ROPE_Y] = dense_heads(shape, (struct operand){.name = "y", OUTPUT, FORWARD, y});
    operands[ROPE_DY] =
        dense_heads(shape, (struct operand){.name = "dy", INPUT, BACKWARD, gradient, GRADIENT});
    operands[ROPE_DX] =
        dense_heads(shape, (struct operand){.name = "dx", OUTPUT, BACKWARD, gradient});
    if (shape->qk_norm) {
        operands[ROPE_GAMMA] =
            (struct operand){.name = "gamma", INPUT, FORWARD, gamma, WEIGHT, .vector = true};
        if (!shape->frozen)
            operands[ROPE_DGAMMA] =
                (struct operand){.name = "dgamma", OUTPUT, BACKWARD, gamma, .vector = true};
    }
}

/* A pack's amax takes a read of its own, as in quantize. The table could be done without. */
static struct cost cost(const struct problem *problem)
{
    const struct rope_shape *shape = rope_shape_of(problem);
    const struct format y = operand_format(problem, ACTIVATION);
    const double forward = (is_packed(y) ? 4 : 2) + bytes_per_element(y);
    const double backward = shape->qk_norm ? 6 : 4;
    const double bytes =
        (problem->pass != PASS_BWD ? forward : 0) + (problem->pass != PASS_FWD ? backward : 0);
    return (struct cost){.bytes = bytes * (double)(shape->batch * shape->seq) *
                                  (double)(shape->heads * shape->head_dim)};
}

/* Rounding to bf16. A pack's codes and scales must equal the reference's, whatever the limit. */
static double check_limit(const struct problem *problem)
{
    (void)problem;
    return 0.0045;
}

/* Backward is not handed what it does not read, which would then be kept alive for it. */
static bool emit_backward_on_cpu(struct plan *plan, const struct part *part, struct error *error)
{
    struct part reader = *part;
    reader.buffers[ROPE_Y] = 0;
    if (!with_norm(&part->problem))
        reader.buffers[ROPE_X] = 0;
    return emit_reference(plan, &reader, error);
}

static const struct variant rope_on_cpu = {
    REFERENCE_VARIANT_FIELDS,
    .emit = {emit_reference, emit_reference, emit_backward_on_cpu},
};

#define EITHER_NORM " qk_norm=false,true"

const struct op rope_op = {
    .name = "rope",
    .summary = "rotary embedding of a projection's heads, as the pack that attention reads",
    .example = "batch=4 seq=2048 heads=32 head_dim=128",
    .shape_keys = shape_keys,
    .recipe_keys = (const struct key[]){{0}},
    .precisions = {[PRECISION_BF16] = true, [PRECISION_FP8] = true, [PRECISION_NVFP4] = true},
    .passes = {[PASS_FWD] = true, [PASS_BWD] = true, [PASS_TRAIN] = true},
    .variants = (const struct variant *const[]){&rope_fused, &rope_unfused, &rope_on_cpu, NULL},
    .complete = complete,
    .validate = validate,
    .describe_operands = describe_operands,
    .operand_names = operand_names,
    .from_model = {.properties = "heads head_dim rotary_dim theta qk_norm eps zero_centered_gamma",
                   .needs = MODEL_WITH_ROPE},
    .cost = cost,
    .reference = rope_reference,
    .check_limit = check_limit,
    .quick_selftests =
        (const char *const[]){
            "batch=2 seq=17 heads=8 head_dim=128 offset=256 projection=1280" EITHER_NORM,
            "seq=9 heads=5 head_dim=256 rotary_dim=64 head_stride=512 qk_norm=true "
            "zero_centered_gamma=true data=outliers",
            "seq=1,33 heads=3 head_dim=80 rotary_dim=20" EITHER_NORM,
            "batch=3 seq=5 heads=2 head_dim=7,528 rotary_dim=6 offset=3 qk_norm=true",
            NULL,
        },
    .large_selftests =
        (const char *const[]){
            "batch=3 seq=1001 heads=30 head_dim=64,96,512 data=outliers" EITHER_NORM,
            "seq=131073 heads=1 head_dim=128 theta=500000 qk_norm=true",
            "batch=65 seq=4096 heads=64 head_dim=128 precision=bf16,nvfp4 variant=fused",
            NULL,
        },
    .internal_selftests =
        (const char *const[]){
            "batch=2 seq=300 heads=8 head_dim=128 qk_norm=true frozen=true stretch.factor=8 "
            "stretch.original_length=256 stretch.low_frequency_factor=1 "
            "stretch.high_frequency_factor=4",
            "seq=33 heads=3 head_dim=528 qk_norm=true frozen=true stretch.factor=2",
            NULL,
        },
};
