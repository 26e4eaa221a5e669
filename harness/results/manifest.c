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
