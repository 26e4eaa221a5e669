/* What the op's reference found out about each case. */
#include <math.h>
#include <string.h>

#include "core/portable.h"
#include "core/text.h"
#include "report/block.h"

enum { MOST_VALUES_SHOWN = 6 };

struct range {
    int count;
    double least, most;
};

/* Of numbers between commas and slashes. Anything else gives a range without values. */
static struct range range_of(char *list)
{
    struct range range = {.least = INFINITY, .most = -INFINITY};
    char *rest;
    for (char *word = strtok_r(list, ",/", &rest); word; word = strtok_r(NULL, ",/", &rest)) {
        double value;
        if (!parse_real(word, &value))
            return (struct range){0};
        range = (struct range){range.count + 1, fmin(range.least, value), fmax(range.most, value)};
    }
    return range;
}

static const char *values_cell(struct pool *pool, const struct pair *figure)
{
    const char *list = pool_format(pool, "%.*s", figure->value_length, figure->value);
    const struct range range = range_of(pool_copy(pool, list));
    if (range.count <= MOST_VALUES_SHOWN)
        return list;
    return pool_format(pool, "%d values, %g to %g", range.count, range.least, range.most);
}

static const struct row *row_with_figures(struct group rows)
{
    for (size_t i = 0; i < rows.count; ++i)
        if (*rows.rows[i]->figures)
            return rows.rows[i];
    return NULL;
}

void write_figures(const struct block *block, FILE *stream)
{
    const struct survey survey = survey_keys(block->pool, block->rows, ROW(figures));
    const size_t count = (size_t)smaller((int64_t)survey.count, MAX_GRID_COLUMNS - 1);
    if (count == 0)
        return;

    struct grid grid = {.pool = block->pool, .indent = 2};
    grid_left(&grid, "case");
    for (size_t i = 0; i < count; ++i) {
        const struct pair *name = &survey.keys[i].first;
        grid_left(&grid, pool_format(block->pool, "%.*s", name->key_length, name->key));
    }
    for (size_t at = 0; at < block->cases.count; ++at) {
        const struct row *row = row_with_figures(block->cases.each[at]);
        if (!row)
            continue;
        grid_text(&grid, case_label(block, row));
        for (size_t i = 0; i < count; ++i) {
            struct pair figure;
            const bool found = find_pair(row->figures, &survey.keys[i].first, &figure);
            grid_text(&grid, found ? values_cell(block->pool, &figure) : "");
        }
    }
    write_block_grid(block, &grid, stream);
}
