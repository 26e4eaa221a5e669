/* A block is the part of the table format that shows one op, pass and kind of data, measured under
 * the same conditions. Its grids share their labels and their unit of time. */
#pragma once

#include "report/grid.h"
#include "results/pairs.h"

enum markup { MARKUP_NONE, MARKUP_MARKDOWN };

struct block {
    struct pool *pool;
    enum markup markup;
    struct group rows;
    struct groups cases;
    struct survey shape, recipe;
    bool has_one_variant; /* which the title then names */
    bool shows_rates;     /* in place of that variant's columns, unless they are the CPU's */

    bool counts_arithmetic, is_training_step;
    const char *unit;
    double microseconds; /* in a unit */
    int decimals;
};

struct block block_create(struct pool *pool, struct group rows);

/* After an empty line, unless the grid is empty. */
void write_block_grid(const struct block *block, struct grid *grid, FILE *stream);

/* The fastest row of the precision; without one, the row that best explains why. */
const struct row *row_to_show(struct group rows, const char *precision);

/* "gemm fwd, by m x n (k=4096 layout=nt)": what labels a case, then what all cases share. */
const char *block_title(const struct block *block);
const char *shared_label(const struct block *block); /* what it has in brackets */

/* Labels hold only what tells a row from the others in its block: "8192x4096", "scaling=row",
 * "hopper stages=3". A training step's tuning is too long to show, and reads "tuned". */
const char *case_label(const struct block *block, const struct row *row);
const char *recipe_label(const struct block *block, const struct row *row);
const char *variant_label(const struct block *block, const struct row *row);

/* Shorter than `recipe_label`: only the keys that are not at their defaults, or "default". */
const char *recipe_changes(const struct block *block, const struct row *row);

/* Cells. A row without a time shows its status. A time ends with its marks, or else a space, and so
 * does the heading of a column of times. */
#define EMULATED_MARK "*"
#define UNVERIFIED_MARK "?"
const char *time_marks(const struct row *row);
const char *time_heading(const struct block *block, const char *what);
const char *time_cell(const struct block *block, const struct row *row);
const char *error_cell(const struct block *block, double error);

/* The row's arithmetic a second, or its bytes where the op has no arithmetic to count. */
const char *rate_heading(const struct block *block);
const char *rate_cell(const struct block *block, const struct row *row);

/* The line above all blocks of the row's device and settings, and the marks' meaning below them. */
void write_conditions(struct pool *pool, const struct row *row, FILE *stream);
void write_footnotes(struct group rows, FILE *stream);
void explain_marks(struct group rows, enum markup markup, FILE *stream);

/* Only Markdown gets the `marker` in front. */
void write_text_line(enum markup markup, const char *marker, const char *text, FILE *stream);

/* Each writes nothing unless some case has rows that differ in that way. Where the variants' means
 * can stand for a list of more than `most_lines`, the list is left out and the result is false. */
bool write_variants(const struct block *block, size_t most_lines, FILE *stream);
void write_recipes(const struct block *block, FILE *stream);

/* In place of those and of the precisions: a line for each row, and another for its time by op. */
void write_training_steps(const struct block *block, FILE *stream);

/* A line for each case that has figures, with a long list of values as its range. */
void write_figures(const struct block *block, FILE *stream);
