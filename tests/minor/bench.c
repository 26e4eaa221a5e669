#include "bench.h"

#include <stdlib.h>

struct machine *tested_machine;

static struct operand toy_operands[MAX_OPERANDS];

static void describe_toy(const struct problem *problem, struct operand operands[MAX_OPERANDS])
{
    (void)problem;
    memcpy(operands, toy_operands, sizeof toy_operands);
}

static bool runs_anywhere(const struct device *device)
{
    (void)device;
    return true;
}

struct problem toy_problem(emitter *emit, const struct operand *operands, int count)
{
    static const struct key none[] = {{0}};
    static struct variant variant = {.name = "parts", .runs_on = runs_anywhere};
    static const struct variant *const variants[] = {&variant, NULL};
    static const struct op toy = {
        .name = "toy",
        .shape_keys = none,
        .recipe_keys = none,
        .variants = variants,
        .describe_operands = describe_toy,
        .composite = true,
    };
    variant.emit[FORWARD] = emit;
    memset(toy_operands, 0, sizeof toy_operands);
    memcpy(toy_operands, operands, count * sizeof *operands);
    return problem_preset(&toy, PRECISION_BF16);
}

void assert_verified(struct rig *rig)
{
    struct error error;
    struct verdict verdict;
    assert_done(rig_verify(rig, &verdict, &error), error);
}

struct values values_of_buffer(const struct rig *rig, buffer_id id)
{
    if (!id)
        return (struct values){0};
    struct error error;
    const struct buffer *buffer = &rig->plan->buffers[id];
    const int64_t count = buffer->tensor.rows * buffer->tensor.cols;
    float *all = malloc(count * sizeof *all);
    assert_non_null(all);
    assert_done(machine_download(tested_machine, all, rig->addresses[id], buffer->bytes, &error),
                error);
    for (int64_t i = count - 1; buffer->tensor.format.element == BF16 && i >= 0; --i)
        all[i] = bf16_value(((const uint16_t *)all)[i]);
    return (struct values){all, buffer->tensor.rows, buffer->tensor.cols};
}

struct values values_of(const struct rig *rig, int operand)
{
    return values_of_buffer(rig, rig->plan->parts[0]->buffers[operand]);
}

void assert_rounded(float value, double wanted)
{
    if (isnan(wanted))
        assert_true(isnan(value));
    else
        assert_near(value, wanted, 0.004 * fabs(wanted) + 1e-33);
}
