#include "hints/glossary.h"

#include <inttypes.h>
#include <string.h>

#include "measure/settings.h"
#include "model/builtin.h"
#include "model/shapes.h"

struct glossary {
    struct pool *pool;
    struct term *first, *last;
};

/* A list that grows at its end, and always ends with NULL. */
struct words {
    const char **each;
    size_t count;
};

static void add_word(struct pool *pool, struct words *words, const char *word)
{
    const char **longer = pool_allocate(pool, words->count + 2, sizeof *longer);
    for (size_t i = 0; i < words->count; ++i)
        longer[i] = words->each[i];
    longer[words->count++] = word;
    words->each = longer;
}

static void add_term(struct glossary *glossary, enum target target, struct key key)
{
    struct term *term = pool_allocate(glossary->pool, 1, sizeof *term);
    *term = (struct term){.key = key, .target = target};
    *(glossary->last ? &glossary->last->next : &glossary->first) = term;
    glossary->last = term;
}

static void add_choice(struct glossary *glossary, enum target target, const char *name,
                       const char *help, struct words words)
{
    add_term(glossary, target,
             (struct key){.name = name, .help = help, .type = KEY_TYPE_WORD, .words = words.each});
}

static void add_alias(struct glossary *glossary, enum target target, const struct key *key,
                      const char *name)
{
    const char *help = pool_format(glossary->pool, "true is %s=%s, and false %s", key->name,
                                   key->alias.if_true, key->alias.if_false);
    add_term(glossary, target, (struct key){.name = name, .help = help, .type = KEY_TYPE_FLAG});
}

static const char *explain(struct pool *pool, const struct key *key)
{
    if (!key->preset)
        return pool_format(pool, "%s (required)", key->help);
    return *key->preset ? pool_format(pool, "%s (default: %s)", key->help, key->preset) : key->help;
}

static void add_table(struct glossary *glossary, enum target target, const struct key *table)
{
    for (const struct key *key = table; key && key->name; ++key) {
        if (key->internal)
            continue;
        struct key explained = *key;
        explained.help = explain(glossary->pool, key);
        add_term(glossary, target, explained);
        const char *dot = strrchr(key->name, '.');
        if (dot && public_key(table, dot + 1) == key) {
            explained.name = dot + 1;
            add_term(glossary, target, explained);
        }
        if (key->alias.name)
            add_alias(glossary, target, key, key->alias.name);
        if (key->alias.name && key->needs_no_scope)
            add_alias(glossary, target, key, strchr(key->alias.name, '.') + 1);
    }
}

static struct words subset(struct pool *pool, const char *const *names, const bool *included)
{
    struct words words = {0};
    for (int i = 0; names[i]; ++i)
        if (included[i])
            add_word(pool, &words, names[i]);
    return words;
}

static struct words data_names(struct pool *pool)
{
    struct words words = {0};
    for (const struct data *data = &normal_data; data; data = data->next)
        add_word(pool, &words, data->name);
    return words;
}

static void add_tunings(struct glossary *glossary, const struct variant *variant)
{
    for (const struct key *key = variant->tuning_keys; key && key->name; ++key) {
        struct key explained = *key;
        explained.help = pool_format(glossary->pool, "tuning of %s: %s", variant->name, key->help);
        if (!key->internal)
            add_term(glossary, TARGET_TUNING, explained);
    }
}

const struct term *op_terms(struct pool *pool, const struct op *op,
                            const struct user_kernels *kernels)
{
    struct glossary glossary = {.pool = pool};
    add_table(&glossary, TARGET_SHAPE, op->shape_keys);
    if (op_takes_model(op) && !op_holds_model(op))
        add_term(&glossary, TARGET_SHAPE,
                 (struct key){.name = "model",
                              .help = "fills in the shape keys that are not given",
                              .type = KEY_TYPE_TEXT,
                              .words = builtin_model_names,
                              .codec = &model_codec});
    add_choice(&glossary, TARGET_PASS, "pass", "what is timed (default: train, or else fwd)",
               subset(pool, pass_names, op->passes));
    add_choice(&glossary, TARGET_DATA, "data",
               "how inputs are drawn, or a .safetensors file (default: normal)", data_names(pool));
    add_choice(&glossary, TARGET_PRECISION, "precision", "the number format (default: all)",
               subset(pool, precision_names, op->precisions));
    add_table(&glossary, TARGET_RECIPE, op->recipe_keys);

    struct words variants = {0};
    const struct variant *variant;
    while ((variant = variant_at(op, kernels, variants.count))) {
        add_word(pool, &variants, variant->name);
        add_tunings(&glossary, variant);
    }
    add_choice(&glossary, TARGET_VARIANT, "variant",
               "the implementation (default: all that run on the device)", variants);
    return glossary.first;
}

const struct term *measure_terms(struct pool *pool)
{
    struct glossary glossary = {.pool = pool};
    add_table(&glossary, TARGET_SHAPE, measure_keys);
    return glossary.first;
}

const struct term *op_term(struct pool *pool)
{
    struct glossary glossary = {.pool = pool};
    struct words names = {0};
    for (const struct op *const *op = ops; *op; ++op)
        add_word(pool, &names, (*op)->name);
    add_choice(&glossary, TARGET_SHAPE, "op", "what is computed", names);
    return glossary.first;
}

const char *const *term_values(struct pool *pool, const struct term *term)
{
    static const char *const flags[] = {"true", "false", NULL};
    const struct key *key = &term->key;
    struct words values = {.each = pool_allocate(pool, 1, sizeof(char *))};
    if (term->target == TARGET_TUNING)
        add_word(pool, &values, "auto");
    for (const int64_t *choice = key->choices; choice && *choice; ++choice)
        add_word(pool, &values, pool_format(pool, "%" PRId64, *choice));
    for (const char *const *word = key->type == KEY_TYPE_FLAG ? flags : key->words; word && *word;
         ++word)
        if (term->target != TARGET_TUNING || !same_word(*word, "auto"))
            add_word(pool, &values, *word);
    return values.each;
}
