/* The names of problem.h: a problem as one line of text, and back. */
#include <stdio.h>
#include <string.h>

#include "core/op.h"

void name_add(char name[NAME_CAPACITY], const char *key, const char *value)
{
    const char *quote = !*value || strpbrk(value, " \t\r\n\"\\") ? "\"" : "";
    text_append(name, NAME_CAPACITY, "%s%s=%s", *name ? " " : "", key, quote);
    if (!*quote) {
        text_append(name, NAME_CAPACITY, "%s", value);
        return;
    }
    for (; *value; ++value)
        text_append(name, NAME_CAPACITY, "%s%c", strchr("\"\\", *value) ? "\\" : "", *value);
    text_append(name, NAME_CAPACITY, "\"");
}

static void add_key(char name[NAME_CAPACITY], const struct key *key, const void *values)
{
    char value[sizeof(union settings)];
    key_format(key, values, value, sizeof value);
    name_add(name, key->name, value);
}

static bool is_tuning(const struct problem *problem, const struct key *table)
{
    return table != problem->op->shape_keys && table != problem->op->recipe_keys;
}

static void add_changed_keys(char name[NAME_CAPACITY], const struct problem *problem,
                             const struct key *table, const void *values)
{
    for (const struct key *key = table; key && key->name; ++key) {
        const bool is_required = !key->preset && !key->internal && !is_tuning(problem, table);
        const bool is_left = (is_tuning(problem, table) && key_is_zero(key, values)) ||
                             (key->is_implied && key->is_implied(problem));
        if (key_applies(key, problem) && !is_left && (is_required || !key_is_default(key, values)))
            add_key(name, key, values);
    }
}

void name_start(const struct problem *problem, char name[NAME_CAPACITY])
{
    snprintf(name, NAME_CAPACITY, "%s", problem->op->name);
    add_changed_keys(name, problem, problem->op->shape_keys, &problem->shape);
    if (problem->pass != default_pass(problem->op))
        name_add(name, "pass", pass_names[problem->pass]);
}

void name_finish(const struct problem *problem, const struct choice *choice,
                 char name[NAME_CAPACITY])
{
    name_add(name, "precision", precision_names[problem->precision]);
    add_changed_keys(name, problem, problem->op->recipe_keys, &problem->recipe);
    if (choice && choice->variant) {
        name_add(name, "variant", choice->variant->name);
        add_changed_keys(name, problem, choice->variant->tuning_keys, &choice->tuning);
    }
}

void problem_name(const struct problem *problem, const struct choice *choice,
                  char name[NAME_CAPACITY])
{
    name_start(problem, name);
    name_finish(problem, choice, name);
}

void problem_format_keys(const struct problem *problem, const struct key *table, const void *values,
                         char text[NAME_CAPACITY])
{
    text[0] = '\0';
    for (const struct key *key = table; key && key->name; ++key)
        if (!key->internal && key_applies(key, problem) &&
            !(is_tuning(problem, table) && key_is_zero(key, values)))
            add_key(text, key, values);
}

/* A name cut into words: the op, and pairs, of which the shortest take three bytes each. */
struct pairs {
    char text[NAME_CAPACITY];
    const char *op, *keys[NAME_CAPACITY / 3], *values[NAME_CAPACITY / 3];
    int count;
    bool from_user; /* who has no internal keys */
};

static const char *value_of(const struct pairs *pairs, const char *key)
{
    for (int i = 0; i < pairs->count; ++i)
        if (same_word(pairs->keys[i], key))
            return pairs->values[i];
    return NULL;
}

static bool split_name(const char *text, struct pairs *pairs, struct error *error)
{
    char *word = pairs->text;
    pairs->op = word;
    if (strlen(text) >= NAME_CAPACITY)
        return fail(error, BAD_INPUT, "a name may have at most %d characters", NAME_CAPACITY - 1);
    text = copy_word(skip_blanks(text), word, NAME_CAPACITY);
    word += strlen(word) + 1;
    while (text && *text) {
        text = copy_word(text, word, pairs->text + NAME_CAPACITY - word);
        char *equals = strchr(word, '=');
        if (!equals || equals == word)
            return fail(error, BAD_INPUT, "expected key=value, not \"%.80s\"", word);
        *equals = '\0';
        if (value_of(pairs, word))
            return fail(error, BAD_INPUT, "%.80s is given twice", word);
        pairs->keys[pairs->count] = word;
        pairs->values[pairs->count++] = equals + 1;
        word = equals + 1 + strlen(equals + 1) + 1;
    }
    return text || fail(error, BAD_INPUT, "a quote is not closed");
}

