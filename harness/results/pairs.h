/* Taking apart the "key=value key=value" of a row's name, shape, recipe and tuning. */
#pragma once

#include "results/group.h"

/* Points into the text; neither part ends with a NUL. */
struct pair {
    const char *key, *value;
    int key_length, value_length;
};

/* Reads the next pair and moves `*text` past it. A quoted value keeps its quotes. */
bool next_pair(const char **text, struct pair *pair);

/* Whether the value is "", as that of a text key which is not in use. */
bool pair_is_empty(const struct pair *pair);

/* Finds the pair in `text` that has the key of `like`. */
bool find_pair(const char *text, const struct pair *like, struct pair *pair);

/* Whether `text` has that key with that value. */
bool has_pair(const char *text, const struct pair *pair);

struct surveyed_key {
    struct pair first;
    size_t row_count; /* of those that have it */
    bool varies;      /* among them */
};

struct survey {
    struct surveyed_key *keys;
    size_t count;
};

/* Far more than all ops have together. The limit keeps an odd file from taking quadratic time. */
enum { MOST_SURVEYED_KEYS = 256 };

/* The keys that the rows have in that field, in the order in which they first appear. */
struct survey survey_keys(struct pool *pool, struct group rows, size_t field);

/* Sets `pairs[I]` to the pair in `text` that has the survey's key I, or else to all zeros. */
void sort_pairs(const char *text, const struct survey *survey, struct pair *pairs);
