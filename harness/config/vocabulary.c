#include "config/vocabulary.h"

#include "measure/settings.h"
#include "model/shapes.h"

static const struct {
    const char *name;
    enum target target;
} common_keys[] = {
    {"pass", TARGET_PASS},
    {"data", TARGET_DATA},
    {"precision", TARGET_PRECISION},
    {"variant", TARGET_VARIANT},
};
enum { COMMON_KEY_COUNT = sizeof common_keys / sizeof *common_keys };

bool is_ignored_key(const char *key)
{
    return starts_with_word(key, "x-") || same_word(key, "$schema");
}

bool is_common_key(const char *key)
{
    for (int i = 0; i < COMMON_KEY_COUNT; ++i)
        if (same_word(key, common_keys[i].name))
            return true;
    return same_word(key, "op") || same_word(key, "model");
}

const struct key *measure_override(const char *key)
{
    const char *scoped = within_scope("measure", key);
    return public_key(measure_keys, scoped ? scoped : key);
}

static bool has_tuning(struct users users, const char *name)
{
    const struct variant *variant;
    for (const struct op *const *op = users.ops; *op; ++op)
        for (size_t i = 0; (variant = variant_at(*op, users.kernels, i)); ++i)
            if (public_key(variant->tuning_keys, name))
                return true;
    return false;
}

static void suggest_tunings(struct users users, struct suggestion *suggestion)
{
    const struct variant *variant;
    for (const struct op *const *op = users.ops; *op; ++op)
        for (size_t i = 0; (variant = variant_at(*op, users.kernels, i)); ++i)
            keys_suggest(variant->tuning_keys, suggestion);
}

static bool check_tuning_key(const struct node *entry, const char *name, struct users users,
                             struct error *error)
{
    if (has_tuning(users, name))
        return true;
    struct suggestion suggestion = {.typed = name};
    suggest_tunings(users, &suggestion);
    fail_unknown(error, "tuning key", &suggestion);
    return locate(error, key_place(entry));
}

static bool check_tuning_map(const struct node *map, struct users users, struct error *error)
{
    if (map->kind != NODE_MAP && map->kind != NODE_EMPTY)
        return fail_at(error, map->place,
                       "tuning takes a mapping of keys to values; list whole tunings under cases");
    for (const struct node *entry = map->first; entry; entry = entry->next)
        if (!check_tuning_key(entry, entry->key, users, error))
            return false;
    return true;
}

struct offer {
    struct users users;
    const char *key;
    enum target target;
};

static bool check_offered(const struct value *value, void *context, struct error *error)
{
    const struct offer *offer = context;
    const struct dimension dimension = {.target = offer->target, .kernels = offer->users.kernels};
    if (!check_is_text(offer->key, value, error))
        return refuse_value(value, error);
    for (const struct op *const *op = offer->users.ops; *op; ++op)
        if (op_offers(*op, &dimension, value->text, error))
            return true;
    if (offer->target == TARGET_VARIANT) {
        struct suggestion suggestion = {.typed = value->text};
        const struct variant *variant;
        for (const struct op *const *op = offer->users.ops; *op; ++op)
            for (size_t i = 0; (variant = variant_at(*op, offer->users.kernels, i)); ++i)
                suggest(&suggestion, variant->name);
        fail_unknown(error, "variant", &suggestion);
    }
    return refuse_value(value, error);
}

static bool takes_model(struct users users)
{
    for (const struct op *const *op = users.ops; *op; ++op)
        if (op_takes_model(*op))
            return true;
    return false;
}

static bool refuse_model(const struct node *entry, const struct op *op, struct error *error)
{
    struct suggestion takers = {.typed = ""};
    for (const struct op *const *other = ops; *other; ++other)
        if (op_takes_model(*other))
            suggest(&takers, (*other)->name);
    return fail_at(error, key_place(entry), "a model fixes no size of %s (it does of: %s)",
                   op->name, takers.valid);
}

static bool is_scope(const char *word, struct users users)
{
    for (const struct op *const *op = users.ops; *op; ++op)
        for (const struct key *key = (*op)->recipe_keys; key && key->name; ++key)
            if (within_scope(word, key->name))
                return true;
    return false;
}

static bool refuse_key(const struct node *entry, struct users users, const char *const *extras,
                       struct error *error)
{
    const bool is_override = entry->key_line == 0;
    if (measure_override(entry->key))
        return fail_at(error, key_place(entry), "\"%s\" belongs under \"measure\"", entry->key);

    if (entry->kind == NODE_MAP && entry->first && is_scope(entry->key, users))
        return fail_at(error, key_place(entry), "write each key of %s with a dot, as %s.%.80s",
                       entry->key, entry->key, entry->first->key);

    struct suggestion suggestion = {.typed = entry->key};
    for (const struct op *const *op = users.ops; *op; ++op) {
        keys_suggest((*op)->shape_keys, &suggestion);
        keys_suggest((*op)->recipe_keys, &suggestion);
    }
    for (int i = 0; i < COMMON_KEY_COUNT; ++i)
        suggest(&suggestion, common_keys[i].name);
    if (takes_model(users))
        suggest(&suggestion, "model");
    if (!is_override)
        suggest(&suggestion, "tuning");
    suggest_tunings(users, &suggestion);
    for (; *extras; ++extras)
        suggest(&suggestion, *extras);
    if (is_override)
        keys_suggest(measure_keys, &suggestion);
    fail_unknown(error, "key", &suggestion);
    return locate(error, key_place(entry));
}

static bool check_entry(const struct node *entry, struct users users, const char *const *extras,
                        struct error *error)
{
    const char *key = entry->key;
    for (const char *const *extra = extras; *extra; ++extra)
        if (same_word(key, *extra))
            return true;
    for (const struct op *const *op = users.ops; *op; ++op)
        if (public_key((*op)->shape_keys, key) || public_key((*op)->recipe_keys, key))
            return true;
    for (int i = 0; i < COMMON_KEY_COUNT; ++i)
        if (same_word(key, common_keys[i].name))
            return !is_offered_by_op(common_keys[i].target) ||
                   axis_visit(entry, check_offered,
                              &(struct offer){users, key, common_keys[i].target}, error);
    if (same_word(key, "model"))
        return takes_model(users) || refuse_model(entry, users.ops[0], error);
    if (same_word(key, "tuning"))
        return check_tuning_map(entry, users, error);
    if (within_scope("tuning", key))
        return check_tuning_key(entry, within_scope("tuning", key), users, error);
    const bool is_for_others =
        entry->key_line ? is_ignored_key(key) : measure_override(key) != NULL;
    return is_for_others || is_common_key(key) || has_tuning(users, key) ||
           refuse_key(entry, users, extras, error);
}

bool check_vocabulary(const struct node *map, struct users users, const char *const *extras,
                      struct error *error)
{
    for (const struct node *entry = map ? map->first : NULL; entry; entry = entry->next)
        if (!check_entry(entry, users, extras, error))
            return false;
    return true;
}
