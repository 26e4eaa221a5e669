/* The values of `model`. Each is resolved as the config is read, so that nothing later needs its
 * file. */
#pragma once

#include "config/grid.h"
#include "model/model.h"

/* Those read so far, so that a file is read once. Set `arena` and leave the rest. */
struct model_list {
    struct arena *arena;
    const struct listed_model *first;
};

/* A relative path starts from the folder of the config that holds it, or from the working directory
 * in an override. A refusal has the value's place. */
const struct model *model_of_value(struct model_list *list, const struct value *value,
                                   struct error *error);

/* Whether the value leads to anything. */
bool value_names_model(const struct node *value);

typedef bool grid_visitor(const struct grid *grid, void *context, struct error *error);

/* Visits a copy of the grid for each of its models and each shape that this gives its op, with the
 * model's layers filled in; or the grid itself, if it has no model that its op takes. */
bool spread_over_models(struct model_list *list, const struct grid *grid, grid_visitor *visit,
                        void *context, struct error *error);
