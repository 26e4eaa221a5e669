#include "measure/algorithms.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "measure/rounds.h"

_Static_assert((int)MAX_LISTED_TUNINGS <= (int)MAX_GROUP, "all the algorithms race in one group");

/* The same candidate once for each algorithm of one part. */
struct race {
    struct entrant rivals[MAX_LISTED_TUNINGS];
    int count;
    struct group group; /* those that can start */
};

/* For a library's part that is what the entrant asks for by now, which may leave it open. */
static struct choice choice_of(const struct entrant *entrant, const struct part *part)
{
    const struct variant *variant = part->choice.variant;
    if (!variant->list_tunings)
        return part->choice;
    struct choice asked =
        part->index == 0 ? entrant->candidate->choice : (struct choice){.variant = variant};
    entrant_choose(entrant, entrant->plan, part, &asked);
    return asked;
}

static bool is_open(const struct entrant *entrant, const struct part *part)
{
    const struct choice choice = choice_of(entrant, part);
    return part->choice.variant->list_tunings && is_untuned(&choice) &&
           is_timed(entrant->plan, part->path);
}

static bool prepare_rival(struct bench *bench, const struct entrant *entrant,
                          const struct pick *pick, struct entrant *rival)
{
    *rival = (struct entrant){
        .index = entrant->index,
        .candidate = entrant->candidate,
        .seed = entrant->seed,
        .outcome = entrant->outcome,
    };
    for (size_t i = 0; i < entrant->pick_count; ++i)
        if (!entrant_pick(rival, &entrant->picks[i]))
            return false;
    if (!entrant_pick(rival, pick) || !entrant_plan(rival, &bench->machine->device))
        return false;

    const struct group alone = {.entrants = {rival}, .count = 1};
    return arena_can_hold(&bench->arena, &alone, bench->verifying, &rival->outcome.result) &&
           bench_load(bench, rival);
}

/* A rival that fails is passed over, unless the machine does not survive it. Like the functions
 * below, this returns the rival for which that is so, or NULL. */
static struct entrant *line_up(struct bench *bench, const struct entrant *entrant,
                               const struct part *part, const union settings *tunings,
                               struct race *race)
{
    struct pick pick = {.choice.variant = part->choice.variant};
    snprintf(pick.path, sizeof pick.path, "%s", part->path);
    race->group.shares_kept = true;
    for (int i = 0; i < race->count; ++i) {
        struct entrant *rival = &race->rivals[i];
        pick.choice.tuning = tunings[i];
        if (prepare_rival(bench, entrant, &pick, rival))
            race->group.entrants[race->group.count++] = rival;
        else if (!bench_survives(bench, &rival->outcome.result))
            return rival;
    }
    return NULL;
}

static struct entrant *run_race(struct bench *bench, const struct group *group, const char *part)
{
    if (group->count < 2)
        return NULL;
    if (!arena_place(&bench->arena, group, false, &group->entrants[0]->outcome.result))
        return group->entrants[0];
    /* The first that runs sets up the inputs and the state for all. */
    for (int i = 0; i < group->count && !bench_run(bench, group->entrants[i]); ++i)
        if (!bench_survives(bench, &group->entrants[i]->outcome.result))
            return group->entrants[i];
    return time_group(bench, group, race_protocol(&bench->machine->device), part);
}

/* The first where there was nothing to time, and NULL where all failed. */
static const struct entrant *winner_of(const struct race *race)
{
    const struct entrant *winner = NULL;
    for (int i = 0; i < race->count; ++i) {
        const struct entrant *rival = &race->rivals[i];
        if (is_ok(rival) && (!winner || rival->outcome.time_us < winner->outcome.time_us))
            winner = rival;
    }
    return winner;
}

