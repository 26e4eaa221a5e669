/* A model as one word, and back. */
#include <stdio.h>

#include "model/builtin.h"
#include "model/config.h"
#include "model/locate.h"

static const char *builtin_name_of(const struct model *model)
{
    for (const char *const *name = builtin_model_names; *name; ++name) {
        struct model builtin;
        if (builtin_model(*name, &builtin) && same_keys(model_keys, model, &builtin))
            return *name;
    }
    return NULL;
}

/* A head that rotates in full still does so when its size changes. */
static int64_t implied_rotary_dim(const struct model *base, int64_t head_dim)
{
    return base->rotary_dim == base->head_dim ? head_dim : base->rotary_dim;
}

static bool is_always_named(const struct key *key)
{
    return key->offset == offsetof(struct model, layers) ||
           key->offset == offsetof(struct model, hidden);
}

/* A zero that its key would refuse is in a field that `model_settle` has dropped. */
static bool is_dropped(const struct key *key, const struct model *model)
{
    return key->least > 0 && key_is_zero(key, model);
}

const char *model_name(const struct model *model, char name[MODEL_NAME_CAPACITY])
{
    const char *builtin = builtin_name_of(model);
    const enum family family = family_of(model);
    snprintf(name, MODEL_NAME_CAPACITY, "%s", builtin ? builtin : family_names[family]);
    if (builtin)
        return name;

    struct model implied = *family_defaults(family);
    implied.rotary_dim = implied_rotary_dim(&implied, model->head_dim);
    for (const struct key *key = model_keys; key->name; ++key) {
        if (!is_always_named(key) && (same_key(key, model, &implied) || is_dropped(key, model)))
            continue;
        char value[48];
        key_format(key, model, value, sizeof value);
        char *plus = strchr(value, '+'); /* of an exponent */
        if (plus)
            memmove(plus, plus + 1, strlen(plus));
        text_append(name, MODEL_NAME_CAPACITY, "+%s:%s", key->name, value);
    }
    return name;
}

/* Copies what comes before the next plus, and returns what follows that, or NULL at the end. */
static const char *next_term(const char *text, char term[MODEL_NAME_CAPACITY])
{
    const size_t length = strcspn(text, "+");
    snprintf(term, MODEL_NAME_CAPACITY, "%.*s", (int)length, text);
    return text[length] ? text + length + 1 : NULL;
}

static const struct key *read_change(char *change, struct model *model, struct error *error)
{
    char *colon = strchr(change, ':');
    if (colon)
        *colon = '\0';
    const struct key *key = key_find(model_keys, change);
    if (!key) {
        struct suggestion suggestion = {.typed = change};
        keys_suggest(model_keys, &suggestion);
        fail_unknown(error, "property of a model", &suggestion);
        return NULL;
    }
    return key_set(key, model, colon ? colon + 1 : "", error) ? key : NULL;
}

static bool read_changes(const char *changes, struct model *model, struct error *error)
{
    const struct model base = *model;
    bool sets_rotary_dim = false;
    while (changes) {
        char change[MODEL_NAME_CAPACITY];
        changes = next_term(changes, change);
        const struct key *key = read_change(change, model, error);
        if (!key)
            return false;
        sets_rotary_dim |= key->offset == offsetof(struct model, rotary_dim);
    }
    if (!sets_rotary_dim)
        model->rotary_dim = implied_rotary_dim(&base, model->head_dim);
    return model_settle(model, error);
}

static bool find_family(const char *name, struct model *model)
{
    struct error error;
    const int family = word_find(family_names, name, "family", &error);
    if (family >= 0)
        *model = *family_defaults((enum family)family);
    return family >= 0;
}

/* Whether the text is a name. If so, gives the model that it starts from, and what follows. */
static bool find_base(const char *text, struct model *base, const char **changes)
{
    char word[MODEL_NAME_CAPACITY];
    *changes = next_term(text, word);
    return builtin_model(word, base) || (*changes && find_family(word, base));
}

bool model_exists(const char *text, const char *folder)
{
    struct model base;
    const char *changes;
    char path[PATH_MAX];
    return find_base(text, &base, &changes) || locate_config(text, folder, path) ||
           builtin_on_hub(text, &base);
}

static bool fail_to_find(const char *text, const char *folder, struct error *error)
{
    if (strchr(text, '/') || ends_with_word(text, ".json")) {
        fail(error, BAD_INPUT,
             "the model %.400s%.400s is no file or folder, and is not in the Hugging Face cache",
             strchr("/~", *text) ? "" : folder, text);
    } else {
        word_find(builtin_model_names, text, "model", error);
        text_append(error->message, sizeof error->message,
                    "; or name a Hugging Face config.json or its folder");
    }
    advise_download(text, error);
    return false;
}

bool model_find(const char *text, const char *folder, struct model *model, struct error *error)
{
    const char *changes;
    char path[PATH_MAX];
    if (find_base(text, model, &changes))
        return read_changes(changes, model, error) || fail_within(error, "model %.200s", text);
    if (locate_config(text, folder, path))
        return model_read_config(path, model, error);
    return builtin_on_hub(text, model) || fail_to_find(text, folder, error);
}

static bool read_model(const char *text, void *field, struct error *error)
{
    return model_find(text, "", field, error);
}

static void write_model(const void *field, char *text, size_t capacity)
{
    char name[MODEL_NAME_CAPACITY];
    snprintf(text, capacity, "%s", model_name(field, name));
}

const struct key_codec model_codec = {read_model, write_model, model_keys};
