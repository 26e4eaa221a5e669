#include "report/block.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

#include "core/problem.h"
#include "core/text.h"

/* One unit for the block, in which its fastest time has three or four digits. */
static void choose_unit(struct block *block)
{
    const struct row *fastest = fastest_row(block->rows, NULL);
    const double least = fastest ? fastest->time_us : 1;
    block->unit = least < 1e3 ? "us" : least < 1e6 ? "ms" : "s";
    block->microseconds = least < 1e3 ? 1 : least < 1e6 ? 1e3 : 1e6;
    const double shown = least / block->microseconds;
    block->decimals = shown < 1 ? 3 : shown < 20 ? 2 : 1;
}

struct block block_create(struct pool *pool, struct group rows)
{
    struct block block = {
        .pool = pool,
        .rows = rows,
        .cases = GROUP_BY(pool, rows, ROW(shape)),
        .shape = survey_keys(pool, rows, ROW(shape)),
        .recipe = survey_keys(pool, rows, ROW(recipe)),
        .is_training_step = row_is_training_step(rows.rows[0]),
    };
    block.has_one_variant = GROUP_BY(pool, rows, ROW(variant)).count == 1;
    block.shows_rates = block.has_one_variant && strcmp(rows.rows[0]->device, "cpu") != 0;
    for (size_t i = 0; i < rows.count; ++i)
        block.counts_arithmetic |= !isnan(rows.rows[i]->tflops);
    choose_unit(&block);
    return block;
}

void write_block_grid(const struct block *block, struct grid *grid, FILE *stream)
{
    if (grid->cell_count > 0)
        fputc('\n', stream);
    if (block->markup == MARKUP_MARKDOWN)
        grid_write_markdown(grid, stream);
    else
        grid_write(grid, stream);
}

const struct row *row_to_show(struct group rows, const char *precision)
{
    const struct row *fastest = fastest_row(rows, precision), *shown = fastest;
    for (size_t i = 0; i < rows.count && !fastest; ++i)
        if (strcmp(rows.rows[i]->precision, precision) == 0 && (!shown || row_is_bad(rows.rows[i])))
            shown = rows.rows[i];
    return shown;
}

static void append_pair(char label[NAME_CAPACITY], const struct pair *pair)
{
    text_append(label, NAME_CAPACITY, "%s%.*s=%.*s", *label ? " " : "", pair->key_length, pair->key,
                pair->value_length, pair->value);
}

static bool is_size(const struct pair *pair)
{
    for (int i = 0; i < pair->value_length; ++i)
        if (!isdigit((unsigned char)pair->value[i]))
            return false;
    return true;
}

/* Whether some row has the key off its default. */
static bool is_named(struct group rows, const struct pair *key)
{
    struct pair named;
    for (size_t i = 0; i < rows.count; ++i)
        if (memmem(rows.rows[i]->name, strlen(rows.rows[i]->name), key->key, key->key_length) &&
            find_pair(rows.rows[i]->name, key, &named))
            return true;
    return false;
}

const char *shared_label(const struct block *block)
{
    char shared[NAME_CAPACITY] = "", partly[NAME_CAPACITY] = "";
    for (size_t i = 0; i < block->shape.count; ++i) {
        const struct surveyed_key *key = &block->shape.keys[i];
        if (!key->varies && !pair_is_empty(&key->first))
            append_pair(key->row_count < block->rows.count ? partly : shared, &key->first);
    }
    for (size_t i = 0; i < block->recipe.count; ++i)
        if (!block->recipe.keys[i].varies && is_named(block->rows, &block->recipe.keys[i].first))
            append_pair(shared, &block->recipe.keys[i].first);

    const struct row *row = block->rows.rows[0];
    if (strcmp(row->data, "normal") != 0)
        name_add(shared, "data", row->data);
    if (block->has_one_variant)
        name_add(shared, "variant", row->variant);
    if (*partly)
        text_append(shared, sizeof shared, "%sin some cases %s", *shared ? "; " : "", partly);
    return pool_copy(block->pool, shared + (*shared == ' '));
}

const char *block_title(const struct block *block)
{
    char varied[NAME_CAPACITY] = "";
    bool after_size = false;
    for (size_t i = 0; i < block->shape.count; ++i) {
        const struct pair *pair = &block->shape.keys[i].first;
        if (!block->shape.keys[i].varies)
            continue;
        const char *gap = !*varied ? ", by " : after_size && is_size(pair) ? " x " : ", ";
        text_append(varied, sizeof varied, "%s%.*s", gap, pair->key_length, pair->key);
        after_size = is_size(pair);
    }

    const struct row *row = block->rows.rows[0];
    const char *shared = shared_label(block);
    return pool_format(block->pool, "%s %s%s%s%s%s", row->op, row->pass, varied,
                       *shared ? " (" : "", shared, *shared ? ")" : "");
}

