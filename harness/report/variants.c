/* How the variants and tunings of one recipe stand against each other. */
#include <math.h>

#include "report/block.h"

/* Half the row's 95% interval, as a fraction of its time. */
static double uncertainty(const struct row *row)
{
    return (row->time_high_us - row->time_low_us) / (2 * row->time_us);
}

static void add_ratio(struct grid *grid, const struct row *row, const struct row *fastest)
{
    const double ratio = row->time_us / fastest->time_us;
    const double spread = ratio * hypot(uncertainty(row), uncertainty(fastest));
    if (row == fastest || isnan(spread))
        grid_format(grid, "%.3f", ratio);
    else
        grid_format(grid, "%.3f +- %.3f", ratio, spread);
}

/* `standings` gets a copy of each timed row, with the variant's label as its variant and the ratio
 * to the fastest as its time. */
static void add_rivals(struct grid *grid, const struct block *block, struct group rivals,
                       const char *label, struct results *standings)
{
    const struct row *fastest = fastest_row(rivals, NULL);
    for (size_t i = 0; i < rivals.count; ++i) {
        const struct row *row = rivals.rows[i];
        const char *variant = variant_label(block, row);
        grid_text(grid, i == 0 ? label : "");
        grid_text(grid, i == 0 ? row->precision : "");
        grid_text(grid, i == 0 ? recipe_label(block, row) : "");
        grid_text(grid, variant);
        grid_text(grid, time_cell(block, row));
        grid_text(grid, rate_cell(block, row));
        if (!row_is_ok(row)) {
            grid_text(grid, "");
            continue;
        }
        add_ratio(grid, row, fastest);
        struct row *standing = results_add(standings, row);
        standing->variant = variant;
        standing->time_us /= fastest->time_us;
    }
}

static size_t count_timed(struct group rows)
{
    size_t count = 0;
    for (size_t i = 0; i < rows.count; ++i)
        count += row_is_ok(rows.rows[i]);
    return count;
}

static void add_mean(struct grid *grid, const struct block *block, struct group ratios, bool first)
{
    double sum_of_logs = 0;
    for (size_t i = 0; i < ratios.count; ++i)
        sum_of_logs += log(ratios.rows[i]->time_us);

    const struct row *row = ratios.rows[0];
    grid_text(grid, first ? row->precision : "");
    grid_text(grid, first ? recipe_label(block, row) : "");
    grid_text(grid, row->variant);
    grid_format(grid, "%zu", ratios.count);
    grid_format(grid, "%.3f%s", exp(sum_of_logs / (double)ratios.count), time_marks(row));
}

static void write_means(const struct block *block, struct group standings, FILE *stream)
{
    struct grid grid = {.pool = block->pool, .indent = 2};
    grid_left(&grid, "precision");
    grid_left(&grid, "recipe");
    grid_left(&grid, "variant");
    grid_right(&grid, "cases");
    grid_right(&grid, "geometric mean of time / fastest ");

    const struct groups recipes = GROUP_BY(block->pool, standings, ROW(precision), ROW(recipe));
    for (size_t i = 0; i < recipes.count; ++i) {
        const struct groups variants = GROUP_BY(block->pool, recipes.each[i], ROW(variant));
        for (size_t j = 0; j < variants.count; ++j)
            add_mean(&grid, block, variants.each[j], j == 0);
    }
    write_block_grid(block, &grid, stream);
}

bool write_variants(const struct block *block, size_t most_lines, FILE *stream)
{
    struct grid grid = {.pool = block->pool, .indent = 2};
    grid_left(&grid, "case");
    grid_left(&grid, "precision");
    grid_left(&grid, "recipe");
    grid_left(&grid, "variant");
    grid_right(&grid, time_heading(block, "time"));
    grid_right(&grid, rate_heading(block));
    grid_left(&grid, "time / fastest");

    struct results standings = {0};
    size_t contested_cases = 0;
    for (size_t i = 0; i < block->cases.count; ++i) {
        const struct group rows = block->cases.each[i];
        const struct groups recipes = GROUP_BY(block->pool, rows, ROW(precision), ROW(recipe));
        const size_t before = grid.cell_count;
        for (size_t j = 0; j < recipes.count; ++j) {
            if (count_timed(recipes.each[j]) < 2)
                continue;
            const char *label = grid.cell_count == before ? case_label(block, rows.rows[0]) : "";
            add_rivals(&grid, block, recipes.each[j], label, &standings);
        }
        contested_cases += grid.cell_count > before;
    }

    const bool is_whole = contested_cases < 2 || grid.cell_count / grid.column_count <= most_lines;
    if (contested_cases > 0 && is_whole)
        write_block_grid(block, &grid, stream);
    if (contested_cases > 1)
        write_means(block, all_rows(&standings), stream);
    grid_clear(&grid);
    results_free(&standings);
    return is_whole;
}
