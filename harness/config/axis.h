/* An axis is what a key may hold: a value, a range, or a list of axes. */
#pragma once

#include "config/tree.h"

enum { MAX_CANDIDATES = 1000000 };

struct value {
    const char *text; /* NULL for a mapping that is not a range; lasts only for the visit */
    const struct node *node;
};

/* Returns false, with an error, to stop. */
typedef bool visitor(const struct value *value, void *context, struct error *error);

/* `axis` is an entry of a map. Both refuse an empty value or list and a bad range. */
bool axis_visit(const struct node *axis, visitor *visit, void *context, struct error *error);
bool axis_size(const struct node *axis, double *size, struct error *error);

/* Refuses a value that has no text. */
bool check_is_text(const char *key, const struct value *value, struct error *error);
