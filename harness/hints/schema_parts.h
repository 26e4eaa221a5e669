/* Private to the schema: its building blocks. As with json_pack's "o", each function takes over the
 * JSON that it is given, and returns a new reference. */
#pragma once

#include <jansson.h>

#include "hints/glossary.h"

/* Keys that a config keeps for other readers, and YAML's merge key. */
#define IGNORED_KEYS "x-.*|\\$schema|<<"

struct schema {
    struct pool pool;
    json_t *definitions;
    json_t *axes; /* the name of each axis among the definitions, by its values as text */
};

/* Defines "numeral", "flag", "range" and "user_tuning". */
struct schema schema_start(void);

json_t *refer(const char *name);

/* These return a reference to what they define. A list may also be one item, or hold lists. */
json_t *define(struct schema *schema, const char *name, json_t *definition);
json_t *define_list(struct schema *schema, const char *name, json_t *item);

json_t *described(const char *description, json_t *subject);

/* With these properties, the ignored ones, and no others. */
json_t *closed_mapping(json_t *properties);

/* Holds for a mapping with that key, whose value fits `value`. */
json_t *having(const char *key, json_t *value);

/* Adds the term's help and values to what `properties` has under `name`. Neither is taken over. */
void allow_term(struct schema *schema, json_t *properties, const char *name,
                const struct term *term);

/* Adds to the values of a property that `allow_term` made. */
void allow_value(json_t *property, json_t *value);

/* Lets each of those properties take a list or, if it is a number, a range. Returns them. */
json_t *make_axes(struct schema *schema, json_t *properties);

/* The `kernels` block. */
json_t *kernels_schema(struct schema *schema);
