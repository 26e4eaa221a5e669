#include "model/modules.h"

#include <assert.h>
#include <stdio.h>

enum { PROJECTIONS = (1 << LM_HEAD) - 1, ALL_MODULES = (1 << MODULE_COUNT) - 1 };

/* In the order in which a set is written. */
static const struct module_name {
    const char *parent, *name;
    module_set modules;
    bool is_gpt2s;
} names[] = {
    {"self_attn.", "q_proj", .modules = 1 << Q_PROJ},
    {"self_attn.", "k_proj", .modules = 1 << K_PROJ},
    {"self_attn.", "v_proj", .modules = 1 << V_PROJ},
    {"self_attn.", "o_proj", .modules = 1 << O_PROJ},
    {"linear_attn.", "in_proj_qkv", .modules = 1 << IN_PROJ_QKV},
    {"linear_attn.", "in_proj_z", .modules = 1 << IN_PROJ_Z},
    {"linear_attn.", "in_proj_b", .modules = 1 << IN_PROJ_B},
    {"linear_attn.", "in_proj_a", .modules = 1 << IN_PROJ_A},
    {"linear_attn.", "out_proj", .modules = 1 << OUT_PROJ},
    {"mlp.", "gate_proj", .modules = 1 << GATE_PROJ},
    {"mlp.", "up_proj", .modules = 1 << UP_PROJ},
    {"mlp.", "down_proj", .modules = 1 << DOWN_PROJ},
    {"attn.", "c_attn", 1 << Q_PROJ | 1 << K_PROJ | 1 << V_PROJ, .is_gpt2s = true},
    {"", "c_proj", 1 << O_PROJ | 1 << DOWN_PROJ, .is_gpt2s = true},
    {"", "attn.c_proj", 1 << O_PROJ, .is_gpt2s = true},
    {"mlp.", "c_fc", 1 << UP_PROJ, .is_gpt2s = true},
    {"", "mlp.c_proj", 1 << DOWN_PROJ, .is_gpt2s = true},
};
enum { NAME_COUNT = sizeof names / sizeof *names };
static_assert(MODULE_COUNT + NAME_COUNT <= 32, "a set has a bit for each module and each name");

static module_set name_bit(int index)
{
    return 1u << (MODULE_COUNT + index);
}

module_set modules_of(const struct model *model, int64_t layers)
{
    module_set set = modules_between(is_gated(model->activation) ? GATE_PROJ : UP_PROJ, LM_HEAD);
    if (layers >= model->attention_interval)
        set |= modules_between(Q_PROJ, O_PROJ);
    if (model->attention_interval > 1)
        set |= modules_between(IN_PROJ_QKV, OUT_PROJ);
    return set;
}

static bool model_has(const struct model *model, const struct module_name *name)
{
    const bool is_gpt2s =
        model->joint_qkv && !(name->modules & modules_between(IN_PROJ_QKV, OUT_PROJ));
    return name->is_gpt2s == is_gpt2s && name->modules & modules_of(model, INT64_MAX);
}

/* The name bits of those that the model has. */
static module_set names_of(const struct model *model)
{
    module_set set = 0;
    for (int i = 0; i < NAME_COUNT; ++i)
        set |= model_has(model, &names[i]) ? name_bit(i) : 0;
    return set;
}

static bool is_called(const struct module_name *name, const char *word)
{
    return same_word(name->name,
                     word + (starts_with_word(word, name->parent) ? strlen(name->parent) : 0));
}

static bool add_word(const char *word, bool beyond_layers, module_set *set, struct error *error)
{
    struct suggestion suggestion = {.typed = word};
    for (int i = 0; i < NAME_COUNT; ++i) {
        if (is_called(&names[i], word)) {
            *set |= names[i].modules | name_bit(i);
            return true;
        }
        suggest(&suggestion, names[i].name);
    }
    static const struct {
        const char *word;
        module_set modules;
    } others[] = {
        {"all", PROJECTIONS}, {"lm_head", 1 << LM_HEAD}, {"embed_tokens", 0}, {"none", 0}};
    for (size_t i = 0; i < (beyond_layers ? sizeof others / sizeof *others : 1); ++i) {
        if (same_word(others[i].word, word)) {
            *set |= others[i].modules;
            return true;
        }
        suggest(&suggestion, others[i].word);
    }
    return fail_unknown(error, beyond_layers ? "module" : "projection", &suggestion);
}

