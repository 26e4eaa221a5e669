#include "tune/finals.h"

#include <stdlib.h>

#include "core/system.h"
#include "measure/entrant.h"
#include "measure/messages.h"
#include "measure/protocol.h"

enum { LEAST_CONTENDERS = 2, MOST_CONTENDERS = 3 };

/* How far behind in bursts a kernel may be and still have a chance under lasting load. */
static const double CONTENDER_MARGIN = 0.05;
/* What is set aside of a budget for that, at most. */
static const double MOST_SUSTAINED_SHARE = 0.3;

/* What timing one contender sustained takes, or zero where none is to be. */
static double endurance_seconds(const struct tuner *tuner)
{
    const struct protocol *protocol = endurance_protocol(tuner_device(tuner));
    if (!protocol || tuner->settings->regime == REGIME_SUSTAINED)
        return 0;
    for (size_t i = 0; i < tuner->contest->entry_count; ++i)
        if (tuner->contest->entries[i].plan)
            return timing_seconds(protocol, tuner->contest->entries[i].plan);
    return 0;
}

static int contenders_within(double seconds, double each)
{
    const int count = each > 0 ? (int)fmax(0, fmin(seconds / each, MOST_CONTENDERS)) : 0;
    return count < LEAST_CONTENDERS ? 0 : count;
}

double finals_seconds(const struct tuner *tuner)
{
    double seconds = 0;
    for (size_t i = 0; i < tuner->contest->entry_count; ++i) {
        const struct entry *entry = &tuner->contest->entries[i];
        if (!entry->plan)
            continue;
        /* A finalist of a whole op is challenged first, which takes about as long as its row. */
        const int searched =
            !entry->whole ? 1 : has_choice(&entry->whole->study) * 2 * MOST_FINALISTS;
        seconds += (entry->is_swept + searched) * estimate_seconds(entry->plan, tuner->settings);
    }
    const double each = endurance_seconds(tuner);
    return seconds + each * contenders_within(MOST_SUSTAINED_SHARE * tuner->budget.seconds, each);
}

static void enter(struct finals *finals, const struct candidate *candidate)
{
    char name[NAME_CAPACITY], other[NAME_CAPACITY];
    candidate_name(candidate, name);
    for (size_t i = 0; i < finals->count; ++i) {
        candidate_name(&finals->each[i].candidate, other);
        if (strcmp(name, other) == 0)
            return;
    }
    finals->each = must_have(grow_array(finals->each, finals->count, sizeof *finals->each));
    finals->each[finals->count++].candidate = *candidate;
}

static void enter_shortlist(struct finals *finals, const struct tuner *tuner,
                            const struct entry *entry)
{
    const struct study *study = &entry->whole->study;
    size_t points[MOST_FINALISTS];
    const size_t count = tuner_shortlist(tuner, study, points);
    for (size_t i = 0; i < count; ++i) {
        const struct listed_tuning *listed = &study->tunings.each[points[i]];
        struct candidate candidate = entry->candidate;
        candidate.choice = listed->choice;
        if (!listed->is_default)
            enter(finals, &candidate);
    }
}

static const struct stake *stake_of(const struct entry *entry, const struct part *part)
{
    for (size_t i = 0; i < entry->use_count; ++i)
        if (entry->uses[i].part == part)
            return entry->uses[i].stake;
    return NULL;
}

/* A part needs no pairs where it keeps its default or follows its twin. */
static bool add_leader(char pairs[TUNING_CAPACITY], const struct entry *entry,
                       const struct use *use, struct error *error)
{
    const struct study *study = &use->stake->study;
    const struct part *twin = part_twin(entry->plan, use->part);
    const size_t point = study->leader == NO_POINT ? 0 : study->leader;
    if (study->tunings.count == 0 ||
        (twin == use->part ? point == 0 : stake_of(entry, twin) == use->stake))
        return true;
    return tuning_add(pairs, use->part, &study->tunings.each[point].choice, error);
}

