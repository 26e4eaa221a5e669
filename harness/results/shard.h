/* Which share of a sweep a run has: the member "shard" of its run.json. */
#pragma once

#include <jansson.h>
#include <stdint.h>

#include "core/error.h"

#define SHARD_MEMBER "shard"

/* All zeros for a run that is no shard. */
struct shard {
    int64_t index, count;
    int64_t sweep_candidates;
    char sweep_hash[17], split_hash[17]; /* of all the names, and of which shard has each case */
    json_t *places; /* from the id of each of its candidates to its index in the whole sweep */
};

static inline bool is_shard(const struct shard *shard)
{
    return shard->count > 0;
}

/* Returns a new object. */
json_t *shard_to_json(const struct shard *shard);

/* The places stay the manifest's. Fails with BAD_INPUT. */
bool shard_of_manifest(const json_t *manifest, struct shard *shard, struct error *error);

/* Fails with BAD_INPUT, and what is wrong with `other`, unless the two are shares of one split. */
bool check_same_split(const struct shard *shard, const struct shard *other, struct error *error);

/* The same, unless the two runs have the same share, or neither is a shard. */
bool check_same_shard(const json_t *manifest, const json_t *earlier, struct error *error);
