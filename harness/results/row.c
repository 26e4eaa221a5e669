#include "results/row.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/op.h"
#include "core/system.h"
#include "core/text.h"
#include "results/runs.h"

/* clang-format off */
#define COLUMN(member, kind) {.name = #member, .field = ROW(member), .type = (kind)}
#define REQUIRED(member, kind) \
    {.name = #member, .field = ROW(member), .type = (kind), .required = true}
#define KEYWORD(member) {.name = #member, .field = ROW(member), .required = true, .keyword = true}
/* clang-format on */

const struct column columns[ROW_COLUMNS] = {
    COLUMN(id, COLUMN_TEXT),
    REQUIRED(name, COLUMN_TEXT),
    KEYWORD(op),
    KEYWORD(pass),
    REQUIRED(shape, COLUMN_TEXT),
    REQUIRED(data, COLUMN_TEXT),
    KEYWORD(precision),
    REQUIRED(recipe, COLUMN_TEXT),
    REQUIRED(variant, COLUMN_TEXT),
    COLUMN(tuning, COLUMN_TEXT),
    REQUIRED(device, COLUMN_TEXT),
    KEYWORD(math),
    KEYWORD(regime),
    KEYWORD(timer),
    KEYWORD(cache),
    KEYWORD(status),
    COLUMN(message, COLUMN_TEXT),
    REQUIRED(time_us, COLUMN_REAL),
    COLUMN(time_low_us, COLUMN_REAL),
    COLUMN(time_high_us, COLUMN_REAL),
    COLUMN(samples, COLUMN_COUNT),
    COLUMN(tflops, COLUMN_REAL),
    COLUMN(gbps, COLUMN_REAL),
    COLUMN(peak_fraction, COLUMN_REAL),
    COLUMN(speedup_vs_bf16, COLUMN_REAL),
    COLUMN(error, COLUMN_REAL),
    COLUMN(cosine, COLUMN_REAL),
    COLUMN(check, COLUMN_REAL),
    KEYWORD(verified),
    COLUMN(saved_bytes, COLUMN_COUNT),
    COLUMN(workspace_bytes, COLUMN_COUNT),
    COLUMN(peak_bytes, COLUMN_COUNT),
    COLUMN(sm_mhz, COLUMN_REAL),
    COLUMN(energy_j, COLUMN_REAL),
    COLUMN(figures, COLUMN_TEXT),
    COLUMN(sustained_us, COLUMN_REAL),
    COLUMN(sustained_low_us, COLUMN_REAL),
    COLUMN(sustained_high_us, COLUMN_REAL),
    COLUMN(card, COLUMN_TEXT),
    COLUMN(tokens_per_s, COLUMN_REAL),
    COLUMN(mfu, COLUMN_REAL),
    COLUMN(loss, COLUMN_REAL),
    COLUMN(measured_bytes, COLUMN_COUNT),
    COLUMN(time_by_op, COLUMN_TEXT),
};

bool check_format_version(double version, struct error *error)
{
    if (version > FORMAT_VERSION)
        return fail(error, BAD_INPUT,
                    "format version %g is newer than version %d, which this steptune reads; "
                    "use a newer steptune",
                    version, FORMAT_VERSION);
    if (version != FORMAT_VERSION)
        return fail(error, BAD_INPUT, FORMAT_VERSION_NAME " is missing or not valid");
    return true;
}

void row_set_text(struct row *row, size_t field, const char *text)
{
    *(const char **)((char *)row + field) = text;
}

void row_set_figure(struct row *row, size_t field, double value)
{
    *(double *)((char *)row + field) = value;
}

struct row row_empty(void)
{
    struct row row = {0};
    for (int i = 0; i < ROW_COLUMNS; ++i) {
        if (columns[i].type == COLUMN_TEXT)
            row_set_text(&row, columns[i].field, "");
        else
            row_set_figure(&row, columns[i].field, NAN);
    }
    return row;
}

/* BAD_INPUT for a word that is no row's status. */
static enum status row_status(const struct row *row)
{
    enum status status = OK;
    while (status < BAD_INPUT && strcmp(row->status, status_name(status)) != 0)
        ++status;
    return status;
}

static bool check_word(const char *column, const char *text, const char *const *words,
                       struct error *error)
{
    for (const char *const *word = words; *word; ++word)
        if (strcmp(text, *word) == 0)
            return true;

    struct suggestion suggestion = {.typed = text};
    for (const char *const *word = words; *word; ++word)
        suggest(&suggestion, *word);
    return fail_unknown(error, column, &suggestion);
}

bool row_check(const struct row *row, struct error *error)
{
    static const char *const math_names[] = {"native", "emulated", NULL};
    static const char *const verified_names[] = {"full", "parts", "no", NULL};

    if (!*row->name || !*row->op)
        return fail(error, BAD_INPUT, "the row has no %s; remove any totals and notes",
                    *row->name ? "op" : "name");
    if (row_status(row) == BAD_INPUT)
        return fail(error, BAD_INPUT, "unknown status \"%s\"", row->status);
    if (!check_word("precision", row->precision, precision_names, error) ||
        !check_word("pass", row->pass, pass_names, error))
        return false;
    if (!row_is_ok(row))
        return true;
    if (!(row->time_us > 0 && isfinite(row->time_us)))
        return fail(error, BAD_INPUT, "an ok row needs a time_us above zero");
    return check_word("math", row->math, math_names, error) &&
           check_word("verified", row->verified, verified_names, error);
}

bool row_is_ok(const struct row *row)
{
    return strcmp(row->status, "ok") == 0;
}

bool status_is_bad(enum status status)
{
    return status != OK && status != UNSUPPORTED && status != SKIPPED && status != OUT_OF_MEMORY;
}

bool row_is_bad(const struct row *row)
{
    return status_is_bad(row_status(row));
}

bool row_is_unverified(const struct row *row)
{
    return strcmp(row->verified, "no") == 0;
}

bool row_is_emulated(const struct row *row)
{
    return strcmp(row->math, "emulated") == 0;
}

bool row_is_training_step(const struct row *row)
{
    for (const struct op *const *op = ops; *op; ++op)
        if (is_training_step(*op) && strcmp((*op)->name, row->op) == 0)
            return true;
    return !isnan(row->tokens_per_s);
}

const char *last_text(const struct results *results, size_t field)
{
    return results->count ? row_text(results->rows[results->count - 1], field) : "";
}

struct row *results_add(struct results *results, const struct row *row)
{
    struct row *copy = pool_allocate(&results->pool, 1, sizeof *copy);
    *copy = *row;
    results->rows = must_have(grow_array(results->rows, results->count, sizeof(struct row *)));
    results->rows[results->count++] = copy;
    return copy;
}

void results_free(struct results *results)
{
    for (size_t i = 0; i < results->run_count; ++i)
        json_decref(results->runs[i].manifest);
    free(results->runs);
    free(results->rows);
    pool_free(&results->pool);
    *results = (struct results){0};
}
