#include "compare/comparison.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/text.h"

const char *const condition_names[CONDITION_COUNT + 1] = {"device", "regime", "timer", "cache"};
const size_t condition_fields[CONDITION_COUNT] = {CONDITION_FIELDS};

/* Notes where the rows' conditions differ, and returns whether the gate allows all of that. */
static bool check_conditions(struct comparison *comparison, const struct row *base,
                             const struct row *new)
{
    bool allowed = true;
    for (int i = 0; i < CONDITION_COUNT; ++i) {
        const char *before = row_text(base, condition_fields[i]);
        const char *after = row_text(new, condition_fields[i]);
        const bool is_unknown = (!*before && !row_is_ok(base)) || (!*after && !row_is_ok(new));
        if (is_unknown || strcmp(before, after) == 0)
            continue;
        comparison->conditions[i] = (struct difference){
            condition_names[i], *before ? before : "unknown", *after ? after : "unknown"};
        allowed &= comparison->gate.allowed >> i & 1;
    }
    comparison->conditions_conflict |= !allowed;
    return allowed;
}

static void judge_matches(struct comparison *comparison)
{
    bool has_pair = false;
    const struct row *any_base = NULL, *any_new = NULL;
    for (size_t i = 0; i < comparison->match_count; ++i) {
        struct matchup *match = &comparison->matches[i];
        const bool is_pair = match->base && match->new;
        if (is_pair && !check_conditions(comparison, match->base, match->new))
            withhold_judgement(match);
        else
            judge_match(match, comparison->gate.threshold);
        has_pair |= is_pair;
        any_base = has_time(match->base) ? match->base : any_base;
        any_new = has_time(match->new) ? match->new : any_new;
    }
    /* A CPU and a GPU have no variant in common. */
    if (!has_pair && any_base && any_new)
        check_conditions(comparison, any_base, any_new);
}

static double size_of_change(const struct matchup *match)
{
    return isnan(match->time.fraction) ? 0 : fabs(match->time.fraction);
}

static int by_gravity(const void *first, const void *second)
{
    const struct matchup *a = first, *b = second;
    const int order = ffs((int)verdicts_of(a)) - ffs((int)verdicts_of(b));
    if (order != 0)
        return order;
    if (size_of_change(a) != size_of_change(b))
        return size_of_change(a) > size_of_change(b) ? -1 : 1;
    return strcmp(a->name, b->name);
}

static void count_matches(struct comparison *comparison)
{
    double logarithms = 0;
    for (size_t i = 0; i < comparison->match_count; ++i) {
        const struct matchup *match = &comparison->matches[i];
        const unsigned verdicts = verdicts_of(match);
        for (int verdict = 0; verdict < VERDICT_COUNT; ++verdict)
            comparison->counts[verdict] += verdicts >> verdict & 1;
        if (!isnan(match->time.fraction)) {
            ++comparison->timed_count;
            logarithms += log1p(match->time.fraction);
        }
    }
    comparison->mean_change = expm1(logarithms / (double)comparison->timed_count);
}

const char *count_verdicts(const struct comparison *comparison, unsigned verdicts)
{
    char text[512] = "";
    for (int verdict = 0; verdict < VERDICT_COUNT; ++verdict)
        if ((verdicts >> verdict & 1) && comparison->counts[verdict] > 0)
            text_append(text, sizeof text, "%s%zu %s", *text ? ", " : "",
                        comparison->counts[verdict], verdict_names[verdict]);
    return pool_copy(comparison->pool, text);
}

static bool check_comparable(const struct comparison *comparison, struct error *error)
{
    if (!comparison->conditions_conflict)
        return true;
    char differences[1024] = "", names[64] = "";
    for (int i = 0; i < CONDITION_COUNT; ++i) {
        const struct difference *condition = &comparison->conditions[i];
        if (!condition->name)
            continue;
        text_append(differences, sizeof differences, "the %s was %.100s and is %.100s; ",
                    condition->name, condition->base, condition->new);
        text_append(names, sizeof names, "%s%s", *names ? "," : "", condition->name);
    }
    return fail(error, BAD_ENVIRONMENT,
                "the runs cannot be compared: %s--allow %s compares them all the same", differences,
                names);
}

static bool check_verdicts(const struct comparison *comparison, struct error *error)
{
    const char *failures = count_verdicts(comparison, comparison->gate.fail_on);
    const bool lacks_rows = comparison->counts[VERDICT_MISSING] > 0;
    return !*failures ||
           fail(error, WRONG, "%s%s", failures,
                lacks_rows && run_is_incomplete(comparison->new) ? "; NEW is unfinished or cut off"
                                                                 : "");
}

/* An unclear row that cannot be slower by the threshold hides nothing, so a gain never counts. */
static bool check_clarity(const struct comparison *comparison, struct error *error)
{
    size_t doubtful = 0, without_interval = 0;
    for (size_t i = 0; i < comparison->match_count; ++i) {
        const struct change *time = &comparison->matches[i].time;
        if (time->verdict != VERDICT_UNCLEAR)
            continue;
        doubtful += !(time->high <= comparison->gate.threshold);
        without_interval += isnan(time->high) != 0;
    }
    if (comparison->timed_count == 0)
        return fail(error, BAD_ENVIRONMENT,
                    "the runs cannot be compared: no candidate has a time in both");
    return 2 * doubtful <= comparison->timed_count ||
           fail(error, BAD_ENVIRONMENT, "most times are unclear (%zu of %zu): %s", doubtful,
                comparison->timed_count,
                2 * without_interval > doubtful
                    ? "they lack time_low_us or time_high_us"
                    : "measure again on an idle device, or raise --threshold");
}

static void conclude(struct comparison *comparison)
{
    struct error *conclusion = &comparison->conclusion;
    if (check_comparable(comparison, conclusion) && check_verdicts(comparison, conclusion) &&
        check_clarity(comparison, conclusion))
        text_append(conclusion->message, sizeof conclusion->message, "%s",
                    count_verdicts(comparison, ~0U));
}

const char *conclusion_name(const struct comparison *comparison)
{
    const enum status status = comparison->conclusion.status;
    return status == OK ? "passed" : status == WRONG ? "failed" : "inconclusive";
}

struct comparison *compare_runs(struct results *results, struct gate gate)
{
    struct comparison *comparison = pool_allocate(&results->pool, 1, sizeof *comparison);
    *comparison = (struct comparison){
        .gate = gate, .pool = &results->pool, .base = &results->runs[0], .new = &results->runs[1]};
    match_rows(comparison, results);
    judge_matches(comparison);
    qsort(comparison->matches, comparison->match_count, sizeof(struct matchup), by_gravity);
    count_matches(comparison);
    conclude(comparison);
    gather_notices(comparison, results);
    return comparison;
}
