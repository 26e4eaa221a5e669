#include "measure/messages.h"

#include "measure/fields.h"

static const struct field news_fields[] = {
    FIELD(FIELD_INTEGER, struct news, kind),
    FIELD(FIELD_INTEGER, struct news, candidate),
    FIELD(FIELD_TEXT, struct news, doing),
    FIELD(FIELD_REAL, struct news, allowance),
    FIELD(FIELD_INTEGER, struct news, failure.status),
    FIELD(FIELD_TEXT, struct news, failure.message),
    {0},
};

static const struct field environment_fields[] = {
    FIELD(FIELD_TEXT, struct environment, device.name),
    FIELD(FIELD_TEXT, struct environment, device.arch),
    FIELD(FIELD_INTEGER, struct environment, device.capability),
    FIELD(FIELD_INTEGER, struct environment, device.hidden_capability),
    FIELD(FIELD_INTEGER, struct environment, device.multiprocessors),
    FIELD(FIELD_INTEGER, struct environment, device.shared_bytes),
    FIELD(FIELD_INTEGER, struct environment, device.l2_bytes),
    FIELD(FIELD_INTEGER, struct environment, device.memory_bytes),
    FIELD(FIELD_REAL, struct environment, device.peak_flops[PRECISION_BF16]),
    FIELD(FIELD_REAL, struct environment, device.peak_flops[PRECISION_FP8]),
    FIELD(FIELD_REAL, struct environment, device.peak_flops[PRECISION_NVFP4]),
    FIELD(FIELD_REAL, struct environment, device.peak_bytes_per_second),
    FIELD(FIELD_INTEGER, struct environment, ordinal),
    FIELD(FIELD_INTEGER, struct environment, gpus),
    FIELD(FIELD_TEXT, struct environment, card),
    FIELD(FIELD_TEXT, struct environment, driver),
    FIELD(FIELD_TEXT, struct environment, cuda),
    FIELD(FIELD_TEXT, struct environment, nvrtc),
    FIELD(FIELD_TEXT, struct environment, cublaslt),
    FIELD(FIELD_TEXT, struct environment, cupti),
    FIELD(FIELD_REAL, struct environment, power_limit_w),
    FIELD(FIELD_INTEGER, struct environment, other_processes),
    {0},
};

json_t *news_to_json(const struct news *news)
{
    json_t *details = news->kind == NEWS_READY
                          ? fields_to_json(environment_fields, &news->environment)
                          : outcome_to_json(&news->outcome);
    return json_pack("[oo]", fields_to_json(news_fields, news), details);
}

bool news_from_json(const json_t *json, struct news *news, struct error *error)
{
    if (!fields_from_json(news_fields, json_array_get(json, 0), news, error))
        return false;
    const json_t *details = json_array_get(json, 1);
    return news->kind == NEWS_READY
               ? fields_from_json(environment_fields, details, &news->environment, error)
               : outcome_from_json(details, &news->outcome, error);
}

/* A path may hold any bytes, and JSON only UTF-8, so a job's strings travel as arrays of bytes. */
static json_t *bytes_to_json(const char *text)
{
    json_t *array = text ? json_array() : json_null();
    for (; text && *text; ++text) {
        if (json_array_append_new(array, json_integer((unsigned char)*text)) != 0) {
            json_decref(array);
            return NULL;
        }
    }
    return array;
}

/* Returns `text`, or NULL for null. */
static const char *bytes_from_json(const json_t *array, char *text, size_t capacity)
{
    size_t length = 0;
    for (; length < json_array_size(array) && length + 1 < capacity; ++length)
        text[length] = (char)json_integer_value(json_array_get(array, length));
    text[length] = '\0';
    return json_is_array(array) ? text : NULL;
}

