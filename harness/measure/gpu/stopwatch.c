#include "measure/stopwatch.h"

#include <stdlib.h>
#include <string.h>

#include "core/system.h"
#include "measure/gpu/splits.h"
#include "measure/gpu/tracer.h"
#include "measure/gpu/track.h"

/* Under constant load: how long a lap is, and how much work waits in the stream. */
static const double LAP_SECONDS = 0.01, AHEAD_SECONDS = 0.04;
enum { MOST_LAUNCHES_PER_LAP = 64 };

/* From the first on a turn is so few launches that they are counted out. From the second on, the
 * clock has settled after a small part of one, and there is no ramp. */
static const double LONG_LAUNCH_SECONDS = 0.1, SELF_RAMPING_SECONDS = 2;

enum { TRACE_ATTEMPTS = 3 };

struct gpu_stopwatch {
    struct stopwatch stopwatch;
    struct machine *machine;
    struct board *board;
    struct track *track;
    bool cold, cold_when_sustained, traced;
};

static bool run_laps(struct gpu_stopwatch *gpu, const struct course *course, int laps,
                     struct error *error)
{
    for (int i = 0; i < laps; ++i)
        if (!track_lap(gpu->track, course->recording, 1, error))
            return false;
    return true;
}

/* Each launch is a lap of its own, so that each can start from a cold cache. */
static bool enqueue_burst(struct gpu_stopwatch *gpu, const struct course *course, int launches,
                          struct error *error)
{
    track_start(gpu->track, MAX_LAPS_AHEAD, gpu->cold);
    return run_laps(gpu, course, launches, error);
}

/* Keeps the GPU busy for `seconds`, and says how many launches a second it got through. */
static bool keep_busy(struct gpu_stopwatch *gpu, const struct course *course, int launches_per_lap,
                      double seconds, double *rate, struct error *error)
{
    const double start = monotonic_seconds();
    double launches = 0, elapsed;
    do {
        if (!track_lap(gpu->track, course->recording, launches_per_lap, error))
            return false;
        launches += launches_per_lap;
        elapsed = monotonic_seconds() - start;
    } while (elapsed < seconds);
    *rate = launches / elapsed;
    return true;
}

/* The ramp fills the stream. From then on the host enqueues a lap as one ends, at the GPU's pace.
 */
static bool enqueue_sustained(struct gpu_stopwatch *gpu, const struct course *course,
                              const struct protocol *protocol, int *launches_per_lap,
                              double *energy_j, struct error *error)
{
    const double fitting = fmin(ceil(LAP_SECONDS / course->launch_seconds), MOST_LAUNCHES_PER_LAP);
    *launches_per_lap = gpu->cold_when_sustained ? 1 : (int)fitting;
    const double lap_seconds = *launches_per_lap * course->launch_seconds;
    track_start(gpu->track, 1 + (int)fmin(ceil(AHEAD_SECONDS / lap_seconds), MAX_LAPS_AHEAD),
                gpu->cold_when_sustained);

    double rate;
    if (!keep_busy(gpu, course, *launches_per_lap, protocol->ramp_seconds, &rate, error))
        return false;
    track_count_from_here(gpu->track);
    board_start_metering(gpu->board);
    const bool ran =
        keep_busy(gpu, course, *launches_per_lap, protocol->turn_seconds, &rate, error);
    const double watts = board_stop_metering_w(gpu->board);
    /* The meter cannot tell a flush's energy from a launch's. */
    *energy_j = gpu->cold_when_sustained ? NAN : watts / rate;
    return ran;
}

static int laps_within(const struct course *course, double seconds)
{
    return (int)fmax(1, round(seconds / course->launch_seconds));
}

/* Sustained, for long launches. One lap waits behind the one that runs, and the meter starts as the
 * ramp ends. */
