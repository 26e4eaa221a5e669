#include "core/op.h"

#include <stdlib.h>
#include <string.h>

void problem_operands(const struct problem *problem, struct operand operands[MAX_OPERANDS])
{
    memset(operands, 0, MAX_OPERANDS * sizeof *operands);
    problem->op->describe_operands(problem, operands);
    for (int slot = 0; slot < MAX_OPERANDS; ++slot)
        if (operands[slot].phase == BACKWARD && problem->pass == PASS_FWD)
            operands[slot].name = NULL;
}

int operand_dimensions(const struct operand *operand, int64_t dimensions[MAX_RANK])
{
    int rank = 0;
    for (; rank < MAX_RANK && operand->dimensions[rank]; ++rank)
        dimensions[rank] = operand->dimensions[rank];
    if (rank > 0)
        return rank;
    if (!operand->vector)
        dimensions[rank++] = operand->tensor.rows;
    dimensions[rank++] = operand->tensor.cols;
    return rank;
}

void *operand_dictate(const struct operand *operand, const struct problem *problem,
                      struct error *error)
{
    void *contents = calloc(1, (size_t)tensor_layout(operand->tensor).bytes);
    if (contents)
        operand->dictate(problem, contents);
    else
        fail(error, OUT_OF_MEMORY, "no host memory is left for %s", operand->name);
    return contents;
}

const struct op *op_find(const char *name, struct error *error)
{
    for (const struct op *const *op = ops; *op; ++op)
        if (same_word((*op)->name, name))
            return *op;
    struct suggestion suggestion = {.typed = name};
    for (const struct op *const *op = ops; *op; ++op)
        suggest(&suggestion, (*op)->name);
    fail_unknown(error, "op", &suggestion);
    return NULL;
}

const struct variant *variant_find(const struct op *op, const char *name, struct error *error)
{
    for (const struct variant *const *variant = op->variants; *variant; ++variant)
        if (same_word((*variant)->name, name))
            return *variant;
    struct suggestion suggestion = {.typed = name};
    for (const struct variant *const *variant = op->variants; *variant; ++variant)
        suggest(&suggestion, (*variant)->name);
    fail_unknown(error, "variant", &suggestion);
    return NULL;
}

const struct variant *preferred_variant(const struct op *op, const struct device *device, int rank)
{
    for (int leading = 1; leading >= 0; --leading)
        for (const struct variant *const *variant = op->variants; *variant; ++variant) {
            const bool leads = (*variant)->leads_on && (*variant)->leads_on(device);
            if (leads == leading && (*variant)->runs_on(device) && rank-- == 0)
                return *variant;
        }
    return NULL;
}

bool on_cpu(const struct device *device)
{
    return !is_gpu(device);
}

bool on_any_gpu(const struct device *device)
{
    return is_gpu(device);
}

bool on_hopper(const struct device *device)
{
    return device->capability == 90;
}
