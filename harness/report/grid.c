#include "report/grid.h"

#include <assert.h>
#include <stdlib.h>
#include <sys/ioctl.h>

#include "core/system.h"
#include "report/escape.h"

enum { GAP = 2 };

static void add_column(struct grid *grid, const char *heading, bool to_the_right)
{
    assert(grid->column_count < MAX_GRID_COLUMNS);
    grid->headings[grid->column_count] = heading;
    grid->to_the_right[grid->column_count++] = to_the_right;
}

void grid_left(struct grid *grid, const char *heading)
{
    add_column(grid, heading, false);
}

void grid_right(struct grid *grid, const char *heading)
{
    add_column(grid, heading, true);
}

void grid_text(struct grid *grid, const char *text)
{
    grid->cells = must_have(grow_array(grid->cells, grid->cell_count, sizeof *grid->cells));
    grid->cells[grid->cell_count++] = text;
}

void grid_format(struct grid *grid, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    grid_text(grid, pool_format_list(grid->pool, format, arguments));
    va_end(arguments);
}

static void put_plain(unsigned char byte, FILE *stream)
{
    putc_unlocked((byte < ' ' && byte != '\n') || byte == 0x7F ? ' ' : byte, stream);
}

void write_plain(const char *text, FILE *stream)
{
    for (; *text; ++text)
        put_plain(*text, stream);
}

/* In UTF-8 characters. */
static int text_width(const char *text)
{
    int width = 0;
    for (; *text; ++text)
        width += (*text & 0xC0) != 0x80;
    return width;
}

/* Spaces are written only once something follows them, so that no line ends with one. */
static void write_line(const struct grid *grid, const char *const *cells, const int *widths,
                       FILE *stream)
{
    int spaces = grid->indent;
    for (int i = 0; i < grid->column_count; ++i) {
        if (widths[i] == 0)
            continue;
        const int padding = widths[i] - text_width(cells[i]);
        spaces += grid->to_the_right[i] ? padding : 0;
        for (const char *at = cells[i]; *at; ++at) {
            if (*at == ' ' || *at == '\n') {
                ++spaces;
                continue;
            }
            for (; spaces > 0; --spaces)
                putc_unlocked(' ', stream);
            put_plain(*at, stream);
        }
        spaces += GAP + (grid->to_the_right[i] ? 0 : padding);
    }
    putc_unlocked('\n', stream);
}

static void widen(int *width, const char *text)
{
    const int needed = text_width(text);
    *width = needed > *width ? needed : *width;
}

/* Returns whether any column that has cells has a heading. */
static bool measure_columns(const struct grid *grid, int widths[MAX_GRID_COLUMNS])
{
    for (size_t i = 0; i < grid->cell_count; ++i)
        widen(&widths[i % grid->column_count], grid->cells[i]);

    bool has_headings = false;
    for (int i = 0; i < grid->column_count; ++i) {
        if (widths[i] > 0 && *grid->headings[i]) {
            widen(&widths[i], grid->headings[i]);
            has_headings = true;
        }
    }
    return has_headings;
}

int grid_width(const struct grid *grid)
{
    int widths[MAX_GRID_COLUMNS] = {0}, total = grid->indent - GAP;
    measure_columns(grid, widths);
    for (int i = 0; i < grid->column_count; ++i)
        total += widths[i] > 0 ? widths[i] + GAP : 0;
    return total;
}

void grid_clear(struct grid *grid)
{
    free(grid->cells);
    grid->cells = NULL;
    grid->cell_count = 0;
}

void grid_write(struct grid *grid, FILE *stream)
{
    int widths[MAX_GRID_COLUMNS] = {0};
    if (measure_columns(grid, widths))
        write_line(grid, grid->headings, widths, stream);
    for (size_t i = 0; i < grid->cell_count; i += grid->column_count)
        write_line(grid, &grid->cells[i], widths, stream);
    grid_clear(grid);
}

static void write_markdown_line(const struct grid *grid, const char *const *cells,
                                const int *widths, FILE *stream)
{
    for (int i = 0; i < grid->column_count; ++i) {
        if (widths[i] == 0)
            continue;
        fputs("| ", stream);
        write_markdown_text(cells[i], stream);
        putc_unlocked(' ', stream);
    }
    fputs("|\n", stream);
}

void grid_write_markdown(struct grid *grid, FILE *stream)
{
    int widths[MAX_GRID_COLUMNS] = {0};
    measure_columns(grid, widths);
    if (grid->cell_count > 0) {
        write_markdown_line(grid, grid->headings, widths, stream);
        for (int i = 0; i < grid->column_count; ++i)
            if (widths[i] > 0)
                fputs(grid->to_the_right[i] ? "|--:" : "|---", stream);
        fputs("|\n", stream);
    }
    for (size_t i = 0; i < grid->cell_count; i += grid->column_count)
        write_markdown_line(grid, &grid->cells[i], widths, stream);
    grid_clear(grid);
}

int terminal_columns(FILE *stream)
{
    struct winsize size;
    return ioctl(fileno(stream), TIOCGWINSZ, &size) == 0 ? size.ws_col : 0;
}
