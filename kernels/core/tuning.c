#include "core/tuning.h"

#include <string.h>

const struct part *part_twin(const struct plan *plan, const struct part *part)
{
    for (int index = 1; index < part->index; ++index)
        if (plan->parts[index]->operands == part->operands)
            return plan->parts[index];
    return part;
}

const struct part *outermost_part(const struct plan *plan, const struct part *part)
{
    while (part->parent > 0)
        part = plan->parts[part->parent];
    return part;
}

struct problem part_alone(const struct part *part)
{
    struct problem problem = part->problem;
    for (const struct key *key = problem.op->shape_keys; key && key->name; ++key)
        if (key->borrows)
            key_reset(key, &problem.shape);
    problem_normalize(&problem);
    return problem;
}

const char *path_within(const struct part *outer, const struct part *part)
{
    const char *rest = part->path + strlen(outer->path);
    return rest + (*rest == '.');
}

/* Starts as all zeros. `key` and `value` point into `word`. */
struct setting {
    char word[NAME_CAPACITY], path[NAME_CAPACITY];
    const char *key, *value; /* `value` is NULL for a word that is no pair */
};

/* Reads the next word and moves `*text` past it. */
static bool next_setting(const char **text, struct setting *setting)
{
    if (!*text || !*(*text = skip_blanks(*text)))
        return false;
    *text = copy_word(*text, setting->word, sizeof setting->word);
    char *equals = *text ? strchr(setting->word, '=') : NULL;
    if (equals)
        *equals = '\0';
    char *dot = equals ? strrchr(setting->word, '.') : NULL;
    if (dot)
        *dot = '\0';
    if (dot != setting->word)
        memccpy(setting->path, dot ? setting->word : "", '\0', sizeof setting->path);
    setting->key = dot ? dot + 1 : setting->word;
    setting->value = equals ? equals + 1 : NULL;
    return true;
}

static bool next_setting_of(const char *path, const char **text, struct setting *setting)
{
    while (next_setting(text, setting))
        if (setting->value && same_word(setting->path, path))
            return true;
    return false;
}

static bool has_room(const char *text, const char *path, const char *pair)
{
    return strlen(text) + strlen(path) + strlen(pair) + strlen(" .") < TUNING_CAPACITY;
}

/* Leaves out each path that repeats the one before it. */
static void abbreviate(char *text)
{
    char *end = text, before[NAME_CAPACITY] = "";
    const char *rest = text, *word = text;
    for (struct setting setting = {0}; next_setting(&rest, &setting) && rest; word = rest) {
        if (*before && *word != '.' && strcmp(setting.path, before) == 0)
            word += strlen(before);
        memmove(end, word, rest - word);
        end += rest - word;
        memcpy(before, setting.path, sizeof before);
    }
    *end = '\0';
}

static bool add_pair(char text[TUNING_CAPACITY], const char *path, const char *key,
                     const char *value, struct error *error)
{
    char pair[NAME_CAPACITY] = "";
    name_add(pair, key, value);
    if (!has_room(text, path, pair))
        abbreviate(text);
    if (!has_room(text, path, pair))
        return fail(error, UNSUPPORTED, "its tuning takes more than %d characters to write",
                    TUNING_CAPACITY - 1);
    text_append(text, TUNING_CAPACITY, "%s%s%s%s", *text ? " " : "", path, *path ? "." : "", pair);
    return true;
}

bool tuning_add_under(char text[TUNING_CAPACITY], const char *path, const char *inner,
                      struct error *error)
{
    for (struct setting setting = {0}; next_setting(&inner, &setting);) {
        char joined[NAME_CAPACITY] = "";
        text_append(joined, sizeof joined, "%s%s%s", path, *path && *setting.path ? "." : "",
                    setting.path);
        if (!add_pair(text, joined, setting.key, setting.value ? setting.value : "", error))
            return false;
    }
    return true;
}

static bool add_keys(char text[TUNING_CAPACITY], const struct part *part,
                     const struct choice *choice, struct error *error)
{
    char pairs[NAME_CAPACITY];
    problem_format_keys(&part->problem, choice->variant->tuning_keys, &choice->tuning, pairs);
    return tuning_add_under(text, part->path, pairs, error);
}

bool tuning_add(char text[TUNING_CAPACITY], const struct part *part, const struct choice *choice,
                struct error *error)
{
    return (part->index == 0 ||
            add_pair(text, part->path, "variant", choice->variant->name, error)) &&
           add_keys(text, part, choice, error);
}

static bool has_rival(const struct part *part, const struct device *device)
{
    for (const struct variant *const *variant = part->problem.op->variants; *variant; ++variant)
        if (*variant != part->choice.variant && (*variant)->runs_on(device))
            return true;
    return false;
}

static bool same_choice(const struct choice *a, const struct choice *b)
{
    return a->variant == b->variant && same_keys(a->variant->tuning_keys, &a->tuning, &b->tuning);
}

bool tuning_format(const struct plan *plan, char text[TUNING_CAPACITY], struct error *error)
{
    text[0] = '\0';
    for (int index = 0; index < plan->part_count; ++index) {
        const struct part *part = plan->parts[index], *twin = part_twin(plan, part);
        if (twin != part && same_choice(&twin->choice, &part->choice))
            continue;
        const bool names_variant = twin != part || has_rival(part, &plan->device);
        if (!(names_variant ? tuning_add : add_keys)(text, part, &part->choice, error))
            return false;
    }
    return true;
}

