#include "config/tour.h"

#include <math.h>
#include <string.h>

/* Bounds the time spent on combinations that collapse because their keys do not apply. */
enum { MAX_COMBINATIONS = 10 * MAX_CANDIDATES };

/* Sizes that follow from the lengths of the axes alone. */
struct census {
    double candidates;   /* from the keys that always apply */
    double combinations; /* from all keys */
};

/* A pass over the grids: to count, to check or to list. */
struct tour {
    struct config *config;
    struct roster *roster;       /* only to list */
    const struct device *device; /* NULL while it is not known */
    const struct grid *grid;
    struct dimensions dimensions;
    struct candidate candidate;
    struct problem last_valid;
};

/* A visitor's context: where the tour is among the dimensions. */
struct stop {
    struct tour *tour;
    int index;
    struct census census;
};

static bool enter_grid(struct tour *tour, const struct grid *grid, struct error *error)
{
    tour->grid = grid;
    tour->candidate = (struct candidate){.problem = problem_preset(grid->op, PRECISION_BF16),
                                         .data = normal_data.name};
    return grid_dimensions(grid, &tour->dimensions, error);
}

static bool visit_stop(struct stop *stop, visitor *visit, struct error *error)
{
    const struct dimensions *dimensions = &stop->tour->dimensions;
    return dimension_visit(dimensions->op, &dimensions->at[stop->index], visit, stop, error);
}

static bool set_value(const struct value *value, void *context, struct error *error)
{
    const struct stop *stop = context;
    struct tour *tour = stop->tour;
    const struct dimension *dimension = &tour->dimensions.at[stop->index];
    if (dimension_set(dimension, value, tour->config->data, &tour->candidate, error))
        return true;
    if (dimension->variant)
        fail_within(error, "variant %s", dimension->variant->name);
    return refuse_value(value, error);
}

/* Whether the value just set is a variant that nobody named and that the device cannot run. */
static bool is_passed_over(const struct stop *stop)
{
    const struct tour *tour = stop->tour;
    const struct dimension *dimension = &tour->dimensions.at[stop->index];
    return dimension->target == TARGET_VARIANT && !dimension->axis && tour->device &&
           !tour->candidate.choice.variant->runs_on(tour->device);
}

static bool multiply_by_axis(struct census *census, const struct dimension *dimension,
                             struct error *error)
{
    double size;
    if (!axis_size(dimension->axis, &size, error))
        return false;
    census->combinations *= size;
    census->candidates *= dimension->key && !key_always_applies(dimension->key) ? 1 : size;
    return true;
}

/* A pass or a precision counts as one, and a variant as the number of its tunings. */
static bool count_offered(const struct value *value, void *context, struct error *error)
{
    struct stop *stop = context;
    const struct tour *tour = stop->tour;
    const struct dimension *dimension = &tour->dimensions.at[stop->index];
    if (!set_value(value, stop, error))
        return false;
    if (is_passed_over(stop))
        return true;
    struct census own = {1, 1};
    if (dimension->target == TARGET_VARIANT)
        for (int i = stop->index + 1; i < tour->dimensions.count; ++i)
            if (tour->dimensions.at[i].variant == tour->candidate.choice.variant &&
                !multiply_by_axis(&own, &tour->dimensions.at[i], error))
                return false;

    if (dimension->target == TARGET_VARIANT && !dimension->axis && !tour->device) {
        /* Any one of them may be all that the device runs. */
        stop->census = (struct census){1, fmax(stop->census.combinations, own.combinations)};
    } else {
        stop->census.candidates += own.candidates;
        stop->census.combinations += own.combinations;
    }
    return true;
}

/* Adds the grid to `total`, and refuses it if that passes a limit. */
static bool count_grid(struct tour *tour, struct census *total, struct error *error)
{
    struct census own = {1, 1};
    for (int i = 0; i < tour->dimensions.count; ++i) {
        const struct dimension *dimension = &tour->dimensions.at[i];
        if (is_offered_by_op(dimension->target)) {
            struct stop stop = {.tour = tour, .index = i};
            if (!visit_stop(&stop, count_offered, error))
                return false;
            if (stop.census.combinations == 0 && !tour->device)
                warn_of_left_out(&tour->config->warnings, tour->grid->op, dimension);
            own.candidates *= stop.census.candidates;
            own.combinations *= stop.census.combinations;
        } else if (!dimension->variant && !multiply_by_axis(&own, dimension, error)) {
            return false;
        }
    }
    total->candidates += own.candidates;
    total->combinations += own.combinations;
    if (total->candidates > MAX_CANDIDATES)
        return fail_at(error, grid_place(tour->grid),
                       "at least %.15g candidates, more than the limit of %d in a run",
                       total->candidates, MAX_CANDIDATES);
    if (total->combinations > MAX_COMBINATIONS)
        return fail_at(error, grid_place(tour->grid),
                       "%.15g combinations of values, too many for the limit of %d candidates",
                       total->combinations, MAX_CANDIDATES);
    return true;
}

