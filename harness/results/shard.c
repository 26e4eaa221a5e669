#include "results/shard.h"

#include <inttypes.h>
#include <string.h>

#include "config/grid.h"
#include "measure/fields.h"
#include "results/files.h"

static const struct field shard_fields[] = {
    FIELD(FIELD_INTEGER, struct shard, index),
    FIELD(FIELD_INTEGER, struct shard, count),
    FIELD(FIELD_INTEGER, struct shard, sweep_candidates),
    FIELD(FIELD_TEXT, struct shard, sweep_hash),
    FIELD(FIELD_TEXT, struct shard, split_hash),
    {0},
};

json_t *shard_to_json(const struct shard *shard)
{
    json_t *json = must_have(fields_to_json(shard_fields, shard));
    json_object_set(json, "places", shard->places);
    return json;
}

static bool is_sound(const struct shard *shard)
{
    const char *id;
    json_t *place;
    json_object_foreach(shard->places, id, place)
    {
        if (!json_is_integer(place) || json_integer_value(place) < 0 ||
            json_integer_value(place) >= shard->sweep_candidates)
            return false;
    }
    return json_is_object(shard->places) && shard->index >= 0 && shard->index < shard->count &&
           shard->sweep_candidates > 0 && shard->sweep_candidates <= MAX_CANDIDATES;
}

bool shard_of_manifest(const json_t *manifest, struct shard *shard, struct error *error)
{
    const json_t *json = json_object_get(manifest, SHARD_MEMBER);
    *shard = (struct shard){.places = json_object_get(json, "places")};
    return !json || (fields_from_json(shard_fields, json, shard, error) && is_sound(shard)) ||
           fail(error, BAD_INPUT, "the \"" SHARD_MEMBER "\" in its " MANIFEST_FILE " is damaged");
}

bool check_same_split(const struct shard *shard, const struct shard *other, struct error *error)
{
    if (strcmp(shard->sweep_hash, other->sweep_hash) != 0 ||
        shard->sweep_candidates != other->sweep_candidates)
        return fail(error, BAD_INPUT, "it is a shard of another sweep");
    if (shard->count != other->count)
        return fail(error, BAD_INPUT, "it is one of %" PRId64 " shards, not of %" PRId64,
                    other->count, shard->count);
    return strcmp(shard->split_hash, other->split_hash) == 0 ||
           fail(error, BAD_INPUT,
                "it is from a version of steptune that splits the sweep otherwise");
}

bool check_same_shard(const json_t *manifest, const json_t *earlier, struct error *error)
{
    struct shard now, before;
    if (!shard_of_manifest(manifest, &now, error) || !shard_of_manifest(earlier, &before, error))
        return false;
    if (!is_shard(&before))
        return !is_shard(&now) || fail(error, BAD_INPUT, "it is no shard; leave out --shard");
    if (now.index != before.index || now.count != before.count)
        return fail(error, BAD_INPUT, "it was started with --shard %" PRId64 "/%" PRId64,
                    before.index, before.count);
    return check_same_split(&now, &before, error);
}
