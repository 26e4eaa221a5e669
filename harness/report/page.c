#include "report/page.h"

#include <stdlib.h>
#include <string.h>

static int by_start(const void *first, const void *second)
{
    const struct stored_run *a = *(const struct stored_run *const *)first;
    const struct stored_run *b = *(const struct stored_run *const *)second;
    const int order = strcmp(run_started(a), run_started(b));
    return order ? order : (a > b) - (a < b);
}

static void order_runs(struct page *page, const struct results *results)
{
    bool all_have_a_start = true;
    page->run_count = results->run_count;
    page->runs = pool_allocate(page->pool, page->run_count, sizeof(struct stored_run *));
    for (size_t i = 0; i < page->run_count; ++i) {
        page->runs[i] = &results->runs[i];
        all_have_a_start &= run_started(page->runs[i]) != NULL;
    }
    if (all_have_a_start)
        qsort(page->runs, page->run_count, sizeof(struct stored_run *), by_start);
}

static void refill_speedups(struct group rows)
{
    fill_speedups(&(struct results){.rows = rows.rows, .count = rows.count});
}

static void add_run(struct page *page, size_t run, struct group rows)
{
    const struct group copies = {page->rows.rows + page->rows.count, rows.count};
    for (size_t i = 0; i < rows.count; ++i) {
        struct page_row *entry = &page->entries[page->rows.count++];
        *entry = (struct page_row){*rows.rows[i], "", "", run};
        copies.rows[i] = &entry->row;
    }
    if (page->run_count > 1)
        refill_speedups(copies);
}

static void find_latest(struct page *page)
{
    const struct groups benchmarks = GROUP_BY(page->pool, page->rows, ROW(name), CONDITION_FIELDS);
    page->latest =
        (struct group){pool_allocate(page->pool, page->rows.count, sizeof(struct row *)), 0};
    page->histories.each = pool_allocate(page->pool, benchmarks.count, sizeof(struct group));
    for (size_t i = 0; i < benchmarks.count; ++i) {
        const struct group rows = benchmarks.each[i];
        const size_t last_run = page_row_of(rows.rows[rows.count - 1])->run;
        for (size_t j = 0; j < rows.count; ++j)
            if (page_row_of(rows.rows[j])->run == last_run)
                page->latest.rows[page->latest.count++] = rows.rows[j];
        if (page_row_of(rows.rows[0])->run != last_run)
            page->histories.each[page->histories.count++] = rows;
    }
    refill_speedups(page->latest);
}

struct page page_create(struct pool *pool, const struct results *results)
{
    struct page page = {
        .pool = pool,
        .entries = pool_allocate(pool, results->count, sizeof *page.entries),
        .rows.rows = pool_allocate(pool, results->count, sizeof(struct row *)),
    };
    order_runs(&page, results);
    for (size_t i = 0; i < page.run_count; ++i)
        add_run(&page, i, rows_of_run(results, page.runs[i]));
    page.latest = page.rows;
    if (page.run_count > 1)
        find_latest(&page);
    return page;
}
