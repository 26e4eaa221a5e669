/* From a problem to a loaded program, with its pick where that works and else with the defaults. */
#pragma once

#include "core/program.h"
#include "picks/picks.h"

/* Plans a match for any device. Fails where the pick names a variant, key or value that is gone or
 * does not plan. */
struct plan *plan_match(const struct match *match, const struct problem *problem,
                        const struct device *device, uint64_t seed, struct error *error);

/* The same for a pick that is not stale, where pairs for parts that the plan lacks are no failure.
 */
struct plan *plan_loosely(const struct match *match, const struct problem *problem,
                          const struct device *device, uint64_t seed, struct error *error);

/* Plans a training step with the picks that match its parts, internal keys aside. Returns NULL with
 * the status OK if there is none, as it does for any other op. */
struct plan *plan_by_parts(const struct picks *picks, const struct problem *problem,
                           const struct device *device, uint64_t seed, struct error *error);

struct planning {
    const struct picks *picks; /* may be NULL */
    struct problem problem;
    struct choice choice; /* what the caller asked for, which wins over any pick */
    uint64_t seed;
};

struct planned {
    struct plan *plan;
    struct program *program;
    enum closeness closeness;
    char warning[sizeof((struct error *)0)->message]; /* why a pick was passed over, or empty */
};

/* Fails only as it would without picks. The picks must outlive the plan. */
bool plan_and_load(const struct planning *planning, struct machine *machine,
                   struct planned *planned, struct error *error);

/* Takes one that is all zeros too. */
void planned_release(struct planned *planned);
