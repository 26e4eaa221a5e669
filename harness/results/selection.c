#include "results/selection.h"

#include <math.h>

#include "core/device.h"
#include "core/op.h"
#include "measure/fields.h"

bool has_limits(const struct limits *limits)
{
    return isfinite(limits->error) || isfinite(limits->peak_bytes);
}

static struct group room_for(struct pool *pool, size_t count)
{
    return (struct group){pool_allocate(pool, count, sizeof(struct row *)), 0};
}

static void add_to(struct group *group, struct row *row)
{
    group->rows[group->count++] = row;
}

static bool member_is(const json_t *object, const char *name, const char *word)
{
    const char *value = text_at(object, name);
    return value && same_word(value, word);
}

/* Of two with one name, the later came from the picks that the run was given. */
static const json_t *find_kernel(const json_t *manifest, const struct row *row)
{
    const json_t *kernels = json_object_get(json_object_get(manifest, "config"), "kernels");
    for (size_t i = json_array_size(kernels); i-- > 0;) {
        const json_t *kernel = json_array_get(kernels, i);
        if (member_is(kernel, "op", row->op) && member_is(kernel, "name", row->variant))
            return kernel;
    }
    return NULL;
}

static bool is_built_in(const struct row *row)
{
    struct error ignored;
    const struct op *op = op_find(row->op, &ignored);
    return op && variant_find(op, row->variant, &ignored);
}

static struct group trace_rows(struct results *results)
{
    struct sourced_row *copies = pool_allocate(&results->pool, results->count, sizeof *copies);
    struct group rows = room_for(&results->pool, results->count);
    for (size_t i = 0; i < results->run_count; ++i) {
        const struct stored_run *source = &results->runs[i];
        for (size_t at = source->first_row; at < source->end_row; ++at) {
            const struct row *row = results->rows[at];
            copies[at] = (struct sourced_row){*row, source, find_kernel(source->manifest, row)};
            add_to(&rows, &copies[at].row);
        }
    }
    return rows;
}

static bool check_same(struct pool *pool, struct group rows, size_t field, const char *what,
                       struct error *error)
{
    const struct groups kinds = GROUP_BY(pool, rows, field);
    if (kinds.count < 2)
        return true;
    const struct row *first = kinds.each[0].rows[0], *second = kinds.each[1].rows[0];
    return fail(error, BAD_ENVIRONMENT,
                "times of different %s cannot be compared: %s in %s, and %s in %s; pick from each "
                "on its own",
                what, row_text(first, field), origin_of(first)->source->path,
                row_text(second, field), origin_of(second)->source->path);
}

static bool check_regimes(struct pool *pool, struct group rows, struct error *error)
{
    return check_same(pool, rows, ROW(regime), "regimes", error) &&
           check_same(pool, rows, ROW(cache), "caches", error);
}

/* Training steps have a regime of their own by default. */
static bool check_conditions(struct selection *selection, struct pool *pool, struct group rows,
                             struct error *error)
{
    struct group timed = room_for(pool, rows.count);
    struct group steps = room_for(pool, rows.count), others = room_for(pool, rows.count);
    for (size_t i = 0; i < rows.count; ++i) {
        if (!row_is_ok(rows.rows[i]))
            continue;
        if (names_posing_device(rows.rows[i]->device))
            return fail(error, BAD_ENVIRONMENT,
                        "%s was run on %s, and its times stand for neither card; pick from a run "
                        "without --as",
                        origin_of(rows.rows[i])->source->path, rows.rows[i]->device);
        add_to(&timed, rows.rows[i]);
        add_to(row_is_training_step(rows.rows[i]) ? &steps : &others, rows.rows[i]);
    }
    selection->mixes_regimes = steps.count > 0 && !check_regimes(pool, timed, &(struct error){0});
    return check_same(pool, timed, ROW(device), "devices", error) &&
           check_regimes(pool, others, error) && check_regimes(pool, steps, error) &&
           check_same(pool, timed, ROW(timer), "timers", error);
}

static struct group eligible_rows(struct selection *selection, struct pool *pool, struct group rows)
{
    struct group eligible = room_for(pool, rows.count);
    for (size_t i = 0; i < rows.count; ++i) {
        struct row *row = rows.rows[i];
        if (!row_is_ok(row))
            continue;
        if (!origin_of(row)->kernel && !is_built_in(row))
            add_to(&selection->unknown, row);
        else
            add_to(row_is_unverified(row) ? &selection->unverified : &eligible, row);
    }
    return eligible;
}

