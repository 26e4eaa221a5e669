#include "picks/planning.h"

#include <stdlib.h>
#include <string.h>

#include "core/tuning.h"

struct plan *plan_loosely(const struct match *match, const struct problem *problem,
                          const struct device *device, uint64_t seed, struct error *error)
{
    char *text = calloc(TUNING_CAPACITY, 1);
    if (!text) {
        out_of_host_memory(error);
        return NULL;
    }
    struct plan *plan = NULL;
    if (tuning_join(text, match->forward ? match->forward->tuning : "", match->pick->tuning, error))
        plan = plan_create(problem, &(struct choice){.variant = match->pick->variant}, device,
                           &(struct plan_options){.chooser = tuning_chooser(text), .seed = seed},
                           error);
    if (plan && !tuning_check_parts(plan, text, error)) {
        plan_destroy(plan);
        plan = NULL;
    }
    free(text);
    return plan;
}

struct plan *plan_match(const struct match *match, const struct problem *problem,
                        const struct device *device, uint64_t seed, struct error *error)
{
    const struct recorded_pick *pick = match->pick;
    if (pick->staleness) {
        fail(error, UNSUPPORTED, "%s", pick->staleness);
        return NULL;
    }
    if (pick->problem.pass != problem->pass)
        return plan_loosely(match, problem, device, seed, error);
    return tuning_plan(problem, &(struct choice){.variant = pick->variant}, pick->tuning, device,
                       seed, error);
}

/* Results that came without their run.json have no versions: there the library alone judges. */
static bool check_version(const struct library *library, const struct recorded_pick *pick,
                          struct error *error)
{
    const char *name;
    json_t *recorded;
    json_object_foreach((json_t *)pick->versions, name, recorded)
    {
        char now[LIBRARY_VERSION_CAPACITY];
        if (!same_word(name, library->name) || !json_is_string(recorded))
            continue;
        if (!library->version(now, error))
            return false;
        if (strcmp(now, json_string_value(recorded)) != 0)
            return fail(error, UNSUPPORTED, "its algorithm is one of %s %.40s, and this is %s",
                        library->name, json_string_value(recorded), now);
    }
    return true;
}

static bool check_libraries(const struct plan *plan, const struct match *match, struct error *error)
{
    for (const struct step *step = plan->steps; step < plan->steps + plan->step_count; ++step) {
        if (!step->is_call || !step->call.library->version ||
            is_untuned(&plan->parts[step->part]->choice))
            continue;
        if (!check_version(step->call.library, match->pick, error) ||
            (match->forward && !check_version(step->call.library, match->forward, error)))
            return false;
    }
    return true;
}

void planned_release(struct planned *planned)
{
    program_unload(planned->program);
    plan_destroy(planned->plan);
    planned->program = NULL;
    planned->plan = NULL;
}

static bool check_device(const struct picks *picks, const struct device *device,
                         struct error *error)
{
    return strcmp(picks->device, device->name) == 0 ||
           fail(error, UNSUPPORTED, "it was timed on %.96s, and this is %s", picks->device,
                device->name);
}

static bool load_plan(const struct match *match, struct machine *machine, struct planned *planned,
                      struct error *error)
{
    if (!planned->plan || !check_libraries(planned->plan, match, error))
        return false;
    planned->program = program_load(planned->plan, machine, error);
    return planned->program != NULL;
}

static bool load_match(const struct planning *planning, const struct match *match,
                       struct machine *machine, struct planned *planned, struct error *error)
{
    if (!check_device(planning->picks, &machine->device, error))
        return false;
    planned->plan = plan_match(match, &planning->problem, &machine->device, planning->seed, error);
    return load_plan(match, machine, planned, error);
}

static void warn(struct planned *planned, const char *name, const char *reason)
{
    text_append(planned->warning, sizeof planned->warning,
                "the default is used in place of the pick for %s: %s", name, reason);
}

/* One that cannot be read might have been the pick for this problem. */
static void warn_of_unread(const struct picks *picks, const struct op *op, struct planned *planned)
{
    for (size_t i = 0; i < picks->count && !*planned->warning; ++i)
        if (!picks->each[i].problem.op && same_word(picks->each[i].op, op->name))
            warn(planned, op->name, picks->each[i].staleness);
}

/* Knobs that were timed together mean little apart, so a given tuning takes none of a pick's. */
static bool leaves_room(const struct choice *asked, const struct recorded_pick *pick)
{
    return !asked->variant || (asked->variant == pick->variant && is_untuned(asked));
}

static bool try_parts(const struct planning *planning, struct machine *machine,
                      struct planned *planned)
{
    const struct picks *picks = planning->picks;
    const struct recorded_pick any = {.versions = json_object_get(picks->file, "versions")};
    struct error reason;
    planned->plan =
        plan_by_parts(picks, &planning->problem, &machine->device, planning->seed, &reason);
    if (planned->plan && check_device(picks, &machine->device, &reason) &&
        load_plan(&(struct match){.pick = &any}, machine, planned, &reason)) {
        planned->closeness = MATCH_NEAREST;
        return true;
    }
    if (reason.status != OK)
        warn(planned, "its parts", reason.message);
    planned_release(planned);
    return false;
}

static bool try_picks(const struct planning *planning, struct machine *machine,
                      struct planned *planned)
{
    const struct match match = picks_match(planning->picks, &planning->problem);
    if (!match.pick && !planning->choice.variant)
        warn_of_unread(planning->picks, planning->problem.op, planned);
    if (!match.pick)
        return try_parts(planning, machine, planned);
    if (!leaves_room(&planning->choice, match.pick))
        return false;

    struct error reason;
    if (load_match(planning, &match, machine, planned, &reason)) {
        planned->closeness = match.closeness;
        return true;
    }
    planned_release(planned);
    char name[NAME_CAPACITY];
    problem_name(&match.pick->problem, NULL, name);
    warn(planned, name, reason.message);
    return false;
}

bool plan_and_load(const struct planning *planning, struct machine *machine,
                   struct planned *planned, struct error *error)
{
    *planned = (struct planned){0};
    if (planning->picks && try_picks(planning, machine, planned))
        return true;
    planned->plan = tuning_plan(&planning->problem, &planning->choice, NULL, &machine->device,
                                planning->seed, error);
    if (planned->plan)
        planned->program = program_load(planned->plan, machine, error);
    return planned->program != NULL;
}
