/* A grid is one case of one sweep for one op: a product of axes, each of which sets one thing in a
 * candidate. */
#pragma once

#include "config/candidate.h"
#include "config/data.h"
#include "user/user.h"

/* Where a key may be given. The first layer that has it decides. */
enum layer {
    LAYER_MODEL,  /* one value of `model`, resolved */
    LAYER_PINNED, /* what an import has already worked the overrides into */
    LAYER_OVERRIDES,
    LAYER_CASE,
    LAYER_SWEEP,
    LAYER_DEFAULTS,
    LAYER_MODEL_SHAPE, /* what the model fills in */
    LAYER_COUNT,
};

struct grid {
    const struct op *op;
    const struct user_kernels *kernels;     /* the config's */
    const struct node *layers[LAYER_COUNT]; /* maps, or NULL */
};

/* In the order in which they vary, slowest first. */
enum target {
    TARGET_SHAPE,
    TARGET_PASS,
    TARGET_DATA,
    TARGET_PRECISION,
    TARGET_RECIPE,
    TARGET_VARIANT,
    TARGET_TUNING,
};

struct dimension {
    enum target target;
    const char *name;
    const struct node *axis;            /* NULL for every precision or variant of the op */
    const struct key *key;              /* of a shape, recipe or tuning */
    const struct variant *variant;      /* whose tuning it is */
    const struct user_kernels *kernels; /* of a variant: those beside the op's own */
};

enum { MAX_DIMENSIONS = 128 };

struct dimensions {
    const struct op *op;
    struct dimension at[MAX_DIMENSIONS];
    int count;
};

/* The entry that decides `key`, or NULL. */
const struct node *grid_find(const struct grid *grid, const char *key);

/* The case if there is one, else the sweep. */
struct place grid_place(const struct grid *grid);

/* Fails if a required key is missing. */
bool grid_dimensions(const struct grid *grid, struct dimensions *dimensions, struct error *error);

/* Visits the dimension's values, less any pass, precision or variant that the op lacks. */
bool dimension_visit(const struct op *op, const struct dimension *dimension, visitor *visit,
                     void *context, struct error *error);

/* Puts one value into a candidate of the op. A variant comes with its tuning reset. */
bool dimension_set(const struct dimension *dimension, const struct value *value,
                   struct data_list *data, struct candidate *candidate, struct error *error);

/* Whether the target is one of which an op offers only some values, and whether it has this one. */
bool is_offered_by_op(enum target target);
bool op_offers(const struct op *op, const struct dimension *dimension, const char *text,
               struct error *error);

/* A key of the table that users may set. */
const struct key *public_key(const struct key *table, const char *name);

/* For "scope.name" in any letter case, the name; otherwise NULL. */
const char *within_scope(const char *scope, const char *key);

/* Adds advice to the error about a refused value, and its place. Returns false. */
bool refuse_value(const struct value *value, struct error *error);
