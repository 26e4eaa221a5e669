/* A tuning as text, the same in results, in picks and in a searched candidate's name:
 *
 *     lora_products=batched fc1.forward.variant=hopper fc1.forward.stages=4
 *
 * `key=value` is for the whole op, whose variant is never among the pairs. `PATH.variant=NAME` and
 * `PATH.key=value` are for a part. A part with no pairs of its own takes those of its twin, the
 * first earlier part with an equal problem, so equal parts are written and tuned once. In a text
 * that would not fit otherwise, `.key=value` has the path of the pair before it. */
#pragma once

#include "core/plan.h"

enum { TUNING_CAPACITY = 32768 }; /* what a spreadsheet's cell holds */

/* The first part of the plan with this one's problem, which may be the part itself. */
const struct part *part_twin(const struct plan *plan, const struct part *part);

/* The one that the whole op itself added, of which this one is a part, if it is not that one. */
const struct part *outermost_part(const struct plan *plan, const struct part *part);

/* The part's problem as a whole op, which sets up for itself what the part borrows. */
struct problem part_alone(const struct part *part);

/* The path that `part` would have if `outer`, which it is within, were the whole op. */
const char *path_within(const struct part *outer, const struct part *part);

/* All of the plan's tuning, from which `tuning_plan` makes the same plan again. A part's variant is
 * left out where the device has no other. Fails with UNSUPPORTED if the text has no room. */
bool tuning_format(const struct plan *plan, char text[TUNING_CAPACITY], struct error *error);

/* Adds the pairs that give `choice` to the part, and fails in the same way. */
bool tuning_add(char text[TUNING_CAPACITY], const struct part *part, const struct choice *choice,
                struct error *error);

/* Adds the pairs of `inner` with `path` in front, and fails in the same way. */
bool tuning_add_under(char text[TUNING_CAPACITY], const char *path, const char *inner,
                      struct error *error);

/* Adds one tuning for both passes, from those that were found for each. A part takes the pairs of
 * `forward` if that has any. Of the whole op's keys, those that both have take backward's value. */
bool tuning_join(char text[TUNING_CAPACITY], const char *forward, const char *backward,
                 struct error *error);

/* Gives each part its pairs. Where neither they nor the composite name a variant, it is the first
 * that has those keys. It never replaces a variant that was asked for, and passes over the pairs of
 * a part that cannot take them all, which `tuning_check` then reports. `text` may be NULL, and must
 * last while plans are being made. */
struct chooser tuning_chooser(const char *text);

/* Fails with UNSUPPORTED and the reason, unless the plan has taken every pair of `text`. */
bool tuning_check(const struct plan *plan, const char *text, struct error *error);

/* The same, but pairs for parts that the plan lacks are no failure. */
bool tuning_check_parts(const struct plan *plan, const char *text, struct error *error);

/* `plan_create` with that chooser and `tuning_check`. */
struct plan *tuning_plan(const struct problem *problem, const struct choice *choice,
                         const char *text, const struct device *device, uint64_t seed,
                         struct error *error);
