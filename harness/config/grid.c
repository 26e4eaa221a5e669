#include "config/grid.h"

#include <string.h>

const struct key *public_key(const struct key *table, const char *name)
{
    const struct key *key = key_find(table, name);
    return key && !key->internal ? key : NULL;
}

const char *within_scope(const char *scope, const char *key)
{
    return starts_with_word(key, scope) && key[strlen(scope)] == '.' ? key + strlen(scope) + 1
                                                                     : NULL;
}

bool refuse_value(const struct value *value, struct error *error)
{
    if (value->text && strchr(value->text, ',') && value->node->place.line)
        text_append(error->message, sizeof error->message,
                    "; a list is written [a, b], and a number has no commas");
    return locate(error, value->node->place);
}

const struct node *grid_find(const struct grid *grid, const char *key)
{
    const struct node *entry = NULL;
    for (int layer = 0; layer < LAYER_COUNT && !entry; ++layer)
        entry = node_find(grid->layers[layer], key);
    return entry;
}

struct place grid_place(const struct grid *grid)
{
    return grid->layers[grid->layers[LAYER_CASE] ? LAYER_CASE : LAYER_SWEEP]->place;
}

bool is_offered_by_op(enum target target)
{
    return target == TARGET_PASS || target == TARGET_PRECISION || target == TARGET_VARIANT;
}

static bool set_offered(const struct dimension *dimension, const char *text,
                        struct candidate *candidate, struct error *error)
{
    if (dimension->target == TARGET_PASS)
        return problem_set_pass(&candidate->problem, text, error);
    if (dimension->target == TARGET_PRECISION)
        return problem_set_precision(&candidate->problem, text, error);
    const struct op *op = candidate->problem.op;
    const struct variant *variant = user_kernels_find(dimension->kernels, op, text);
    if (!variant && !(variant = variant_find(op, text, error)))
        return false;
    candidate->choice = (struct choice){.variant = variant};
    keys_preset(variant->tuning_keys, &candidate->choice.tuning);
    return true;
}

bool op_offers(const struct op *op, const struct dimension *dimension, const char *text,
               struct error *error)
{
    return set_offered(dimension, text, &(struct candidate){.problem.op = op}, error);
}

bool dimension_set(const struct dimension *dimension, const struct value *value,
                   struct data_list *data, struct candidate *candidate, struct error *error)
{
    if (dimension->target == TARGET_DATA) {
        const struct data *found = data_find(data, value, error);
        if (!found)
            return false;
        candidate->data = found->name;
        candidate->data_file = found->file;
        return true;
    }
    if (!check_is_text(dimension->name, value, error))
        return false;
    switch (dimension->target) {
    case TARGET_SHAPE:
        return key_set_as(dimension->key, dimension->axis->key, &candidate->problem.shape,
                          value->text, error);
    case TARGET_RECIPE:
        return key_set_as(dimension->key, dimension->axis->key, &candidate->problem.recipe,
                          value->text, error);
    case TARGET_TUNING:
        return key_set_tuning(dimension->key, &candidate->choice.tuning, value->text, error);
    default:
        return set_offered(dimension, value->text, candidate, error);
    }
}

struct filter {
    const struct op *op;
    const struct dimension *dimension;
    visitor *visit;
    void *context;
};

static bool visit_if_offered(const struct value *value, void *context, struct error *error)
{
    const struct filter *filter = context;
    return !value->text || !op_offers(filter->op, filter->dimension, value->text, error) ||
           filter->visit(value, filter->context, error);
}

bool dimension_visit(const struct op *op, const struct dimension *dimension, visitor *visit,
                     void *context, struct error *error)
{
    if (!is_offered_by_op(dimension->target))
        return axis_visit(dimension->axis, visit, context, error);
    if (dimension->axis)
        return axis_visit(dimension->axis, visit_if_offered,
                          &(struct filter){op, dimension, visit, context}, error);

    static const struct node nowhere;
    if (dimension->target == TARGET_PRECISION) {
        for (int i = 0; i < PRECISION_COUNT; ++i)
            if (op->precisions[i] &&
                !visit(&(struct value){precision_names[i], &nowhere}, context, error))
                return false;
        return true;
    }
    const struct variant *variant;
    for (size_t i = 0; (variant = variant_at(op, dimension->kernels, i)); ++i)
        if (!visit(&(struct value){variant->name, &nowhere}, context, error))
            return false;
    return true;
}

static bool add(struct dimensions *dimensions, struct dimension dimension, struct error *error)
{
    if (dimensions->count == MAX_DIMENSIONS)
        return fail(error, BAD_INPUT, "a sweep may set at most %d keys", MAX_DIMENSIONS);
    dimensions->at[dimensions->count++] = dimension;
    return true;
}

/* As `grid_find`, under any of the key's names. */
static bool find_key(const struct grid *grid, const struct key *key, const struct node **found,
                     struct error *error)
{
    *found = NULL;
    for (int layer = 0; layer < LAYER_COUNT && !*found; ++layer) {
        const struct node *map = grid->layers[layer];
        for (const struct node *entry = map ? map->first : NULL; entry; entry = entry->next) {
            if (!entry->key || !key_is_named(key, entry->key))
                continue;
            if (*found) {
                fail_for_both_names(key, (*found)->key, entry->key, error);
                return locate(error, key_place(is_alias_of(key, (*found)->key) ? *found : entry));
            }
            *found = entry;
        }
    }
    return true;
}

