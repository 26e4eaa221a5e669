#include "measure/rounds.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "core/system.h"
#include "measure/statistics.h"

struct runner {
    struct entrant *entrant;
    struct course course;
    bool running;
    double spent_seconds;

    /* A figure a turn. The times themselves are the outcome's samples. */
    double sm_mhz[MAX_TURNS], energy_j[MAX_TURNS], kernel_us[MAX_KERNEL_TIMES][MAX_TURNS];
    double op_us[MAX_OPS]; /* of all turns together */
};

struct heat {
    struct bench *bench;
    const struct protocol *protocol;
    struct runner *runners;
    int count;
    double rested_at; /* when the next turn may start */
};

/* From the part's first timed step to its last. */
static struct course course_of(const struct plan *plan, const char *part)
{
    struct course course = {
        .plan = plan, .first = first_timed_step(plan), .end = plan->step_count, .part = part};
    while (course.first < course.end && !step_is_within(plan, course.first, part))
        ++course.first;
    while (course.first < course.end && !step_is_within(plan, course.end - 1, part))
        --course.end;
    return course;
}

bool is_timed(const struct plan *plan, const char *part)
{
    const struct course course = course_of(plan, part);
    return course.first < course.end;
}

static void sleep_until(double moment)
{
    for (double left; (left = moment - monotonic_seconds()) > 0;)
        nanosleep(&(struct timespec){(time_t)left, (long)(fmod(left, 1) * 1e9)}, NULL);
}

static void announce(const struct heat *heat, const struct runner *runner)
{
    const struct protocol *protocol = heat->protocol;
    const double launch = fmax(launch_seconds(runner->course.plan), runner->course.launch_seconds);
    bench_announce(heat->bench, runner->entrant, "timing",
                   fmax(0, heat->rested_at - monotonic_seconds()) +
                       2 * (protocol->ramp_seconds + protocol->turn_seconds) +
                       SLOWNESS_ALLOWED * launch);
}

/* Returns whether the others can go on. */
static bool drop_out(const struct heat *heat, struct runner *runner, const struct error *error)
{
    struct outcome *outcome = &runner->entrant->outcome;
    runner->running = false;
    outcome->result = *error;
    outcome->sample_count = outcome->kernel_count = 0;
    return bench_survives(heat->bench, &outcome->result);
}

static struct interval interval_so_far(const struct runner *runner)
{
    const struct outcome *outcome = &runner->entrant->outcome;
    double samples[MAX_TURNS];
    memcpy(samples, outcome->samples_us, (size_t)outcome->sample_count * sizeof *samples);
    return median_interval(samples, outcome->sample_count);
}

static void record(struct runner *runner, const struct turn *turn)
{
    struct outcome *outcome = &runner->entrant->outcome;
    const int index = outcome->sample_count++;
    outcome->samples_us[index] = turn->time_us;
    runner->sm_mhz[index] = turn->sm_mhz;
    runner->energy_j[index] = turn->energy_j;
    for (int op = 0; op < MAX_OPS; ++op)
        runner->op_us[op] += turn->op_us[op];
    outcome->kernel_count = turn->kernel_count;
    for (int i = 0; i < turn->kernel_count; ++i) {
        outcome->kernels[i] = turn->kernels[i];
        runner->kernel_us[i][index] = turn->kernels[i].time_us;
    }
}

static bool has_enough(const struct runner *runner, const struct protocol *protocol)
{
    const int turns = runner->entrant->outcome.sample_count;
    if (turns < protocol->least_turns)
        return false;
    const struct interval time = interval_so_far(runner);
    const double reach = fmax(time.high - time.median, time.median - time.low);
    return reach <= protocol->tight * time.median ||
           runner->spent_seconds >= protocol->most_seconds || turns == MAX_TURNS;
}

static bool take_turn(struct heat *heat, struct runner *runner)
{
    announce(heat, runner);
    sleep_until(heat->rested_at);

    struct stopwatch *stopwatch = heat->bench->stopwatch;
    const double start = monotonic_seconds();
    struct turn turn;
    struct error error;
    if (!stopwatch->take_turn(stopwatch, &runner->course, heat->protocol, &turn, &error))
        return drop_out(heat, runner, &error);
    heat->rested_at = monotonic_seconds() + rest_seconds(heat->protocol, turn.busy_seconds);

    record(runner, &turn);
    runner->spent_seconds += heat->rested_at - start;
    runner->running = !has_enough(runner, heat->protocol);
    return true;
}

