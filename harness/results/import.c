#include "results/import.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "config/candidate.h"
#include "core/system.h"
#include "results/csv.h"

/* Cells are found by their column's number, with the version after the row's own columns. */
enum { VERSION_COLUMN = ROW_COLUMNS, KNOWN_COLUMNS, ABSENT = -1 };

struct header {
    size_t cell_count;
    int known_count;
    ptrdiff_t positions[KNOWN_COLUMNS];
    int repeated; /* a column that appears twice, or ABSENT */
};

struct line {
    size_t number;
    const char *cells[KNOWN_COLUMNS]; /* NULL where the file lacks the column */
};

struct sheet {
    struct csv_reader reader;
    struct header header;
    struct line *lines; /* those that wait to become rows until the decimal mark is settled */
    size_t line_count;
    size_t blamed_line; /* the one that a failure is about, or 0 */
    struct decimal_mark mark;
};

static const char *column_name(int column)
{
    return column == VERSION_COLUMN ? FORMAT_VERSION_NAME : columns[column].name;
}

static bool holds_numbers(int column)
{
    return column == VERSION_COLUMN || columns[column].type != COLUMN_TEXT;
}

/* In any letter case, and with a space or a hyphen for an underscore. */
static bool names_column(const char *cell, int column)
{
    const char *name = column_name(column);
    for (; *cell && *name; ++cell, ++name)
        if (tolower((unsigned char)*cell) != *name && !(*name == '_' && strchr(" -", *cell)))
            return false;
    return *cell == *name;
}

static struct header match_header(const struct csv_reader *reader)
{
    struct header header = {.cell_count = reader->cell_count, .repeated = ABSENT};
    for (int column = 0; column < KNOWN_COLUMNS; ++column) {
        header.positions[column] = ABSENT;
        for (size_t i = 0; i < reader->cell_count; ++i) {
            if (!names_column(reader->cells[i], column))
                continue;
            if (header.positions[column] != ABSENT)
                header.repeated = column;
            header.positions[column] = (ptrdiff_t)i;
        }
        header.known_count += header.positions[column] != ABSENT;
    }
    return header;
}

enum { FEWEST_HEADER_NAMES = 6 };

static bool names_columns(const struct csv_reader *reader)
{
    return match_header(reader).known_count >= FEWEST_HEADER_NAMES;
}

static bool take_header(struct sheet *sheet, struct error *error)
{
    const struct header header = match_header(&sheet->reader);
    if (!sheet->reader.terminated)
        return fail(error, BAD_INPUT, "the file is cut off in its header");
    if (header.repeated != ABSENT)
        return fail(error, BAD_INPUT, "two columns are named %s", column_name(header.repeated));

    char missing[256] = "";
    for (int column = 0; column < ROW_COLUMNS; ++column)
        if (columns[column].required && header.positions[column] == ABSENT)
            text_append(missing, sizeof missing, "%s%s", *missing ? ", " : "", column_name(column));
    if (*missing)
        return fail(error, BAD_INPUT, "the header lacks columns that a results.csv has: %s",
                    missing);
    sheet->header = header;
    return true;
}

/* Files that were joined end to end have a header each. */
static bool is_header(const struct csv_reader *reader)
{
    for (size_t i = 0; i < reader->cell_count; ++i)
        if ((*reader->cells[i] | 0x20) == 't' && same_word(reader->cells[i], "timer"))
            return names_columns(reader);
    return false;
}

/* A last line without a line break is whole if its last cell is the version, or is never read. */
static bool check_ending(const struct sheet *sheet, struct error *error)
{
    const struct csv_reader *reader = &sheet->reader;
    const ptrdiff_t last = (ptrdiff_t)reader->cell_count - 1;
    if (reader->cell_count < sheet->header.cell_count ||
        (sheet->header.positions[VERSION_COLUMN] == last && !*reader->cells[last]))
        return fail(error, BAD_INPUT, "the file is cut off in the middle of this line");
    for (int column = 0; column < ROW_COLUMNS; ++column)
        if (sheet->header.positions[column] == last)
            return fail(error, BAD_INPUT,
                        "the file may be cut off within %s; if it is whole, end it with a line "
                        "break",
                        column_name(column));
    return true;
}

