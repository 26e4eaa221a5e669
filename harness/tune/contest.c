#include "tune/contest.h"

#include <stdlib.h>

#include "core/system.h"
#include "measure/entrant.h"
#include "measure/protocol.h"

struct draft {
    struct contest contest;
    const struct device *device;
    json_t *demanding; /* by path: whether the composite named the part's variant */
    json_t *uses;      /* by study: how many parts of the entry in hand it tunes */
};

static void note_demand(const void *context, const struct plan *plan, const struct part *part,
                        struct choice *choice)
{
    (void)plan;
    const struct draft *draft = context;
    json_object_set_new(draft->demanding, part->path, json_boolean(choice->variant));
}

/* `subject` is the problem with what is given of its choice, and is the study's name. */
static struct stake *stake_in(struct draft *draft, const struct candidate *subject, bool *is_new)
{
    struct contest *contest = &draft->contest;
    char name[NAME_CAPACITY];
    candidate_name(subject, name);
    *is_new = false;
    for (size_t i = 0; i < contest->stake_count; ++i)
        if (strcmp(contest->stakes[i]->study.name, name) == 0)
            return contest->stakes[i];

    struct stake *stake = pool_allocate(&contest->pool, 1, sizeof *stake);
    stake->study.name = pool_copy(&contest->pool, name);
    stake->study.problem = subject->problem;
    stake->expected_seconds = gpu_launch_seconds(&subject->problem, draft->device);
    contest->stakes =
        must_have(grow_array(contest->stakes, contest->stake_count, sizeof(struct stake *)));
    contest->stakes[contest->stake_count++] = stake;
    *is_new = true;
    return stake;
}

static struct stake *stake_in_whole(struct draft *draft, const struct candidate *candidate)
{
    bool is_new;
    struct stake *stake = stake_in(draft, candidate, &is_new);
    if (is_new) {
        stake->study.within = *candidate;
        list_tunings(&stake->study.tunings, &candidate->problem, &candidate->choice, draft->device);
    }
    return stake;
}

static struct stake *stake_in_part(struct draft *draft, const struct entry *entry,
                                   const struct part *part)
{
    const bool is_open = !json_is_true(json_object_get(draft->demanding, part->path));
    const struct choice standard = {.variant = part->choice.variant};
    const struct candidate subject = {
        .problem = part->problem,
        .choice.variant = is_open ? NULL : standard.variant,
        .data = entry->candidate.data,
    };
    bool is_new;
    struct stake *stake = stake_in(draft, &subject, &is_new);
    if (!is_new)
        return stake;

    struct study *study = &stake->study;
    study->within = entry->candidate;
    study->part = part->index > 0 ? part : NULL;
    list_tunings(&study->tunings, &part->problem, &standard, draft->device);
    for (const struct variant *const *other = part->problem.op->variants; *other; ++other)
        if (is_open && *other != standard.variant)
            list_tunings(&study->tunings, &part->problem, &(struct choice){.variant = *other},
                         draft->device);
    return stake;
}

/* The parts of a part that is no composite are that part's own affair. */
static bool is_timed_leaf(const struct plan *plan, const struct part *part)
{
    for (int above = part->parent; above >= 0; above = plan->parts[above]->parent)
        if (!plan->parts[above]->problem.op->composite)
            return false;
    for (int i = first_timed_step(plan); i < plan->step_count; ++i)
        if (step_is_within(plan, i, part->path))
            return !part->problem.op->composite;
    return false;
}

static void find_uses(struct draft *draft, struct entry *entry)
{
    const struct plan *plan = entry->plan;
    entry->uses = pool_allocate(&draft->contest.pool, plan->part_count, sizeof *entry->uses);
    for (int i = 1; i < plan->part_count; ++i) {
        if (!is_timed_leaf(plan, plan->parts[i]))
            continue;
        struct stake *stake = stake_in_part(draft, entry, plan->parts[i]);
        entry->uses[entry->use_count++] = (struct use){plan->parts[i], stake};
    }
}

static void plan_entry(struct draft *draft, struct entry *entry)
{
    const struct plan_options options = {.chooser = {note_demand, draft}};
    struct error left_to_its_row;
    entry->plan = plan_create(&entry->candidate.problem, &entry->candidate.choice, draft->device,
                              &options, &left_to_its_row);
}

static void count_use(struct draft *draft, struct stake *stake, const struct entry *entry,
                      const struct part *part, int copies)
{
    const int uses =
        copies + (int)json_integer_value(json_object_get(draft->uses, stake->study.name));
    json_object_set_new_nocheck(draft->uses, stake->study.name, json_integer(uses));
    stake->uses = (int)larger(stake->uses, uses);
    const char *outer = entry->guest ? entry->guest->path : "";
    if (!stake->path)
        stake->path = pool_format(&draft->contest.pool, "%s%s%s", outer,
                                  *outer && *part->path ? "." : "", part->path);
}

static void count_uses(struct draft *draft, const struct entry *entry, int copies)
{
    if (entry->whole)
        count_use(draft, entry->whole, entry, entry->plan->parts[0], copies);
    for (size_t i = 0; i < entry->use_count; ++i)
        count_use(draft, entry->uses[i].stake, entry, entry->uses[i].part, copies);
}

