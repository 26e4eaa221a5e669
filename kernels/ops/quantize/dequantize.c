#include "ops/quantize/dequantize.h"

#include "ops/quantize/decode.h"
#include "ops/quantize/quantize.h"
#include "reference/reference.h"
#include "reference/variant.h"

enum { COLS_EACH = 8, ROWS_EACH = DECODE_ELEMENTS_PER_THREAD / COLS_EACH };

static const struct key shape_keys[] = {
    KEY_SIZE(struct dequantize_shape, rows, "rows of q"),
    KEY_SIZE(struct dequantize_shape, cols, "columns of q, along which blocks run"),
    {0},
};

static struct tensor packed_tensor(const struct problem *problem)
{
    const struct dequantize_shape *shape = (const struct dequantize_shape *)&problem->shape;
    return (struct tensor){operand_format(problem, WEIGHT), shape->rows, shape->cols};
}

static void describe_operands(const struct problem *problem, struct operand operands[MAX_OPERANDS])
{
    const struct tensor q = packed_tensor(problem);
    operands[DEQUANTIZE_Q] =
        (struct operand){.name = "q", INPUT, FORWARD, q, WEIGHT, .fan_in = q.cols};
    operands[DEQUANTIZE_X] =
        (struct operand){.name = "x", OUTPUT, FORWARD, plain_tensor(BF16, q.rows, q.cols)};
}

static struct cost cost(const struct problem *problem)
{
    const struct tensor q = packed_tensor(problem);
    return (struct cost){.bytes =
                             (double)q.rows * (double)q.cols * (bytes_per_element(q.format) + 2)};
}

static double check_limit(const struct problem *problem)
{
    (void)problem;
    return 0.0045; /* rounding to bf16 */
}

static bool dequantize_reference(struct reference *reference, enum phase phase)
{
    return phase == SETUP ||
           put_quantized(reference, DEQUANTIZE_X, operand_source(reference, DEQUANTIZE_Q),
                         (struct quantizer){0});
}

void add_dequantization(struct plan *plan, buffer_id packed, buffer_id plain, bool scales)
{
    const struct tensor q = plan->buffers[packed].tensor;
    const struct launch launch = {
        .kernel = {.source = "ops/quantize/dequantize.cu",
                   .entry = "dequantize",
                   .macros = {{"ST_ELEMENT", q.format.element},
                              {"ST_BLOCKING", scales ? q.format.blocking : UNSCALED},
                              {"ST_ALIGNED", plan->buffers[plain].tensor.cols % COLS_EACH == 0}}},
        .blocks =
            ceil_div(ceil_div(q.rows, ROWS_EACH) * ceil_div(q.cols, COLS_EACH), DECODE_THREADS),
        .threads = DECODE_THREADS,
        .arguments = {VIEW_ARGUMENT(packed), VIEW_ARGUMENT(plain)},
    };
    plan_launch(plan, &launch);
}

static bool emit_forward(struct plan *plan, const struct part *part, struct error *error)
{
    (void)error;
    add_dequantization(plan, part->buffers[DEQUANTIZE_Q], part->buffers[DEQUANTIZE_X], true);
    return true;
}

static const struct variant on_gpu = {
    .name = "octets",
    .summary = "a thread for eight columns of a few rows",
    .runs_on = on_any_gpu,
    .emit = {[FORWARD] = emit_forward},
};

static const struct op dequantize_op = {
    .name = "dequantize",
    .summary = "a packed weight to bf16",
    .shape_keys = shape_keys,
    .recipe_keys = (const struct key[]){SCALING_KEY, {0}},
    .precisions = {[PRECISION_FP8] = true, [PRECISION_NVFP4] = true},
    .passes = {[PASS_FWD] = true},
    .variants = (const struct variant *const[]){&on_gpu, &forward_reference, NULL},
    .describe_operands = describe_operands,
    .cost = cost,
    .reference = dequantize_reference,
    .check_limit = check_limit,
};

struct problem dequantizer_for(const struct problem *layer, struct dequantize_shape shape)
{
    return PROBLEM_OF(dequantize_op, layer->precision, PASS_FWD, shape, *recipe_of(layer));
}