static bool take_line(struct sheet *sheet, struct error *error)
{
    const struct csv_reader *reader = &sheet->reader;
    const struct header *header = &sheet->header;
    if (!reader->terminated && !check_ending(sheet, error))
        return false;

    struct line line = {.number = reader->line};
    bool fits = csv_filled_cell_count(reader) <= header->cell_count;
    for (int column = 0; column < KNOWN_COLUMNS; ++column) {
        const ptrdiff_t position = header->positions[column];
        fits &= position < (ptrdiff_t)reader->cell_count;
        if (fits && position != ABSENT)
            line.cells[column] = reader->cells[position];
    }
    if (!fits)
        return fail(error, BAD_INPUT, "the header has %zu cells, but this line has %zu%s",
                    header->cell_count, reader->cell_count,
                    reader->cell_count < header->cell_count ? "; is it cut off?" : "");

    for (int column = 0; column < KNOWN_COLUMNS && !sheet->mark.character; ++column)
        if (line.cells[column] && holds_numbers(column))
            csv_settle_mark(&sheet->mark, line.cells[column], line.number);
    sheet->lines = must_have(grow_array(sheet->lines, sheet->line_count, sizeof line));
    sheet->lines[sheet->line_count++] = line;
    return true;
}

static bool read_number(const struct sheet *sheet, int column, const char *cell, double *value,
                        struct error *error)
{
    return csv_read_number(&sheet->reader, &sheet->mark, column_name(column), cell, value, error);
}

static const char *read_text_cell(struct results *results, int column, const char *cell)
{
    const char *last = last_text(results, columns[column].field);
    if (strcmp(cell, last) == 0)
        return last;
    char *text = pool_copy(&results->pool, cell);
    for (char *at = text; columns[column].keyword && *at; ++at)
        if (*at >= 'A' && *at <= 'Z')
            *at += 'a' - 'A';
    return text;
}

/* A spreadsheet takes an id such as 12345e678901 for a number, and rewrites it. A peer has none. */
static void restore_id(struct pool *pool, struct row *row)
{
    double value;
    if (*row->id && !csv_parse_number(row->id, '.', &value) &&
        !csv_parse_number(row->id, ',', &value))
        return;
    char id[ID_CAPACITY];
    candidate_id(row->name, id);
    row->id = pool_copy(pool, id);
}

static bool add_row(const struct sheet *sheet, const struct line *line, struct results *results,
                    struct error *error)
{
    double value = FORMAT_VERSION;
    const char *version = line->cells[VERSION_COLUMN];
    if ((version && *version && !read_number(sheet, VERSION_COLUMN, version, &value, error)) ||
        !check_format_version(value, error))
        return false;

    struct row row = row_empty();
    for (int column = 0; column < ROW_COLUMNS; ++column) {
        const char *cell = line->cells[column];
        if (!cell || !*cell)
            continue;
        if (!holds_numbers(column))
            row_set_text(&row, columns[column].field, read_text_cell(results, column, cell));
        else if (read_number(sheet, column, cell, &value, error))
            row_set_figure(&row, columns[column].field, value);
        else
            return false;
    }

    restore_id(&results->pool, &row);
    if (!row_check(&row, error))
        return false;
    results_add(results, &row);
    return true;
}

static bool add_waiting_rows(struct sheet *sheet, struct results *results, struct error *error)
{
    for (size_t i = 0; i < sheet->line_count; ++i) {
        sheet->blamed_line = sheet->lines[i].number;
        if (!add_row(sheet, &sheet->lines[i], results, error))
            return false;
    }
    sheet->line_count = 0;
    return true;
}

static bool read_sheet(struct sheet *sheet, struct results *results, struct error *error)
{
    struct csv_reader *reader = &sheet->reader;
    if (!csv_find_header(reader, names_columns,
                         "(id,name,op,...): this is not a results.csv, or it is cut off", error))
        return false;
    while (*reader->at) {
        sheet->blamed_line = reader->next_line;
        if (!csv_read_record(reader, error))
            return false;
        if (csv_filled_cell_count(reader) == 0)
            continue;
        const bool header = sheet->header.cell_count == 0 || is_header(reader);
        if (!(header ? take_header(sheet, error) : take_line(sheet, error)) ||
            (sheet->mark.character && !add_waiting_rows(sheet, results, error)))
            return false;
    }
    return add_waiting_rows(sheet, results, error);
}

bool read_results_csv(const char *path, struct results *results, struct error *error)
{
    char *text = csv_read_file(path, error);
    if (!text)
        return false;
    struct sheet sheet = {.reader = {.at = text, .next_line = 1}};
    const bool ok = read_sheet(&sheet, results, error) || csv_blame(path, sheet.blamed_line, error);
    free(sheet.lines);
    free(sheet.reader.cells);
    free(text);
    return ok;
}
