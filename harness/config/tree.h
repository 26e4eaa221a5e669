/* The one form that YAML, JSON and overrides are read into: a tree whose nodes know their line.
 * Values stay text until a key table converts them. */
#pragma once

#include "config/arena.h"

enum { MAX_CONFIG_BYTES = 16 << 20, MAX_DEPTH = 64, MAX_NODES = 1000000, MAX_MAP_KEYS = 256 };

/* A line of a file; or, with line 0, a word of the command line; or, with no source, nowhere. */
struct place {
    const char *source;
    int line;
};

/* BAD_INPUT, as "file:line: reason". */
bool fail_at(struct error *error, struct place place, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Puts the place in front of the message that `error` holds, and returns false. */
bool locate(struct error *error, struct place place);

enum node_kind { NODE_EMPTY, NODE_TEXT, NODE_LIST, NODE_MAP };

struct node {
    enum node_kind kind;
    int size, height; /* with aliases written out */
    int key_line;
    struct place place;
    const char *key;  /* of an entry in a map */
    const char *text; /* of a NODE_TEXT, without blanks at its ends */
    const struct node *first, *next;
};

/* The entry with this key in any letter case, or NULL. `map` may be NULL or of another kind. */
const struct node *node_find(const struct node *map, const char *key);

struct place key_place(const struct node *entry);

/* Builds a tree from events in the order of the text: in a map, keys and values alternate. It
 * enforces the limits, refuses repeated keys and carries out merge keys (`<<`).
 * Set `arena` and `place`, and leave the rest zero. */
struct builder {
    struct arena *arena;
    struct place place; /* of the next event */
    const struct node *root;

    int depth, nodes;
    struct level {
        struct node *node, *last;
        const struct node *key; /* waiting for its value */
    } open[MAX_DEPTH];
};

/* Moves to a line of the file. On the command line, which has none, it does nothing. */
void builder_move(struct builder *builder, size_t line);

/* Each returns the node, or NULL and an error. A NULL `text` gives an empty value. */
const struct node *build_text(struct builder *builder, const char *text, size_t length,
                              struct error *error);
const struct node *build_open(struct builder *builder, enum node_kind kind, struct error *error);
const struct node *build_close(struct builder *builder, struct error *error);
const struct node *build_alias(struct builder *builder, const struct node *target,
                               struct error *error);

/* Adds an entry to the map that is open. */
bool build_entry(struct builder *builder, const char *key, const char *text, struct error *error);

/* For a reader that must refuse a text before it can be built. */
bool check_tree_limits(struct place place, int depth, int nodes, struct error *error);
