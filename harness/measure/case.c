#include "measure/case.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "measure/algorithms.h"
#include "measure/baseline.h"
#include "measure/rounds.h"

static const struct protocol *protocol_of(const struct bench *bench)
{
    const struct device *device = &bench->machine->device;
    switch (bench->job.purpose) {
    case FOR_TRIALS:
        return trial_protocol(device);
    case FOR_CHALLENGES:
        return challenge_protocol(device);
    case FOR_ENDURANCE:
        return endurance_protocol(device);
    default:
        return row_protocol(device, bench->settings.regime);
    }
}

static double expected_seconds(const struct bench *bench, const struct plan *plan)
{
    if (bench->job.untimed)
        return verification_seconds(plan);
    if (bench->job.purpose == FOR_ROWS)
        return estimate_seconds(plan, &bench->settings);
    return timing_seconds(protocol_of(bench), plan);
}

static void enter(const struct bench *bench, int index, struct entrant *entrant)
{
    entrant->index = index;
    entrant->candidate = &bench->job.candidates[index];
    entrant->seed = (uint64_t)bench->settings.seed;

    struct outcome *outcome = &entrant->outcome;
    outcome_reset(outcome);
    if (bench->job.untimed)
        return;
    key_format(key_find(measure_keys, "regime"), &bench->settings, outcome->regime,
               sizeof outcome->regime);
    snprintf(outcome->timer, sizeof outcome->timer, "%s", bench->stopwatch->timer);
    snprintf(outcome->cache, sizeof outcome->cache, "%s", bench->stopwatch->cache);
}

/* Plans the entrant, and turns it away if it is too large. Nothing is allocated on the machine. */
static bool admit(struct bench *bench, struct entrant *entrant)
{
    const struct device *device = &bench->machine->device;
    struct error *result = &entrant->outcome.result;
    const struct group alone = {.entrants = {entrant}, .count = 1};
    bench_announce(bench, entrant, "planning", 0);
    if (!entrant_plan(entrant, device) ||
        !arena_can_hold(&bench->arena, &alone, bench->verifying, result))
        return false;

    const double seconds = expected_seconds(bench, entrant->plan);
    if (!is_gpu(device) && seconds > MOST_CPU_SECONDS)
        return fail(result, SKIPPED,
                    "would take the CPU about %.0f s, and the limit is %.0f s; use a smaller size "
                    "or a GPU",
                    seconds, MOST_CPU_SECONDS);
    return true;
}

static void compile_all(struct bench *bench, const struct entrant *entrants, int count)
{
    struct plan *plans[MAX_JOB_CANDIDATES];
    double steps = 0;
    for (int i = 0; i < count; ++i) {
        plans[i] = entrants[i].plan;
        steps += plans[i] ? plans[i]->step_count : 0;
    }
    bench_announce(bench, NULL, "compiling", COMPILE_ALLOWANCE_SECONDS * steps);
    compile_plans(plans, count, bench->verifying ? &bench->passes : NULL);
}

static bool check(struct bench *bench, struct entrant *entrant)
{
    const bool right = bench->verifying ? bench_verify(bench, entrant) : bench_run(bench, entrant);
    if (!right && entrant->outcome.result.status != WRONG)
        return false;
    return bench_dump(bench, entrant) && right;
}

/* Leaves the entrants that are still ok ready to be timed, and reports the others. Where they share
 * what they keep, the first that runs sets up the inputs and the state for all. */
static void check_group(struct bench *bench, const struct group *group)
{
    bool spoiled = false, is_set_up = false;
    for (int i = 0; i < group->count && !bench->stopped; ++i) {
        struct entrant *entrant = group->entrants[i];
        if (bench_load(bench, entrant) && (is_set_up || check(bench, entrant))) {
            is_set_up = group->shares_kept;
            continue;
        }
        bench_report(bench, entrant);
        spoiled = !group->shares_kept;
    }
    /* One that failed may have written anywhere in the arena: set the others up again. */
    for (int i = 0; spoiled && i < group->count && !bench->stopped; ++i)
        if (is_ok(group->entrants[i]) && !bench_run(bench, group->entrants[i]))
            bench_report(bench, group->entrants[i]);
}

/* Another process moves the card's free memory too. */
static void note_company(struct outcome *outcome, int others)
{
    outcome->measured_bytes = NAN;
    fail(&outcome->result, OK, "timed beside %d other %s on this GPU", others,
         others == 1 ? "process" : "processes");
}

static void time_rows(struct bench *bench, const struct group *group)
{
    const int others_before = board_other_processes(bench->board);
    struct entrant *culprit = time_group(bench, group, protocol_of(bench), bench->job.part);
    if (culprit) {
        bench_report(bench, culprit);
        return;
    }

    const int others = (int)larger(others_before, board_other_processes(bench->board));
    for (int i = 0; others > 0 && i < group->count; ++i)
        if (is_ok(group->entrants[i]))
            note_company(&group->entrants[i]->outcome, others);
}

