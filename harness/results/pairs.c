#include "results/pairs.h"

#include <stdlib.h>
#include <string.h>

#include "core/system.h"

static const char *value_end(const char *value)
{
    if (*value != '"')
        return value + strcspn(value, " ");
    const char *at = value + 1;
    while (*at && *at != '"')
        at += at[0] == '\\' && at[1] ? 2 : 1;
    return at + (*at == '"');
}

bool next_pair(const char **text, struct pair *pair)
{
    const char *key = *text, *at = key;
    for (; *at != '='; ++at) {
        if (!*at)
            return false;
        if (*at == ' ')
            key = at + 1;
    }
    const char *value = at + 1;
    *text = value_end(value);
    *pair = (struct pair){key, value, (int)(at - key), (int)(*text - value)};
    return true;
}

bool pair_is_empty(const struct pair *pair)
{
    return pair->value_length == 2 && pair->value[0] == '"';
}

static bool same_name(const struct pair *a, const struct pair *b)
{
    return a->key_length == b->key_length && memcmp(a->key, b->key, a->key_length) == 0;
}

static bool same_value(const struct pair *a, const struct pair *b)
{
    return a->value_length == b->value_length && memcmp(a->value, b->value, a->value_length) == 0;
}

bool find_pair(const char *text, const struct pair *like, struct pair *pair)
{
    for (struct pair next; next_pair(&text, &next);) {
        if (same_name(&next, like)) {
            *pair = next;
            return true;
        }
    }
    return false;
}

bool has_pair(const char *text, const struct pair *pair)
{
    struct pair found;
    return find_pair(text, pair, &found) && found.value_length == pair->value_length &&
           memcmp(found.value, pair->value, pair->value_length) == 0;
}

struct survey survey_keys(struct pool *pool, struct group rows, size_t field)
{
    struct surveyed_key *keys = NULL;
    size_t count = 0;
    for (size_t i = 0; i < rows.count; ++i) {
        struct pair pair;
        for (const char *text = row_text(rows.rows[i], field); next_pair(&text, &pair);) {
            size_t at = 0;
            while (at < count && !same_name(&keys[at].first, &pair))
                ++at;
            if (at == count) {
                keys = must_have(grow_array(keys, count, sizeof *keys));
                keys[count++] = (struct surveyed_key){.first = pair};
            }
            keys[at].varies |= !same_value(&keys[at].first, &pair);
        }
    }

    const struct survey survey = {pool_allocate(pool, count, sizeof *keys), count};
    for (size_t i = 0; i < count; ++i)
        survey.keys[i] = keys[i];
    free(keys);
    return survey;
}

void sort_pairs(const char *text, const struct survey *survey, struct pair *pairs)
{
    memset(pairs, 0, survey->count * sizeof *pairs);
    for (struct pair pair; next_pair(&text, &pair);) {
        size_t at = 0;
        while (at < survey->count && !same_name(&survey->keys[at].first, &pair))
            ++at;
        if (at < survey->count && !pairs[at].key)
            pairs[at] = pair;
    }
}
