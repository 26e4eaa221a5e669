#include "results/export.h"

#include <string.h>

#include "core/problem.h"
#include "results/csv.h"
#include "results/pairs.h"
#include "user/expression.h"

static void write_cell(struct csv_writer *writer, const struct row *row, size_t field,
                       enum column_type type)
{
    if (type == COLUMN_TEXT)
        csv_write_text(writer, row_text(row, field));
    else
        csv_write_number(writer, row_figure(row, field), REAL_DIGITS);
}

static void end_header(struct csv_writer *writer)
{
    csv_write_text(writer, FORMAT_VERSION_NAME);
    csv_end_line(writer);
}

static void end_row(struct csv_writer *writer)
{
    csv_write_number(writer, FORMAT_VERSION, REAL_DIGITS);
    csv_end_line(writer);
}

static void write_shape_cell(struct csv_writer *writer, const struct pair *pair)
{
    char value[NAME_CAPACITY];
    const size_t length = pair_is_empty(pair) ? 0 : smaller(pair->value_length, NAME_CAPACITY - 1);
    if (length > 0)
        memcpy(value, pair->value, length);
    value[length] = '\0';
    csv_write_text(writer, value);
}

/* A second column of one name would make the file unreadable. The key is still in `shape`. */
static bool may_head_column(const char *key)
{
    for (int i = 0; i < ROW_COLUMNS; ++i)
        if (same_word(key, columns[i].name))
            return false;
    return is_identifier(key) && !same_word(key, FORMAT_VERSION_NAME);
}

/* Returns the keys that were given a column. */
static struct survey write_shape_header(struct csv_writer *writer, struct pool *pool,
                                        struct group rows)
{
    const struct survey all = survey_keys(pool, rows, ROW(shape));
    struct survey kept = {all.keys, 0};
    for (size_t i = 0; i < all.count; ++i) {
        const struct pair *key = &all.keys[i].first;
        const char *name = pool_format(pool, "%.*s", key->key_length, key->key);
        if (!may_head_column(name))
            continue;
        csv_write_text(writer, name);
        kept.keys[kept.count++] = all.keys[i];
    }
    return kept;
}

void write_results_csv(const struct results *results, FILE *stream)
{
    struct pool pool = {0};
    struct csv_writer writer = {.stream = stream};

    for (int i = 0; i < ROW_COLUMNS; ++i)
        csv_write_text(&writer, columns[i].name);
    const struct survey shape = write_shape_header(&writer, &pool, all_rows(results));
    end_header(&writer);

    struct pair *pairs = pool_allocate(&pool, shape.count, sizeof *pairs);
    for (size_t at = 0; at < results->count; ++at) {
        for (int i = 0; i < ROW_COLUMNS; ++i)
            write_cell(&writer, results->rows[at], columns[i].field, columns[i].type);
        sort_pairs(results->rows[at]->shape, &shape, pairs);
        for (size_t i = 0; i < shape.count; ++i)
            write_shape_cell(&writer, &pairs[i]);
        end_row(&writer);
    }
    pool_free(&pool);
}

static const struct column case_columns[] = {
    {.name = "op", .field = ROW(op)},
    {.name = "pass", .field = ROW(pass)},
    {.name = "shape", .field = ROW(shape)},
    {.name = "data", .field = ROW(data)},
    {.name = "device", .field = ROW(device)},
    {.name = "regime", .field = ROW(regime)},
    {.name = "timer", .field = ROW(timer)},
    {.name = "cache", .field = ROW(cache)},
    {0},
};

static const struct column precision_columns[] = {
    {.name = "us", .field = ROW(time_us), .type = COLUMN_REAL},
    {.name = "speedup", .field = ROW(speedup_vs_bf16), .type = COLUMN_REAL},
    {.name = "error", .field = ROW(error), .type = COLUMN_REAL},
    {.name = "peak_bytes", .field = ROW(peak_bytes), .type = COLUMN_COUNT},
    {.name = "math", .field = ROW(math)},
    {.name = "variant", .field = ROW(variant)},
    {.name = "recipe", .field = ROW(recipe)},
    {.name = "tokens_per_s", .field = ROW(tokens_per_s), .type = COLUMN_REAL},
    {.name = "mfu", .field = ROW(mfu), .type = COLUMN_REAL},
    {.name = "loss", .field = ROW(loss), .type = COLUMN_REAL},
    {.name = "time_by_op", .field = ROW(time_by_op)},
    {0},
};

static void write_cells(struct csv_writer *writer, const struct row *row,
                        const struct column *table)
{
    for (const struct column *column = table; column->name; ++column)
        write_cell(writer, row, column->field, column->type);
}

void write_comparison_csv(const struct results *results, FILE *stream)
{
    struct pool pool = {0};
    struct csv_writer writer = {.stream = stream};

    for (const struct column *column = case_columns; column->name; ++column)
        csv_write_text(&writer, column->name);
    for (const char *const *precision = precision_names; *precision; ++precision)
        for (const struct column *column = precision_columns; column->name; ++column)
            csv_write_text(&writer, pool_format(&pool, "%s_%s", *precision, column->name));
    end_header(&writer);

    const struct row none = row_empty();
    const struct groups cases = GROUP_BY(&pool, all_rows(results), CASE_FIELDS);
    for (size_t i = 0; i < cases.count; ++i) {
        write_cells(&writer, cases.each[i].rows[0], case_columns);
        for (const char *const *precision = precision_names; *precision; ++precision) {
            const struct row *fastest = fastest_row(cases.each[i], *precision);
            write_cells(&writer, fastest ? fastest : &none, precision_columns);
        }
        end_row(&writer);
    }
    pool_free(&pool);
}
