/* An op's reference as a variant, for machines without a GPU. */
#pragma once

#include "core/op.h"

/* Adds one call that runs the part's reference on the part's buffers, for whichever phase is being
 * emitted, and marks the plan as emulated. */
emitter emit_reference;

#define REFERENCE_VARIANT_FIELDS                                                                   \
    .name = "reference", .summary = "the reference itself, on the CPU", .runs_on = on_cpu

/* The whole variant, for an op that has only a forward phase. */
extern const struct variant forward_reference;

/* Writes each result to the reference's own views. */
extern const struct sink storing_sink;
