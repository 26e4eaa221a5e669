/* Text in aligned columns. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "results/pool.h"

enum { MAX_GRID_COLUMNS = 32 };

/* Set the first two fields, add cells line by line, then write it. */
struct grid {
    struct pool *pool;
    int indent;

    int column_count;
    const char *headings[MAX_GRID_COLUMNS];
    bool to_the_right[MAX_GRID_COLUMNS];
    const char **cells;
    size_t cell_count;
};

/* A grid whose headings are all empty has no line of headings. */
void grid_left(struct grid *grid, const char *heading);
void grid_right(struct grid *grid, const char *heading);

/* `text` must last until the grid is written. */
void grid_text(struct grid *grid, const char *text);
void grid_format(struct grid *grid, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Of the widest line that it would write. */
int grid_width(const struct grid *grid);

/* Empties the grid without writing it. */
void grid_clear(struct grid *grid);

/* Leaves out the columns in which every cell is empty, and empties the grid. */
void grid_write(struct grid *grid, FILE *stream);

/* The same as a Markdown table, whose cells stay text. Put an empty line before and after it. */
void grid_write_markdown(struct grid *grid, FILE *stream);

/* The width of the terminal that the stream goes to, or 0. */
int terminal_columns(FILE *stream);

/* Writes text from a file or a compiler, with a space for whatever would steer a terminal. */
void write_plain(const char *text, FILE *stream);
