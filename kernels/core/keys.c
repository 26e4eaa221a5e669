#include "core/keys.h"

#include <assert.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static struct key *end_of(struct key_table *table)
{
    struct key *end = table->keys;
    while (end->name)
        ++end;
    assert(end + 1 < table->keys + MAX_KEYS);
    return end;
}

void keys_append(struct key_table *table, const struct key *keys)
{
    for (; keys->name; ++keys)
        *end_of(table) = *keys;
}

static const char *put_in_scope(const char *scope, const char *name, char room[KEY_NAME_CAPACITY])
{
    if (!scope || !name)
        return name;
    text_append(room, KEY_NAME_CAPACITY, "%s.%s", scope, name);
    return room;
}

void keys_borrow(struct key_table *table, const struct key *keys, const char *scope, size_t offset,
                 bool (*applies)(const struct key *original, const struct problem *problem))
{
    for (const struct key *original = keys; original->name; ++original) {
        if (original->internal)
            continue;
        struct key *end = end_of(table), key = *original;
        key.name = put_in_scope(scope, key.name, table->names[end - table->keys][0]);
        key.alias.name = put_in_scope(scope, key.alias.name, table->names[end - table->keys][1]);
        key.needs_no_scope = scope && !key_find(table->keys, original->name);
        key.offset += offset;
        key.applies = NULL;
        key.original = original;
        key.original_applies = applies;
        *end = key;
    }
}

bool key_applies(const struct key *key, const struct problem *problem)
{
    if (key->original)
        return key->original_applies(key->original, problem);
    return !key->applies || key->applies(problem);
}

bool key_always_applies(const struct key *key)
{
    return !key->applies && !key->original;
}

static bool is_written_as(const struct key *key, const char *name, const char *written)
{
    return name && (same_word(name, written) ||
                    (key->needs_no_scope && same_word(strchr(name, '.') + 1, written)));
}

bool is_alias_of(const struct key *key, const char *name)
{
    return is_written_as(key, key->alias.name, name);
}

bool key_is_named(const struct key *key, const char *name)
{
    return is_written_as(key, key->name, name) || is_alias_of(key, name);
}

bool fail_for_both_names(const struct key *key, const char *first, const char *second,
                         struct error *error)
{
    const bool first_is_other = is_alias_of(key, first) || same_word(key->name, second);
    return fail(error, BAD_INPUT, "%s is another name for %s; give only one of them",
                first_is_other ? first : second, first_is_other ? second : first);
}

const struct key *key_find(const struct key *table, const char *name)
{
    for (const struct key *key = table; key && key->name; ++key)
        if (key_is_named(key, name))
            return key;
    return NULL;
}

void keys_suggest(const struct key *table, struct suggestion *suggestion)
{
    for (const struct key *key = table; key && key->name; ++key)
        if (!key->internal)
            suggest(suggestion, key->name);
}

static bool check_range(const struct key *key, double value, const char *text, struct error *error)
{
    if (value >= key->least && value <= key->most)
        return true;
    char least[32], most[32];
    format_real(key->least, least, sizeof least);
    format_real(key->most, most, sizeof most);
    return fail(error, BAD_INPUT, "%s must be from %s to %s, not %.80s", key->name, least, most,
                text);
}

static bool check_choice(const struct key *key, int64_t value, const char *text,
                         struct error *error)
{
    for (const int64_t *choice = key->choices; *choice; ++choice)
        if (*choice == value)
            return true;
    char valid[256] = "";
    for (const int64_t *choice = key->choices; *choice; ++choice)
        text_append(valid, sizeof valid, "%s%" PRId64, *valid ? ", " : "", *choice);
    return fail(error, BAD_INPUT, "%s must be one of %s, not %.80s", key->name, valid, text);
}

static bool read_integer(const struct key *key, const char *text, int64_t *value,
                         struct error *error)
{
    if (parse_integer(text, value))
        return key->choices ? check_choice(key, *value, text, error)
                            : check_range(key, (double)*value, text, error);
    double real;
    if (!key->choices && parse_real(text, &real) && !check_range(key, real, text, error))
        return false;
    return fail(error, BAD_INPUT,
                "%s must be a whole number such as 4096, 4_096 or 4k, not \"%.80s\"", key->name,
                text);
}

static bool read_real(const struct key *key, const char *text, double *value, struct error *error)
{
    if (!parse_real(text, value))
        return fail(error, BAD_INPUT, "%s must be a number such as 0.5 or 1e-5, not \"%.80s\"",
                    key->name, text);
    return check_range(key, *value, text, error);
}

static bool read_flag(const char *name, const char *text, bool *value, struct error *error)
{
    return parse_flag(text, value) ||
           fail(error, BAD_INPUT, "%s must be true or false, not \"%.80s\"", name, text);
}

