#include "config/tree.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "core/text.h"

bool locate(struct error *error, struct place place)
{
    if (place.line)
        return fail_within(error, "%s:%d", place.source, place.line);
    return place.source && fail_within(error, "%.200s", place.source);
}

bool fail_at(struct error *error, struct place place, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    error->status = BAD_INPUT;
    return locate(error, place);
}

const struct node *node_find(const struct node *map, const char *key)
{
    if (map && map->kind == NODE_MAP)
        for (const struct node *entry = map->first; entry; entry = entry->next)
            if (same_word(entry->key, key))
                return entry;
    return NULL;
}

struct place key_place(const struct node *entry)
{
    return (struct place){entry->place.source, entry->key_line};
}

bool check_tree_limits(struct place place, int depth, int nodes, struct error *error)
{
    if (depth > MAX_DEPTH)
        return fail_at(error, place, "nested deeper than the limit of %d levels", MAX_DEPTH);
    if (nodes > MAX_NODES)
        return fail_at(error, place, "more than the limit of %d nodes, aliases included",
                       MAX_NODES);
    return true;
}

void builder_move(struct builder *builder, size_t line)
{
    if (builder->place.line)
        builder->place.line = (int)line;
}

static struct node *copy_node(struct builder *builder, const struct node *model,
                              struct error *error)
{
    struct node *node = arena_allocate(builder->arena, sizeof *node, error);
    if (node) {
        *node = *model;
        node->next = NULL;
    }
    return node;
}

static struct node *new_node(struct builder *builder, const struct node *model, struct error *error)
{
    builder->nodes += model->size;
    if (!check_tree_limits(builder->place, builder->depth + model->height, builder->nodes, error))
        return NULL;
    return copy_node(builder, model, error);
}

static void append(struct level *level, struct node *node)
{
    if (level->last)
        level->last->next = node;
    else
        level->node->first = node;
    level->last = node;
}

static bool is_merge(const struct node *entry)
{
    return strcmp(entry->key, "<<") == 0;
}

static bool append_entry(struct level *level, struct node *entry, struct error *error)
{
    int count = 0;
    for (const struct node *other = level->node->first; other; other = other->next) {
        if (!is_merge(entry) && same_word(other->key, entry->key)) {
            fail_at(error, key_place(entry), "repeated key \"%.80s\"", entry->key);
            if (other->key_line)
                text_append(error->message, sizeof error->message, " (first on line %d)",
                            other->key_line);
            return false;
        }
        if (++count == MAX_MAP_KEYS)
            return fail_at(error, key_place(entry), "more than the limit of %d keys in one mapping",
                           MAX_MAP_KEYS);
    }
    append(level, entry);
    return true;
}

/* To YAML, `{from:1}` is a key without a value. No key of ours has a colon, so the sense is plain.
 */
static bool split_at_colon(struct builder *builder, struct node *entry, struct error *error)
{
    const char *colon = entry->key ? strchr(entry->key, ':') : NULL;
    if (entry->kind != NODE_EMPTY || !colon || !colon[1])
        return true;
    entry->kind = NODE_TEXT;
    entry->text = colon + 1;
    entry->key = arena_copy(builder->arena, entry->key, (size_t)(colon - entry->key), error);
    return entry->key != NULL;
}

/* Gives a finished node to the list or map that is open. */
static bool attach(struct builder *builder, struct node *node, struct error *error)
{
    if (builder->depth == 0) {
        builder->root = node;
        return true;
    }
    struct level *level = &builder->open[builder->depth - 1];
    level->node->size += node->size;
    if (level->node->height <= node->height)
        level->node->height = node->height + 1;
    if (level->node->kind == NODE_LIST) {
        append(level, node);
        return true;
    }
    if (!level->key) {
        level->key = node;
        return node->kind == NODE_TEXT || fail_at(error, node->place, "a key must be a word");
    }
    node->key = level->key->text;
    node->key_line = level->key->place.line;
    level->key = NULL;
    return split_at_colon(builder, node, error) && append_entry(level, node, error);
}

static bool is_blank(char letter)
{
    return letter == ' ' || letter == '\t' || letter == '\n' || letter == '\r';
}

const struct node *build_text(struct builder *builder, const char *text, size_t length,
                              struct error *error)
{
    struct node model = {.kind = NODE_EMPTY, .size = 1, .place = builder->place};
    for (; text && length && is_blank(*text); --length)
        ++text;
    while (text && length && is_blank(text[length - 1]))
        --length;
    if (text && length) {
        if (memchr(text, '\0', length)) {
            fail_at(error, builder->place, "a value must not hold a NUL character");
            return NULL;
        }
        model.kind = NODE_TEXT;
        model.text = arena_copy(builder->arena, text, length, error);
        if (!model.text)
            return NULL;
    }
    return build_alias(builder, &model, error);
}

bool build_entry(struct builder *builder, const char *key, const char *text, struct error *error)
{
    return build_text(builder, key, strlen(key), error) &&
           build_text(builder, text, strlen(text), error);
}

const struct node *build_alias(struct builder *builder, const struct node *target,
                               struct error *error)
{
    struct node *node = new_node(builder, target, error);
    return node && attach(builder, node, error) ? node : NULL;
}

const struct node *build_open(struct builder *builder, enum node_kind kind, struct error *error)
{
    const struct node model = {.kind = kind, .size = 1, .height = 1, .place = builder->place};
    struct node *node = new_node(builder, &model, error);
    if (node)
        builder->open[builder->depth++] = (struct level){.node = node};
    return node;
}

/* Adds the entries of `source` whose keys the map lacks. */
static bool merge_map(struct builder *builder, struct level *level, const struct node *source,
                      struct error *error)
{
    if (source->kind != NODE_MAP)
        return fail_at(error, source->place, "<< merges a mapping or a list of mappings");
    for (const struct node *entry = source->first; entry; entry = entry->next) {
        if (node_find(level->node, entry->key))
            continue;
        struct node *copy = copy_node(builder, entry, error);
        if (!copy || !append_entry(level, copy, error))
            return false;
    }
    return true;
}

/* Rebuilds the map from its own entries and then the merged ones, so that its own win. */
static bool carry_out_merges(struct builder *builder, struct level *level, struct error *error)
{
    const struct node *written = level->node->first;
    level->node->first = level->last = NULL;
    for (const struct node *entry = written; entry; entry = entry->next) {
        if (is_merge(entry))
            continue;
        struct node *copy = copy_node(builder, entry, error);
        if (!copy)
            return false;
        append(level, copy);
    }
    for (const struct node *entry = written; entry; entry = entry->next) {
        if (!is_merge(entry))
            continue;
        if (entry->kind != NODE_LIST && !merge_map(builder, level, entry, error))
            return false;
        if (entry->kind == NODE_LIST)
            for (const struct node *source = entry->first; source; source = source->next)
                if (!merge_map(builder, level, source, error))
                    return false;
    }
    return true;
}

const struct node *build_close(struct builder *builder, struct error *error)
{
    struct level *level = &builder->open[--builder->depth];
    if (node_find(level->node, "<<") && !carry_out_merges(builder, level, error))
        return NULL;
    return attach(builder, level->node, error) ? level->node : NULL;
}
