/* Which keys a mapping may hold, and what to suggest in place of the others. */
#pragma once

#include "config/grid.h"

/* Those whose words a mapping may use. */
struct users {
    const struct op *const *ops; /* ends with NULL */
    const struct user_kernels *kernels;
};

/* Refuses a key, or a pass, precision or variant, that none of `users` has. `extras` are further
 * keys that the map may hold. They end with NULL. */
bool check_vocabulary(const struct node *map, struct users users, const char *const *extras,
                      struct error *error);

/* Whether the key is there for other readers: `$schema`, or `x-...` to hold anchors. */
bool is_ignored_key(const char *key);

/* Whether ops have the key, though no table lists it: `op`, `pass`, `precision`, `model`, ... */
bool is_common_key(const char *key);

/* The key of `measure_keys` that an override names, bare or as `measure.key`, or NULL. */
const struct key *measure_override(const char *key);