/* The distinct definitions of users' kernels, and each candidate's number among them, or null. */
static json_t *kernels_to_json(const struct job *job)
{
    json_t *definitions = json_array(), *numbers = json_array();
    bool written = true;
    for (int i = 0; written && i < job->count; ++i) {
        const struct variant *variant = job->candidates[i].choice.variant;
        json_t *definition = variant ? (json_t *)user_kernel_definition(variant) : NULL;
        size_t number = 0;
        while (number < json_array_size(definitions) &&
               json_array_get(definitions, number) != definition)
            ++number;
        written = (!definition || number < json_array_size(definitions) ||
                   json_array_append(definitions, definition) == 0) &&
                  json_array_append_new(numbers, definition ? json_integer((json_int_t)number)
                                                            : json_null()) == 0;
    }
    if (!written)
        json_decrefp(&numbers);
    return json_pack("[oo]", definitions, numbers);
}

/* The user's kernel of each candidate, or NULL. */
static bool kernels_from_json(const json_t *json, struct job *job,
                              const struct variant *guests[MAX_JOB_CANDIDATES], struct error *error)
{
    const json_t *definitions = json_array_get(json, 0), *numbers = json_array_get(json, 1);
    for (size_t number = 0; number < json_array_size(definitions); ++number) {
        const struct variant *variant =
            user_kernels_add(&job->storage.kernels, json_array_get(definitions, number), error);
        if (!variant)
            return false;
        for (int i = 0; i < job->count; ++i)
            if (json_is_integer(json_array_get(numbers, i)) &&
                (size_t)json_integer_value(json_array_get(numbers, i)) == number)
                guests[i] = variant;
    }
    return true;
}

json_t *job_to_json(const struct job *job)
{
    json_t *names = json_array(), *parts = json_array();
    for (int i = 0; i < job->count; ++i) {
        const struct candidate *candidate = &job->candidates[i];
        char name[NAME_CAPACITY];
        problem_name(&candidate->problem, &candidate->choice, name);
        if (json_array_append_new(names, text_to_json(name)) != 0 ||
            json_array_append_new(parts, text_to_json(candidate->parts ? candidate->parts : "")) !=
                0) {
            json_decref(names);
            json_decref(parts);
            return NULL;
        }
    }
    return json_pack("{so so so so so sb sb si so so}", "candidates", names, "parts", parts, "data",
                     bytes_to_json(job->candidates[0].data), "data_file",
                     bytes_to_json(job->candidates[0].data_file), "dump_folder",
                     bytes_to_json(job->dump_folder), "untimed", job->untimed, "compile_ahead",
                     job->compile_ahead, "purpose", (int)job->purpose, "part",
                     bytes_to_json(job->part), "kernels", kernels_to_json(job));
}

bool job_from_json(const json_t *json, struct job *job, struct error *error)
{
    const json_t *names = json_object_get(json, "candidates");
    job->count = (int)smaller((int64_t)json_array_size(names), MAX_JOB_CANDIDATES);
    job->purpose = (enum purpose)json_integer_value(json_object_get(json, "purpose"));
    job->part = bytes_from_json(json_object_get(json, "part"), job->storage.part, PATH_MAX);
    job->untimed = json_is_true(json_object_get(json, "untimed"));
    job->compile_ahead = json_is_true(json_object_get(json, "compile_ahead"));
    job->dump_folder =
        bytes_from_json(json_object_get(json, "dump_folder"), job->storage.dump_folder, PATH_MAX);
    json_decref(job->storage.parts);
    job->storage.parts = json_incref(json_object_get(json, "parts"));

    const struct variant *guests[MAX_JOB_CANDIDATES] = {0};
    if (!kernels_from_json(json_object_get(json, "kernels"), job, guests, error))
        return false;
    const struct candidate of_case = {
        .data = bytes_from_json(json_object_get(json, "data"), job->storage.data, PATH_MAX),
        .data_file =
            bytes_from_json(json_object_get(json, "data_file"), job->storage.data_file, PATH_MAX),
    };
    for (int i = 0; i < job->count; ++i) {
        struct candidate *candidate = &job->candidates[i];
        const char *name = json_string_value(json_array_get(names, i));
        *candidate = of_case;
        candidate->parts = json_string_value(json_array_get(job->storage.parts, i));
        if (!problem_parse_with(name ? name : "", guests[i], &candidate->problem,
                                &candidate->choice, error))
            return false;
    }
    return true;
}
