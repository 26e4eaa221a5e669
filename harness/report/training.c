/* The rows of a training step: what each comes to, and where its time goes. */
#include <math.h>
#include <string.h>

#include "core/problem.h"
#include "report/block.h"

enum { MOST_OPS_SHOWN = 8 };

static struct grid labelled_grid(const struct block *block)
{
    struct grid grid = {.pool = block->pool, .indent = 2};
    grid_left(&grid, "case");
    grid_left(&grid, "precision");
    grid_left(&grid, "recipe");
    grid_left(&grid, "variant");
    return grid;
}

/* `above` is the row of the line before, or NULL at the start of a case. */
static void add_labels(struct grid *grid, const struct block *block, const struct row *row,
                       const struct row *above)
{
    const char *recipe = recipe_changes(block, row), *variant = variant_label(block, row);
    grid_text(grid, above ? "" : case_label(block, row));
    grid_text(grid, row->precision);
    grid_text(grid, strcmp(recipe, "default") == 0 ? "" : recipe);
    grid_text(grid, block->has_one_variant ? skip_blanks(variant + strlen(row->variant)) : variant);
}

static void add_figure(struct grid *grid, double figure, int decimals, const char *unit)
{
    if (isnan(figure))
        grid_text(grid, "");
    else
        grid_format(grid, "%.*f%s", decimals, figure, unit);
}

/* Enough for three digits. */
static int decimals_for(double figure, int least)
{
    return figure > 0 ? (int)fmin(fmax(least, 2 - floor(log10(figure))), 9) : least;
}

static void add_figures(struct grid *grid, const struct block *block, const struct row *row)
{
    const bool timed = row_is_ok(row), misfits = strcmp(row->status, "out_of_memory") == 0;
    const double seconds = row->time_us * 1e-6, gibibytes = row->peak_bytes / 0x1p30;
    if (timed)
        grid_format(grid, "%.*f%s", decimals_for(seconds, 3), seconds, time_marks(row));
    else
        grid_format(grid, "%s ", misfits ? "does not fit" : row->status);
    add_figure(grid, timed ? row->speedup_vs_bf16 : NAN, 2, "x");
    add_figure(grid, row->tokens_per_s, 0, "");
    add_figure(grid, 100 * row->mfu, 1, "%");
    add_figure(grid, gibibytes, decimals_for(gibibytes, 1), "");
    add_figure(grid, timed ? row->loss : NAN, 4, "");
    grid_text(grid, timed ? error_cell(block, row->error) : "");
}

static void write_figures_of_steps(const struct block *block, FILE *stream)
{
    struct grid grid = labelled_grid(block);
    static const char *const headings[] = {"s/step ", "speed", "tokens/s", "MFU",
                                           "GiB",     "loss",  "error"};
    for (size_t i = 0; i < COUNT_OF(headings); ++i)
        grid_right(&grid, headings[i]);
    for (size_t i = 0; i < block->cases.count; ++i) {
        const struct group rows = block->cases.each[i];
        for (size_t j = 0; j < rows.count; ++j) {
            add_labels(&grid, block, rows.rows[j], j > 0 ? rows.rows[j - 1] : NULL);
            add_figures(&grid, block, rows.rows[j]);
        }
    }
    if (block->markup == MARKUP_MARKDOWN)
        write_block_grid(block, &grid, stream);
    else
        grid_write(&grid, stream);
}

/* NaN if the row has no time for that op. */
static double share_of(struct pool *pool, const struct row *row, const struct pair *op)
{
    struct pair pair;
    double time_us;
    const bool known =
        find_pair(row->time_by_op, op, &pair) &&
        parse_real(pool_format(pool, "%.*s", pair.value_length, pair.value), &time_us);
    return known ? 100 * time_us / row->time_us : NAN;
}

/* Moves the ops that have the largest share of any row to the front, and returns how many. */
static size_t choose_ops(const struct block *block, struct survey survey)
{
    double *largest = pool_allocate(block->pool, survey.count, sizeof *largest);
    for (size_t i = 0; i < survey.count; ++i) {
        const struct surveyed_key op = survey.keys[i];
        double share = 0;
        for (size_t j = 0; j < block->rows.count; ++j)
            share = fmax(share, share_of(block->pool, block->rows.rows[j], &op.first));
        size_t place = i;
        for (; place > 0 && largest[place - 1] < share; --place) {
            largest[place] = largest[place - 1];
            survey.keys[place] = survey.keys[place - 1];
        }
        largest[place] = share;
        survey.keys[place] = op;
    }
    return survey.count > MOST_OPS_SHOWN ? MOST_OPS_SHOWN - 1 : survey.count;
}

static void add_shares(struct grid *grid, const struct row *row, struct survey survey, size_t shown)
{
    double others = 0;
    for (size_t i = 0; i < survey.count; ++i) {
        const double share = share_of(grid->pool, row, &survey.keys[i].first);
        if (i < shown)
            add_figure(grid, share, 1, "%");
        else if (!isnan(share))
            others += share;
    }
    add_figure(grid, others > 0 ? others : NAN, 1, "%");
    grid_text(grid, skip_blanks(time_marks(row)));
}

static void write_time_by_op(const struct block *block, FILE *stream)
{
    const struct survey survey = survey_keys(block->pool, block->rows, ROW(time_by_op));
    const size_t shown = choose_ops(block, survey);
    struct grid grid = labelled_grid(block);
    for (const struct surveyed_key *op = survey.keys; op < survey.keys + shown; ++op)
        grid_right(&grid, pool_format(block->pool, "%.*s", op->first.key_length, op->first.key));
    grid_right(&grid, "others");
    grid_left(&grid, "");
    for (size_t i = 0; i < block->cases.count; ++i) {
        const struct group rows = block->cases.each[i];
        const struct row *above = NULL;
        for (size_t j = 0; j < rows.count; ++j) {
            if (!row_is_ok(rows.rows[j]) || !*rows.rows[j]->time_by_op)
                continue;
            add_labels(&grid, block, rows.rows[j], above);
            add_shares(&grid, rows.rows[j], survey, shown);
            above = rows.rows[j];
        }
    }
    write_block_grid(block, &grid, stream);
}

void write_training_steps(const struct block *block, FILE *stream)
{
    write_figures_of_steps(block, stream);
    write_time_by_op(block, stream);
}
