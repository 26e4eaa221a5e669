/* What `pick` makes of results: a pick for each case and recipe, and the best recipe of each case.
 */
#pragma once

#include <jansson.h>

#include "results/runs.h"
#include "results/standings.h"

/* Infinite where there is none. */
struct limits {
    double error, peak_bytes;
};

bool has_limits(const struct limits *limits);

/* Every row of a selection's standings is the first member of one of these. */
struct sourced_row {
    struct row row;
    const struct stored_run *source;
    const json_t *kernel; /* the definition, if the variant is a user's kernel */
};

static inline const struct sourced_row *origin_of(const struct row *row)
{
    return (const struct sourced_row *)row;
}

struct recipe_pick {
    const struct row *row;      /* any of the recipe's */
    struct standings standings; /* without a winner where no row can be picked */
};

struct case_picks {
    struct recipe_pick *recipes;
    size_t recipe_count;
    /* With limits: the picks that keep to them, ranked; or why none does. */
    struct standings best;
    const char *misfit;
};

struct selection {
    struct limits limits;

    struct case_picks *cases;
    size_t case_count, pick_count, misfit_count;
    struct group unverified, unknown; /* `ok` rows that were passed over */
    bool mixes_regimes; /* its training steps have another regime or cache than the rest */
};

/* Fills a selection that has its limits. It picks only verified rows of variants that
 * can be run again. Where some rows of a recipe keep to the limits, it picks among those. Fails
 * with BAD_ENVIRONMENT for rows that cannot be compared, or are of a card that posed. */
bool select_picks(struct selection *selection, struct results *results, struct error *error);

/* The picks file. Returns a new object; there must be a pick. */
json_t *selection_to_json(const struct selection *selection);