static bool run_long_laps(struct gpu_stopwatch *gpu, const struct course *course,
                          const struct protocol *protocol, double *watts, struct error *error)
{
    const bool has_ramp = course->launch_seconds < SELF_RAMPING_SECONDS;
    track_start(gpu->track, 2, gpu->cold_when_sustained);
    if (has_ramp && !run_laps(gpu, course, laps_within(course, protocol->ramp_seconds), error))
        return false;
    track_count_from_here(gpu->track);
    if (!run_laps(gpu, course, 1, error) || !track_catch_up(gpu->track, 1, error))
        return false;

    board_start_metering(gpu->board);
    const bool ran =
        run_laps(gpu, course, laps_within(course, protocol->turn_seconds) - 1, error) &&
        track_catch_up(gpu->track, 0, error);
    *watts = board_stop_metering_w(gpu->board);
    return ran;
}

/* Without a protocol, a turn is one launch. `time_us` is NaN if the trace was incomplete. */
static bool attempt_turn(struct gpu_stopwatch *gpu, const struct course *course,
                         const struct protocol *protocol, struct turn *turn, struct error *error)
{
    *turn = (struct turn){.energy_j = NAN};
    if (gpu->traced && !tracer_start(error))
        return false;
    const double start = monotonic_seconds();
    if (!run_lead_in(course, gpu->machine->stream, error))
        return false;

    int launches_per_lap = 1;
    double watts = NAN;
    bool enqueued;
    if (!protocol)
        enqueued = enqueue_burst(gpu, course, 1, error);
    else if (protocol->ramp_seconds > 0 && course->launch_seconds >= LONG_LAUNCH_SECONDS)
        enqueued = run_long_laps(gpu, course, protocol, &watts, error);
    else if (protocol->ramp_seconds > 0)
        enqueued =
            enqueue_sustained(gpu, course, protocol, &launches_per_lap, &turn->energy_j, error);
    else
        enqueued = enqueue_burst(
            gpu, course, launches_per_turn(protocol, course->plan, course->launch_seconds), error);

    struct tally tally;
    if (!enqueued || !track_finish(gpu->track, &tally, error))
        return false;
    turn->busy_seconds = monotonic_seconds() - start;
    turn->sm_mhz = tally.sm_mhz;
    turn->time_us = tally.event_us / tally.counted_laps / launches_per_lap;
    if (!isnan(watts) && !gpu->cold_when_sustained)
        turn->energy_j = watts * turn->time_us * 1e-6;
    if (!gpu->traced)
        return true;

    const struct itinerary itinerary = {
        .uncounted_laps = tally.uncounted_laps,
        .counted_laps = tally.counted_laps,
        .launches_per_lap = launches_per_lap,
        .parts = course->recording->parts,
        .part_count = course->recording->node_count,
        .ops = course->recording->ops,
    };
    struct span *spans;
    size_t count;
    if (!tracer_stop(&spans, &count, error))
        return false;
    if (!timeline_read(spans, count, &itinerary, turn))
        turn->time_us = NAN;
    return true;
}

static bool has_time_by_op(const struct turn *turn)
{
    for (int op = 0; op < MAX_OPS; ++op)
        if (turn->op_us[op] > 0)
            return true;
    return false;
}

static bool take_turn(struct stopwatch *stopwatch, const struct course *course,
                      const struct protocol *protocol, struct turn *turn, struct error *error)
{
    for (int attempt = 0; attempt < TRACE_ATTEMPTS; ++attempt) {
        if (!attempt_turn((struct gpu_stopwatch *)stopwatch, course, protocol, turn, error))
            return false;
        if (!has_time_by_op(turn))
            memcpy(turn->op_us, course->recording->split_us, sizeof turn->op_us);
        if (!isnan(turn->time_us))
            return true;
    }
    return fail(error, BAD_ENVIRONMENT, "CUPTI keeps losing records here; pass timer=events");
}

