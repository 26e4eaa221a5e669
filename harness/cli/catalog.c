#include "cli/catalog.h"

#include "config/sweep.h"
#include "measure/settings.h"
#include "model/builtin.h"
#include "model/shapes.h"
#include "results/row.h"
#include "results/version.h"
#include "verify/safetensors.h"

static json_t *describe_default(const struct key *key)
{
    if (!key->preset)
        return json_null();
    int64_t integer;
    double real;
    bool flag;
    if (key->type == KEY_TYPE_INTEGER && parse_integer(key->preset, &integer))
        return json_integer(integer);
    if (key->type == KEY_TYPE_REAL && parse_real(key->preset, &real))
        return json_real(real);
    if (key->type == KEY_TYPE_FLAG && parse_flag(key->preset, &flag))
        return json_boolean(flag);
    return json_string(key->preset);
}

static void add_allowed(json_t *description, const struct key *key)
{
    json_t *values = json_array();
    for (const int64_t *choice = key->choices; choice && *choice; ++choice)
        json_array_append_new(values, json_integer(*choice));
    for (const char *const *word = key->words; key->type == KEY_TYPE_WORD && *word; ++word)
        json_array_append_new(values, json_string(*word));

    if (json_array_size(values) > 0) {
        json_object_set(description, "values", values);
    } else if (key->type == KEY_TYPE_INTEGER) {
        json_object_set_new(description, "least", json_integer((json_int_t)key->least));
        json_object_set_new(description, "most", json_integer((json_int_t)key->most));
    } else if (key->type == KEY_TYPE_REAL) {
        json_object_set_new(description, "least", json_real(key->least));
        json_object_set_new(description, "most", json_real(key->most));
    }
    json_decref(values);
}

static json_t *describe_keys(const struct key *table, bool required_without_preset)
{
    static const char *const type_names[] = {
        [KEY_TYPE_INTEGER] = "integer", [KEY_TYPE_REAL] = "real", [KEY_TYPE_FLAG] = "flag",
        [KEY_TYPE_WORD] = "word",       [KEY_TYPE_TEXT] = "text",
    };
    json_t *keys = json_array();
    for (const struct key *key = table; key && key->name; ++key) {
        if (key->internal)
            continue;
        json_t *description =
            json_pack("{ss ss sb so ss}", "name", key->name, "type", type_names[key->type],
                      "required", required_without_preset && !key->preset, "default",
                      describe_default(key), "help", key->help);
        add_allowed(description, key);
        if (key->alias.name)
            json_object_set_new(description, "alias",
                                json_pack("{ss ss ss}", "name", key->alias.name, "true",
                                          key->alias.if_true, "false", key->alias.if_false));
        json_array_append_new(keys, description);
    }
    return keys;
}

/* The value that turns on a flag or a count which is off by default, or NULL for other keys. */
static const char *value_that_enables(const struct key *key)
{
    if (key->internal || !key->preset)
        return NULL;
    if (key->type == KEY_TYPE_FLAG && same_word(key->preset, "false"))
        return "true";
    return key->type == KEY_TYPE_INTEGER && same_word(key->preset, "0") ? "1" : NULL;
}

/* With so many more recipe keys, from `first` on, changed from their presets. */
static bool applies_with_changes(const struct key *key, const struct problem *problem,
                                 const struct key *first, int changes)
{
    if (key_applies(key, problem))
        return true;
    for (const struct key *other = first; changes > 0 && other->name; ++other) {
        const char *const enabling[] = {value_that_enables(other), NULL};
        for (const char *const *word = other->words ? other->words : enabling; *word; ++word) {
            struct problem changed = *problem;
            struct error ignored;
            if (key_set(other, &changed.recipe, *word, &ignored) &&
                applies_with_changes(key, &changed, other + 1, changes - 1))
                return true;
        }
    }
    return false;
}

static bool applies_with_some_option(const struct key *key, const struct problem *preset)
{
    for (const struct key *option = preset->op->shape_keys; option->name; ++option) {
        const char *value = value_that_enables(option);
        struct problem changed = *preset;
        struct error ignored;
        if (value && key_set(option, &changed.shape, value, &ignored) && key_applies(key, &changed))
            return true;
    }
    return false;
}

static json_t *describe_subset(const char *const *names, const bool *included)
{
    json_t *subset = json_array();
    for (int i = 0; names[i]; ++i)
        if (included[i])
            json_array_append_new(subset, json_string(names[i]));
    return subset;
}

/* Each with the precisions in which it can make a difference. */
static json_t *describe_recipe_keys(const struct op *op)
{
    json_t *keys = describe_keys(op->recipe_keys, true);
    for (size_t i = 0; i < json_array_size(keys); ++i) {
        json_t *description = json_array_get(keys, i);
        const struct key *key =
            key_find(op->recipe_keys, json_string_value(json_object_get(description, "name")));
        bool acts[PRECISION_COUNT];
        for (int precision = 0; precision < PRECISION_COUNT; ++precision) {
            const struct problem preset = problem_preset(op, precision);
            acts[precision] = op->precisions[precision] &&
                              (applies_with_changes(key, &preset, op->recipe_keys, 2) ||
                               applies_with_some_option(key, &preset));
        }
        json_object_set_new(description, "precisions", describe_subset(precision_names, acts));
    }
    return keys;
}

