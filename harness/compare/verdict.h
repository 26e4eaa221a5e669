/* The verdict on one candidate, from its row in each of two runs. */
#pragma once

#include "results/row.h"

/* The gravest first. Time, error and memory each have their own words for worse and for better. */
enum verdict_kind {
    VERDICT_BROKEN,
    VERDICT_MISSING,
    VERDICT_SLOWER,
    VERDICT_LESS_ACCURATE,
    VERDICT_LARGER,
    VERDICT_UNCLEAR,
    VERDICT_FASTER,
    VERDICT_MORE_ACCURATE,
    VERDICT_SMALLER,
    VERDICT_NEW,
    VERDICT_SAME,
    VERDICT_COUNT,
};

/* Ends with NULL. */
extern const char *const verdict_names[VERDICT_COUNT + 1];

struct change {
    enum verdict_kind verdict;
    double fraction;  /* NEW / BASE - 1, or NaN */
    double low, high; /* its 95% interval, which only a time has */
};

struct matchup {
    const char *name;             /* no other match has it */
    const struct row *base, *new; /* NULL where that run has none */
    struct change time, error, memory;
};

/* Sets the three changes. The threshold is a fraction. */
void judge_match(struct matchup *match, double threshold);

/* For rows that were measured under different conditions, whose figures say nothing. */
void withhold_judgement(struct matchup *match);

/* Bit V is set for the time's verdict V, and for an error or a memory that is worse or better. */
unsigned verdicts_of(const struct matchup *match);

static inline bool has_time(const struct row *row)
{
    return row && row_is_ok(row);
}

/* What the figures do not show, such as why a row is broken; or an empty string. */
const char *match_note(struct pool *pool, const struct matchup *match);
