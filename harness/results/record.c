#include "results/record.h"

#include <math.h>

#include "measure/fields.h"

void must_set(json_t *object, const char *name, json_t *value)
{
    if (json_object_set_new(object, name, value) != 0)
        must_have(NULL);
}

void must_append(json_t *array, json_t *value)
{
    if (json_array_append_new(array, value) != 0)
        must_have(NULL);
}

static void set_keys(json_t *record, const char *name, const struct problem *problem,
                     const struct key *table, const void *values)
{
    char text[NAME_CAPACITY];
    problem_format_keys(problem, table, values, text);
    must_set(record, name, text_to_json(text));
}

static void set_candidate(json_t *record, const struct candidate *candidate)
{
    const struct problem *problem = &candidate->problem;
    char name[NAME_CAPACITY], id[ID_CAPACITY];
    candidate_name(candidate, name);
    candidate_id(name, id);
    must_set(record, "id", json_string(id));
    must_set(record, "name", text_to_json(name));
    must_set(record, "op", json_string(problem->op->name));
    must_set(record, "pass", json_string(pass_names[problem->pass]));
    set_keys(record, "shape", problem, problem->op->shape_keys, &problem->shape);
    must_set(record, "data", text_to_json(candidate->data));
    must_set(record, "precision", json_string(precision_names[problem->precision]));
    set_keys(record, "recipe", problem, problem->op->recipe_keys, &problem->recipe);
    must_set(record, "variant", json_string(candidate->choice.variant->name));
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
    must_set(record, "tflops", real_to_json(cost.flops > 0 ? cost.flops / seconds * 1e-12 : NAN));
    must_set(record, "gbps", real_to_json(cost.bytes > 0 ? cost.bytes / seconds * 1e-9 : NAN));
    must_set(record, "peak_fraction",
             real_to_json(roofline_seconds(cost, device, units) / seconds));
}

/* Only a training step's line has these members, which keeps the others quick to read. */
static void settle_training(json_t *record, const struct problem *problem,
                            const struct device *device, const struct outcome *outcome)
{
    const struct op *op = problem->op;
    if (!is_training_step(op)) {
        json_object_del(record, "loss");
        json_object_del(record, "measured_bytes");
        json_object_del(record, "time_by_op");
        return;
    }
    const double seconds = outcome->time_us * 1e-6, peak = device->peak_flops[PRECISION_BF16];
    must_set(record, "tokens_per_s", real_to_json((double)op->tokens(problem) / seconds));
    must_set(record, "mfu",
             real_to_json(peak > 0 ? op->cost(problem).flops / seconds / peak : NAN));
}

json_t *record_create(const struct candidate *candidate, const struct device *device,
                      const struct outcome *outcome)
{
    json_t *record = must_have(json_object());
    must_set(record, FORMAT_VERSION_NAME, json_integer(FORMAT_VERSION));
    set_candidate(record, candidate);
    must_set(record, "device", text_to_json(device->name));
    set_throughput(record, &candidate->problem, device, outcome);
    if (json_object_update_new(record, outcome_to_json(outcome)) != 0)
        must_have(NULL);
    settle_training(record, &candidate->problem, device, outcome);
    return record;
}
