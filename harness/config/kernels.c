#include "config/kernels.h"

#include <ctype.h>
#include <stdio.h>

#include "config/bundle.h"
#include "config/vocabulary.h"

/* A kernel's own keys are kept in lower case, and the user's names below them as they are. */
static const char *stored_key(const struct node *entry, bool is_own, char lower[NAME_CAPACITY])
{
    if (!is_own)
        return entry->key;
    snprintf(lower, NAME_CAPACITY, "%s", entry->key);
    for (char *at = lower; *at; ++at)
        *at = (char)(isascii(*at) ? tolower(*at) : *at);
    return lower;
}

static bool is_left_out(const struct node *entry, bool is_own)
{
    return is_own && (entry->kind == NODE_EMPTY || is_ignored_key(entry->key));
}

/* NULL without memory. */
static json_t *node_to_json(const struct node *node, bool is_kernel)
{
    if (node->kind != NODE_LIST && node->kind != NODE_MAP)
        return json_string(node->text ? node->text : "");
    json_t *json = node->kind == NODE_MAP ? json_object() : json_array();
    for (const struct node *item = node->first; json && item; item = item->next) {
        char lower[NAME_CAPACITY];
        if (is_left_out(item, is_kernel))
            continue;
        json_t *value = node_to_json(item, false);
        if (node->kind == NODE_MAP
                ? json_object_set_new(json, stored_key(item, is_kernel, lower), value)
                : json_array_append_new(json, value))
            json_decrefp(&json);
    }
    return json;
}

/* The node that became `wanted`, of those that became `json`; or NULL. */
static const struct node *find_origin(const struct node *node, bool is_kernel, const json_t *json,
                                      const json_t *wanted)
{
    const struct node *origin = json == wanted ? node : NULL;
    size_t index = 0;
    for (const struct node *item = node->first; item && !origin; item = item->next) {
        char lower[NAME_CAPACITY];
        origin = find_origin(item, false,
                             node->kind == NODE_MAP
                                 ? json_object_get(json, stored_key(item, is_kernel, lower))
                                 : json_array_get(json, index++),
                             wanted);
    }
    return origin;
}

/* A kernel from a run.json has its files with it. */
static bool work_in_files(const struct node *map, json_t *definition, struct error *error)
{
    const struct node *source = node_find(map, "source");
    if (!source || source->kind == NODE_EMPTY || json_object_get(definition, "files"))
        return true;
    json_t *files = bundle_files(source, node_find(map, "include"), error);
    if (!files)
        return false;
    const char *name = json_object_iter_key(json_object_iter(files));
    json_object_del(definition, "include");
    return (json_object_set_new(definition, "files", files) == 0 &&
            json_object_set_new(definition, "source", json_string(name)) == 0) ||
           fail_for_memory(error);
}

static bool add_kernel(const struct node *map, json_t *definition, struct user_kernels *kernels,
                       struct error *error)
{
    const json_t *culprit;
    if (!json_object_get(definition, "version") &&
        json_object_set_new(definition, "version", json_sprintf("%d", USER_KERNEL_VERSION)) != 0)
        return fail_for_memory(error);
    if (!work_in_files(map, definition, error))
        return false;
    if (!user_kernel_check(definition, &culprit, error)) {
        const struct node *origin = find_origin(map, true, definition, culprit);
        return locate(error, !origin            ? map->place
                             : origin->key_line ? key_place(origin)
                                                : origin->place);
    }
    const size_t count = kernels->count;
    const struct variant *added = user_kernels_add(kernels, definition, error);
    if (!added)
        return false;
    const struct op *op = user_kernel_op(added);
    return (kernels->count > count && user_kernels_find(kernels, op, added->name) == added) ||
           fail_at(error, map->place, "two kernels of %s are named %s", op->name, added->name);
}

bool read_kernels(const struct node *block, struct user_kernels *kernels, struct error *error)
{
    if (block && block->kind == NODE_TEXT)
        return fail_at(error, block->place, "kernels takes a list of mappings of key: value");
    if (block && block->kind == NODE_MAP) {
        json_t *definition = node_to_json(block, true);
        const bool added =
            definition ? add_kernel(block, definition, kernels, error) : fail_for_memory(error);
        json_decref(definition);
        return added;
    }
    for (const struct node *item = block ? block->first : NULL; item; item = item->next)
        if (!read_kernels(item, kernels, error))
            return false;
    return true;
}
