/* What each swept recipe changes in time, memory and error. */
#include <math.h>

#include "core/text.h"
#include "report/block.h"

/* A name holds the keys that are not at their defaults. */
static int keys_off_default(const struct row *row)
{
    int count = 0;
    struct pair key, named;
    for (const char *recipe = row->recipe; next_pair(&recipe, &key);)
        count += find_pair(row->name, &key, &named);
    return count;
}

/* The fastest row of the recipe nearest to the default one, or NULL if no recipe has a time. */
static const struct row *find_baseline(struct groups recipes)
{
    const struct row *baseline = NULL;
    for (size_t i = 0; i < recipes.count; ++i) {
        const struct row *row = fastest_row(recipes.each[i], NULL);
        if (row && (!baseline || keys_off_default(row) < keys_off_default(baseline)))
            baseline = row;
    }
    return baseline;
}

static void add_change(struct grid *grid, const struct row *row, const struct row *baseline,
                       size_t field)
{
    const double percent = 100 * (row_figure(row, field) / row_figure(baseline, field) - 1);
    if (row == baseline || !row_is_ok(row) || !isfinite(percent))
        grid_text(grid, "");
    else
        grid_format(grid, "%+.1f%%", percent);
}

static void add_bytes(struct grid *grid, double bytes)
{
    char text[BYTES_CAPACITY];
    grid_format(grid, "%s", bytes > 0 && bytes < 0x1p63 ? format_bytes((int64_t)bytes, text) : "");
}

static void add_recipe(struct grid *grid, const struct block *block, const struct row *row,
                       const struct row *baseline, const char *label)
{
    grid_text(grid, label);
    grid_text(grid, row == baseline ? row->precision : "");
    const char *recipe = recipe_label(block, row);
    grid_text(grid, *recipe ? recipe : "default");
    grid_text(grid, time_cell(block, row));
    add_change(grid, row, baseline, ROW(time_us));
    grid_text(grid, block->shows_rates ? rate_cell(block, row) : "");
    add_bytes(grid, row->peak_bytes);
    add_change(grid, row, baseline, ROW(peak_bytes));
    add_bytes(grid, row->saved_bytes);
    add_change(grid, row, baseline, ROW(saved_bytes));
    grid_text(grid, row_is_ok(row) ? error_cell(block, row->error) : "");
    add_change(grid, row, baseline, ROW(error));
}

/* Leaves out the variants that have one recipe, as a peer does, unless all are such. The change
 * from one of those would be that of the variant as much as of the recipe. */
static struct group with_swept_recipes(struct pool *pool, struct group rows)
{
    struct group kept = {pool_allocate(pool, rows.count, sizeof(struct row *)), 0};
    const struct groups variants = GROUP_BY(pool, rows, ROW(variant));
    for (size_t i = 0; i < variants.count; ++i) {
        const struct group own = variants.each[i];
        if (GROUP_BY(pool, own, ROW(recipe)).count > 1)
            for (size_t j = 0; j < own.count; ++j)
                kept.rows[kept.count++] = own.rows[j];
    }
    return kept.count > 0 ? kept : rows;
}

/* The baseline comes first, and each of the others is shown as a change from it. */
static void add_recipes(struct grid *grid, const struct block *block, struct group rows)
{
    const struct groups recipes = GROUP_BY(block->pool, rows, ROW(recipe));
    const struct row *baseline = recipes.count > 1 ? find_baseline(recipes) : NULL;
    if (!baseline)
        return;
    add_recipe(grid, block, baseline, baseline, case_label(block, baseline));
    for (size_t i = 0; i < recipes.count; ++i) {
        const struct row *fastest = fastest_row(recipes.each[i], NULL);
        if (fastest != baseline)
            add_recipe(grid, block, fastest ? fastest : recipes.each[i].rows[0], baseline, "");
    }
}

void write_recipes(const struct block *block, FILE *stream)
{
    struct grid grid = {.pool = block->pool, .indent = 2};
    grid_left(&grid, "case");
    grid_left(&grid, "precision");
    grid_left(&grid, "recipe");
    grid_right(&grid, time_heading(block, "time"));
    grid_right(&grid, "");
    grid_right(&grid, rate_heading(block));
    static const char *const measures[] = {"memory", "saved", "error"};
    for (size_t i = 0; i < sizeof measures / sizeof *measures; ++i) {
        grid_right(&grid, measures[i]);
        grid_right(&grid, "");
    }

    for (size_t i = 0; i < block->cases.count; ++i) {
        const struct groups precisions =
            GROUP_BY(block->pool, block->cases.each[i], ROW(precision));
        for (size_t j = 0; j < precisions.count; ++j)
            add_recipes(&grid, block, with_swept_recipes(block->pool, precisions.each[j]));
    }
    write_block_grid(block, &grid, stream);
}
