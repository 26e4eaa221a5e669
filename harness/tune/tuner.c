#include "tune/tuner.h"

#include "core/system.h"
#include "tune/foundry.h"

enum {
    MOST_CHALLENGERS = 3,
    LEAST_TO_SETTLE = 200, /* trials, which are cheap once a study's kernels are compiled */
    LEAST_BATCHES = 4,     /* for each study under a limit on trials, so that the model has a say */
};

/* A smaller lead is noise, and would have the leader change for nothing. */
static const double LEAST_LEAD = 0.002;
/* How far behind its leader a finalist may be. */
static const double FINALIST_MARGIN = 0.03;
/* What the search gets of a budget that the finals alone would use up. */
static const double LEAST_SEARCH_SHARE = 1.0 / 3;
/* A trial that takes this long, and so many times the leader's launch, is as good as hung. */
static const double TRIAL_TIMEOUT_SECONDS = 10, TRIAL_TIMEOUT_LAUNCHES = 20;

void tuner_enter(struct tuner *tuner, struct contest *contest, double since)
{
    const struct spending spent = ledger_spending(tuner->ledger, contest->name);
    tuner->contest = contest;
    tuner->started = since - spent.seconds;
    tuner->trials = spent.trials;
    for (size_t i = 0; i < contest->stake_count; ++i) {
        struct stake *stake = contest->stakes[i];
        stake->is_ours = ledger_restore(tuner->ledger, contest->name, &stake->study);
    }
}

double tuner_spent_seconds(const struct tuner *tuner)
{
    return monotonic_seconds() - tuner->started;
}

/* The trials of a batch that go to the worker. */
struct heat {
    struct candidate candidates[MAX_BATCH];
    struct trial *trials[MAX_BATCH];
    size_t count;
};

static bool note_outcome(void *context, const struct candidate *candidate,
                         const struct outcome *outcome, struct error *error)
{
    (void)error;
    struct heat *heat = context;
    struct trial *trial = heat->trials[candidate - heat->candidates];
    trial->result = outcome->result;
    trial->time_us = outcome->time_us;
    trial->sample_count = outcome->sample_count;
    return true;
}

static struct candidate candidate_at(const struct study *study, size_t point, struct pool *pool)
{
    struct candidate candidate = study->within;
    const struct choice *choice = &study->tunings.each[point].choice;
    if (!study->part) {
        candidate.choice = *choice;
        return candidate;
    }
    char pairs[TUNING_CAPACITY] = "";
    struct error cannot_be;
    tuning_add(pairs, study->part, choice, &cannot_be);
    candidate.parts = pool_copy(pool, pairs);
    return candidate;
}

static bool time_batch(const struct tuner *tuner, struct batch *batch, struct error *error)
{
    const struct study *study = batch->study;
    struct pool pool = {0};
    struct heat heat = {0};
    for (struct trial *trial = batch->trials; trial < batch->trials + batch->count; ++trial) {
        if (trial->result.status != OK)
            continue;
        heat.candidates[heat.count] = candidate_at(study, trial->point, &pool);
        heat.trials[heat.count++] = trial;
    }
    const double leader_us = study->leader == NO_POINT ? 0 : study->points[study->leader].score_us;
    const double timeout = TRIAL_TIMEOUT_SECONDS + TRIAL_TIMEOUT_LAUNCHES * leader_us * 1e-6;
    const struct assignment assignment = {
        .candidates = heat.candidates,
        .count = heat.count,
        .purpose = batch->is_challenge ? FOR_CHALLENGES : FOR_TRIALS,
        .part = study->part ? study->part->path : NULL,
        .most_timeout = batch->is_challenge ? 0 : timeout,
        .report = note_outcome,
        .context = &heat,
    };
    const bool ok = supervisor_measure(tuner->supervisor, &assignment, error);
    pool_free(&pool);
    return ok;
}

static bool run_batch(struct tuner *tuner, struct batch *batch, struct error *error)
{
    struct study *study = batch->study;
    if (!batch->is_challenge)
        tuner->trials += batch->count;
    if (study->leader != NO_POINT)
        batch_add(batch, study->leader);
    if (!time_batch(tuner, batch, error))
        return false;
    const struct spending spent = {tuner_spent_seconds(tuner), tuner->trials};
    if (!ledger_add(tuner->ledger, tuner->contest->name, spent, batch, error))
        return false;
    study_learn(study, batch);
    tuner->observe(tuner->context, tuner, batch);
    return true;
}

/* The points among the best `most` whose scores are at most `ratio` times the leader's. */
static size_t find_best(const struct study *study, size_t most, double ratio, size_t *points)
{
    size_t count = study_rank(study, points, most);
    while (count > 0 && study->leader != NO_POINT &&
           study->points[points[count - 1]].score_us >
               ratio * study->points[study->leader].score_us)
        --count;
    return count;
}

/* Challenges those points until they are all confirmed. Once the budget is spent it stops, but only
 * after one challenge and with a leader, so that no search is in vain. */
static bool confirm_best(struct tuner *tuner, struct study *study, size_t most, double ratio,
                         struct error *error)
{
    do {
        struct batch batch = {.study = study, .is_challenge = true};
        size_t best[MAX_BATCH];
        const size_t count = find_best(study, most, ratio, best);
        for (size_t i = 0; i < count; ++i)
            if (!study->points[best[i]].is_confirmed)
                batch_add(&batch, best[i]);
        if (batch.count == 0)
            return true;
        if (!run_batch(tuner, &batch, error))
            return false;
    } while (study->leader == NO_POINT || tuner_spent_seconds(tuner) < tuner->budget.seconds);
    return true;
}