static bool has_same_part(const struct plan *plan, const struct part *part)
{
    for (int i = 0; plan && i < plan->part_count; ++i)
        if (strcmp(plan->parts[i]->path, part->path) == 0)
            return same_problem(&plan->parts[i]->problem, &part->problem);
    return false;
}

static struct plan *plan_guest(const struct entry *host, const struct choice *choice)
{
    return plan_create(&host->guest->problem, choice, &host->plan->device, NULL,
                       &(struct error){0});
}

static int64_t workspace_of(const struct entry *host, const struct choice *choice)
{
    struct plan *plan = plan_guest(host, choice);
    const int64_t bytes = plan ? plan_footprint(plan).workspace : INT64_MAX / 2;
    plan_destroy(plan);
    return bytes;
}

/* NULL to keep the default, as it must where the step has no room for the leader's scratch. */
static const struct choice *own_leader(const struct entry *host, int64_t spare_bytes)
{
    const struct study *own = &host->whole->study;
    if (own->leader == NO_POINT || own->leader == 0)
        return NULL;
    const struct choice *leader = &own->tunings.each[own->leader].choice;
    const int64_t growth = workspace_of(host, leader) - workspace_of(host, &host->candidate.choice);
    return growth <= spare_bytes ? leader : NULL;
}

/* The host's own leader decides which of its parts there still are. */
static bool add_host_leaders(char pairs[TUNING_CAPACITY], const struct entry *host,
                             int64_t spare_bytes, struct error *error)
{
    const struct choice *leader = own_leader(host, spare_bytes);
    struct plan *plan = plan_guest(host, leader ? leader : &host->candidate.choice);
    char inner[TUNING_CAPACITY] = "";
    bool ok = !leader || tuning_add(pairs, host->guest, leader, error);
    for (size_t i = 0; ok && i < host->use_count; ++i)
        ok = !has_same_part(plan, host->uses[i].part) ||
             add_leader(inner, host, &host->uses[i], error);
    plan_destroy(plan);
    return ok && tuning_add_under(pairs, host->guest->path, inner, error);
}

static int64_t spare_bytes_of(const struct plan *plan, bool verifying)
{
    const int64_t needed = plan_footprint(plan).peak + bytes_beside(plan, verifying);
    return larger(usable_bytes(&plan->device) - needed, 0);
}

static bool enter_composite(struct finals *finals, const struct entry *entry, bool verifying,
                            struct error *error)
{
    char pairs[TUNING_CAPACITY] = "";
    for (size_t i = 0; i < entry->use_count; ++i)
        if (!add_leader(pairs, entry, &entry->uses[i], error))
            return false;
    const int64_t spare_bytes = entry->host_count ? spare_bytes_of(entry->plan, verifying) : 0;
    for (size_t i = 0; i < entry->host_count; ++i)
        if (!add_host_leaders(pairs, &entry->hosts[i], spare_bytes, error))
            return false;
    struct candidate candidate = entry->candidate;
    candidate.parts = pool_copy(&finals->pool, pairs);
    enter(finals, &candidate);
    return true;
}

/* Finalists on their way through the worker. */
struct heat {
    enum purpose purpose;
    struct candidate *candidates;
    struct finalist **finalists;
    size_t count;
};

static struct heat heat_for(enum purpose purpose, struct finals *finals)
{
    return (struct heat){
        .purpose = purpose,
        .candidates = pool_allocate(&finals->pool, finals->count, sizeof(struct candidate)),
        .finalists = pool_allocate(&finals->pool, finals->count, sizeof(struct finalist *)),
    };
}

/* A contender runs under the tuning of its row, in which a library's algorithms are settled. */
static void add_to_heat(struct heat *heat, struct finalist *finalist)
{
    heat->candidates[heat->count] = finalist->candidate;
    if (heat->purpose == FOR_ENDURANCE)
        heat->candidates[heat->count].parts = finalist->outcome.tuning;
    heat->finalists[heat->count++] = finalist;
}

