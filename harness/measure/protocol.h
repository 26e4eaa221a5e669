/* How candidates take turns, and how long things are expected to take. */
#pragma once

#include "core/plan.h"
#include "measure/settings.h"

enum { MAX_TURNS = 64, MAX_GROUP = 24, LAUNCHES_TO_PREPARE = 2 };

/* A turn is several launches of one candidate, and gives one sample: their mean. */
struct protocol {
    double settle_seconds; /* idle before the first round */
    double ramp_seconds;   /* load that starts a turn and is not counted */
    double turn_seconds;
    int most_launches; /* of a turn that has no ramp */

    /* The idle time after a turn: a multiple of its length, within bounds. */
    double rest_ratio, least_rest_seconds, most_rest_seconds;

    /* After `least_turns`, a candidate stops once its interval is within `tight` of the median on
     * both sides, or its launches and rests have taken `most_seconds`. */
    int least_turns;
    double tight, most_seconds;

    /* For a race: after round r, whoever is more than `margins[r]` behind the leader stops. */
    const double *margins;
};

/* For a row, and for finding the fastest of a library's algorithms. */
const struct protocol *row_protocol(const struct device *device, enum regime regime);
const struct protocol *race_protocol(const struct device *device);

/* For a search: its trials, the second look at one that takes the lead, and the sustained times of
 * its contenders. The last is NULL on the CPU, which has only one speed. */
const struct protocol *trial_protocol(const struct device *device);
const struct protocol *challenge_protocol(const struct device *device);
const struct protocol *endurance_protocol(const struct device *device);

/* The launches of a turn. They follow from the problem, so that two runs and all the candidates of
 * a precision do the same, unless one launch was `measured` to be many times slower than that. */
int launches_per_turn(const struct protocol *protocol, const struct plan *plan,
                      double measured_seconds);

double rest_seconds(const struct protocol *protocol, double busy_seconds);

/* Rough figures: for one launch of the pass, and for verifying the plan. */
double launch_seconds(const struct plan *plan);
double verification_seconds(const struct plan *plan);

/* Roughly how long the turns and rests of the plan's candidate take. */
double timing_seconds(const struct protocol *protocol, const struct plan *plan);

/* On a GPU the first needs no plan. */
double gpu_launch_seconds(const struct problem *problem, const struct device *device);

/* As `estimate_seconds`, but rougher: from the problem's cost, without a plan. Zero for a candidate
 * that the CPU would skip. */
double unplanned_seconds(const struct problem *problem, const struct variant *variant,
                         const struct device *device, const struct measure_settings *settings);

/* A turn may be this many times longer than meant before it gets fewer launches. */
extern const double LONGEST_TURN;
/* How many times over such a figure may be exceeded before the excess counts as a hang. */
extern const double SLOWNESS_ALLOWED;
/* What compiling one kernel or loading a library may take. */
extern const double COMPILE_ALLOWANCE_SECONDS;
/* A group grows until it would take this long, which is the most that a kill can lose. */
extern const double MOST_GROUP_SECONDS;
/* A candidate that would take the CPU longer is skipped. */
extern const double MOST_CPU_SECONDS;
