/* What several commands ask of a sweep: its cases, its plans, and the kernels in those. */
#pragma once

#include "config/sweep.h"
#include "core/plan.h"

/* One of the op's selftests, expanded for the device. */
struct sweep *read_selftest(const struct op *op, const char *overrides, const struct device *device,
                            struct error *error);

/* `sweep_expand`, with its warnings on standard error. */
bool expand_and_warn(struct sweep *sweep, const struct device *device, struct error *error);

/* The index after the last candidate of the case that starts at `first`. */
size_t case_end(const struct sweep *sweep, size_t first);

size_t count_cases(const struct sweep *sweep);

/* Plans the candidate for a device that need not be here. */
struct plan *plan_candidate(const struct candidate *candidate, const struct device *device,
                            struct error *error);

/* Distinct kernels, in the order in which plans first launch them. Starts as all zeros. */
struct kernel_set {
    struct launch *launches; /* for each kernel, the one that asks for the most shared memory */
    size_t count;
    json_t *index; /* from a description of the kernel to its number */
};

void kernel_set_add(struct kernel_set *set, const struct plan *plan);
void kernel_set_compile_ahead(const struct kernel_set *set, const char *arch);
void kernel_set_free(struct kernel_set *set);
