/* Writes what kernels/picks/picks.c reads. docs/picks.md lists the members. */
#include <math.h>

#include "measure/fields.h"
#include "picks/picks.h"
#include "results/record.h"
#include "results/selection.h"

/* Sets members that are named as the columns are, leaving out the figures that a row lacks. */
#define SET_COLUMNS(object, row, ...)                                                              \
    set_columns(object, row, (const size_t[]){__VA_ARGS__},                                        \
                sizeof((const size_t[]){__VA_ARGS__}) / sizeof(size_t))

static void set_columns(json_t *object, const struct row *row, const size_t *fields, size_t count)
{
    for (size_t i = 0; i < count; ++i) {
        const struct column *column = columns;
        while (column->field != fields[i])
            ++column;
        if (column->type == COLUMN_TEXT) {
            must_set(object, column->name, text_to_json(row_text(row, column->field)));
            continue;
        }
        const double figure = row_figure(row, column->field);
        if (column->type == COLUMN_COUNT && fabs(figure) < 0x1p62)
            must_set(object, column->name, json_integer((json_int_t)figure));
        else if (isfinite(figure))
            must_set(object, column->name, json_real(figure));
    }
}

static json_t *describe_case(const struct row *row)
{
    json_t *object = must_have(json_object());
    SET_COLUMNS(object, row, ROW(op), ROW(pass), ROW(shape), ROW(data));
    return object;
}

static json_t *describe_rival(const struct row *row)
{
    json_t *object = must_have(json_object());
    SET_COLUMNS(object, row, ROW(precision), ROW(recipe), ROW(variant), ROW(tuning), ROW(math),
                ROW(time_us), ROW(sustained_us));
    return object;
}

static json_t *describe_standings(const struct standings *standings)
{
    const struct row *winner = standings->winner;
    json_t *object = describe_case(winner), *ties = json_array();
    SET_COLUMNS(object, winner, ROW(precision), ROW(recipe), ROW(variant), ROW(tuning), ROW(math),
                ROW(verified), ROW(time_us), ROW(time_low_us), ROW(time_high_us), ROW(sustained_us),
                ROW(error), ROW(peak_bytes));
    must_set(object, "runner_up",
             standings->runner_up ? describe_rival(standings->runner_up) : json_null());
    must_set(object, "margin", real_to_json(standings->margin));
    must_set(object, "decided_by", text_to_json(deciding_regime(standings)));
    for (size_t i = 0; i < standings->ties.count; ++i)
        must_append(ties, describe_rival(standings->ties.rows[i]));
    must_set(object, "ties", ties);
    return object;
}

/* Null where they are unknown. So is one that changed while the run was resumed. */
static json_t *versions_of(const struct row *row)
{
    const json_t *manifest = origin_of(row)->source->manifest;
    const json_t *resumed = json_object_get(manifest, "resumed");
    json_t *versions = json_deep_copy(json_object_get(manifest, "versions")), *version;
    const char *name;
    json_object_foreach(versions, name, version)
    {
        bool is_steady = true;
        for (size_t i = 0; i < json_array_size(resumed); ++i) {
            const json_t *later = json_object_get(json_array_get(resumed, i), "versions");
            is_steady &= json_equal(version, json_object_get(later, name));
        }
        if (!is_steady)
            must_set(versions, name, json_null());
    }
    return versions ? versions : json_null();
}

static json_t *number_kernel(json_t *kernels, const json_t *definition)
{
    size_t number = 0;
    while (number < json_array_size(kernels) &&
           !json_equal(json_array_get(kernels, number), definition))
        ++number;
    if (number == json_array_size(kernels))
        must_append(kernels, json_deep_copy(definition));
    return json_integer((json_int_t)number);
}

static void add_pick(json_t *file, const struct standings *standings)
{
    json_t *pick = describe_standings(standings), *versions = versions_of(standings->winner);
    if (!json_equal(versions, json_object_get(file, "versions")))
        must_set(pick, "versions", json_incref(versions));
    json_decref(versions);
    const json_t *kernel = origin_of(standings->winner)->kernel;
    if (kernel)
        must_set(pick, "kernel", number_kernel(json_object_get(file, "kernels"), kernel));
    must_append(json_object_get(file, "picks"), pick);
}

static json_t *describe_best(const struct case_picks *picks)
{
    if (picks->best.winner)
        return describe_standings(&picks->best);
    json_t *object = describe_case(picks->recipes[0].row);
    must_set(object, "nothing_fits", text_to_json(picks->misfit));
    return object;
}

static json_t *start_file(const struct row *row, bool mixes_regimes)
{
    const json_t *described = json_object_get(origin_of(row)->source->manifest, "device");
    json_t *device = json_is_object(described) ? json_deep_copy(described) : json_object();
    must_set(device, "name", text_to_json(row->device));
    json_t *measure = json_object();
    SET_COLUMNS(measure, row, ROW(regime), ROW(timer), ROW(cache));
    if (mixes_regimes)
        json_object_update_new(measure, json_pack("{ss ss}", "regime", "auto", "cache", "auto"));
    return must_have(json_pack("{si so so so s[] s[]}", PICKS_VERSION_NAME, PICKS_VERSION, "device",
                               device, "versions", versions_of(row), "measure", measure, "picks",
                               "kernels"));
}

static json_t *limit_to_json(double limit)
{
    return isfinite(limit) ? json_real(limit) : json_null();
}

json_t *selection_to_json(const struct selection *selection)
{
    json_t *file = NULL;
    for (size_t i = 0; i < selection->case_count; ++i) {
        for (size_t j = 0; j < selection->cases[i].recipe_count; ++j) {
            const struct standings *standings = &selection->cases[i].recipes[j].standings;
            if (!standings->winner)
                continue;
            if (!file)
                file = start_file(standings->winner, selection->mixes_regimes);
            add_pick(file, standings);
        }
    }
    if (!has_limits(&selection->limits))
        return file;

    json_t *best = json_array();
    for (size_t i = 0; i < selection->case_count; ++i)
        must_append(best, describe_best(&selection->cases[i]));
    must_set(file, "max_error", limit_to_json(selection->limits.error));
    must_set(file, "max_peak_bytes", limit_to_json(selection->limits.peak_bytes));
    must_set(file, "best", best);
    return file;
}