static bool prepare(struct stopwatch *stopwatch, struct course *course, struct error *error)
{
    /* A plain run first, in which a library loads what it needs. */
    struct machine *machine = ((struct gpu_stopwatch *)stopwatch)->machine;
    if (!program_run(course->program, course->plan->phase_start[FORWARD], course->end,
                     course->addresses, machine->stream, error) ||
        !machine_wait(machine, error))
        return false;

    struct turn first;
    course->recording = recording_create(course, machine->stream, error);
    if (!course->recording || !take_turn(stopwatch, course, NULL, &first, error))
        return false;
    course->launch_seconds = first.time_us * 1e-6;
    return !course->breakdown || has_time_by_op(&first) ||
           take_splits(course, machine->stream, course->recording->split_us, error);
}

static void forget(struct course *course)
{
    recording_destroy(course->recording);
    course->recording = NULL;
}

static void close_stopwatch(struct stopwatch *stopwatch)
{
    struct gpu_stopwatch *gpu = (struct gpu_stopwatch *)stopwatch;
    if (gpu->traced)
        tracer_close();
    track_close(gpu->track);
    free(gpu);
}

static bool run_empty_lap(struct gpu_stopwatch *gpu, struct error *error)
{
    struct tally tally;
    track_start(gpu->track, 1, gpu->cold);
    return track_lap(gpu->track, NULL, 0, error) && track_finish(gpu->track, &tally, error);
}

static bool fail_to_time(const struct machine *machine, struct error *error)
{
    error->status = BAD_ENVIRONMENT;
    return fail_within(error, "cannot time on cuda:%d", machine->ordinal);
}

/* The empty lap loads the kernel that flushes. */
static bool adopt(struct stopwatch *stopwatch, const struct measure_settings *settings,
                  struct error *error)
{
    struct gpu_stopwatch *gpu = (struct gpu_stopwatch *)stopwatch;
    const bool was_cold = gpu->cold;
    gpu->cold = wants_cold_cache(settings);
    gpu->cold_when_sustained = settings->cache == CACHE_COLD;
    stopwatch->cache = gpu->cold ? "cold" : "warm";
    return !gpu->cold || was_cold ||
           (track_allow_cold(gpu->track, error) && run_empty_lap(gpu, error)) ||
           fail_to_time(gpu->machine, error);
}

/* On some virtual machines CUPTI starts, and then records nothing. */
static bool start_tracing(struct gpu_stopwatch *gpu, struct error *error)
{
    if (!tracer_open(error))
        return false;
    struct span *spans;
    size_t count;
    gpu->traced = tracer_start(error) && run_empty_lap(gpu, error) &&
                  tracer_stop(&spans, &count, error) &&
                  ((count >= 2 && spans[0].start != 0) ||
                   fail(error, BAD_ENVIRONMENT, "CUPTI records no kernels here"));
    if (!gpu->traced)
        tracer_close();
    return gpu->traced;
}

static bool choose_timer(struct gpu_stopwatch *gpu, enum timer timer, struct error *error)
{
    struct error refusal;
    if (timer != TIMER_EVENTS && !start_tracing(gpu, &refusal) && timer == TIMER_CUPTI)
        return fail(error, BAD_ENVIRONMENT, "timer=cupti: %s; timer=events needs no CUPTI",
                    refusal.message);
    gpu->stopwatch.timer = gpu->traced ? "cupti" : "events";
    return true;
}

struct stopwatch *gpu_stopwatch_open(struct machine *machine, struct board *board, enum timer timer,
                                     struct error *error)
{
    struct gpu_stopwatch *gpu = malloc(sizeof *gpu);
    if (!gpu) {
        fail(error, BAD_ENVIRONMENT, "no host memory is left");
        return NULL;
    }
    *gpu = (struct gpu_stopwatch){
        .stopwatch = {.adopt = adopt,
                      .prepare = prepare,
                      .forget = forget,
                      .take_turn = take_turn,
                      .close = close_stopwatch},
        .machine = machine,
        .board = board,
        .track = track_open(machine, error),
    };
    /* The empty lap compiles and loads the stopwatch's own kernels. */
    if (gpu->track && run_empty_lap(gpu, error) && choose_timer(gpu, timer, error))
        return &gpu->stopwatch;

    close_stopwatch(&gpu->stopwatch);
    fail_to_time(machine, error);
    return NULL;
}
