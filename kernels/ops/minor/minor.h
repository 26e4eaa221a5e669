/* What the small, memory-bound ops have in common. */
#pragma once

#include "core/plan.h"
#include "ops/minor/octet.h"
#include "reference/variant.h"

/* An op in bf16, without a recipe, that has one variant for GPUs and one for the CPU. */
#define MINOR_OP_FIELDS(gpu_variant, cpu_variant)                                                  \
    .recipe_keys = (const struct key[]){{0}}, .precisions = {[PRECISION_BF16] = true},             \
    .variants = (const struct variant *const[])                                                    \
    {                                                                                              \
        &(gpu_variant), &(cpu_variant), NULL                                                       \
    }

/* The same for an op that has only a forward phase, which its reference runs on the CPU. */
#define FORWARD_OP_FIELDS(gpu_variant)                                                             \
    .passes = {[PASS_FWD] = true}, MINOR_OP_FIELDS(gpu_variant, forward_reference)

#define MINOR_PROBLEM(op, pass, shape)                                                             \
    problem_of(&(op), PRECISION_BF16, pass, &(shape), sizeof(shape), NULL, 0)

/* Ready-made answers to `check_limit`: for results that are exact, and for one rounding to bf16. */
double exact_limit(const struct problem *problem);
double rounding_limit(const struct problem *problem);

/* The bytes of those of the problem's passes that it has. */
struct cost memory_cost(const struct problem *problem, double forward, double backward);

/* `emit_reference` for a phase that is not handed the operands in `unread`, a set of
 * 1 << operand, and so does not keep them alive. */
bool emit_reference_without(struct plan *plan, const struct part *part, unsigned unread,
                            struct error *error);

/* These add the launch, in blocks of OCTET_THREADS: with at least so many threads, or with one for
 * each octet of so many elements. */
void launch_threads(struct plan *plan, int64_t threads, struct launch launch);
void launch_octets(struct plan *plan, int64_t elements, struct launch launch);