/* Where no algorithm works, the entrant keeps its default, and shows the reason when it loads. */
static bool choose_for_part(struct bench *bench, struct entrant *entrant, const struct part *part,
                            struct race *race)
{
    union settings tunings[MAX_LISTED_TUNINGS] = {0};
    struct error error;
    bench_announce(bench, entrant, "listing algorithms", COMPILE_ALLOWANCE_SECONDS);
    if (!part->choice.variant->list_tunings(&part->problem, bench->machine, tunings, &race->count,
                                            &error)) {
        entrant->outcome.result = error;
        return false;
    }

    const struct entrant *culprit = line_up(bench, entrant, part, tunings, race);
    if (!culprit)
        culprit = run_race(bench, &race->group, part->path);
    if (culprit) {
        entrant->outcome = culprit->outcome;
        return false;
    }
    const struct entrant *winner = winner_of(race);
    return !winner || (entrant_pick(entrant, &winner->picks[winner->pick_count - 1]) &&
                       entrant_plan(entrant, &bench->machine->device));
}

static bool race_parts(struct bench *bench, struct entrant *entrant)
{
    for (int i = 0; i < entrant->plan->part_count; ++i) {
        const struct part *part = entrant->plan->parts[i];
        if (!is_open(entrant, part) ||
            (bench->job.part && strcmp(part->path, bench->job.part) != 0))
            continue;
        struct race *race = calloc(1, sizeof *race);
        if (!race)
            return out_of_host_memory(&entrant->outcome.result);
        const bool chosen = choose_for_part(bench, entrant, part, race);
        for (int rival = 0; rival < MAX_LISTED_TUNINGS; ++rival)
            entrant_release(&race->rivals[rival]);
        free(race);
        if (!chosen)
            return false;
    }
    return true;
}

/* Gives `host` the choices that the entrant has within `outer`. */
static bool copy_choices(const struct entrant *entrant, const struct part *outer,
                         struct entrant *host, bool *is_any_open)
{
    const struct plan *plan = entrant->plan;
    for (int i = outer->index; i < plan->part_count; ++i) {
        const struct part *part = plan->parts[i];
        if (outermost_part(plan, part) != outer)
            continue;
        struct pick pick = {.choice = choice_of(entrant, part)};
        snprintf(pick.path, sizeof pick.path, "%s", path_within(outer, part));
        if (!entrant_pick(host, &pick))
            return false;
        *is_any_open |= is_open(entrant, part);
    }
    return true;
}

static bool race_alone(struct bench *bench, struct entrant *entrant, const struct part *outer)
{
    const struct candidate candidate = {part_alone(outer), outer->choice, .data = "normal"};
    struct entrant host = {.index = entrant->index,
                           .candidate = &candidate,
                           .seed = entrant->seed,
                           .outcome = entrant->outcome};
    bool is_any_open = false, ok = copy_choices(entrant, outer, &host, &is_any_open);
    const size_t copied = host.pick_count;
    if (ok && is_any_open)
        ok = entrant_plan(&host, &bench->machine->device) && race_parts(bench, &host);
    if (!ok)
        entrant->outcome.result = host.outcome.result;

    for (size_t i = copied; ok && i < host.pick_count; ++i) {
        struct pick pick = {.choice = host.picks[i].choice};
        text_append(pick.path, sizeof pick.path, "%s%s%s", outer->path,
                    *host.picks[i].path ? "." : "", host.picks[i].path);
        ok = entrant_pick(entrant, &pick);
    }
    entrant_release(&host);
    return ok;
}

bool choose_algorithms(struct bench *bench, struct entrant *entrant)
{
    if (!is_training_step(entrant->candidate->problem.op))
        return race_parts(bench, entrant);
    const struct plan *plan = entrant->plan;
    for (int i = 1; i < plan->part_count; ++i) {
        const struct part *part = plan->parts[i];
        if (part->parent == 0 && part_twin(plan, part) == part && !race_alone(bench, entrant, part))
            return false;
    }
    return entrant->pick_count == 0 || entrant_plan(entrant, &bench->machine->device);
}