/* A figure that is unknown keeps to no limit. */
static struct group rows_within(struct pool *pool, struct group rows, size_t field, double limit)
{
    struct group within = room_for(pool, rows.count);
    for (size_t i = 0; i < rows.count; ++i)
        if (isinf(limit) || row_figure(rows.rows[i], field) <= limit)
            add_to(&within, rows.rows[i]);
    return within;
}

static const struct row *row_with_least(struct group rows, size_t field)
{
    const struct row *least = NULL;
    for (size_t i = 0; i < rows.count; ++i)
        if (row_figure(rows.rows[i], field) < (least ? row_figure(least, field) : INFINITY))
            least = rows.rows[i];
    return least;
}

static const char *recipe_of_row(struct pool *pool, const struct row *row)
{
    return pool_format(pool, "%s%s%s", row->precision, *row->recipe ? " " : "", row->recipe);
}

static const char *explain_misfit(struct pool *pool, struct group rows, const struct limits *limits)
{
    if (rows.count == 0)
        return "no row is verified";
    const struct group exact_enough = rows_within(pool, rows, ROW(error), limits->error);
    if (exact_enough.count == 0) {
        const struct row *least = row_with_least(rows, ROW(error));
        return least ? pool_format(pool, "the least error is %.3g (%s), above the limit of %g",
                                   least->error, recipe_of_row(pool, least), limits->error)
                     : "no row has an error to hold against the limit";
    }
    const struct row *least = row_with_least(exact_enough, ROW(peak_bytes));
    if (!least)
        return "no row has a peak_bytes to hold against the limit";
    char needed[BYTES_CAPACITY], allowed[BYTES_CAPACITY];
    return pool_format(pool, "the least memory%s is %s (%s), above the limit of %s",
                       exact_enough.count < rows.count ? " within the error limit" : "",
                       format_bytes((int64_t)fmin(least->peak_bytes, 0x1p62), needed),
                       recipe_of_row(pool, least),
                       format_bytes((int64_t)limits->peak_bytes, allowed));
}

static struct case_picks pick_case(struct selection *selection, struct pool *pool,
                                   struct group rows)
{
    const struct limits *limits = &selection->limits;
    const struct groups recipes = GROUP_BY(pool, rows, ROW(precision), ROW(recipe));
    struct case_picks picks = {
        .recipes = pool_allocate(pool, recipes.count, sizeof *picks.recipes),
        .recipe_count = recipes.count,
    };
    struct group considered = room_for(pool, rows.count), finalists = room_for(pool, recipes.count);
    for (size_t i = 0; i < recipes.count; ++i) {
        const struct group eligible = eligible_rows(selection, pool, recipes.each[i]);
        const struct group fitting =
            rows_within(pool, rows_within(pool, eligible, ROW(error), limits->error),
                        ROW(peak_bytes), limits->peak_bytes);
        const struct standings standings = rank_rows(pool, fitting.count ? fitting : eligible);
        picks.recipes[i] = (struct recipe_pick){recipes.each[i].rows[0], standings};
        selection->pick_count += standings.winner != NULL;
        for (size_t at = 0; at < eligible.count; ++at)
            add_to(&considered, eligible.rows[at]);
        if (fitting.count)
            add_to(&finalists, standings.winner);
    }
    if (!has_limits(limits))
        return picks;
    picks.best = rank_rows(pool, finalists);
    if (!picks.best.winner) {
        picks.misfit = explain_misfit(pool, considered, limits);
        ++selection->misfit_count;
    }
    return picks;
}

bool select_picks(struct selection *selection, struct results *results, struct error *error)
{
    struct pool *pool = &results->pool;
    const struct group rows = trace_rows(results);
    if (!check_conditions(selection, pool, rows, error))
        return false;
    selection->unverified = room_for(pool, rows.count);
    selection->unknown = room_for(pool, rows.count);
    selection->cases = pool_allocate(pool, rows.count, sizeof *selection->cases);

    const struct groups blocks = GROUP_BY(pool, rows, ROW(op), ROW(pass), ROW(data));
    for (size_t i = 0; i < blocks.count; ++i) {
        const struct groups cases = GROUP_BY(pool, blocks.each[i], ROW(shape));
        for (size_t j = 0; j < cases.count; ++j)
            selection->cases[selection->case_count++] = pick_case(selection, pool, cases.each[j]);
    }
    return true;
}