static json_t *describe_variants(const struct op *op)
{
    json_t *variants = json_array();
    for (const struct variant *const *variant = op->variants; *variant; ++variant)
        json_array_append_new(variants, json_pack("{ss ss so}", "name", (*variant)->name, "summary",
                                                  (*variant)->summary, "tuning_keys",
                                                  describe_keys((*variant)->tuning_keys, false)));
    return variants;
}

static bool is_listed(const json_t *list, const char *name)
{
    for (size_t i = 0; i < json_array_size(list); ++i)
        if (same_word(json_string_value(json_object_get(json_array_get(list, i), "name")), name))
            return true;
    return false;
}

/* Adds the tensors that `list` lacks, of the op's example with `setting`, which may be empty. */
static void add_operands(json_t *list, const struct op *op, const char *setting)
{
    char text[NAME_CAPACITY] = "";
    struct problem problem;
    struct choice choice;
    struct error ignored;
    text_append(text, sizeof text, "%s %s %s", op->name, op->example, setting);
    if (!problem_parse(text, &problem, &choice, &ignored))
        return;

    struct operand operands[MAX_OPERANDS] = {0};
    op->describe_operands(&problem, operands);
    for (const struct operand *operand = operands; operand < operands + MAX_OPERANDS; ++operand) {
        if (!operand->name || (operand->kind != INPUT && operand->kind != OUTPUT) ||
            is_listed(list, operand->name))
            continue;
        json_array_append_new(list,
                              json_pack("{ss ss ss so ss}", "name", operand->name, "kind",
                                        operand->kind == INPUT ? "input" : "output", "phase",
                                        operand->phase == BACKWARD ? "backward" : "forward",
                                        "example_shape", stored_shape(operand), "with", setting));
    }
}

/* The tensors that a data file may replace, or that a dump holds: the example's, and then those
 * that turning on a key adds. */
static json_t *describe_operands(const struct op *op)
{
    json_t *list = json_array();
    add_operands(list, op, "");
    for (const struct key *option = op->shape_keys; option->name; ++option) {
        const char *value = value_that_enables(option);
        if (!value)
            continue;
        char setting[NAME_CAPACITY] = "";
        text_append(setting, sizeof setting, "%s=%s", option->name, value);
        add_operands(list, op, setting);
        /* Some keys act only where there is something to pack. */
        text_append(setting, sizeof setting, " precision=%s", precision_names[PRECISION_FP8]);
        add_operands(list, op, setting);
    }
    return list;
}

static json_t *describe_op(const struct op *op)
{
    return json_pack("{ss ss ss sb so so so so so so}",                               //
                     "name", op->name,                                                //
                     "summary", op->summary,                                          //
                     "example", op->example,                                          //
                     "takes_model", op_takes_model(op),                               //
                     "precisions", describe_subset(precision_names, op->precisions),  //
                     "passes", describe_subset(pass_names, op->passes),               //
                     "shape_keys", describe_keys(op->shape_keys, true),               //
                     "recipe_keys", describe_recipe_keys(op),                         //
                     "variants", describe_variants(op),                               //
                     "operands", describe_operands(op));
}

static json_t *describe_models(void)
{
    json_t *models = json_array();
    struct model model;
    for (const char *const *name = builtin_model_names; *name && builtin_model(*name, &model);
         ++name) {
        json_t *description =
            json_pack("{ss sI}", "name", *name, "parameters", (json_int_t)model_parameters(&model));
        json_object_update_new(description, keys_to_json(model_keys, &model));
        json_array_append_new(models, description);
    }
    return models;
}

const char *precision_support(const struct device *device, enum precision precision)
{
    static const enum element elements[PRECISION_COUNT] = {BF16, E4M3, E2M1};
    if (multiplies_natively(device, elements[precision]))
        return "native";
    if (!multiplies_natively(device, BF16))
        return "unsupported";
    return device->capability >= 100 ? "cuBLASLt" : "emulated";
}

json_t *catalog_card(const char *name, const struct device *device)
{
    json_t *card = json_pack("{ss ss sI}", "name", name, "arch", device->arch, "shared_bytes",
                             (json_int_t)device->shared_bytes);
    for (enum precision precision = 0; precision < PRECISION_COUNT; ++precision)
        json_object_set_new(card, precision_names[precision],
                            json_string(precision_support(device, precision)));
    return card;
}

static json_t *describe_cards(void)
{
    json_t *cards = json_array();
    struct device device;
    const char *word;
    for (size_t i = 0; (word = card_word_at(i)); ++i)
        if (device_describe(word, &device, &(struct error){0}))
            json_array_append_new(cards, catalog_card(word, &device));
    return cards;
}

json_t *catalog_create(const struct op *only)
{
    json_t *listed = json_array();
    for (const struct op *const *op = ops; *op; ++op)
        if (!only || *op == only)
            json_array_append_new(listed, describe_op(*op));
    return must_have(json_pack("{si ss so so so so}", FORMAT_VERSION_NAME, FORMAT_VERSION,
                               "steptune", program_version, "ops", listed, "models",
                               describe_models(), "cards", describe_cards(), "measure_keys",
                               describe_keys(measure_keys, false)));
}