static bool has_value(const struct pair *pair, const char *value)
{
    return (size_t)pair->value_length == strlen(value) && starts_with_word(pair->value, value);
}

/* A bare "false" says nothing. So from the first flag on, a label has what the row's name has: the
 * keys that are off their defaults, spelt out. */
const char *case_label(const struct block *block, const struct row *row)
{
    char label[NAME_CAPACITY] = "";
    bool after_size = false, spells = false;
    for (size_t i = 0; i < block->shape.count; ++i) {
        const struct surveyed_key *key = &block->shape.keys[i];
        struct pair pair;
        if (!key->varies)
            continue;
        spells |= has_value(&key->first, "true") || has_value(&key->first, "false");
        if (spells) {
            if (find_pair(row->name, &key->first, &pair))
                append_pair(label, &pair);
            continue;
        }
        if (!find_pair(row->shape, &key->first, &pair) || pair_is_empty(&pair))
            pair = (struct pair){.value = "-", .value_length = 1};
        const bool size = is_size(&pair) && (is_size(&key->first) || pair_is_empty(&key->first));
        const char *gap = !*label ? "" : after_size && size ? "x" : " ";
        text_append(label, sizeof label, "%s%.*s", gap, pair.value_length, pair.value);
        after_size = size;
    }
    return spells && !*label ? "default" : pool_copy(block->pool, label);
}

/* A name holds the keys that are not at their defaults. */
static bool is_off_by_default(const struct row *row, const struct pair *pair)
{
    struct pair named;
    return has_value(pair, "false") && !find_pair(row->name, pair, &named);
}

const char *recipe_label(const struct block *block, const struct row *row)
{
    char label[NAME_CAPACITY] = "";
    struct pair pair;
    for (size_t i = 0; i < block->recipe.count; ++i)
        if (block->recipe.keys[i].varies &&
            find_pair(row->recipe, &block->recipe.keys[i].first, &pair) &&
            !is_off_by_default(row, &pair))
            append_pair(label, &pair);
    return pool_copy(block->pool, label);
}

const char *recipe_changes(const struct block *block, const struct row *row)
{
    char label[NAME_CAPACITY] = "";
    struct pair pair;
    for (size_t i = 0; i < block->recipe.count; ++i)
        if (block->recipe.keys[i].varies &&
            find_pair(row->name, &block->recipe.keys[i].first, &pair))
            append_pair(label, &pair);
    return *label ? pool_copy(block->pool, label) : "default";
}

/* A name ends with the variant and the tuning that was asked for. */
const char *variant_label(const struct block *block, const struct row *row)
{
    static const struct pair variant = {.key = "variant", .key_length = sizeof "variant" - 1};
    struct pair named;
    if (!find_pair(row->name, &variant, &named))
        return row->variant;
    const char *tuning = named.value + named.value_length;
    return pool_format(block->pool, "%s%s", row->variant,
                       block->is_training_step && *tuning ? " tuned" : tuning);
}

const char *time_marks(const struct row *row)
{
    if (row_is_unverified(row))
        return row_is_emulated(row) ? EMULATED_MARK UNVERIFIED_MARK : UNVERIFIED_MARK;
    return row_is_emulated(row) ? EMULATED_MARK : " ";
}

const char *time_heading(const struct block *block, const char *what)
{
    return pool_format(block->pool, "%s %s ", what, block->unit);
}

const char *time_cell(const struct block *block, const struct row *row)
{
    if (!row_is_ok(row))
        return pool_format(block->pool, "%s ", row->status);
    return pool_format(block->pool, "%.*f%s", block->decimals, row->time_us / block->microseconds,
                       time_marks(row));
}

const char *rate_heading(const struct block *block)
{
    return block->counts_arithmetic ? "TFLOP/s" : "GB/s";
}

const char *rate_cell(const struct block *block, const struct row *row)
{
    const double rate = block->counts_arithmetic ? row->tflops : row->gbps;
    if (!row_is_ok(row) || isnan(rate))
        return "";
    return pool_format(block->pool, "%.*f", rate < 10 ? 3 : rate < 100 ? 1 : 0, rate);
}

const char *error_cell(const struct block *block, double error)
{
    if (isnan(error) || error == 0)
        return isnan(error) ? "" : "0";
    char *text = pool_format(block->pool, "%.1e", error);
    char *exponent = strchr(text, 'e');
    if (exponent && exponent[2] == '0')
        memmove(exponent + 2, exponent + 3, strlen(exponent + 2));
    return text;
}
