#include "cli/outline.h"

#include "cli/workload.h"
#include "measure/fields.h"
#include "measure/protocol.h"
#include "results/record.h"

static json_t *describe_protocol(const struct measure_settings *settings,
                                 const struct device *device)
{
    static const struct field fields[] = {
        FIELD(FIELD_REAL, struct protocol, settle_seconds),
        FIELD(FIELD_REAL, struct protocol, ramp_seconds),
        FIELD(FIELD_REAL, struct protocol, turn_seconds),
        FIELD(FIELD_INTEGER, struct protocol, most_launches),
        FIELD(FIELD_REAL, struct protocol, rest_ratio),
        FIELD(FIELD_REAL, struct protocol, least_rest_seconds),
        FIELD(FIELD_REAL, struct protocol, most_rest_seconds),
        FIELD(FIELD_INTEGER, struct protocol, least_turns),
        FIELD(FIELD_REAL, struct protocol, tight),
        FIELD(FIELD_REAL, struct protocol, most_seconds),
        {0},
    };
    if (settings->regime == REGIME_AUTO)
        return json_null();
    json_t *protocol = fields_to_json(fields, row_protocol(device, settings->regime));
    json_object_set_new(protocol, "most_turns", json_integer(MAX_TURNS));
    json_object_set_new(protocol, "longest_turn", json_real(LONGEST_TURN));
    json_object_set_new(protocol, "cold",
                        json_boolean(is_gpu(device) && wants_cold_cache(settings)));
    return protocol;
}

static json_t *name_of(const struct candidate *candidate)
{
    char name[NAME_CAPACITY];
    candidate_name(candidate, name);
    return text_to_json(name);
}

static json_t *keys_of(const struct problem *problem, const struct key *table, const void *values)
{
    char text[NAME_CAPACITY];
    problem_format_keys(problem, table, values, text);
    return text_to_json(text);
}

/* What each text stands for, where it is stored as more than a text. */
static json_t *details_of(const struct key *table, const void *values)
{
    json_t *details = json_object();
    for (const struct key *key = table; key->name; ++key)
        if (key->codec && key->codec->details)
            json_object_set_new(
                details, key->name,
                must_have(keys_to_json(key->codec->details, (const char *)values + key->offset)));
    return details;
}

/* The candidate's case at a precision, with the default recipe and no variant. */
static json_t *describe_default(struct candidate candidate, enum precision precision,
                                const struct device *device)
{
    struct problem *problem = &candidate.problem;
    const struct op *op = problem->op;
    candidate.choice = (struct choice){0};
    problem->precision = precision;
    problem->recipe = problem_preset(op, precision).recipe;
    problem_normalize(problem);

    const struct cost cost = op->cost(problem);
    const double expected = is_gpu(device) ? gpu_launch_seconds(problem, device) : NAN;
    return json_pack("{so so sf sf so so sf}",                                       //
                     "name", name_of(&candidate),                                    //
                     "recipe", keys_of(problem, op->recipe_keys, &problem->recipe),  //
                     "flops", cost.flops,                                            //
                     "bytes", cost.bytes,                                            //
                     "roofline_seconds",
                     real_to_json(roofline_seconds(cost, device, precision)),  //
                     "expected_seconds", real_to_json(expected),               //
                     "check_limit", op->check_limit(problem));
}

static json_t *describe_case(const struct sweep *sweep, size_t first, size_t end,
                             const struct device *device)
{
    const struct candidate leader = sweep_candidate(sweep, first);
    const struct problem *problem = &leader.problem;
    const struct op *op = problem->op;
    json_t *defaults = json_object(), *names = json_array();
    for (enum precision precision = 0; precision < PRECISION_COUNT; ++precision)
        if (op->precisions[precision])
            json_object_set_new(defaults, precision_names[precision],
                                must_have(describe_default(leader, precision, device)));
    for (size_t i = first; i < end; ++i) {
        const struct candidate candidate = sweep_candidate(sweep, i);
        json_array_append_new(names, name_of(&candidate));
    }
    return json_pack("{ss ss so so so so so so}",                                 //
                     "op", op->name,                                              //
                     "pass", pass_names[problem->pass],                           //
                     "shape", keys_of(problem, op->shape_keys, &problem->shape),  //
                     "keys", keys_to_json(op->shape_keys, &problem->shape),       //
                     "details", details_of(op->shape_keys, &problem->shape),      //
                     "data", text_to_json(leader.data),                           //
                     "precisions", defaults,                                      //
                     "candidates", names);
}

void write_outline(const struct sweep *sweep, const struct device *device, FILE *stream)
{
    json_t *cases = json_array();
    for (size_t first = 0, end; first < sweep_size(sweep); first = end) {
        end = case_end(sweep, first);
        json_array_append_new(cases, must_have(describe_case(sweep, first, end, device)));
    }
    const struct measure_settings *settings = sweep_settings(sweep);
    json_t *outline = must_have(json_pack("{si so s{so sI} so so so}",                      //
                                          FORMAT_VERSION_NAME, FORMAT_VERSION,              //
                                          "name", text_to_json(sweep_name(sweep)),          //
                                          "device", "name", text_to_json(device->name),     //
                                          "l2_bytes", (json_int_t)device->l2_bytes,         //
                                          "measure", keys_to_json(measure_keys, settings),  //
                                          "protocol", describe_protocol(settings, device),  //
                                          "cases", cases));
    json_dumpf(outline, stream, JSON_INDENT(2) | JSON_REAL_PRECISION(15));
    fputc('\n', stream);
    json_decref(outline);
}
