/* For tests of what a card would be given to run. A problem is named as `problem_parse` reads it.
 */
#pragma once

#include "core/placement.h"
#include "unit.h"

static inline struct plan *try_plan_on(const char *card, const char *name, struct error *refusal)
{
    struct device device;
    struct problem problem;
    struct choice choice;
    if (!device_describe(card, &device, refusal) ||
        !problem_parse(name, &problem, &choice, refusal))
        give_up("%s on %s: %s", name, card, refusal->message);
    return plan_create(&problem, &choice, &device, NULL, refusal);
}

/* Fails the test where there is none. */
static inline struct plan *plan_on(const char *card, const char *name)
{
    struct error refusal;
    struct plan *plan = try_plan_on(card, name, &refusal);
    if (!plan)
        give_up("%s on %s: %s", name, card, refusal.message);
    return plan;
}

/* Destroys the plan. */
static inline struct footprint footprint_of(struct plan *plan)
{
    const struct footprint footprint = plan_footprint(plan);
    plan_destroy(plan);
    return footprint;
}

/* Of the steps that are timed. */
static inline void assert_kernels(const char *card, const char *name, const char *wanted,
                                  bool emulated)
{
    struct plan *plan = plan_on(card, name);
    char kernels[NAME_CAPACITY] = "";
    for (int i = plan->phase_start[FORWARD]; i < plan->step_count; ++i)
        text_append(kernels, sizeof kernels, "%s%s", *kernels ? " " : "",
                    plan->steps[i].is_call ? "library" : plan->steps[i].launch.kernel.entry);
    assert_string_equal(kernels, wanted);
    assert_int_equal(plan->emulated, emulated);
    plan_destroy(plan);
}
