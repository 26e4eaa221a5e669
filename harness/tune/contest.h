/* A contest is the tuning of one case and recipe: the sweep's candidates for it, and the studies
 * that they need. It is drawn up from plans alone. */
#pragma once

#include "tune/study.h"

/* A study, with what decides its share of the budget. */
struct stake {
    struct study study;
    int uses;         /* how many timed parts of a plan it tunes, at most; 0 for a whole op */
    const char *path; /* of the first of them */
    double expected_seconds; /* of one launch, until there is a measurement */
    bool is_ours;            /* false once another case or recipe has paid for it */
};

/* A timed part of a composite, and the study that tunes it. */
struct use {
    const struct part *part;
    struct stake *stake;
};

/* A candidate of the sweep. A composite has a further entry for each tuning of its own keys, since
 * these decide which parts there are.
 *
 * A training step is too large to run for a trial. It has no uses of its own, but a host for each
 * distinct outermost part that is timed: an entry in which that part is the whole op. */
struct entry {
    struct candidate candidate;
    bool is_swept;
    struct plan *plan;   /* NULL where it cannot be planned */
    struct stake *whole; /* NULL for a composite, unless it is a host */
    struct use *uses;
    size_t use_count;

    struct entry *hosts;
    size_t host_count;
    const struct part *guest; /* of a host: the step's part that it stands for */
};

struct contest {
    const char *name;
    struct entry *entries; /* the swept ones in the order given */
    struct stake **stakes;
    size_t entry_count, stake_count;
    struct pool pool;
};

/* That of the contest which the candidate is in. */
void name_contest(const struct candidate *candidate, char name[NAME_CAPACITY]);

/* The candidates must have the same case and recipe. */
struct contest contest_create(const struct candidate *candidates, size_t count,
                              const struct device *device, uint64_t seed, bool is_exhaustive);
void contest_free(struct contest *contest);

/* Whether there is anything to choose between. */
static inline bool has_choice(const struct study *study)
{
    return study->tunings.count > 1 ||
           (study->tunings.count == 1 && !study->tunings.each[0].is_default);
}

/* The tunings of all the studies that have a choice. */
size_t contest_size(const struct contest *contest);