/* Of a step's thousands of parts, a search for the path alone rules out nearly all. */
static bool has_pairs(const char *text, const char *path)
{
    if (!text || !strcasestr(text, path))
        return false;
    struct setting setting = {0};
    return next_setting_of(path, &text, &setting);
}

bool tuning_join(char text[TUNING_CAPACITY], const char *forward, const char *backward,
                 struct error *error)
{
    if (!tuning_add_under(text, "", forward, error))
        return false;
    for (struct setting setting = {0}; next_setting(&backward, &setting);)
        if ((!*setting.path || !has_pairs(forward, setting.path)) &&
            !add_pair(text, setting.path, setting.key, setting.value ? setting.value : "", error))
            return false;
    return true;
}

static bool has_keys(const struct variant *variant, const char *text, const char *path)
{
    for (struct setting setting = {0}; next_setting_of(path, &text, &setting);)
        if (!key_find(variant->tuning_keys, setting.key))
            return false;
    return true;
}

static const struct variant *settle_variant(const char *text, const char *path, const struct op *op,
                                            const struct variant *asked,
                                            const struct device *device, struct error *error)
{
    const char *rest = text;
    for (struct setting setting = {0}; next_setting_of(path, &rest, &setting);) {
        if (!same_word(setting.key, "variant"))
            continue;
        if (asked && same_word(asked->name, setting.value))
            return asked;
        const struct variant *named = variant_find(op, setting.value, error);
        if (!named || !asked)
            return named;
        fail(error, UNSUPPORTED, "its variant has to be %s, not %s", asked->name, named->name);
        return NULL;
    }
    if (asked)
        return asked;
    const struct variant *variant;
    for (int rank = 0; (variant = preferred_variant(op, device, rank)); ++rank)
        if (has_keys(variant, text, path))
            return variant;
    fail(error, UNSUPPORTED, "no variant of %s on %s has those tuning keys", op->name,
         device->name);
    return NULL;
}

static bool set_key(struct choice *choice, const struct setting *setting, struct error *error)
{
    const struct key *key = key_find(choice->variant->tuning_keys, setting->key);
    if (key)
        return key_set_tuning(key, &choice->tuning, setting->value, error);
    return fail(error, UNSUPPORTED, "variant %s has no tuning key %.80s", choice->variant->name,
                setting->key);
}

/* Changes `choice` by all the pairs under `path`, or not at all. */
static bool apply_pairs(const char *text, const char *path, const struct problem *problem,
                        const struct device *device, struct choice *choice, struct error *error)
{
    struct choice chosen = *choice;
    chosen.variant = settle_variant(text, path, problem->op, choice->variant, device, error);
    if (!chosen.variant)
        return false;
    for (struct setting setting = {0}; next_setting_of(path, &text, &setting);)
        if (!same_word(setting.key, "variant") && !set_key(&chosen, &setting, error))
            return false;
    choice_normalize(problem, &chosen);
    *choice = chosen;
    return true;
}

static void choose(const void *text, const struct plan *plan, const struct part *part,
                   struct choice *choice)
{
    const char *path = has_pairs(text, part->path) ? part->path : part_twin(plan, part)->path;
    struct error left_to_the_check;
    if (has_pairs(text, path))
        apply_pairs(text, path, &part->problem, &plan->device, choice, &left_to_the_check);
}

struct chooser tuning_chooser(const char *text)
{
    return (struct chooser){text && *text ? choose : NULL, text};
}

static bool has_part(const struct plan *plan, const char *path)
{
    for (int index = 0; index < plan->part_count; ++index)
        if (same_word(plan->parts[index]->path, path))
            return true;
    return false;
}

bool tuning_check(const struct plan *plan, const char *text, struct error *error)
{
    const char *rest = text;
    for (struct setting setting = {0}; next_setting(&rest, &setting);) {
        if (!setting.value)
            return fail(error, UNSUPPORTED, "expected key=value, not \"%.80s\"", setting.word);
        if (!has_part(plan, setting.path))
            return fail(error, UNSUPPORTED, "the plan has no part %.80s", setting.path);
    }
    return tuning_check_parts(plan, text, error);
}

bool tuning_check_parts(const struct plan *plan, const char *text, struct error *error)
{
    for (int index = 0; index < plan->part_count; ++index) {
        const struct part *part = plan->parts[index];
        struct choice choice = part->choice;
        if (!has_pairs(text, part->path) ||
            apply_pairs(text, part->path, &part->problem, &plan->device, &choice, error))
            continue;
        error->status = UNSUPPORTED;
        return index > 0 && fail_within(error, "%s", part->path);
    }
    return true;
}

struct plan *tuning_plan(const struct problem *problem, const struct choice *choice,
                         const char *text, const struct device *device, uint64_t seed,
                         struct error *error)
{
    const struct plan_options options = {.chooser = tuning_chooser(text), .seed = seed};
    struct plan *plan = plan_create(problem, choice, device, &options, error);
    if (!plan || tuning_check(plan, text, error))
        return plan;
    plan_destroy(plan);
    return NULL;
}
