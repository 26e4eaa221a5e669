#include "results/record.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "measure/fields.h"

static void set(json_t *record, const char *name, json_t *value)
{
    if (json_object_set_new(record, name, value) != 0)
        must_have(NULL);
}

static void set_keys(json_t *record, const char *name, const struct problem *problem,
                     const struct key *table, const void *values)
{
    char text[NAME_CAPACITY];
    problem_format_keys(problem, table, values, text);
    set(record, name, text_to_json(text));
}

static void set_candidate(json_t *record, const struct candidate *candidate)
{
    const struct problem *problem = &candidate->problem;
    char name[NAME_CAPACITY], id[ID_CAPACITY];
    candidate_name(candidate, name);
    candidate_id(name, id);
    set(record, "id", json_string(id));
    set(record, "name", text_to_json(name));
    set(record, "op", json_string(problem->op->name));
    set(record, "pass", json_string(pass_names[problem->pass]));
    set_keys(record, "shape", problem, problem->op->shape_keys, &problem->shape);
    set(record, "data", text_to_json(candidate->data));
    set(record, "precision", json_string(precision_names[problem->precision]));
    set_keys(record, "recipe", problem, problem->op->recipe_keys, &problem->recipe);
    set(record, "variant", json_string(candidate->choice.variant->name));
}

double roofline_seconds(struct cost cost, const struct device *device, enum precision units)
{
    if (device->peak_bytes_per_second <= 0 || (cost.flops > 0 && device->peak_flops[units] <= 0))
        return NAN;
    return fmax(cost.flops > 0 ? cost.flops / device->peak_flops[units] : 0,
                cost.bytes / device->peak_bytes_per_second);
}

static void set_throughput(json_t *record, const struct problem *problem,
                           const struct device *device, const struct outcome *outcome)
{
    const struct cost cost = problem->op->cost(problem);
    const double seconds = outcome->time_us * 1e-6;
    const enum precision units = outcome->emulated ? PRECISION_BF16 : problem->precision;
    set(record, "tflops", real_to_json(cost.flops > 0 ? cost.flops / seconds * 1e-12 : NAN));
    set(record, "gbps", real_to_json(cost.bytes > 0 ? cost.bytes / seconds * 1e-9 : NAN));
    set(record, "peak_fraction", real_to_json(roofline_seconds(cost, device, units) / seconds));
}

json_t *record_create(const struct candidate *candidate, const struct device *device,
                      const struct outcome *outcome)
{
    json_t *record = must_have(json_object());
    set(record, FORMAT_VERSION_NAME, json_integer(FORMAT_VERSION));
    set_candidate(record, candidate);
    set(record, "device", text_to_json(device->name));
    set_throughput(record, &candidate->problem, device, outcome);
    if (json_object_update_new(record, outcome_to_json(outcome)) != 0)
        must_have(NULL);
    return record;
}

static double round_to_digits(double value)
{
    char text[32];
    snprintf(text, sizeof text, "%.*g", REAL_DIGITS, value);
    return strtod(text, NULL);
}

static bool read_member(const json_t *member, const struct column *column, struct row *row,
                        struct pool *pool)
{
    double value = NAN;
    if (column->type == COLUMN_TEXT && json_is_string(member))
        row_set_text(row, column->field, pool_copy(pool, json_string_value(member)));
    else if (column->type != COLUMN_TEXT && real_from_json(member, &value))
        row_set_figure(row, column->field,
                       column->type == COLUMN_REAL ? round_to_digits(value) : value);
    else
        return false;
    return true;
}

static void read_kernels(const json_t *list, struct row *row, struct pool *pool)
{
    struct row_kernel *kernels = pool_allocate(pool, json_array_size(list), sizeof *kernels);
    for (size_t i = 0; i < json_array_size(list); ++i) {
        const json_t *kernel = json_array_get(list, i);
        const char *name = text_at(kernel, "name"), *part = text_at(kernel, "part");
        kernels[i] = (struct row_kernel){pool_copy(pool, name ? name : ""),
                                         pool_copy(pool, part ? part : ""),
                                         json_number_value(json_object_get(kernel, "time_us"))};
    }
    row->kernels = kernels;
    row->kernel_count = json_array_size(list);
}

bool record_add_row(const json_t *record, struct results *results, struct error *error)
{
    struct row row = row_empty();
    for (int i = 0; i < ROW_COLUMNS; ++i) {
        const json_t *member = json_object_get(record, columns[i].name);
        if (member && !read_member(member, &columns[i], &row, &results->pool))
            return fail(error, BAD_INPUT, "\"%s\" has a value of the wrong type", columns[i].name);
    }

    const size_t samples = json_array_size(json_object_get(record, "samples_us"));
    row.samples = samples > 0 ? (double)samples : NAN;
    if (json_is_true(json_object_get(record, "planned")))
        row.math = json_is_true(json_object_get(record, "emulated")) ? "emulated" : "native";
    else
        row.saved_bytes = row.workspace_bytes = row.peak_bytes = NAN;

    if (results->wants_kernels)
        read_kernels(json_object_get(record, "kernels"), &row, &results->pool);

    if (!row_check(&row, error))
        return false;
    results_add(results, &row);
    return true;
}