static const char *first_name_of(const struct key *key, const struct pairs *pairs)
{
    for (int i = 0; i < pairs->count; ++i)
        if (key_is_named(key, pairs->keys[i]))
            return pairs->keys[i];
    return NULL;
}

static bool is_in_pairs(const struct key *key, const void *pairs)
{
    return first_name_of(key, pairs) != NULL;
}

static bool set_key(const struct key *key, const struct pairs *pairs, int index, void *values,
                    struct error *error)
{
    const char *first = first_name_of(key, pairs);
    if (first != pairs->keys[index])
        return fail_for_both_names(key, first, pairs->keys[index], error);
    return key_set_as(key, pairs->keys[index], values, pairs->values[index], error);
}

static bool is_offered(const struct key *key, const struct pairs *pairs)
{
    return key && !(key->internal && pairs->from_user);
}

static bool set_pair(struct problem *problem, struct choice *choice, const struct pairs *pairs,
                     int index, struct error *error)
{
    const struct op *op = problem->op;
    const char *name = pairs->keys[index], *value = pairs->values[index];
    const struct key *tuning_keys = choice->variant ? choice->variant->tuning_keys : NULL;
    if (same_word(name, "variant"))
        return true;
    if (same_word(name, "precision"))
        return problem_set_precision(problem, value, error);
    if (same_word(name, "pass"))
        return problem_set_pass(problem, value, error);

    const struct key *key = key_find(op->shape_keys, name);
    if (is_offered(key, pairs))
        return set_key(key, pairs, index, &problem->shape, error);
    key = key_find(op->recipe_keys, name);
    if (is_offered(key, pairs))
        return set_key(key, pairs, index, &problem->recipe, error);
    key = key_find(tuning_keys, name);
    if (is_offered(key, pairs))
        return key_set_tuning(key, &choice->tuning, value, error);

    struct suggestion suggestion = {.typed = name};
    keys_suggest(op->shape_keys, &suggestion);
    suggest(&suggestion, "pass");
    suggest(&suggestion, "precision");
    keys_suggest(op->recipe_keys, &suggestion);
    suggest(&suggestion, "variant");
    keys_suggest(tuning_keys, &suggestion);
    return fail_unknown(error, "key", &suggestion);
}

static enum precision first_precision(const struct op *op)
{
    int precision = 0;
    while (precision + 1 < PRECISION_COUNT && !op->precisions[precision])
        ++precision;
    return (enum precision)precision;
}

static bool parse(const char *text, bool from_user, const struct variant *guest,
                  struct problem *problem, struct choice *choice, struct error *error)
{
    struct pairs pairs = {.from_user = from_user};
    const struct op *op = split_name(text, &pairs, error) ? op_find(pairs.op, error) : NULL;
    if (!op)
        return false;
    *problem = problem_preset(op, first_precision(op));

    struct choice chosen = {0};
    const char *variant = value_of(&pairs, "variant");
    if (variant) {
        chosen.variant =
            guest && same_word(guest->name, variant) ? guest : variant_find(op, variant, error);
        if (!chosen.variant)
            return false;
        keys_preset(chosen.variant->tuning_keys, &chosen.tuning);
    }
    for (int i = 0; i < pairs.count; ++i)
        if (!set_pair(problem, &chosen, &pairs, i, error))
            return false;
    if (!problem_check_required(op, is_in_pairs, &pairs, error))
        return false;
    problem_normalize(problem);
    choice_normalize(problem, &chosen);
    if (choice)
        *choice = chosen;
    return problem_validate(problem, error);
}

bool problem_parse(const char *text, struct problem *problem, struct choice *choice,
                   struct error *error)
{
    return parse(text, false, NULL, problem, choice, error);
}

bool problem_parse_public(const char *text, const struct variant *guest, struct problem *problem,
                          struct choice *choice, struct error *error)
{
    return parse(text, true, guest, problem, choice, error);
}

bool problem_parse_with(const char *text, const struct variant *guest, struct problem *problem,
                        struct choice *choice, struct error *error)
{
    return parse(text, false, guest, problem, choice, error);
}
