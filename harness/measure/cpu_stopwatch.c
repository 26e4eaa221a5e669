#include <stdlib.h>

#include "core/system.h"
#include "measure/stopwatch.h"

/* Adds each step's time to `seconds`, unless that is NULL. */
static bool launch(const struct course *course, double *seconds, struct error *error)
{
    if (!seconds)
        return run_course(course, course->first, course->end, NULL, error);
    for (int step = course->first; step < course->end; ++step) {
        const double start = monotonic_seconds();
        if (!run_course(course, step, step + 1, NULL, error))
            return false;
        seconds[step] += monotonic_seconds() - start;
    }
    return true;
}

/* The op whose reference a step runs stands in for its kernel. */
static void book_steps(const struct course *course, const double *seconds, double to_mean_us,
                       struct turn *turn)
{
    for (int step = course->first; step < course->end; ++step) {
        const struct part *part = course->plan->parts[course->plan->steps[step].part];
        const struct heading *heading = &course->breakdown->headings[part->index];
        kernel_entry(turn->kernels, &turn->kernel_count, part->problem.op->name, heading->part)
            ->time_us += seconds[step] * to_mean_us;
        turn->op_us[heading->op] += seconds[step] * to_mean_us;
    }
}

static bool take_turn(struct stopwatch *stopwatch, const struct course *course,
                      const struct protocol *protocol, struct turn *turn, struct error *error)
{
    (void)stopwatch;
    if (!run_lead_in(course, NULL, error))
        return false;
    double *seconds = NULL;
    if (course->breakdown && !(seconds = calloc((size_t)course->end, sizeof *seconds)))
        return out_of_host_memory(error);

    const double start = monotonic_seconds();
    double elapsed;
    int launches = 0;
    bool ran;
    do {
        ran = launch(course, seconds, error);
        ++launches;
        elapsed = monotonic_seconds() - start;
    } while (ran && elapsed < protocol->turn_seconds);

    *turn = (struct turn){.time_us = elapsed / launches * 1e6, .sm_mhz = NAN, .energy_j = NAN};
    if (seconds)
        book_steps(course, seconds, 1e6 / launches, turn);
    free(seconds);
    return ran;
}

struct stopwatch *cpu_stopwatch(void)
{
    static struct stopwatch stopwatch = {.timer = "clock", .cache = "warm", .take_turn = take_turn};
    return &stopwatch;
}
