#include "compare/verdict.h"

#include <math.h>
#include <string.h>

const char *const verdict_names[VERDICT_COUNT + 1] = {
    [VERDICT_BROKEN] = "broken",   [VERDICT_MISSING] = "missing",
    [VERDICT_SLOWER] = "slower",   [VERDICT_LESS_ACCURATE] = "less_accurate",
    [VERDICT_LARGER] = "larger",   [VERDICT_UNCLEAR] = "unclear",
    [VERDICT_FASTER] = "faster",   [VERDICT_MORE_ACCURATE] = "more_accurate",
    [VERDICT_SMALLER] = "smaller", [VERDICT_NEW] = "new",
    [VERDICT_SAME] = "same",
};

/* Errors this close differ only by the order of fp32 sums, whatever their ratio. */
static const double ERROR_RESOLUTION = 1e-6;

/* Changes are judged as logarithms of ratios, so that swapping the runs only changes their sign.
 * The slack keeps rounding from pushing a change of exactly the threshold beyond it. */
static double log_limit(double threshold)
{
    return log1p(threshold) + 1e-12;
}

static double log_ratio(double to, double from)
{
    return to == from ? 0 : log(to) - log(from);
}

static struct change without_figures(enum verdict_kind verdict)
{
    return (struct change){verdict, NAN, NAN, NAN};
}

static bool has_interval(const struct row *row)
{
    return !isnan(row->time_low_us) && !isnan(row->time_high_us);
}

static double reach_below(const struct row *row)
{
    return fabs(log_ratio(fmax(row->time_low_us, 0), row->time_us));
}

static double reach_above(const struct row *row)
{
    return fabs(log_ratio(fmax(row->time_high_us, 0), row->time_us));
}

/* Two timings never agree in every digit, so this is one that both files hold. */
static bool is_one_measurement(const struct row *base, const struct row *new)
{
    if (base->time_us != new->time_us || has_interval(base) != has_interval(new))
        return false;
    return !has_interval(base) ||
           (base->time_low_us == new->time_low_us && base->time_high_us == new->time_high_us);
}

/* The two runs err independently, so the reaches of their intervals add in quadrature. */
static struct change judge_time(const struct row *base, const struct row *new, double limit)
{
    if (is_one_measurement(base, new))
        return (struct change){VERDICT_SAME, 0, 0, 0};
    const double change = log_ratio(new->time_us, base->time_us);
    if (!has_interval(base) || !has_interval(new))
        return (struct change){VERDICT_UNCLEAR, expm1(change), NAN, NAN};

    const double low = change - hypot(reach_below(new), reach_above(base));
    const double high = change + hypot(reach_above(new), reach_below(base));
    enum verdict_kind verdict = VERDICT_UNCLEAR;
    if (change > limit && low > 0)
        verdict = VERDICT_SLOWER;
    else if (change < -limit && high < 0)
        verdict = VERDICT_FASTER;
    else if (low >= -limit && high <= limit)
        verdict = VERDICT_SAME;
    return (struct change){verdict, expm1(change), expm1(low), expm1(high)};
}

/* A figure that is the same in every run of the same code, and so has no interval. */
struct exact_figure {
    size_t field;
    double resolution;
    enum verdict_kind higher, lower;
};

static struct change judge_figure(const struct matchup *match, struct exact_figure figure,
                                  double limit)
{
    const double base = row_figure(match->base, figure.field);
    const double new = row_figure(match->new, figure.field);
    if (isnan(base) && isnan(new))
        return without_figures(VERDICT_SAME);
    const double change = log_ratio(new, base);
    enum verdict_kind verdict = change > 0 ? figure.higher : figure.lower;
    if (isnan(change))
        verdict = VERDICT_UNCLEAR;
    else if (fabs(change) <= limit || fabs(new - base) <= figure.resolution)
        verdict = VERDICT_SAME;
    return (struct change){verdict, expm1(change), NAN, NAN};
}

static enum verdict_kind judge_statuses(const struct row *base, const struct row *new)
{
    if (!new)
        return VERDICT_MISSING;
    if (!base || row_is_ok(new))
        return VERDICT_NEW;
    const bool went_bad = row_is_bad(new) && !row_is_bad(base);
    return row_is_ok(base) || went_bad ? VERDICT_BROKEN : VERDICT_SAME;
}

static bool lost_verification(const struct matchup *match)
{
    return row_is_unverified(match->new) && !row_is_unverified(match->base);
}

void judge_match(struct matchup *match, double threshold)
{
    static const struct exact_figure error = {ROW(error), ERROR_RESOLUTION, VERDICT_LESS_ACCURATE,
                                              VERDICT_MORE_ACCURATE},
                                     memory = {ROW(peak_bytes), 0, VERDICT_LARGER, VERDICT_SMALLER};

    if (!has_time(match->base) || !has_time(match->new)) {
        match->time = without_figures(judge_statuses(match->base, match->new));
        match->error = match->memory = match->time;
        return;
    }
    const double limit = log_limit(threshold);
    match->time = judge_time(match->base, match->new, limit);
    match->error = judge_figure(match, error, limit);
    match->memory = judge_figure(match, memory, limit);
    if (lost_verification(match))
        match->time.verdict = match->error.verdict = match->memory.verdict = VERDICT_BROKEN;
}

void withhold_judgement(struct matchup *match)
{
    match->time = match->error = match->memory = without_figures(VERDICT_UNCLEAR);
}

unsigned verdicts_of(const struct matchup *match)
{
    const unsigned no_change = 1U << VERDICT_SAME | 1U << VERDICT_UNCLEAR;
    return 1U << match->time.verdict |
           ((1U << match->error.verdict | 1U << match->memory.verdict) & ~no_change);
}

static const char *status_note(struct pool *pool, const char *when, const struct row *row)
{
    return pool_format(pool, "%s %s%s%s", when, row->status, *row->message ? ": " : "",
                       row->message);
}

static const char *timed_note(const struct matchup *match)
{
    const struct row *base = match->base, *new = match->new;
    if (lost_verification(match))
        return "no longer verified";
    if (isnan(match->time.fraction))
        return "measured under other conditions";
    if (row_is_emulated(base) != row_is_emulated(new))
        return row_is_emulated(new) ? "now emulated" : "no longer emulated";
    if (isnan(match->time.low))
        return "no interval";
    if (match->error.verdict == VERDICT_UNCLEAR || match->memory.verdict == VERDICT_UNCLEAR)
        return "only one run has its error or memory";
    if (verdicts_of(match) != 1U << VERDICT_SAME && strcmp(base->tuning, new->tuning) != 0)
        return "another tuning";
    return "";
}

const char *match_note(struct pool *pool, const struct matchup *match)
{
    const struct row *base = match->base, *new = match->new;
    if (new && !row_is_ok(new)) {
        const bool unchanged = base && strcmp(base->status, new->status) == 0;
        return status_note(pool, unchanged ? "still" : "now", new);
    }
    if (base && !row_is_ok(base))
        return status_note(pool, "was", base);
    return base && new ? timed_note(match) : "";
}
