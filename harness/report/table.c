#include <math.h>
#include <stdint.h>
#include <string.h>

#include "core/device.h"
#include "core/problem.h"
#include "report/block.h"
#include "report/escape.h"
#include "report/report.h"

/* The row's recipe, if its precision was tried with others in this case or it is no default. */
static const char *winning_recipe(const struct block *block, struct group rows,
                                  const struct row *row)
{
    const char *changes = recipe_changes(block, row);
    for (size_t i = 0; i < rows.count; ++i)
        if (strcmp(rows.rows[i]->precision, row->precision) == 0 &&
            strcmp(rows.rows[i]->recipe, row->recipe) != 0)
            return changes;
    return strcmp(changes, "default") == 0 ? "" : changes;
}

static void add_precision(struct grid *grid, const struct block *block, struct group rows,
                          enum precision precision)
{
    const struct row *row = row_to_show(rows, precision_names[precision]);
    const bool timed = row && row_is_ok(row);
    grid_text(grid, row ? time_cell(block, row) : "");
    if (timed && precision != PRECISION_BF16 && !isnan(row->speedup_vs_bf16))
        grid_format(grid, "%.2fx", row->speedup_vs_bf16);
    else
        grid_text(grid, "");
    grid_text(grid, timed && block->shows_rates ? rate_cell(block, row) : "");
    grid_text(grid, timed ? error_cell(block, row->error) : "");
    grid_text(grid, timed && !block->has_one_variant ? row->variant : "");
    grid_text(grid, timed ? winning_recipe(block, rows, row) : "");
}

static bool has_precision(struct group rows, int first, int end)
{
    for (int precision = first; precision < end; ++precision)
        if (row_to_show(rows, precision_names[precision]))
            return true;
    return false;
}

/* For the precisions from `first` up to `end`, and the cases that have any of them. */
static struct grid precision_grid(const struct block *block, int first, int end)
{
    struct grid grid = {.pool = block->pool, .indent = 2};
    grid_left(&grid, "case");
    for (int precision = first; precision < end; ++precision) {
        grid_right(&grid, time_heading(block, precision_names[precision]));
        grid_right(&grid, "speed");
        grid_right(&grid, rate_heading(block));
        grid_right(&grid, "error");
        grid_left(&grid, "variant");
        grid_left(&grid, "recipe");
    }
    for (size_t i = 0; i < block->cases.count; ++i) {
        const struct group rows = block->cases.each[i];
        if (!has_precision(rows, first, end))
            continue;
        grid_text(&grid, case_label(block, rows.rows[0]));
        for (int precision = first; precision < end; ++precision)
            add_precision(&grid, block, rows, precision);
    }
    return grid;
}

/* The precisions that a terminal has no room for go below the others. */
static void write_precisions(const struct block *block, FILE *stream)
{
    if (block->markup == MARKUP_MARKDOWN) {
        struct grid grid = precision_grid(block, 0, PRECISION_COUNT);
        write_block_grid(block, &grid, stream);
        return;
    }
    const int room = terminal_columns(stream);
    bool is_below = false;
    for (int first = 0, end; first < PRECISION_COUNT; first = end) {
        end = PRECISION_COUNT;
        struct grid grid = precision_grid(block, first, end);
        while (room > 0 && grid_width(&grid) > room && end > first + 1) {
            grid_clear(&grid);
            grid = precision_grid(block, first, --end);
        }
        if (is_below && grid.cell_count > 0)
            fputc('\n', stream);
        is_below |= grid.cell_count > 0;
        grid_write(&grid, stream);
    }
}

void write_text_line(enum markup markup, const char *marker, const char *text, FILE *stream)
{
    if (markup == MARKUP_MARKDOWN) {
        fputs(marker, stream);
        write_markdown_text(text, stream);
    } else {
        write_plain(text, stream);
    }
    fputc('\n', stream);
}

static bool write_block(struct group rows, enum markup markup, size_t most_lines, FILE *stream)
{
    struct pool pool = {0};
    struct block block = block_create(&pool, rows);
    block.markup = markup;
    fputc('\n', stream);
    write_text_line(markup, "### ", block_title(&block), stream);
    bool is_whole = true;
    if (block.is_training_step) {
        write_training_steps(&block, stream);
    } else {
        write_precisions(&block, stream);
        is_whole = write_variants(&block, most_lines, stream);
        write_recipes(&block, stream);
    }
    write_figures(&block, stream);
    pool_free(&pool);
    return is_whole;
}

static const char *conditions_of(struct pool *pool, const struct row *row)
{
    return pool_format(pool, "%s (regime=%s timer=%s cache=%s)", row->device, row->regime,
                       row->timer, row->cache);
}

void write_conditions(struct pool *pool, const struct row *row, FILE *stream)
{
    write_text_line(MARKUP_NONE, "", conditions_of(pool, row), stream);
}

void explain_marks(struct group rows, enum markup markup, FILE *stream)
{
    bool emulated = false, posed = false, unverified = false;
    for (size_t i = 0; i < rows.count; ++i) {
        const struct row *row = rows.rows[i];
        emulated |= row_is_ok(row) && row_is_emulated(row);
        posed |= row_is_ok(row) && names_posing_device(row->device);
        unverified |= row_is_ok(row) && row_is_unverified(row);
    }
    if (emulated || unverified)
        fputc('\n', stream);
    if (emulated)
        write_text_line(
            markup, "",
            posed ? EMULATED_MARK " emulated, or on a card that poses as another: the time says "
                                  "nothing of native speed"
                  : EMULATED_MARK
                " emulated on units of another type: the time says nothing of native speed",
            stream);
    if (unverified)
        write_text_line(markup, emulated ? "\n" : "",
                        UNVERIFIED_MARK " not verified: the result may be wrong", stream);
}

void write_footnotes(struct group rows, FILE *stream)
{
    explain_marks(rows, MARKUP_NONE, stream);
}

static bool write_sections(const struct results *results, enum markup markup, size_t most_lines,
                           FILE *stream)
{
    bool is_whole = true;
    struct pool pool = {0};
    const struct groups sections = GROUP_BY(&pool, all_rows(results), CONDITION_FIELDS);
    for (size_t i = 0; i < sections.count; ++i) {
        if (i > 0)
            fputc('\n', stream);
        write_text_line(markup, "## ", conditions_of(&pool, sections.each[i].rows[0]), stream);
        const struct groups blocks =
            GROUP_BY(&pool, sections.each[i], ROW(op), ROW(pass), ROW(data));
        for (size_t j = 0; j < blocks.count; ++j)
            is_whole &= write_block(blocks.each[j], markup, most_lines, stream);
    }
    explain_marks(all_rows(results), markup, stream);
    pool_free(&pool);
    return is_whole;
}

void write_table(const struct results *results, FILE *stream)
{
    write_sections(results, MARKUP_NONE, SIZE_MAX, stream);
}

void write_markdown(const struct results *results, FILE *stream)
{
    write_sections(results, MARKUP_MARKDOWN, SIZE_MAX, stream);
    write_markdown_remarks(results, stream);
}

bool write_summary(const struct results *results, FILE *stream)
{
    enum { SCREEN_LINES = 24 };
    return write_sections(results, MARKUP_NONE, SCREEN_LINES, stream);
}