static void measure_placed(struct bench *bench, const struct group *group)
{
    check_group(bench, group);
    if (!bench->job.untimed && !bench->stopped)
        time_rows(bench, group);
    for (int i = 0; i < group->count && !bench->stopped; ++i)
        if (!group->entrants[i]->reported)
            bench_report(bench, group->entrants[i]);
}

static void watch_memory(struct bench *bench, struct entrant *entrant)
{
    if (!is_training_step(entrant->candidate->problem.op) || !is_gpu(&bench->machine->device) ||
        board_other_processes(bench->board) > 0)
        return;
    arena_release(&bench->arena);
    entrant->free_before = machine_free_bytes(bench->machine);
}

static void measure_group(struct bench *bench, const struct group *group)
{
    struct error error;
    bench_announce(bench, group->entrants[0], "allocating", COMPILE_ALLOWANCE_SECONDS);
    watch_memory(bench, group->entrants[0]);
    if (arena_place(&bench->arena, group, bench->verifying, &error)) {
        measure_placed(bench, group);
        return;
    }

    /* Memory that was free a moment ago is gone. Each may still fit alone. */
    for (int i = 0; i < group->count && !bench->stopped; ++i) {
        const struct group alone = {.entrants = {group->entrants[i]}, .count = 1};
        if (arena_place(&bench->arena, &alone, bench->verifying, &error)) {
            measure_placed(bench, &alone);
        } else {
            group->entrants[i]->outcome.result = error;
            bench_report(bench, group->entrants[i]);
        }
    }
}

static void add_to_group(const struct bench *bench, struct group *group, struct entrant *entrant)
{
    group->shares_kept =
        group->count == 0
            ? bench->job.purpose == FOR_TRIALS
            : group->shares_kept && same_buffers(group->entrants[0], entrant, REGION_KEPT);
    group->entrants[group->count++] = entrant;
}

static bool has_room_for(const struct bench *bench, const struct group *group,
                         struct entrant *entrant)
{
    if (bench->job.untimed || group->count == MAX_GROUP ||
        !same_buffers(group->entrants[0], entrant, REGION_INPUTS))
        return false;

    struct group grown = *group;
    add_to_group(bench, &grown, entrant);
    double seconds = 0;
    for (int i = 0; i < grown.count; ++i)
        seconds += expected_seconds(bench, grown.entrants[i]->plan);
    struct error ignored;
    return seconds <= MOST_GROUP_SECONDS &&
           arena_can_hold(&bench->arena, &grown, bench->verifying, &ignored);
}

static void measure_in_groups(struct bench *bench, struct entrant *entrants, int count)
{
    struct group group = {0};
    for (int i = 0; i < count && !bench->stopped; ++i) {
        struct entrant *entrant = &entrants[i];
        if (entrant->reported)
            continue;
        if (!bench->job.untimed && !choose_algorithms(bench, entrant)) {
            bench_report(bench, entrant);
            continue;
        }
        if (group.count > 0 && !has_room_for(bench, &group, entrant)) {
            measure_group(bench, &group);
            group.count = 0;
        }
        add_to_group(bench, &group, entrant);
    }
    if (group.count > 0 && !bench->stopped)
        measure_group(bench, &group);
}

/* The first candidate that is admitted has the baseline run for all. */
static void provide_baseline(struct bench *bench, struct entrant *entrants, int count)
{
    int first = 0;
    while (first < count && entrants[first].reported)
        ++first;
    if (first < count && !bench->stopped && !bench->baseline &&
        bench->baseline_failure.status == OK)
        bench_run_baseline(bench, &entrants[first]);
}

static void measure_together(struct bench *bench, struct entrant *entrants, int first, int count)
{
    for (int i = first; i < first + count && !bench->stopped; ++i) {
        enter(bench, i, &entrants[i]);
        if (!admit(bench, &entrants[i]))
            bench_report(bench, &entrants[i]);
    }
    if (bench->job.compile_ahead && !bench->stopped)
        compile_all(bench, entrants + first, count);
    provide_baseline(bench, entrants + first, count);
    measure_in_groups(bench, entrants + first, count);
}

void measure_case(struct bench *bench)
{
    const int count = bench->job.count;
    struct entrant *entrants = calloc((size_t)count, sizeof *entrants);
    if (!entrants) {
        bench_give_up(bench, &(struct error){BAD_ENVIRONMENT, "no host memory is left"});
        return;
    }
    const bool is_checked = bench->job.purpose == FOR_ROWS || bench->job.purpose == FOR_CHALLENGES;
    bench->verifying = (bench->settings.verify && is_checked) || bench->job.untimed;

    /* A training step has the machine to itself, and even its plan is large. */
    const int together = is_training_step(bench->job.candidates[0].problem.op) ? 1 : count;
    for (int first = 0; first < count; first += together)
        measure_together(bench, entrants, first, together);
    bench_drop_baseline(bench);

    bench_announce(bench, NULL, "finishing a case", 0);
    for (int i = 0; i < count; ++i)
        entrant_release(&entrants[i]);
    free(entrants);
}