/* A composite keeps its variant, and has a study of its own keys. An op that users cannot name has
 * no tuning, and cannot be a candidate. */
static void add_host(struct draft *draft, struct entry *step, const struct part *guest, int copies)
{
    const struct op *op = guest->problem.op;
    if (!op_find(op->name, &(struct error){0}))
        return;
    const bool is_demanded = json_is_true(json_object_get(draft->demanding, guest->path));
    struct entry host = {
        .candidate = {part_alone(guest), {.variant = guest->choice.variant}, .data = "normal"},
        .guest = guest,
    };
    plan_entry(draft, &host);
    if (!host.plan)
        return;
    json_object_set_new(draft->demanding, "", json_boolean(is_demanded));
    host.whole = op->composite ? stake_in_whole(draft, &host.candidate)
                               : stake_in_part(draft, &host, host.plan->parts[0]);
    find_uses(draft, &host);
    count_uses(draft, &host, copies);
    step->hosts = must_have(grow_array(step->hosts, step->host_count, sizeof host));
    step->hosts[step->host_count++] = host;
}

static void find_hosts(struct draft *draft, struct entry *step)
{
    const struct plan *plan = step->plan;
    bool *is_timed = pool_allocate(&draft->contest.pool, plan->part_count, sizeof *is_timed);
    int *copies = pool_allocate(&draft->contest.pool, plan->part_count, sizeof *copies);
    for (int i = first_timed_step(plan); i < plan->step_count; ++i)
        is_timed[outermost_part(plan, plan->parts[plan->steps[i].part])->index] = true;
    for (int i = 1; i < plan->part_count; ++i)
        if (is_timed[i])
            ++copies[part_twin(plan, plan->parts[i])->index];
    for (int i = 1; i < plan->part_count; ++i)
        if (copies[i] > 0)
            add_host(draft, step, plan->parts[i], copies[i]);
}

static void add_entry(struct draft *draft, const struct candidate *candidate, bool is_swept)
{
    struct entry entry = {.candidate = *candidate, .is_swept = is_swept};
    plan_entry(draft, &entry);
    json_object_clear(draft->uses);
    if (!candidate->problem.op->composite) {
        entry.whole = stake_in_whole(draft, candidate);
    } else if (entry.plan && is_training_step(candidate->problem.op)) {
        find_hosts(draft, &entry);
    } else if (entry.plan) {
        find_uses(draft, &entry);
        count_uses(draft, &entry, 1);
    }

    struct contest *contest = &draft->contest;
    contest->entries = must_have(grow_array(contest->entries, contest->entry_count, sizeof entry));
    contest->entries[contest->entry_count++] = entry;
}

static void add_own_tunings(struct draft *draft, struct candidate candidate)
{
    if (!candidate.choice.variant->tuning_keys)
        return;
    struct tunings own = {0};
    list_tunings(&own, &candidate.problem, &candidate.choice, draft->device);
    for (size_t i = 0; i < own.count; ++i) {
        candidate.choice = own.each[i].choice;
        if (!own.each[i].is_default)
            add_entry(draft, &candidate, false);
    }
    free(own.each);
}

void name_contest(const struct candidate *candidate, char name[NAME_CAPACITY])
{
    struct candidate recipe = *candidate;
    recipe.choice.variant = NULL;
    candidate_name(&recipe, name);
}

struct contest contest_create(const struct candidate *candidates, size_t count,
                              const struct device *device, uint64_t seed, bool is_exhaustive)
{
    struct draft draft = {
        .device = device, .demanding = must_have(json_object()), .uses = must_have(json_object())};
    char name[NAME_CAPACITY];
    name_contest(&candidates[0], name);
    draft.contest.name = pool_copy(&draft.contest.pool, name);

    for (size_t i = 0; i < count; ++i)
        add_entry(&draft, &candidates[i], true);
    for (size_t i = 0; candidates[0].problem.op->composite && i < count; ++i)
        add_own_tunings(&draft, candidates[i]);
    for (size_t i = 0; i < draft.contest.stake_count; ++i)
        study_start(&draft.contest.stakes[i]->study, seed, is_exhaustive);
    json_decref(draft.demanding);
    json_decref(draft.uses);
    return draft.contest;
}

void contest_free(struct contest *contest)
{
    for (size_t i = 0; i < contest->entry_count; ++i) {
        const struct entry *entry = &contest->entries[i];
        for (size_t j = 0; j < entry->host_count; ++j)
            plan_destroy(entry->hosts[j].plan);
        free(entry->hosts);
        plan_destroy(entry->plan);
    }
    for (size_t i = 0; i < contest->stake_count; ++i)
        study_free(&contest->stakes[i]->study);
    free(contest->entries);
    free(contest->stakes);
    pool_free(&contest->pool);
}

size_t contest_size(const struct contest *contest)
{
    size_t size = 0;
    for (size_t i = 0; i < contest->stake_count; ++i)
        if (has_choice(&contest->stakes[i]->study))
            size += contest->stakes[i]->study.tunings.count;
    return size;
}