bool check_grids(struct config *config, struct error *error)
{
    struct tour tour = {.config = config};
    struct census total = {0};
    size_t kept = 0;
    for (size_t i = 0; i < config->grid_count; ++i) {
        const double before = total.combinations;
        if (!enter_grid(&tour, &config->grids[i], error) || !count_grid(&tour, &total, error))
            return false;
        if (total.combinations == before)
            continue;
        for (int index = 0; index < tour.dimensions.count; ++index)
            if (!visit_stop(&(struct stop){.tour = &tour, .index = index}, set_value, error))
                return false;
        config->grids[kept++] = config->grids[i];
    }
    config->grid_count = kept;
    return kept || fail(error, BAD_INPUT,
                        "no op of this config has that pass, precision and variant together");
}

/* A text that holds several numbers is easily written as a list, which is an axis. */
static void advise_against_list(const struct dimension *dimension, struct error *error)
{
    if (!dimension->key || dimension->key->type != KEY_TYPE_TEXT ||
        dimension->axis->kind != NODE_LIST || !strstr(error->message, dimension->name))
        return;
    char joined[sizeof(union settings)] = "";
    for (const struct node *item = dimension->axis->first; item; item = item->next) {
        int64_t number;
        if (!item->text || !parse_integer(item->text, &number))
            return;
        text_append(joined, sizeof joined, "%s%s", *joined ? "+" : "", item->text);
    }
    if (strchr(joined, '+'))
        text_append(error->message, sizeof error->message,
                    "; a list sweeps its items one by one, so for one value write %s=%s",
                    dimension->name, joined);
}

/* Variants and tunings vary fastest, so a problem is validated once for all of them. */
static bool check_problem(struct tour *tour, const struct problem *problem, struct error *error)
{
    if (same_problem(problem, &tour->last_valid))
        return true;
    if (problem_validate(problem, error)) {
        tour->last_valid = *problem;
        return true;
    }
    for (int i = 0; i < tour->dimensions.count; ++i)
        advise_against_list(&tour->dimensions.at[i], error);
    char name[NAME_CAPACITY];
    problem_name(problem, NULL, name);
    fail_within(error, "%s", name);
    return locate(error, grid_place(tour->grid));
}

static bool list_candidate(struct tour *tour, struct error *error)
{
    struct candidate candidate = tour->candidate;
    problem_normalize(&candidate.problem);
    choice_normalize(&candidate.problem, &candidate.choice);
    if (!check_problem(tour, &candidate.problem, error) ||
        !roster_add(tour->roster, &candidate, error))
        return false;
    return roster_size(tour->roster) <= MAX_CANDIDATES ||
           fail_at(error, grid_place(tour->grid), "more than the limit of %d candidates in a run",
                   MAX_CANDIDATES);
}

static visitor list_with_value;

/* Lists every combination of the dimensions from `index` on. */
static bool list_from(struct tour *tour, int index, struct error *error)
{
    for (; index < tour->dimensions.count; ++index) {
        const struct variant *owner = tour->dimensions.at[index].variant;
        if (!owner || owner == tour->candidate.choice.variant)
            return visit_stop(&(struct stop){.tour = tour, .index = index}, list_with_value, error);
    }
    return list_candidate(tour, error);
}

/* The same as `is_passed_over`, for a user's kernel of another precision. */
static bool is_of_other_precision(const struct stop *stop)
{
    const struct dimension *dimension = &stop->tour->dimensions.at[stop->index];
    const struct candidate *candidate = &stop->tour->candidate;
    return dimension->target == TARGET_VARIANT && !dimension->axis &&
           !variant_has_precision(candidate->choice.variant, candidate->problem.precision);
}

static bool list_with_value(const struct value *value, void *context, struct error *error)
{
    struct stop *stop = context;
    return set_value(value, stop, error) && (is_passed_over(stop) || is_of_other_precision(stop) ||
                                             list_from(stop->tour, stop->index + 1, error));
}

bool list_grids(struct config *config, const struct device *device, struct roster *roster,
                struct error *error)
{
    struct tour tour = {.config = config, .roster = roster, .device = device};
    struct census total = {0};
    for (size_t i = 0; i < config->grid_count; ++i)
        if (!enter_grid(&tour, &config->grids[i], error) || !count_grid(&tour, &total, error))
            return false;
    for (size_t i = 0; i < config->grid_count; ++i)
        if (!enter_grid(&tour, &config->grids[i], error) || !list_from(&tour, 0, error))
            return false;
    return true;
}
