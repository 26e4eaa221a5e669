/* --shard I/N: splitting a sweep among runs that know nothing of each other.
 *
 * The split follows from the candidates, the measure keys and whether the device is a GPU. No plan,
 * size of memory, clock or library has a say, so every node comes to the same one. */
#pragma once

#include "config/sweep.h"
#include "results/shard.h"

/* Reads "I/N". Fails with BAD_INPUT. */
bool read_shard_option(const char *text, struct shard *shard, struct error *error);

/* Gives each cost, the largest first, to the shard that has the least so far. No two shards then
 * differ by more than the smallest cost of the fuller one. */
void deal_costs(const int64_t *costs, size_t count, size_t shard_count, size_t *shard_of);

/* Leaves the sweep only the shard's cases, and fills in the rest of `shard`. Each case and recipe
 * costs `search_seconds` more than measuring it does. */
void split_sweep(struct sweep *sweep, const struct device *device, double search_seconds,
                 struct shard *shard);
