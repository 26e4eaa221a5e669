/* Timing one turn: by the monotonic clock on the CPU, by CUPTI or events on a GPU. */
#pragma once

#include "core/program.h"
#include "measure/board.h"
#include "measure/breakdown.h"
#include "measure/protocol.h"

/* What is timed. A turn runs forward up to `first` once, untimed; a launch is the steps from
 * `first` to `end` that are within `part`. */
struct course {
    const struct plan *plan;
    const struct program *program;
    void *const *addresses;
    int first, end;
    const char *part;            /* or NULL */
    struct breakdown *breakdown; /* NULL unless the time by op is wanted */

    /* The stopwatch's own. */
    double launch_seconds; /* as first measured, or zero */
    struct recording *recording;
};

/* Means over a turn's launches. A figure that does not apply is NaN. */
struct turn {
    double time_us, sm_mhz, energy_j;
    double busy_seconds; /* the whole turn's, which decides the rest after it */
    int kernel_count;
    struct kernel_time kernels[MAX_KERNEL_TIMES];
    double op_us[MAX_OPS]; /* by the course's breakdown; only their proportions count */
};

/* Every call leaves the machine idle, so that a fault shows in the call that caused it. */
struct stopwatch {
    const char *timer, *cache; /* as a row spells them */

    /* Optional: comes before each job, whose regime is settled. */
    bool (*adopt)(struct stopwatch *stopwatch, const struct measure_settings *settings,
                  struct error *error);

    /* Optional, with `forget`: comes before a course's first turn. */
    bool (*prepare)(struct stopwatch *stopwatch, struct course *course, struct error *error);
    void (*forget)(struct course *course);

    bool (*take_turn)(struct stopwatch *stopwatch, const struct course *course,
                      const struct protocol *protocol, struct turn *turn, struct error *error);
    void (*close)(struct stopwatch *stopwatch); /* optional */
};

struct stopwatch *cpu_stopwatch(void);

/* Only in a build with CUDA. `board` may be NULL. Fails with BAD_ENVIRONMENT. */
struct stopwatch *gpu_stopwatch_open(struct machine *machine, struct board *board, enum timer timer,
                                     struct error *error);

static inline bool run_lead_in(const struct course *course, void *stream, struct error *error)
{
    return program_run(course->program, course->plan->phase_start[FORWARD], course->first,
                       course->addresses, stream, error);
}

/* Runs those of the steps from `first` to `end` that belong to a launch. */
static inline bool run_course(const struct course *course, int first, int end, void *stream,
                              struct error *error)
{
    for (int step = first; step < end; ++step)
        if (step_is_within(course->plan, step, course->part) &&
            !program_run(course->program, step, step + 1, course->addresses, stream, error))
            return false;
    return true;
}