static bool read_word(const struct key *key, const char *text, int *value, struct error *error)
{
    bool flag;
    if (parse_flag(text, &flag)) {
        *value = word_find(key->words, flag ? "true" : "false", key->name, error);
        if (*value >= 0)
            return true;
    }
    *value = word_find(key->words, text, key->name, error);
    return *value >= 0;
}

static bool read_text(const struct key *key, const char *text, char *value, struct error *error)
{
    if (key->codec)
        return key->codec->read(text, value, error);
    if (strlen(text) >= key->size)
        return fail(error, BAD_INPUT, "%s may have at most %zu characters, not %zu", key->name,
                    key->size - 1, strlen(text));
    snprintf(value, key->size, "%s", text);
    return true;
}

/* One field of any type. */
union field {
    int64_t integer;
    double real;
    bool flag;
    int word;
    char text[sizeof(union settings)];
};

static bool read_field(const struct key *key, const char *text, union field *field,
                       struct error *error)
{
    switch (key->type) {
    case KEY_TYPE_INTEGER:
        return read_integer(key, text, &field->integer, error);
    case KEY_TYPE_REAL:
        return read_real(key, text, &field->real, error);
    case KEY_TYPE_FLAG:
        return read_flag(key->name, text, &field->flag, error);
    case KEY_TYPE_WORD:
        return read_word(key, text, &field->word, error);
    default:
        return read_text(key, text, field->text, error);
    }
}

bool key_set(const struct key *key, void *values, const char *text, struct error *error)
{
    union field field = {.text = ""};
    if (!read_field(key, text, &field, error))
        return false;
    memcpy((char *)values + key->offset, &field, key->size);
    return true;
}

bool key_set_as(const struct key *key, const char *name, void *values, const char *text,
                struct error *error)
{
    if (!is_alias_of(key, name))
        return key_set(key, values, text, error);
    bool flag;
    return read_flag(key->alias.name, text, &flag, error) &&
           key_set(key, values, flag ? key->alias.if_true : key->alias.if_false, error);
}

bool key_set_tuning(const struct key *key, void *values, const char *text, struct error *error)
{
    if (!same_word(text, "auto"))
        return key_set(key, values, text, error);
    key_reset(key, values);
    return true;
}

void key_format(const struct key *key, const void *values, char *text, size_t capacity)
{
    union field field = {.text = ""};
    memcpy(&field, (const char *)values + key->offset, key->size);
    switch (key->type) {
    case KEY_TYPE_INTEGER:
        snprintf(text, capacity, "%" PRId64, field.integer);
        break;
    case KEY_TYPE_REAL:
        format_real(field.real, text, capacity);
        break;
    case KEY_TYPE_FLAG:
        snprintf(text, capacity, "%s", field.flag ? "true" : "false");
        break;
    case KEY_TYPE_WORD:
        snprintf(text, capacity, "%s", key->words[field.word]);
        break;
    case KEY_TYPE_TEXT:
        if (key->codec)
            key->codec->write(&field, text, capacity);
        else
            snprintf(text, capacity, "%.*s", (int)key->size, field.text);
        break;
    }
}

bool key_check(const struct key *key, const void *values, struct error *error)
{
    if ((key->type != KEY_TYPE_INTEGER && key->type != KEY_TYPE_REAL) || key_is_zero(key, values))
        return true;
    char text[48];
    union field field;
    key_format(key, values, text, sizeof text);
    return read_field(key, text, &field, error);
}

static bool is_string(const struct key *key)
{
    return key->type == KEY_TYPE_TEXT && !key->codec;
}

void key_copy(const struct key *key, void *to, const void *from)
{
    const char *field = (const char *)from + key->offset;
    memset((char *)to + key->offset, 0, key->size);
    memcpy((char *)to + key->offset, field, is_string(key) ? strnlen(field, key->size) : key->size);
}

void key_reset(const struct key *key, void *values)
{
    memset((char *)values + key->offset, 0, key->size);
    struct error error;
    if (key->preset && !key_set(key, values, key->preset, &error))
        assert(!"a preset must be valid for its key");
}

void keys_preset(const struct key *table, void *values)
{
    for (const struct key *key = table; key && key->name; ++key)
        if (key->preset)
            key_reset(key, values);
}

bool same_key(const struct key *key, const void *a, const void *b)
{
    const char *first = (const char *)a + key->offset, *second = (const char *)b + key->offset;
    return is_string(key) ? strncmp(first, second, key->size) == 0
                          : memcmp(first, second, key->size) == 0;
}

bool same_keys(const struct key *table, const void *a, const void *b)
{
    for (const struct key *key = table; key && key->name; ++key)
        if (!same_key(key, a, b))
            return false;
    return true;
}

bool key_is_default(const struct key *key, const void *values)
{
    union settings preset;
    key_reset(key, &preset);
    return same_key(key, values, &preset);
}

bool key_is_zero(const struct key *key, const void *values)
{
    static const union settings zero;
    return same_key(key, values, &zero);
}