/* A list of a set's members would sweep them one by one, which is seldom meant. */
static bool check_is_no_list_of_members(const struct key *key, const struct node *axis,
                                        struct error *error)
{
    if (!key->is_set || !axis || axis->kind != NODE_LIST || !axis->first || !axis->first->next)
        return true;
    char joined[NAME_CAPACITY] = "";
    for (const struct node *item = axis->first; item; item = item->next) {
        if (!item->text || strchr(item->text, '+') ||
            word_find(key->words, item->text, "", error) >= 0)
            return true;
        text_append(joined, sizeof joined, "%s%s", *joined ? "+" : "", item->text);
    }
    return fail_at(error, axis->place,
                   "%s is a set, written %s; to sweep its members one by one, write [[%.80s], ...]",
                   key->name, joined, axis->first->text);
}

static bool add_table(const struct grid *grid, enum target target, const struct key *table,
                      struct dimensions *dimensions, struct error *error)
{
    for (const struct key *key = table; key && key->name; ++key) {
        struct dimension dimension = {.target = target, .name = key->name, .key = key};
        if (!find_key(grid, key, &dimension.axis, error) ||
            !check_is_no_list_of_members(key, dimension.axis, error))
            return false;
        if (dimension.axis && !key->internal && !add(dimensions, dimension, error))
            return false;
    }
    return true;
}

static bool note_visit(const struct value *value, void *visited, struct error *error)
{
    (void)value, (void)error;
    *(bool *)visited = true;
    return true;
}

/* A default of which the op has no value counts as not given. */
static bool add_word(const struct grid *grid, enum target target, const char *name,
                     struct dimensions *dimensions, struct error *error)
{
    struct dimension dimension = {
        .target = target, .name = name, .axis = grid_find(grid, name), .kernels = grid->kernels};
    if (dimension.axis && dimension.axis == node_find(grid->layers[LAYER_DEFAULTS], name)) {
        bool has_any = false;
        if (!dimension_visit(grid->op, &dimension, note_visit, &has_any, error))
            return false;
        dimension.axis = has_any ? dimension.axis : NULL;
    }
    const bool means_all = target == TARGET_PRECISION || target == TARGET_VARIANT;
    return !(dimension.axis || means_all) || add(dimensions, dimension, error);
}

/* A tuning is written under `tuning`, as `tuning.key`, or bare unless the op has such a key. */
static bool find_tuning(const struct op *op, const struct node *layer, const char *name,
                        const struct node **found, struct error *error)
{
    const bool may_be_bare =
        !public_key(op->shape_keys, name) && !public_key(op->recipe_keys, name);
    *found = node_find(node_find(layer, "tuning"), name);
    for (const struct node *entry = layer ? layer->first : NULL; entry; entry = entry->next) {
        const char *scoped = within_scope("tuning", entry->key);
        if (!(scoped || may_be_bare) || !same_word(scoped ? scoped : entry->key, name))
            continue;
        if (*found)
            return fail_at(error, key_place(entry), "repeated tuning key \"%s\"", name);
        *found = entry;
    }
    return true;
}

struct search {
    const char *word;
    bool found;
};

static bool look_for_word(const struct value *value, void *context, struct error *error)
{
    (void)error;
    struct search *search = context;
    search->found |= same_word(value->text, search->word);
    return true;
}

static bool add_tunings(const struct grid *grid, const struct dimension *variants,
                        const struct variant *variant, struct dimensions *dimensions,
                        struct error *error)
{
    struct search search = {.word = variant->name};
    if (!dimension_visit(grid->op, variants, look_for_word, &search, error))
        return false;
    for (const struct key *key = variant->tuning_keys; search.found && key && key->name; ++key) {
        struct dimension dimension = {
            .target = TARGET_TUNING, .name = key->name, .key = key, .variant = variant};
        for (int layer = 0; layer < LAYER_COUNT && !dimension.axis; ++layer)
            if (!find_tuning(grid->op, grid->layers[layer], key->name, &dimension.axis, error))
                return false;
        if (dimension.axis && !key->internal && !add(dimensions, dimension, error))
            return false;
    }
    return true;
}

static bool is_in_grid(const struct key *key, const void *grid)
{
    const struct node *found;
    struct error reported_later;
    return !find_key(grid, key, &found, &reported_later) || found;
}

bool grid_dimensions(const struct grid *grid, struct dimensions *dimensions, struct error *error)
{
    const struct op *op = grid->op;
    dimensions->op = op;
    dimensions->count = 0;
    if (!problem_check_required(op, is_in_grid, grid, error))
        return locate(error, grid_place(grid));
    if (!add_table(grid, TARGET_SHAPE, op->shape_keys, dimensions, error) ||
        !add_word(grid, TARGET_PASS, "pass", dimensions, error) ||
        !add_word(grid, TARGET_DATA, "data", dimensions, error) ||
        !add_word(grid, TARGET_PRECISION, "precision", dimensions, error) ||
        !add_table(grid, TARGET_RECIPE, op->recipe_keys, dimensions, error) ||
        !add_word(grid, TARGET_VARIANT, "variant", dimensions, error))
        return false;
    const struct dimension *variants = &dimensions->at[dimensions->count - 1];
    const struct variant *variant;
    for (size_t i = 0; (variant = variant_at(op, grid->kernels, i)); ++i)
        if (!add_tunings(grid, variants, variant, dimensions, error))
            return false;
    return true;
}
