#include "results/pairs.h"

#include <string.h>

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
    return find_pair(text, pair, &found) && same_value(&found, pair);
}

/* The place of the pair's key, or else the survey's count. */
static size_t place_of(const struct survey *survey, const struct pair *pair, size_t likely)
{
    if (likely < survey->count && same_name(&survey->keys[likely].first, pair))
        return likely;
    size_t at = 0;
    while (at < survey->count && !same_name(&survey->keys[at].first, pair))
        ++at;
    return at;
}

struct survey survey_keys(struct pool *pool, struct group rows, size_t field)
{
    struct surveyed_key keys[MOST_SURVEYED_KEYS];
    struct survey survey = {keys, 0};
    for (size_t i = 0; i < rows.count; ++i) {
        const char *text = row_text(rows.rows[i], field);
        struct pair pair;
        for (size_t at = 0; next_pair(&text, &pair); ++at) {
            at = place_of(&survey, &pair, at);
            if (at == MOST_SURVEYED_KEYS)
                continue;
            if (at == survey.count)
                keys[survey.count++] = (struct surveyed_key){.first = pair};
            ++keys[at].row_count;
            keys[at].varies |= !same_value(&keys[at].first, &pair);
        }
    }
    survey.keys =
        memcpy(pool_allocate(pool, survey.count, sizeof *keys), keys, survey.count * sizeof *keys);
    return survey;
}

void sort_pairs(const char *text, const struct survey *survey, struct pair *pairs)
{
    memset(pairs, 0, survey->count * sizeof *pairs);
    struct pair pair;
    for (size_t at = 0; next_pair(&text, &pair); ++at) {
        at = place_of(survey, &pair, at);
        if (at < survey->count && !pairs[at].key)
            pairs[at] = pair;
    }
}
