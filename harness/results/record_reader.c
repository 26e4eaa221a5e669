/* From the text of a record to a row. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/system.h"
#include "results/decimal.h"
#include "results/group.h"
#include "results/record.h"
#include "results/scanner.h"

struct reader {
    struct scanner scanner;
    struct results *results;
    bool skips_columns; /* other than the name */
    struct row row;
    double version;
    bool planned, emulated;
    const char *mistyped; /* a column whose value has the wrong type */
};

/* Leaves a value that is no figure. */
static bool scan_figure(struct scanner *scanner, enum column_type type, double *value)
{
    const char *number = scan_number(scanner), *end;
    if (number)
        *value =
            type == COLUMN_REAL ? read_rounded(number, REAL_DIGITS) : read_decimal(number, &end);
    else if (scan_word(scanner, "null"))
        *value = NAN;
    else if (scan_word(scanner, "\"inf\""))
        *value = INFINITY;
    else if (scan_word(scanner, "\"-inf\""))
        *value = -INFINITY;
    else
        return false;
    return true;
}

static bool scan_text(struct reader *reader, const char *likely, const char **text)
{
    const char *string = scan_string(&reader->scanner, likely, &reader->results->pool);
    *text = string ? string : *text;
    return string != NULL;
}

/* Every line has the same keys, so a slot that the key chooses remembers its column. */
static const struct column *find_column(const struct token *key)
{
    static _Thread_local unsigned char remembered[1 << 14];
    unsigned char *slot = &remembered[quick_hash(0, key->text, key->length) % sizeof remembered];
    for (int tried = 0; tried < ROW_COLUMNS; ++tried, *slot = (*slot + 1) % ROW_COLUMNS)
        if (token_is(key, columns[*slot].name))
            return &columns[*slot];
    return NULL;
}

static bool scan_column(struct reader *reader, const struct column *column)
{
    void *field = (char *)&reader->row + column->field;
    if (column->type == COLUMN_TEXT
            ? scan_text(reader, last_text(reader->results, column->field), field)
            : scan_figure(&reader->scanner, column->type, field))
        return true;
    reader->mistyped = column->name;
    return false;
}

static bool scan_samples(struct reader *reader)
{
    if (!scan_enter(&reader->scanner, '['))
        return false;
    size_t count = 0;
    for (; scan_element(&reader->scanner); ++count)
        scan_past_value(&reader->scanner);
    reader->row.samples = count > 0 ? (double)count : NAN;
    return true;
}

static bool scan_kernel(struct reader *reader, struct row_kernel *kernel)
{
    struct scanner *scanner = &reader->scanner;
    *kernel = (struct row_kernel){"", "", 0};
    if (!scan_enter(scanner, '{'))
        return false;
    for (struct token key; scan_member(scanner, &key);) {
        if (!(token_is(&key, "name") && scan_text(reader, "", &kernel->name)) &&
            !(token_is(&key, "part") && scan_text(reader, "", &kernel->part)) &&
            !(token_is(&key, "time_us") && scan_figure(scanner, COLUMN_REAL, &kernel->time_us)))
            scan_past_value(scanner);
    }
    kernel->time_us = isfinite(kernel->time_us) ? kernel->time_us : 0;
    return true;
}

static bool scan_kernels(struct reader *reader)
{
    if (!reader->results->wants_kernels || !scan_enter(&reader->scanner, '['))
        return false;
    struct row_kernel *kernels = NULL, kernel;
    size_t count = 0;
    while (scan_element(&reader->scanner)) {
        if (!scan_kernel(reader, &kernel)) {
            scan_past_value(&reader->scanner);
            continue;
        }
        kernels = must_have(grow_array(kernels, count, sizeof kernel));
        kernels[count++] = kernel;
    }
    if (kernels)
        reader->row.kernels = memcpy(pool_allocate(&reader->results->pool, count, sizeof kernel),
                                     kernels, count * sizeof kernel);
    reader->row.kernel_count = count;
    free(kernels);
    return true;
}

/* Returns false and leaves the value if it is of no use. */
static bool scan_known_member(struct reader *reader, const struct token *key)
{
    struct scanner *scanner = &reader->scanner;
    if (token_is(key, FORMAT_VERSION_NAME))
        return scan_figure(scanner, COLUMN_COUNT, &reader->version);
    if (token_is(key, "kernels"))
        return scan_kernels(reader);
    if (reader->skips_columns)
        return token_is(key, "name") && scan_text(reader, "", &reader->row.name);
    if (token_is(key, "planned"))
        return reader->planned = scan_word(scanner, "true");
    if (token_is(key, "emulated"))
        return reader->emulated = scan_word(scanner, "true");
    if (token_is(key, "samples_us"))
        return scan_samples(reader);
    const struct column *column = find_column(key);
    return column && scan_column(reader, column);
}

bool fail_as_damaged(struct error *error)
{
    return fail(error, BAD_INPUT,
                "the line is damaged: it is no JSON object; delete it, and --resume measures it "
                "again");
}

static bool scan_record(struct reader *reader, const char *text, struct error *error)
{
    struct scanner *scanner = &reader->scanner;
    *scanner = (struct scanner){.at = text, .end = text + strlen(text)};
    reader->row = row_empty();
    const bool is_object = scan_enter(scanner, '{');
    for (struct token key; is_object && scan_member(scanner, &key);)
        if (!scan_known_member(reader, &key))
            scan_past_value(scanner);
    if (!is_object || !scan_end(scanner))
        return fail_as_damaged(error);
    if (!check_format_version(reader->version, error))
        return false;
    return !reader->mistyped ||
           fail(error, BAD_INPUT, "\"%s\" has a value of the wrong type", reader->mistyped);
}

bool record_read_kernels(const char *text, struct results *results, struct error *error)
{
    struct reader reader = {.results = results, .skips_columns = true};
    return scan_record(&reader, text, error) && results_add(results, &reader.row);
}

bool record_read(const char *text, struct results *results, struct error *error)
{
    struct reader reader = {.results = results};
    if (!scan_record(&reader, text, error))
        return false;

    struct row *row = &reader.row;
    if (reader.planned)
        row->math = reader.emulated ? "emulated" : "native";
    else
        row->saved_bytes = row->workspace_bytes = row->peak_bytes = NAN;
    return row_check(row, error) && results_add(results, row);
}

bool record_add_row(const json_t *record, struct results *results, struct error *error)
{
    char *text = must_have(json_dumps(record, JSON_COMPACT));
    const bool ok = record_read(text, results, error);
    free(text);
    return ok;
}
