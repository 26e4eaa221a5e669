#include "results/manifest.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "core/system.h"
#include "measure/fields.h"
#include "results/row.h"
#include "results/shard.h"
#include "results/version.h"

static json_t *describe_card(const struct environment *environment)
{
    return json_pack("{so si so si}",                                            //
                     "card", text_to_json(environment->card),                    //
                     "ordinal", environment->ordinal,                            //
                     "power_limit_w", real_to_json(environment->power_limit_w),  //
                     "other_processes", environment->other_processes);
}

static json_t *describe_device(const struct fleet *fleet)
{
    json_t *cards = json_array();
    int other_processes = 0;
    for (size_t i = 0; i < fleet->count; ++i) {
        if (*fleet_environment(fleet, i)->card)
            json_array_append_new(cards, describe_card(fleet_environment(fleet, i)));
        other_processes += fleet_environment(fleet, i)->other_processes;
    }

    const struct environment *environment = fleet_environment(fleet, 0);
    const struct device *device = &environment->device;
    json_t *peaks = json_object();
    for (int i = 0; i < PRECISION_COUNT; ++i)
        if (device->peak_flops[i] > 0)
            json_object_set_new(peaks, precision_names[i], json_real(device->peak_flops[i] / 1e12));
    const double bandwidth = device->peak_bytes_per_second;
    return json_pack("{so ss si sI sI so so so si so}",                                 //
                     "name", text_to_json(device->name),                                //
                     "arch", device->arch,                                              //
                     "multiprocessors", device->multiprocessors,                        //
                     "memory_bytes", (json_int_t)device->memory_bytes,                  //
                     "l2_bytes", (json_int_t)device->l2_bytes,                          //
                     "peak_tflops", peaks,                                              //
                     "peak_gbps", real_to_json(bandwidth > 0 ? bandwidth / 1e9 : NAN),  //
                     "power_limit_w", real_to_json(environment->power_limit_w),         //
                     "other_processes", other_processes,                                //
                     "cards", cards);
}

static json_t *describe_versions(const struct environment *environment)
{
    const char *const versions[][2] = {
        {"steptune", program_version},   {"commit", program_commit},
        {"driver", environment->driver}, {"cuda", environment->cuda},
        {"nvrtc", environment->nvrtc},   {"cublaslt", environment->cublaslt},
        {"cupti", environment->cupti},
    };
    json_t *object = json_object();
    for (size_t i = 0; i < sizeof versions / sizeof *versions; ++i)
        json_object_set_new(object, versions[i][0],
                            *versions[i][1] ? text_to_json(versions[i][1]) : json_null());
    return object;
}

static json_t *hash_file(const char *path, struct error *error)
{
    uint64_t hash = 0;
    FILE *file = fopen(path, "re");
    char block[1 << 16];
    while (file && !feof(file) && !ferror(file))
        hash = hash_bytes(hash, block, fread(block, 1, sizeof block, file));
    const bool ok = file && !ferror(file);
    if (!ok)
        fail(error, BAD_INPUT, "cannot read %s: %s", path, strerror(errno));
    if (file)
        fclose(file);
    return ok ? must_have(json_sprintf("%016" PRIx64, hash)) : NULL;
}

static bool hash_data_files(const struct sweep *sweep, json_t *hashes, struct error *error)
{
    for (size_t i = 0; i < sweep_size(sweep); ++i) {
        const struct candidate candidate = sweep_candidate(sweep, i);
        if (!candidate.data_file || json_object_get(hashes, candidate.data))
            continue;
        json_t *hash = hash_file(candidate.data_file, error);
        if (!hash)
            return false;
        json_object_set_new(hashes, candidate.data, hash);
    }
    return true;
}