static bool is_searched(const struct stake *stake)
{
    return stake->is_ours && has_choice(&stake->study);
}

static int64_t count_searched(const struct contest *contest)
{
    int64_t count = 0;
    for (size_t i = 0; i < contest->stake_count; ++i)
        count += is_searched(contest->stakes[i]);
    return count;
}

/* A part's share follows its share of the time. The variants of a whole op share alike. */
static double weight_of(const struct stake *stake)
{
    const double measured_seconds = study_default_us(&stake->study) * 1e-6;
    if (stake->uses == 0)
        return 1;
    return stake->uses * (isnan(measured_seconds) ? stake->expected_seconds : measured_seconds);
}

static bool is_finished(const struct tuner *tuner, const struct study *study)
{
    return study->proposed >= study->tunings.count ||
           (!tuner->budget.is_exhaustive && study->proposed >= LEAST_TO_SETTLE &&
            search_is_settled(study->search));
}

/* The study that is furthest behind its share, or NULL when all are done. */
static struct study *neediest(const struct tuner *tuner)
{
    struct study *chosen = NULL;
    double least = INFINITY;
    for (size_t i = 0; i < tuner->contest->stake_count; ++i) {
        struct stake *stake = tuner->contest->stakes[i];
        struct study *study = &stake->study;
        const double served = ((double)study->proposed + 1) / weight_of(stake);
        if (is_searched(stake) && served < least && !is_finished(tuner, study)) {
            chosen = study;
            least = served;
        }
    }
    return chosen;
}

/* Has the foundry start on a batch, unless there is none to be had. */
static bool order_batch(const struct tuner *tuner, int pending, struct foundry *foundry)
{
    const int64_t limit = tuner->budget.trials, left = limit - tuner->trials - pending;
    struct batch *batch = &foundry->batch;
    *batch = (struct batch){.study = left > 0 ? neediest(tuner) : NULL};
    if (!batch->study)
        return false;

    const int64_t even = limit / (LEAST_BATCHES * larger(1, count_searched(tuner->contest)));
    const int64_t size = smaller(smaller(larger(even, 2), MAX_BATCH - 1), left);
    struct study *study = batch->study;
    for (; batch->count < size && study->proposed < study->tunings.count; ++study->proposed)
        batch_add(batch, search_propose(study->search));
    foundry_start(foundry);
    return true;
}

static bool run_trials(struct tuner *tuner, double deadline, struct error *error)
{
    struct foundry foundry = {.device = tuner_device(tuner)};
    double last_ready = tuner_spent_seconds(tuner);
    bool ok = true, is_ordered = (tuner->trials == 0 || last_ready < deadline) &&
                                 order_batch(tuner, 0, &foundry);
    while (ok && is_ordered) {
        foundry_finish(&foundry);
        struct batch batch = foundry.batch;
        const double ready = tuner_spent_seconds(tuner), lap = ready - last_ready;
        last_ready = ready;

        is_ordered = ready + lap < deadline && order_batch(tuner, batch.count, &foundry);
        ok = run_batch(tuner, &batch, error) &&
             confirm_best(tuner, batch.study, MOST_CHALLENGERS, 1 - LEAST_LEAD, error);
        /* What this batch found may have unsettled a search. */
        if (ok && !is_ordered && tuner_spent_seconds(tuner) + lap < deadline)
            is_ordered = order_batch(tuner, 0, &foundry);
    }
    foundry_finish(&foundry);
    return ok;
}

/* Many variants or swept tunings have fewer finalists each, and so have long sustained rows. */
static size_t finalists_each(const struct tuner *tuner)
{
    const int64_t all = tuner->settings->regime == REGIME_SUSTAINED ? 2 : 2 * MOST_FINALISTS;
    int64_t studies = 0;
    for (size_t i = 0; i < tuner->contest->stake_count; ++i)
        studies += has_choice(&tuner->contest->stakes[i]->study);
    return (size_t)smaller(larger(all / larger(studies, 1), 1), MOST_FINALISTS);
}

bool tuner_search(struct tuner *tuner, double reserve, struct error *error)
{
    const double seconds = tuner->budget.seconds;
    if (!run_trials(tuner, fmax(seconds - reserve, LEAST_SEARCH_SHARE * seconds), error))
        return false;
    for (size_t i = 0; i < tuner->contest->stake_count; ++i) {
        struct study *study = &tuner->contest->stakes[i]->study;
        const bool is_part = tuner->contest->stakes[i]->uses > 0;
        if (is_searched(tuner->contest->stakes[i]) &&
            !confirm_best(tuner, study, is_part ? 1 : finalists_each(tuner),
                          is_part ? 1 - LEAST_LEAD : 1 + FINALIST_MARGIN, error))
            return false;
    }
    return true;
}

size_t tuner_shortlist(const struct tuner *tuner, const struct study *study,
                       size_t points[MOST_FINALISTS])
{
    size_t best[MAX_BATCH], count = 0;
    const size_t ranked = find_best(study, MAX_BATCH, 1 + FINALIST_MARGIN, best);
    if (study->leader != NO_POINT)
        points[count++] = study->leader;
    for (size_t i = 0; i < ranked && count < finalists_each(tuner); ++i)
        if (best[i] != study->leader && study->points[best[i]].is_confirmed)
            points[count++] = best[i];
    return count;
}
