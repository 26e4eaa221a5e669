/* Two runs, candidate by candidate, and whether the second passes. */
#pragma once

#include "compare/verdict.h"
#include "results/runs.h"

/* What two rows must share for their times to be compared: names of columns, and their fields. */
enum { CONDITION_COUNT = 4 };
extern const char *const condition_names[CONDITION_COUNT + 1];
extern const size_t condition_fields[CONDITION_COUNT];

struct gate {
    double threshold; /* a fraction */
    unsigned fail_on; /* a bit for each verdict */
    unsigned allowed; /* a bit for each condition that may differ */
};

/* Something that is one thing in BASE and another in NEW. */
struct difference {
    const char *name, *base, *new;
};

enum { MOST_VERSIONS = 16, MOST_NOTICES = MOST_VERSIONS + CONDITION_COUNT + 16 };

struct comparison {
    struct gate gate;
    struct pool *pool;
    const struct stored_run *base, *new;

    struct matchup *matches; /* the gravest first, in an order that is not that of the files */
    size_t match_count;
    size_t repeated_rows; /* that were folded into another of their run */
    size_t counts[VERDICT_COUNT];
    size_t timed_count; /* of the matches with two times that can be compared */
    double mean_change; /* their geometric mean, as a fraction; NaN without any */

    struct difference conditions[CONDITION_COUNT]; /* without a name where the runs agree */
    bool conditions_conflict;                      /* one of them is not allowed */
    struct difference versions[MOST_VERSIONS];
    size_t version_count;
    const char
        *notices[MOST_NOTICES]; /* sentences, on all that may explain or weaken the verdicts */
    size_t notice_count;

    struct error conclusion; /* OK, WRONG, or BAD_ENVIRONMENT if the runs cannot be compared */
};

/* Compares the first of the results' runs with the second. All of it lives in their pool. */
struct comparison *compare_runs(struct results *results, struct gate gate);

static inline bool match_fails(const struct comparison *comparison, const struct matchup *match)
{
    return (verdicts_of(match) & comparison->gate.fail_on) != 0;
}

/* "passed", "failed" or "inconclusive". */
const char *conclusion_name(const struct comparison *comparison);

/* "2 slower, 61 same", of the verdicts whose bits are set. */
const char *count_verdicts(const struct comparison *comparison, unsigned verdicts);

/* The first and the last step of `compare_runs`. */
void match_rows(struct comparison *comparison, const struct results *results);
void gather_notices(struct comparison *comparison, const struct results *results);
