#include "config/config.h"
#include "config/sweep.h"

static json_t *number_to_json(const char *text)
{
    int64_t integer;
    double real;
    if (parse_integer(text, &integer))
        return json_integer(integer);
    return parse_real(text, &real) ? json_real(real) : NULL;
}

static json_t *key_to_json(const struct key *key, const void *values)
{
    char text[sizeof(union settings)];
    key_format(key, values, text, sizeof text);
    if (key->type == KEY_TYPE_FLAG)
        return json_boolean(!key_is_zero(key, values));
    return key->type == KEY_TYPE_INTEGER || key->type == KEY_TYPE_REAL ? number_to_json(text)
                                                                       : json_string(text);
}

/* Takes both references, and returns the container with the item in it, or NULL. */
static json_t *with(json_t *container, const char *key, json_t *item)
{
    if ((key ? json_object_set_new(container, key, item) : json_array_append_new(container, item)))
        json_decrefp(&container);
    return container;
}

json_t *keys_to_json(const struct key *table, const void *values)
{
    json_t *object = json_object();
    for (const struct key *key = table; key && key->name; ++key)
        if (!key->internal)
            object = with(object, key->name, key_to_json(key, values));
    return object;
}

static json_t *value_to_json(const struct dimension *dimension, const char *text)
{
    if (dimension->target == TARGET_TUNING && same_word(text, "auto"))
        return json_string("auto");
    union settings values = {0};
    struct error error;
    return key_set(dimension->key, &values, text, &error) ? key_to_json(dimension->key, &values)
                                                          : NULL;
}

static json_t *range_to_json(const struct node *map)
{
    json_t *range = json_object();
    for (const struct node *entry = map->first; entry; entry = entry->next)
        range = with(range, entry->key, number_to_json(entry->text));
    return range;
}

/* Ranges stay ranges, since written out they could exceed the limits of a config. */
static json_t *with_axis(json_t *list, const struct dimension *dimension, const struct node *node)
{
    if (node->kind != NODE_LIST)
        return with(list, NULL,
                    node->text ? value_to_json(dimension, node->text) : range_to_json(node));
    for (const struct node *item = node->first; item; item = item->next)
        list = with_axis(list, dimension, item);
    return list;
}

/* Takes the reference, and returns the only item of a list of one in its place. */
static json_t *unwrapped(json_t *list)
{
    if (json_array_size(list) != 1)
        return list;
    json_t *item = json_incref(json_array_get(list, 0));
    json_decref(list);
    return item;
}

struct listing {
    const struct dimension *dimension;
    struct data_list *data;
    struct candidate candidate;
    json_t *words;
};

static json_t *word_to_json(const struct dimension *dimension, const struct candidate *candidate)
{
    const enum target target = dimension->target;
    if (target == TARGET_SHAPE)
        return key_to_json(dimension->key, &candidate->problem.shape);
    if (target == TARGET_RECIPE)
        return key_to_json(dimension->key, &candidate->problem.recipe);
    if (target == TARGET_PASS)
        return json_string(pass_names[candidate->problem.pass]);
    if (target == TARGET_PRECISION)
        return json_string(precision_names[candidate->problem.precision]);
    if (target == TARGET_VARIANT)
        return json_string(candidate->choice.variant->name);
    if (candidate->data_file)
        return json_pack("{s:s, s:s}", "file", candidate->data_file, "name", candidate->data);
    return json_string(candidate->data);
}

static bool list_word(const struct value *value, void *context, struct error *error)
{
    struct listing *listing = context;
    if (!dimension_set(listing->dimension, value, listing->data, &listing->candidate, error))
        return false;
    listing->words =
        with(listing->words, NULL, word_to_json(listing->dimension, &listing->candidate));
    return true;
}

static json_t *dimension_to_json(const struct config *config, const struct op *op,
                                 const struct dimension *dimension)
{
    if (dimension->key && dimension->key->is_set) {
        /* Several stay a list in a list once unwrapped, so that they cannot pass for members. */
        json_t *sets = unwrapped(with_axis(json_array(), dimension, dimension->axis));
        return json_is_array(sets) ? with(json_array(), NULL, with(json_array(), NULL, sets))
                                   : sets;
    }
    if (dimension->key && !is_alias_of(dimension->key, dimension->axis->key))
        return with_axis(json_array(), dimension, dimension->axis);
    struct listing listing = {.dimension = dimension,
                              .data = config->data,
                              .candidate.problem.op = op,
                              .words = json_array()};
    struct error error;
    if (!dimension_visit(op, dimension, list_word, &listing, &error))
        json_decrefp(&listing.words);
    return listing.words;
}

static json_t *grid_to_json(const struct config *config, const struct grid *grid)
{
    struct dimensions dimensions;
    struct error error;
    if (!grid_dimensions(grid, &dimensions, &error))
        return NULL;
    json_t *sweep = json_pack("{s:s}", "op", grid->op->name), *tuning = NULL;
    for (int i = 0; i < dimensions.count; ++i) {
        const struct dimension *dimension = &dimensions.at[i];
        if (dimension->target == TARGET_VARIANT && !dimension->axis)
            continue;
        json_t *values = unwrapped(dimension_to_json(config, grid->op, dimension));
        if (dimension->target != TARGET_TUNING) {
            sweep = with(sweep, dimension->name, values);
            continue;
        }
        tuning = with(tuning ? tuning : json_object(), dimension->name, values);
        if (!tuning)
            json_decrefp(&sweep);
    }
    return tuning ? with(sweep, "tuning", tuning) : sweep;
}

static json_t *with_kernels(json_t *config, const struct user_kernels *kernels)
{
    if (kernels->count == 0)
        return config;
    json_t *list = json_array();
    for (size_t i = 0; i < kernels->count; ++i)
        list = with(list, NULL, json_deep_copy(user_kernel_definition(kernels->variants[i])));
    return with(config, "kernels", list);
}

json_t *config_to_json(const struct config *config)
{
    json_t *measure = keys_to_json(measure_keys, &config->settings), *sweeps = json_array();
    for (size_t i = 0; i < config->grid_count; ++i)
        sweeps = with(sweeps, NULL, grid_to_json(config, &config->grids[i]));
    json_t *json = json_pack("{s:i, s:s}", "version", CONFIG_VERSION, "name", config->name);
    return with_kernels(with(with(json, "measure", measure), "sweeps", sweeps), &config->kernels);
}
