#include "results/csv.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/encoding.h"
#include "core/system.h"
#include "core/text.h"
#include "results/decimal.h"
#include "results/pool.h"

#define MOST_BYTES ((size_t)1 << 30)

enum { MOST_TITLE_LINES = 1000 };

/* Apostrophes are skipped so that text which already starts with one reads back unchanged. */
static bool looks_like_formula(const char *text)
{
    text += strspn(text, "' \t\r\n");
    return *text && strchr("=+-@", *text);
}

static void start_cell(struct csv_writer *writer)
{
    if (writer->within_line)
        putc_unlocked(',', writer->stream);
    writer->within_line = true;
}

void csv_write_text(struct csv_writer *writer, const char *text)
{
    start_cell(writer);
    if (!*text)
        return;
    /* Semicolons and tabs are quoted too, for the spreadsheets that split at them. */
    const bool quoted = text[strcspn(text, ",;\t\"\r\n")] != '\0';
    if (quoted)
        putc_unlocked('"', writer->stream);
    if (looks_like_formula(text))
        putc_unlocked('\'', writer->stream);
    const size_t plain = count_plain_bytes(text, strlen(text));
    fwrite_unlocked(text, 1, plain, writer->stream);
    for (text += plain; *text; ++text) {
        if (*text == '"')
            putc_unlocked('"', writer->stream);
        const bool control = (unsigned char)*text < ' ' && !strchr("\t\r\n", *text);
        putc_unlocked(control ? '?' : *text, writer->stream);
    }
    if (quoted)
        putc_unlocked('"', writer->stream);
}

void csv_write_number(struct csv_writer *writer, double value, int digits)
{
    start_cell(writer);
    if (fabs(value) < 0x1p53 && value == trunc(value))
        fprintf(writer->stream, "%lld", (long long)value);
    else if (!isnan(value))
        write_decimal(value, digits, writer->stream);
}

void csv_end_line(struct csv_writer *writer)
{
    fputs("\r\n", writer->stream);
    writer->within_line = false;
}

char *csv_read_file(const char *path, struct error *error)
{
    size_t size;
    char *bytes = read_file(path, MOST_BYTES, &size, error);
    if (bytes && strncmp(bytes, "PK\3\4", 4) != 0)
        return decode_in_place(path, bytes, size, error);
    if (bytes)
        fail(error, BAD_INPUT, "%s is a workbook or an archive; save the sheet as CSV", path);
    error->status = BAD_INPUT;
    free(bytes);
    return NULL;
}

static char *clean_cell(char *cell, char *end)
{
    while (end > cell && (end[-1] == ' ' || end[-1] == '\t'))
        --end;
    *end = '\0';
    while (*cell == ' ' || *cell == '\t')
        ++cell;
    return cell + (*cell == '\'' && looks_like_formula(cell));
}

static bool ends_cell(const struct csv_reader *reader, char character)
{
    return character == reader->delimiter || character == '\n' || !character;
}

/* Of one without quotes. Many are empty. */
static char *end_of_cell(const struct csv_reader *reader, char *line_end)
{
    if (*reader->at == reader->delimiter)
        return reader->at;
    char *delimiter = memchr(reader->at, reader->delimiter, (size_t)(line_end - reader->at));
    return delimiter ? delimiter : line_end;
}

/* Moves the contents of the quoted cell at `reader->at` to `*end`, and advances both. */
static bool unquote(struct csv_reader *reader, char **end, struct error *error)
{
    char *at = reader->at + 1;
    for (; *at != '"' || at[1] == '"'; ++at) {
        if (!*at)
            return fail(error, BAD_INPUT, "the file is cut off: a quoted cell never ends");
        at += *at == '"';
        reader->next_line += *at == '\n';
        *(*end)++ = *at;
    }
    reader->at = at + 1 + strspn(at + 1, " ");
    if (!ends_cell(reader, *reader->at))
        return fail(error, BAD_INPUT, "text follows the closing quote of a cell");
    return true;
}

bool csv_read_record(struct csv_reader *reader, struct error *error)
{
    reader->cell_count = 0;
    reader->line = reader->next_line;
    if (!*reader->at)
        return true;

    char *line_end = strchrnul(reader->at, '\n');
    char stop = '\0';
    do {
        char *cell = reader->at, *end = cell;
        while (*reader->at == ' ')
            ++reader->at;
        if (*reader->at != '"') {
            end = reader->at = end_of_cell(reader, line_end);
        } else if (!unquote(reader, &end, error)) {
            return false;
        } else if (reader->at > line_end) {
            line_end = strchrnul(reader->at, '\n');
        }
        stop = *reader->at;
        reader->at += stop != '\0';
        if (reader->cell_count == reader->most_cells)
            reader->cells =
                must_have(grow_array(reader->cells, reader->most_cells++, sizeof(char *)));
        reader->cells[reader->cell_count++] = clean_cell(cell, end);
    } while (stop == reader->delimiter);

    reader->terminated = stop != '\0';
    ++reader->next_line;
    return true;
}

size_t csv_filled_cell_count(const struct csv_reader *reader)
{
    size_t count = reader->cell_count;
    while (count > 0 && !*reader->cells[count - 1])
        --count;
    return count;
}