static bool read_set(const char *text, bool beyond_layers, module_set *set, struct error *error)
{
    do {
        text = skip_blanks(text);
        const size_t length = strcspn(text, "+");
        char word[MODULE_SET_CAPACITY];
        snprintf(word, sizeof word, "%.*s", (int)length, text);
        for (size_t end = strlen(word); end > 0 && word[end - 1] == ' '; --end)
            word[end - 1] = '\0';
        if (!add_word(word, beyond_layers, set, error))
            return false;
        text += length;
    } while (*text++);
    return true;
}

static void write_set(const void *field, char *text, size_t capacity)
{
    const module_set set = *(const module_set *)field;
    module_set unnamed = set & PROJECTIONS;
    char words[MODULE_SET_CAPACITY] = "";
    for (int i = 0; i < NAME_COUNT; ++i) {
        if (set & name_bit(i)) {
            text_append(words, sizeof words, "+%s", names[i].name);
            unnamed &= ~names[i].modules;
        }
    }
    text_append(words, sizeof words, "%s%s", unnamed ? "+all" : "",
                set & 1u << LM_HEAD ? "+lm_head" : "");
    snprintf(text, capacity, "%s", *words ? words + 1 : "none");
}

static bool read_projections(const char *text, void *field, struct error *error)
{
    return read_set(text, false, field, error);
}

static bool read_modules(const char *text, void *field, struct error *error)
{
    return read_set(text, true, field, error);
}

const struct key_codec projection_set_codec = {read_projections, .write = write_set};
const struct key_codec module_set_codec = {read_modules, .write = write_set};

/* With the fewest of the model's names. */
static module_set with_names(module_set modules, const struct model *model)
{
    module_set set = modules, unnamed = modules;
    for (int i = 0; i < NAME_COUNT; ++i) {
        if (model_has(model, &names[i]) && (unnamed & names[i].modules) == names[i].modules) {
            set |= name_bit(i);
            unnamed &= ~names[i].modules;
        }
    }
    return set;
}

static module_set foreign_names(module_set set, const struct model *model)
{
    return set & ~(module_set)ALL_MODULES & ~names_of(model);
}

module_set modules_settle(module_set set, const struct model *model, int64_t layers)
{
    const module_set present = modules_of(model, layers);
    if (foreign_names(set, model))
        return set;
    if ((set & present & PROJECTIONS) == (present & PROJECTIONS))
        return (set & ALL_MODULES) | PROJECTIONS;
    return with_names(set & present, model);
}

static const char *spell(module_set set, char text[MODULE_SET_CAPACITY])
{
    write_set(&set, text, MODULE_SET_CAPACITY);
    return text;
}

bool modules_check(module_set set, const char *key, const struct model *model, struct error *error)
{
    char foreign[MODULE_SET_CAPACITY], own[MODULE_SET_CAPACITY];
    return !foreign_names(set, model) ||
           fail(error, BAD_INPUT, "%s names %s, which this model lacks; it has %s", key,
                spell(foreign_names(set, model), foreign), spell(names_of(model), own));
}

const char *modules_spell(module_set modules, const struct model *model,
                          char text[MODULE_SET_CAPACITY])
{
    return spell(with_names(modules, model), text);
}

/* The last of a module's names is the most exact. */
const char *module_path(enum module module, const struct model *model,
                        char path[MODULE_PATH_CAPACITY])
{
    path[0] = '\0';
    for (const struct module_name *name = names; name < names + NAME_COUNT; ++name)
        if (model_has(model, name) && name->modules & 1u << module)
            snprintf(path, MODULE_PATH_CAPACITY, "%s%s", name->parent, name->name);
    return path;
}

module_set modules_stacked_with(enum module module, const struct model *model)
{
    const module_set stacks[] = {modules_between(Q_PROJ, V_PROJ),
                                 modules_between(IN_PROJ_QKV, IN_PROJ_A),
                                 modules_between(GATE_PROJ, UP_PROJ)};
    for (size_t i = 0; i < sizeof stacks / sizeof *stacks; ++i)
        if (stacks[i] & 1u << module)
            return stacks[i] & modules_of(model, INT64_MAX);
    return 1u << module;
}

bool modules_check_whole(module_set set, const char *key, const struct model *model,
                         struct error *error)
{
    for (enum module module = 0; module < MODULE_COUNT; ++module) {
        const module_set stack = modules_stacked_with(module, model);
        char text[MODULE_SET_CAPACITY];
        if (set & stack && (set & stack) != stack)
            return fail(error, BAD_INPUT,
                        "%s must have all of %s or none, since they run as one GEMM, in one "
                        "precision",
                        key, modules_spell(stack, model, text));
    }
    return true;
}