static bool prepare(struct heat *heat, struct runner *runner)
{
    struct stopwatch *stopwatch = heat->bench->stopwatch;
    if (!stopwatch->prepare)
        return true;
    announce(heat, runner);
    struct error error;
    if (!stopwatch->prepare(stopwatch, &runner->course, &error))
        return drop_out(heat, runner, &error);
    runner->spent_seconds = LAUNCHES_TO_PREPARE * runner->course.launch_seconds;
    return true;
}

static int count_running(const struct heat *heat)
{
    int count = 0;
    for (int i = 0; i < heat->count; ++i)
        count += heat->runners[i].running;
    return count;
}

/* A race ends early once one is left. */
static void drop_losers(const struct heat *heat, double margin)
{
    double best = INFINITY;
    for (int i = 0; i < heat->count; ++i)
        if (heat->runners[i].running)
            best = fmin(best, interval_so_far(&heat->runners[i]).median);
    for (int i = 0; i < heat->count; ++i)
        heat->runners[i].running &=
            interval_so_far(&heat->runners[i]).median <= best * (1 + margin);

    if (count_running(heat) == 1)
        for (int i = 0; i < heat->count; ++i)
            heat->runners[i].running = false;
}

/* Returns the entrant that ended the heat before its time, if one did. */
static struct entrant *run_heat(struct heat *heat)
{
    int order[MAX_GROUP];
    for (int i = 0; i < heat->count; ++i) {
        order[i] = i;
        if (!prepare(heat, &heat->runners[i]))
            return heat->runners[i].entrant;
    }

    heat->rested_at = monotonic_seconds() + heat->protocol->settle_seconds;
    uint64_t random = (uint64_t)heat->bench->settings.seed << 32;
    for (int round = 0; count_running(heat) > 0; ++round) {
        shuffle(order, heat->count, &random);
        for (int i = 0; i < heat->count; ++i) {
            struct runner *runner = &heat->runners[order[i]];
            if (runner->running && !take_turn(heat, runner))
                return runner->entrant;
        }
        if (heat->protocol->margins)
            drop_losers(heat, heat->protocol->margins[round]);
    }
    return NULL;
}

/* NaN unless the card was watched. */
static double measured_bytes(const struct bench *bench, const struct entrant *entrant)
{
    if (!entrant->free_before)
        return NAN;
    const int64_t fall = entrant->free_before - machine_free_bytes(bench->machine);
    return fall >= 0 ? (double)fall : NAN;
}

/* While the course is still recorded, since its graph takes memory too. */
static void summarize(struct runner *runner, const struct bench *bench)
{
    struct outcome *outcome = &runner->entrant->outcome;
    const int turns = outcome->sample_count;
    const struct interval time = interval_so_far(runner);
    outcome->time_us = time.median;
    outcome->time_low_us = time.low;
    outcome->time_high_us = time.high;
    outcome->sm_mhz = round(median_of(runner->sm_mhz, turns));
    outcome->energy_j = median_of(runner->energy_j, turns);
    for (int i = 0; i < outcome->kernel_count; ++i)
        outcome->kernels[i].time_us = median_of(runner->kernel_us[i], turns);
    if (runner->course.breakdown)
        breakdown_format(runner->course.breakdown, runner->op_us, time.median, outcome->time_by_op);
    outcome->measured_bytes = measured_bytes(bench, runner->entrant);
}

struct entrant *time_group(struct bench *bench, const struct group *group,
                           const struct protocol *protocol, const char *part)
{
    struct heat heat = {
        .bench = bench,
        .protocol = protocol,
        .runners = calloc(MAX_GROUP, sizeof *heat.runners),
    };
    for (int i = 0; i < group->count; ++i) {
        struct entrant *entrant = group->entrants[i];
        if (!is_ok(entrant))
            continue;
        if (!heat.runners) {
            out_of_host_memory(&entrant->outcome.result);
            continue;
        }
        struct runner *runner = &heat.runners[heat.count++];
        runner->entrant = entrant;
        runner->course = course_of(entrant->plan, part);
        runner->course.program = entrant->program;
        runner->course.addresses = entrant->addresses;
        if (is_training_step(entrant->candidate->problem.op) && !part)
            runner->course.breakdown = breakdown_create(entrant->plan);
        runner->running = true;
    }

    struct entrant *culprit = run_heat(&heat);
    for (int i = 0; i < heat.count; ++i) {
        if (is_ok(heat.runners[i].entrant))
            summarize(&heat.runners[i], bench);
        if (bench->stopwatch->forget)
            bench->stopwatch->forget(&heat.runners[i].course);
        free(heat.runners[i].course.breakdown);
    }
    free(heat.runners);
    return culprit;
}
