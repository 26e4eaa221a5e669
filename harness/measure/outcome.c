#include "measure/outcome.h"

#include <string.h>

#include "measure/fields.h"

static const struct field outcome_fields[] = {
    NAMED_FIELD("message", FIELD_TEXT, struct outcome, result.message),
    FIELD(FIELD_FLAG, struct outcome, planned),
    FIELD(FIELD_FLAG, struct outcome, emulated),
    NAMED_FIELD("saved_bytes", FIELD_INTEGER, struct outcome, footprint.saved),
    NAMED_FIELD("workspace_bytes", FIELD_INTEGER, struct outcome, footprint.workspace),
    NAMED_FIELD("peak_bytes", FIELD_INTEGER, struct outcome, footprint.peak),
    FIELD(FIELD_TEXT, struct outcome, tuning),
    FIELD(FIELD_TEXT, struct outcome, regime),
    FIELD(FIELD_TEXT, struct outcome, timer),
    FIELD(FIELD_TEXT, struct outcome, cache),
    NAMED_FIELD("check", FIELD_REAL, struct outcome, verdict.check),
    NAMED_FIELD("error", FIELD_REAL, struct outcome, verdict.error),
    NAMED_FIELD("cosine", FIELD_REAL, struct outcome, verdict.cosine),
    NAMED_FIELD("loss", FIELD_REAL, struct outcome, verdict.loss),
    NAMED_FIELD("figures", FIELD_TEXT, struct outcome, verdict.figures),
    FIELD(FIELD_REAL, struct outcome, time_us),
    FIELD(FIELD_REAL, struct outcome, time_low_us),
    FIELD(FIELD_REAL, struct outcome, time_high_us),
    FIELD(FIELD_REAL, struct outcome, sustained_us),
    FIELD(FIELD_REAL, struct outcome, sustained_low_us),
    FIELD(FIELD_REAL, struct outcome, sustained_high_us),
    FIELD(FIELD_REAL, struct outcome, sm_mhz),
    FIELD(FIELD_REAL, struct outcome, energy_j),
    FIELD(FIELD_REAL, struct outcome, measured_bytes),
    FIELD(FIELD_TEXT, struct outcome, time_by_op),
    {0},
};

static const struct field kernel_fields[] = {
    FIELD(FIELD_TEXT, struct kernel_time, name),
    FIELD(FIELD_TEXT, struct kernel_time, part),
    FIELD(FIELD_REAL, struct kernel_time, time_us),
    {0},
};

static const char *verified_name(enum verified verified)
{
    static const char *const names[] = {
        [VERIFIED_NO] = "no", [VERIFIED_PARTS] = "parts", [VERIFIED_FULL] = "full"};
    return names[verified];
}

void outcome_reset(struct outcome *outcome)
{
    *outcome = (struct outcome){
        .verdict = {.check = NAN, .error = NAN, .cosine = NAN, .loss = NAN},
        .time_us = NAN,
        .time_low_us = NAN,
        .time_high_us = NAN,
        .sustained_us = NAN,
        .sustained_low_us = NAN,
        .sustained_high_us = NAN,
        .sm_mhz = NAN,
        .energy_j = NAN,
        .measured_bytes = NAN,
    };
}

json_t *outcome_to_json(const struct outcome *outcome)
{
    int failed = 0;
    json_t *samples = json_array(), *kernels = json_array();
    for (int i = 0; i < outcome->sample_count; ++i)
        failed |= json_array_append_new(samples, real_to_json(outcome->samples_us[i]));
    for (int i = 0; i < outcome->kernel_count; ++i)
        failed |=
            json_array_append_new(kernels, fields_to_json(kernel_fields, &outcome->kernels[i]));

    json_t *json = json_pack("{ss ss}", "status", status_name(outcome->result.status), "verified",
                             verified_name(outcome->verdict.verified));
    failed |= json_object_update_new(json, fields_to_json(outcome_fields, outcome));
    failed |= json_object_set_new(json, "samples_us", samples);
    failed |= json_object_set_new(json, "kernels", kernels);
    if (failed) {
        json_decref(json);
        return NULL;
    }
    return json;
}

static bool member_is(const json_t *object, const char *name, const char *word)
{
    const char *value = json_string_value(json_object_get(object, name));
    return value && strcmp(value, word) == 0;
}

bool status_from_json(const json_t *json, enum status *status, struct error *error)
{
    *status = OK;
    while (!member_is(json, "status", status_name(*status)))
        if (++*status > OUT_OF_MEMORY)
            return fail(error, BAD_INPUT, "\"status\" is missing or unknown");
    return true;
}

static bool verified_from_json(const json_t *json, enum verified *verified, struct error *error)
{
    while (!member_is(json, "verified", verified_name(*verified)))
        if (++*verified > VERIFIED_FULL)
            return fail(error, BAD_INPUT, "\"verified\" is missing or unknown");
    return true;
}

static bool read_lists(const json_t *json, struct outcome *outcome, struct error *error)
{
    const json_t *samples = json_object_get(json, "samples_us");
    const json_t *kernels = json_object_get(json, "kernels");
    if (json_array_size(samples) > MAX_SAMPLES || json_array_size(kernels) > MAX_KERNEL_TIMES)
        return fail(error, BAD_INPUT, "a row holds at most %d samples and %d kernels", MAX_SAMPLES,
                    MAX_KERNEL_TIMES);
    outcome->sample_count = (int)json_array_size(samples);
    outcome->kernel_count = (int)json_array_size(kernels);

    for (int i = 0; i < outcome->sample_count; ++i)
        if (!real_from_json(json_array_get(samples, i), &outcome->samples_us[i]))
            return fail(error, BAD_INPUT, "\"samples_us\" must hold numbers");
    for (int i = 0; i < outcome->kernel_count; ++i)
        if (!fields_from_json(kernel_fields, json_array_get(kernels, i), &outcome->kernels[i],
                              error))
            return fail_within(error, "\"kernels\"");
    return true;
}

bool outcome_from_json(const json_t *json, struct outcome *outcome, struct error *error)
{
    outcome_reset(outcome);
    return fields_from_json(outcome_fields, json, outcome, error) &&
           status_from_json(json, &outcome->result.status, error) &&
           verified_from_json(json, &outcome->verdict.verified, error) &&
           read_lists(json, outcome, error);
}
