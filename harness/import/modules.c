/* axolotl picks modules by patterns, which it tries on paths such as model.layers.3.mlp.up_proj. */
#include <inttypes.h>
#include <regex.h>
#include <stdio.h>

#include "import/import.h"

/* These keep regcomp and the search quick. */
enum { MOST_PATTERNS = 256, LONGEST_EXPRESSION = 400, MOST_REPEATS = 8 };

struct pattern {
    const char *text;
    enum { ENDING, FRAGMENT, EXPRESSION } kind;
    regex_t expression;
};

static bool fits(const struct pattern *pattern, const char *path)
{
    const size_t length = strlen(pattern->text), whole = strlen(path);
    if (pattern->kind == EXPRESSION)
        return regexec(&pattern->expression, path, 0, NULL, 0) == 0;
    if (pattern->kind == FRAGMENT)
        return strcasestr(path, pattern->text) != NULL;
    return ends_with_word(path, pattern->text) &&
           (length == whole || path[whole - length - 1] == '.');
}

static bool fits_in_layer(const struct pattern *pattern, const struct model *model, int64_t layer,
                          const char *module)
{
    static const char *const stacks[] = {"model.layers", "model.language_model.layers"};
    for (size_t i = 0; i < sizeof stacks / sizeof *stacks; ++i) {
        char path[128];
        snprintf(path, sizeof path, "%s.%" PRId64 ".%s",
                 model->joint_qkv ? "transformer.h" : stacks[i], layer, module);
        if (fits(pattern, path))
            return true;
    }
    return false;
}

static bool is_in_layer(enum module module, const struct model *model, int64_t layer)
{
    return module >= GATE_PROJ || (module <= O_PROJ) == layer_attends(model, layer);
}

/* The projections that a pattern fits in at least one layer, and those that it misses in one. */
struct matches {
    module_set found, missed;
};

static struct matches match(const struct pattern *pattern, const struct model *model)
{
    struct matches matches = {0};
    for (enum module module = 0; module < LM_HEAD; ++module) {
        char path[MODULE_PATH_CAPACITY];
        module_path(module, model, path);
        for (int64_t layer = 0; *path && layer < model->layers; ++layer)
            if (is_in_layer(module, model, layer))
                *(fits_in_layer(pattern, model, layer, path) ? &matches.found : &matches.missed) |=
                    1u << module;
    }
    return matches;
}

/* Python's syntax, as far as POSIX has the same or a plain substitute. */
static bool compile(struct pattern *pattern)
{
    char posix[5 * LONGEST_EXPRESSION] = "^(";
    int repeats = 0;
    bool in_brackets = false;
    if (strlen(pattern->text) > LONGEST_EXPRESSION)
        return false;
    for (const char *at = pattern->text; *at; ++at) {
        const bool escapes = *at == '\\';
        if (*at == '{' || (escapes && (!at[1] || !strchr("d.", at[1]))))
            return false;
        if (escapes && at[1] == 'd')
            text_append(posix, sizeof posix, "%s", in_brackets ? "0-9" : "[0-9]");
        else
            text_append(posix, sizeof posix, "%.*s", 1 + escapes, at);
        in_brackets = *at == '[' || (in_brackets && *at != ']');
        repeats += *at == '+' || *at == '*';
        at += strncmp(at, "(?:", 3) == 0 ? 2 : escapes;
        if (at[0] == '(' && at[1] == '?')
            return false;
    }
    text_append(posix, sizeof posix, ")$");
    return repeats <= MOST_REPEATS &&
           regcomp(&pattern->expression, posix, REG_EXTENDED | REG_NOSUB) == 0;
}

/* A single text stands for a list of one. */
static const struct node *first_item(struct import *import, const struct node *list)
{
    if (list->kind == NODE_MAP || list->size > MOST_PATTERNS || list->height > 1)
        refuse(import, list, "%s takes a list of up to %d names", list->key, MOST_PATTERNS - 1);
    return !import->ok ? NULL : list->text ? list : list->first;
}

static const struct node *next_item(const struct node *list, const struct node *item)
{
    return item == list ? NULL : item->next;
}

static bool is_one_name(const char *text)
{
    return !strpbrk(text, "|()[]*+?\\^$");
}

static module_set all_projections(const struct model *model)
{
    return modules_of(model, model->layers) & ~(1u << LM_HEAD);
}

static module_set targets_of(struct import *import, const struct node *item, bool may_be_expression)
{
    struct pattern pattern = {item->text, .kind = ENDING};
    if (same_word(item->text, "all-linear"))
        return all_projections(import->model);
    if (may_be_expression && !is_one_name(item->text)) {
        pattern.kind = EXPRESSION;
        if (!compile(&pattern)) {
            refuse(import, item, "steptune cannot read this expression; pass lora_targets=");
            return 0;
        }
    }
    const struct matches matches = match(&pattern, import->model);
    if (pattern.kind == EXPRESSION)
        regfree(&pattern.expression);
    if (matches.found & matches.missed)
        caution(import, item, "%.200s names only some layers; all of them get adapters",
                item->text);
    if (!matches.found)
        caution(import, item, "%.200s is no projection of this model's layers, and gets no adapter",
                item->text);
    return matches.found;
}

/* With none named, they are peft's for these families. */
module_set find_lora_targets(struct import *import)
{
    const struct model *model = import->model;
    const struct node *list = entry_at(import->root, "lora_target_modules");
    if (flag_of(import, entry_at(import->root, "lora_target_linear"), false))
        return all_projections(model);
    if (!is_on(list))
        return model->joint_qkv ? modules_between(Q_PROJ, V_PROJ) : 1u << Q_PROJ | 1u << V_PROJ;

    module_set targets = 0;
    for (const struct node *item = first_item(import, list); item; item = next_item(list, item))
        targets |= item->text ? targets_of(import, item, item == list) : 0;
    if (!targets)
        refuse(import, list, "the model has none of lora_target_modules; pass lora_targets=");
    return targets;
}

static module_set excluded_by(struct import *import, const struct node *item)
{
    const struct pattern pattern = {item->text, .kind = FRAGMENT};
    const struct matches matches = match(&pattern, import->model);
    if (matches.found & matches.missed)
        caution(import, item,
                "%.200s names only some layers, which is not modelled; skip_first_n_blocks and "
                "skip_last_n_blocks are",
                item->text);
    return (matches.found & ~matches.missed) | (fits(&pattern, "lm_head") ? 1u << LM_HEAD : 0);
}

/* One GEMM has one precision. GatedDeltaNet's two gates are too narrow to decide it. */
static module_set in_whole_gemms(struct import *import, const struct node *list, module_set named)
{
    module_set whole = 0;
    for (enum module module = 0; module < MODULE_COUNT; ++module)
        if (named & 1u << module && module != IN_PROJ_B && module != IN_PROJ_A)
            whole |= modules_stacked_with(module, import->model);
    char text[MODULE_SET_CAPACITY];
    if (whole != named)
        caution(
            import, list,
            "exclude_modules splits projections that run as one GEMM here, so it is taken as %s",
            modules_spell(whole, import->model, text));
    return whole;
}

module_set find_excluded(struct import *import)
{
    const struct node *list = nvfp4_entry(import, "exclude_modules");
    module_set named = list ? 0 : 1u << LM_HEAD;
    for (const struct node *item = list ? first_item(import, list) : NULL; item;
         item = next_item(list, item))
        named |= item->text ? excluded_by(import, item) : 0;
    if (flag_of(import, nvfp4_entry(import, "quantize_lm_head"), false))
        named &= ~(1u << LM_HEAD);
    return list ? in_whole_gemms(import, list, named) : named;
}