/* One that faults only under lasting load has failed all the same. */
static bool note_outcome(void *context, const struct candidate *candidate,
                         const struct outcome *outcome, struct error *error)
{
    (void)error;
    const struct heat *heat = context;
    struct outcome *row = &heat->finalists[candidate - heat->candidates]->outcome;
    if (heat->purpose == FOR_ROWS || ends_worker(outcome->result.status)) {
        *row = *outcome;
        return true;
    }
    row->sustained_us = outcome->time_us;
    row->sustained_low_us = outcome->time_low_us;
    row->sustained_high_us = outcome->time_high_us;
    return true;
}

static bool run_heat(struct heat *heat, const struct tuner *tuner, struct error *error)
{
    const struct assignment assignment = {
        .candidates = heat->candidates,
        .count = heat->count,
        .purpose = heat->purpose,
        .dump_folder = heat->purpose == FOR_ROWS ? tuner->dump_folder : NULL,
        .report = note_outcome,
        .context = heat,
    };
    return supervisor_measure(tuner->supervisor, &assignment, error);
}

/* Whether the heat has the finalist's variant or, `exactly`, its very code. */
static bool has_like(const struct heat *heat, const struct finalist *finalist, bool exactly)
{
    for (size_t i = 0; i < heat->count; ++i)
        if (heat->candidates[i].choice.variant == finalist->candidate.choice.variant &&
            (!exactly || strcmp(heat->finalists[i]->outcome.tuning, finalist->outcome.tuning) == 0))
            return true;
    return false;
}

static struct finalist *fastest_unlike(const struct finals *finals, const struct heat *heat,
                                       bool exactly)
{
    double bar =
        heat->count ? heat->finalists[0]->outcome.time_us * (1 + CONTENDER_MARGIN) : INFINITY;
    struct finalist *fastest = NULL;
    for (struct finalist *each = finals->each; each < finals->each + finals->count; ++each) {
        if (each->outcome.time_us < bar && !has_like(heat, each, exactly)) {
            fastest = each;
            bar = each->outcome.time_us;
        }
    }
    return fastest;
}

/* Variants differ in power more than their tunings do, so the best of each has the first claim. */
static bool time_contenders(struct finals *finals, const struct tuner *tuner, struct error *error)
{
    struct heat heat = heat_for(FOR_ENDURANCE, finals);
    for (int exactly = false; exactly <= true; ++exactly)
        for (struct finalist *next;
             heat.count < MOST_CONTENDERS && (next = fastest_unlike(finals, &heat, exactly));)
            add_to_heat(&heat, next);

    const double each = endurance_seconds(tuner);
    if (each == 0 || heat.count < LEAST_CONTENDERS)
        return true;
    const double left = tuner->budget.seconds - tuner_spent_seconds(tuner);
    heat.count = (size_t)smaller((int64_t)heat.count, contenders_within(left + each / 2, each));
    finals->lacked_time = heat.count == 0;
    return run_heat(&heat, tuner, error);
}

bool finals_hold(struct finals *finals, const struct tuner *tuner, struct error *error)
{
    *finals = (struct finals){0};
    const struct entry *entries = tuner->contest->entries;
    const struct entry *end = entries + tuner->contest->entry_count;
    for (const struct entry *entry = entries; entry < end && entry->is_swept; ++entry)
        enter(finals, &entry->candidate);
    for (const struct entry *entry = entries; entry < end; ++entry) {
        if (entry->whole)
            enter_shortlist(finals, tuner, entry);
        else if (!enter_composite(finals, entry, tuner->settings->verify, error))
            return false;
    }

    struct heat heat = heat_for(FOR_ROWS, finals);
    for (size_t i = 0; i < finals->count; ++i)
        add_to_heat(&heat, &finals->each[i]);
    return run_heat(&heat, tuner, error) && time_contenders(finals, tuner, error);
}

void finals_free(struct finals *finals)
{
    free(finals->each);
    pool_free(&finals->pool);
}
