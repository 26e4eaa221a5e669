/* What the HTML report shows, apart from how: the runs in their order, and each benchmark's rows.
 */
#pragma once

#include "results/runs.h"

/* Every row of a page is the first member of one of these. */
struct page_row {
    struct row row;
    const char *variant_label, *recipe_label; /* empty until the row's block fills them in */
    size_t run;                               /* among the page's */
};

struct page {
    struct pool *pool;

    /* By their start if all have one, and otherwise as they were given. */
    const struct stored_run **runs;
    size_t run_count;

    struct page_row *entries;
    struct group rows;       /* those of the entries, run after run */
    struct group latest;     /* all but those that a later run has again */
    struct groups histories; /* the rows of each benchmark that several runs have */
};

/* The latest rows' speed-ups are over the latest bf16 rows, and the others' over their own run's.
 */
struct page page_create(struct pool *pool, const struct results *results);

static inline struct page_row *page_row_of(struct row *row)
{
    return (struct page_row *)row;
}

/* As one JSON object, which html/data.js reads. */
void write_page_data(const struct page *page, FILE *stream);