json_t *manifest_create(const struct sweep *sweep, const struct fleet *fleet, json_t *command,
                        struct error *error)
{
    char started[32];
    struct tm now;
    strftime(started, sizeof started, "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&(time_t){time(NULL)}, &now));

    const struct environment *environment = fleet_environment(fleet, 0);
    json_t *settings = keys_to_json(measure_keys, sweep_settings(sweep));
    json_t *manifest = must_have(json_pack("{si so sO ss sf sI si so so so s{} so s[]}",  //
                                           FORMAT_VERSION_NAME, FORMAT_VERSION,           //
                                           "name", text_to_json(sweep_name(sweep)),       //
                                           "command", command,                            //
                                           "started", started,                            //
                                           "wall_seconds", 0.0,                           //
                                           "candidates", (json_int_t)sweep_size(sweep),   //
                                           "rows", 0,                                     //
                                           "device", describe_device(fleet),              //
                                           "versions", describe_versions(environment),    //
                                           "measure", settings,                           //
                                           "data_files",                                  //
                                           "config", sweep_resolved(sweep),               //
                                           "resumed"));
    if (hash_data_files(sweep, json_object_get(manifest, "data_files"), error))
        return manifest;
    json_decref(manifest);
    return NULL;
}

json_t *manifest_read(const char *path, struct error *error)
{
    json_error_t problem;
    json_t *manifest = json_load_file(path, 0, &problem);
    if (!manifest) {
        if (problem.line > 0)
            fail(error, BAD_INPUT, "%s:%d: the file is damaged (%s)", path, problem.line,
                 problem.text);
        else
            fail(error, BAD_INPUT, "%s", problem.text);
        return NULL;
    }
    if (check_format_version(json_number_value(json_object_get(manifest, FORMAT_VERSION_NAME)),
                             error))
        return manifest;
    fail_within(error, "%s", path);
    json_decref(manifest);
    return NULL;
}

bool manifest_write(const json_t *manifest, const char *path, struct error *error)
{
    char *text = must_have(json_dumps(manifest, JSON_INDENT(2) | JSON_REAL_PRECISION(15)));
    const size_t length = strlen(text);
    text[length] = '\n';
    const bool ok = replace_file(path, text, length + 1, error);
    free(text);
    return ok;
}

/* The text at manifest.section.name, or "none". */
static const char *entry(const json_t *manifest, const char *section, const char *name)
{
    const char *text = json_string_value(json_object_get(json_object_get(manifest, section), name));
    return text ? text : "none";
}

static bool differs(const json_t *a, const json_t *b, const char *section, const char *name)
{
    return strcmp(entry(a, section, name), entry(b, section, name)) != 0;
}

enum { SETTING_CAPACITY = 64 };

/* A measure key's value as an override would give it, or "none". */
static void spell_setting(const json_t *manifest, const char *name, char text[SETTING_CAPACITY])
{
    const json_t *value = json_object_get(json_object_get(manifest, "measure"), name);
    char *json = json_is_string(value) ? NULL : json_dumps(value, JSON_ENCODE_ANY);
    snprintf(text, SETTING_CAPACITY, "%s", json ? json : entry(manifest, "measure", name));
    free(json);
}

static bool check_setting(const json_t *manifest, const json_t *earlier, const char *name,
                          struct error *error)
{
    char now[SETTING_CAPACITY], before[SETTING_CAPACITY];
    spell_setting(manifest, name, now);
    spell_setting(earlier, name, before);
    return strcmp(now, before) == 0 ||
           fail(error, BAD_INPUT, "its rows were measured with %s=%s, not %s", name, before, now);
}

static const json_t *kernels_of(const json_t *manifest)
{
    return json_object_get(json_object_get(manifest, "config"), "kernels");
}

static bool same_entry(const json_t *a, const json_t *b, const char *key)
{
    const char *first = json_string_value(json_object_get(a, key));
    const char *second = json_string_value(json_object_get(b, key));
    return first && second && same_word(first, second);
}

static bool check_kernels(const json_t *now, const json_t *before, struct error *error)
{
    for (size_t i = 0; i < json_array_size(now); ++i) {
        for (size_t j = 0; j < json_array_size(before); ++j) {
            const json_t *kernel = json_array_get(now, i), *earlier = json_array_get(before, j);
            if (!same_entry(kernel, earlier, "op") || !same_entry(kernel, earlier, "name") ||
                json_equal(kernel, earlier))
                continue;
            const bool same_files =
                json_equal(json_object_get(kernel, "files"), json_object_get(earlier, "files"));
            return fail(error, BAD_INPUT,
                        "the %s of kernel %s has changed since its rows were measured",
                        same_files ? "definition" : "source",
                        json_string_value(json_object_get(kernel, "name")));
        }
    }
    return true;
}

bool manifest_check_comparable(const json_t *manifest, const json_t *earlier, struct error *error)
{
    if (differs(manifest, earlier, "device", "name"))
        return fail(error, BAD_ENVIRONMENT, "its rows are from another device: %s, not %s",
                    entry(earlier, "device", "name"), entry(manifest, "device", "name"));

    if (is_search(manifest) != is_search(earlier))
        return fail(error, BAD_INPUT, "it was started by \"steptune %s\"",
                    is_search(earlier) ? "tune" : "run");

    /* The deadline changes no figure. */
    for (const struct key *key = measure_keys; key->name; ++key)
        if (key->offset != offsetof(struct measure_settings, timeout) &&
            !check_setting(manifest, earlier, key->name, error))
            return false;

    const char *file;
    json_t *hash;
    json_object_foreach(json_object_get(manifest, "data_files"), file, hash)
    {
        const json_t *before = json_object_get(json_object_get(earlier, "data_files"), file);
        if (before && !json_equal(before, hash))
            return fail(error, BAD_INPUT, "%s has changed since its rows were measured", file);
    }
    return check_kernels(kernels_of(manifest), kernels_of(earlier), error);
}

bool manifest_continue(json_t *manifest, const json_t *earlier, struct error *error)
{
    if (!manifest_check_comparable(manifest, earlier, error) ||
        !check_same_shard(manifest, earlier, error))
        return false;

    /* How the run began stays at the top, and each later start is listed under "resumed". */
    static const char *const beginning[] = {"command", "started", "device", "versions"};
    json_t *start = json_object(), *resumed = json_object_get(manifest, "resumed");
    for (size_t i = 0; i < sizeof beginning / sizeof *beginning; ++i) {
        json_object_set(start, beginning[i], json_object_get(manifest, beginning[i]));
        json_object_set(manifest, beginning[i], json_object_get(earlier, beginning[i]));
    }
    json_array_extend(resumed, json_object_get(earlier, "resumed"));
    json_array_append_new(resumed, start);
    json_object_set(manifest, "wall_seconds", json_object_get(earlier, "wall_seconds"));
    json_object_set(manifest, "merged", json_object_get(earlier, "merged"));
    return true;
}

void describe_changed_versions(const json_t *before, const json_t *now, char *text, size_t capacity)
{
    const char *name;
    json_t *version;
    *text = '\0';
    json_object_foreach(json_object_get(now, "versions"), name, version)
    {
        if (differs(before, now, "versions", name))
            text_append(text, capacity, "%s%s was %s and is %s", *text ? ", " : "", name,
                        entry(before, "versions", name), entry(now, "versions", name));
    }
}

void manifest_changed_versions(const json_t *manifest, char *text, size_t capacity)
{
    const json_t *resumed = json_object_get(manifest, "resumed");
    describe_changed_versions(manifest, json_array_get(resumed, json_array_size(resumed) - 1), text,
                              capacity);
}

json_t *manifest_start_merged(const json_t *shard, json_t *command)
{
    json_t *manifest = must_have(json_deep_copy(shard));
    json_object_del(manifest, SHARD_MEMBER);
    json_object_update_new(manifest, json_pack("{sO sf s[] s[]}", "command", command,
                                               "wall_seconds", 0.0, "resumed", "merged"));
    json_object_update_new(json_object_get(manifest, "device"),
                           json_pack("{si s[]}", "other_processes", 0, "cards"));
    return manifest;
}

static void add_number(json_t *object, const json_t *other, const char *name)
{
    const json_t *have = json_object_get(object, name);
    const double sum = json_number_value(have) + json_number_value(json_object_get(other, name));
    json_object_set_new(object, name,
                        json_is_integer(have) ? json_integer(llround(sum)) : json_real(sum));
}

void manifest_add_data_files(json_t *manifest, const json_t *other)
{
    json_object_update(json_object_get(manifest, "data_files"),
                       json_object_get(other, "data_files"));
}

void manifest_add_merged(json_t *manifest, const json_t *shard)
{
    static const char *const kept[] = {"command", "started",  "wall_seconds",
                                       "device",  "versions", "resumed"};
    json_t *record = must_have(json_object());
    json_object_set(record, SHARD_MEMBER,
                    json_object_get(json_object_get(shard, SHARD_MEMBER), "index"));
    for (size_t i = 0; i < COUNT_OF(kept); ++i)
        json_object_set(record, kept[i], json_object_get(shard, kept[i]));
    json_array_append_new(json_object_get(manifest, "merged"), record);

    const char *started = text_at(shard, "started"), *earliest = text_at(manifest, "started");
    if (started && earliest && strcmp(started, earliest) < 0)
        json_object_set_new(manifest, "started", json_string(started));
    add_number(manifest, shard, "wall_seconds");
    manifest_add_data_files(manifest, shard);

    json_t *device = json_object_get(manifest, "device"), *own = json_object_get(shard, "device");
    add_number(device, own, "other_processes");
    json_array_extend(json_object_get(device, "cards"), json_object_get(own, "cards"));
}

size_t manifest_candidates(const json_t *manifest)
{
    return (size_t)json_integer_value(json_object_get(manifest, "candidates"));
}

void manifest_update(json_t *manifest, size_t candidates, size_t rows, double seconds)
{
    seconds += json_number_value(json_object_get(manifest, "wall_seconds"));
    json_object_set_new(manifest, "wall_seconds", json_real(round(seconds * 1e3) / 1e3));
    json_object_set_new(manifest, "candidates", json_integer((json_int_t)candidates));
    json_object_set_new(manifest, "rows", json_integer((json_int_t)rows));
}
