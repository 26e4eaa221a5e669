/* The part of manifest.h that holds two runs against each other, to resume or to merge them. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "measure/fields.h"
#include "results/manifest.h"
#include "results/row.h"
#include "results/shard.h"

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