/* The delimiter with which the line reads as a header, or '\0'. */
static char header_delimiter(const char *line, size_t length, csv_header_test *is_header)
{
    char found = '\0';
    for (const char *delimiter = ",;\t|"; *delimiter && !found; ++delimiter) {
        char *copy = must_have(strndup(line, length));
        struct csv_reader reader = {.at = copy, .delimiter = *delimiter};
        struct error ignored;
        if (csv_read_record(&reader, &ignored) && is_header(&reader))
            found = *delimiter;
        free(reader.cells);
        free(copy);
    }
    return found;
}

bool csv_find_header(struct csv_reader *reader, csv_header_test *is_header, const char *wanted,
                     struct error *error)
{
    if (!reader->at[strspn(reader->at, " \t\n")])
        return fail(error, BAD_INPUT, "the file is empty");
    for (; *reader->at && reader->next_line <= MOST_TITLE_LINES; ++reader->next_line) {
        const size_t length = strcspn(reader->at, "\n");
        reader->delimiter = header_delimiter(reader->at, length, is_header);
        if (reader->delimiter)
            return true;
        reader->at += length;
        reader->at += *reader->at == '\n';
    }
    return fail(error, BAD_INPUT, "found no header %s", wanted);
}

static size_t count_digits(const char *text)
{
    size_t count = 0;
    while (text[count] >= '0' && text[count] <= '9')
        ++count;
    return count;
}

static void move_text(const char **from, size_t length, char **to)
{
    *to = mempcpy(*to, *from, length);
    *from += length;
}

/* Moves the digits before the decimal mark, leaving out what groups them in threes. */
static void move_whole_part(const char **from, char mark, char **to)
{
    const size_t leading = count_digits(*from);
    const bool may_group = leading >= 1 && leading <= 3 && **from != '0';
    move_text(from, leading, to);
    while (may_group) {
        const char gap = **from;
        if (!gap || gap == mark || !strchr(".,' ", gap) || count_digits(*from + 1) != 3)
            return;
        ++*from;
        move_text(from, 3, to);
    }
}

bool csv_parse_number(const char *cell, char mark, double *value)
{
    const char *rest;
    if (mark == '.' && *cell >= '0' && *cell <= '9' && (cell[1] | 0x20) != 'x') {
        *value = read_decimal(cell, &rest);
        if (!*rest)
            return true;
    }

    char plain[64], *end = plain;
    if (strlen(cell) >= sizeof plain)
        return false;
    if (!*cell || same_word(cell, "nan") || same_word(cell + (*cell == '-'), "inf")) {
        *value = *cell ? strtod(cell, NULL) : NAN;
        return true;
    }

    /* Nobody groups the thousands of a mantissa, so there either mark is the decimal one. */
    if (strpbrk(cell, "eE"))
        mark = strchr(cell, ',') ? ',' : '.';

    move_text(&cell, *cell == '-' || *cell == '+', &end);
    move_whole_part(&cell, mark, &end);
    if (*cell == mark) {
        *end++ = '.';
        ++cell;
        move_text(&cell, count_digits(cell), &end);
    }
    if (*cell == 'e' || *cell == 'E') {
        move_text(&cell, cell[1] == '-' || cell[1] == '+' ? 2 : 1, &end);
        move_text(&cell, count_digits(cell), &end);
    }
    *end = '\0';
    cell += *cell == ' ';

    const bool percent = *cell == '%';
    *value = read_decimal(plain, &rest) / (percent ? 100 : 1);
    return !cell[percent] && rest != plain && !*rest;
}

void csv_settle_mark(struct decimal_mark *mark, const char *cell, size_t line)
{
    if (mark->character)
        return;
    double value;
    const bool point = csv_parse_number(cell, '.', &value);
    if (point != csv_parse_number(cell, ',', &value))
        *mark = (struct decimal_mark){point ? '.' : ',', cell, line};
}

bool csv_read_number(const struct csv_reader *reader, const struct decimal_mark *mark,
                     const char *column, const char *cell, double *value, struct error *error)
{
    if (csv_parse_number(cell, mark->character == ',' ? ',' : '.', value)) {
        /* Between commas, a point is a decimal point: that is how steptune writes. */
        if (mark->character || !strpbrk(cell, reader->delimiter == ',' ? "," : ",."))
            return true;
        return fail(error, BAD_INPUT,
                    "%s is \"%s\", and nothing in the file shows whether that is a fraction or "
                    "thousands; save it without thousands separators and with more decimals",
                    column, cell);
    }
    if (csv_parse_number(cell, mark->character == ',' ? '.' : ',', value))
        return fail(error, BAD_INPUT,
                    "%s is \"%s\", but line %zu has \"%s\": the file mixes decimal points and "
                    "decimal commas",
                    column, cell, mark->settled_on_line, mark->settled_by);
    return fail(error, BAD_INPUT, "%s is \"%s\", which is not a number", column, cell);
}

bool csv_blame(const char *path, size_t line, struct error *error)
{
    return line ? fail_within(error, "%s:%zu", path, line) : fail_within(error, "%s", path);
}
