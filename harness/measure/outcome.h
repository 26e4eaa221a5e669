/* What measuring one candidate found. */
#pragma once

#include <jansson.h>

#include "core/placement.h"
#include "core/tuning.h"
#include "verify/verify.h"

enum { MAX_SAMPLES = 512, MAX_KERNEL_TIMES = 384, TIME_BY_OP_CAPACITY = NAME_CAPACITY };

struct kernel_time {
    char name[128];
    char part[64]; /* the path of the part that launched it, where that is known */
    double time_us;
};

/* A figure that does not apply is NaN. Only an `ok` outcome has times. */
struct outcome {
    struct error result; /* the status; with OK, the message is empty or a warning */
    bool planned;        /* whether the next three are known */
    bool emulated;
    struct footprint footprint;
    char tuning[TUNING_CAPACITY];          /* all of it, as it ran: "key=value key=value" */
    char regime[16], timer[16], cache[16]; /* as used; the CPU's timer is "clock" */
    struct verdict verdict;

    double time_us, time_low_us, time_high_us;
    double sustained_us, sustained_low_us, sustained_high_us; /* a second timing, by `tune` */
    double sm_mhz, energy_j;
    /* Of a training step: by how much the GPU's free memory fell, and "op=microseconds". */
    double measured_bytes;
    char time_by_op[TIME_BY_OP_CAPACITY];
    int sample_count, kernel_count;
    double samples_us[MAX_SAMPLES];
    struct kernel_time kernels[MAX_KERNEL_TIMES];
};

/* An `ok` outcome of which nothing is known yet. */
void outcome_reset(struct outcome *outcome);

/* Returns a new object, or NULL for lack of memory. Its members are named as the result columns
 * are, with `samples_us` and `kernels` for the lists. Doubles survive exactly: NaN is null, and the
 * infinities are "inf" and "-inf". */
json_t *outcome_to_json(const struct outcome *outcome);

/* Reads an object's "status", or fails with BAD_INPUT. */
bool status_from_json(const json_t *json, enum status *status, struct error *error);

/* Ignores members that it does not know. Fails with BAD_INPUT. */
bool outcome_from_json(const json_t *json, struct outcome *outcome, struct error *error);
