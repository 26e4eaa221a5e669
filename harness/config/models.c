#include "config/models.h"

#include <limits.h>
#include <stdio.h>

#include "model/shapes.h"

struct listed_model {
    const char *text; /* that of its node, which aliases share */
    struct model model;
    const struct listed_model *next;
};

static const char *folder_of(struct place place, char folder[PATH_MAX])
{
    const char *slash = place.line ? strrchr(place.source, '/') : NULL;
    snprintf(folder, PATH_MAX, "%.*s", slash ? (int)(slash + 1 - place.source) : 0,
             slash ? place.source : "");
    return folder;
}

bool value_names_model(const struct node *value)
{
    char folder[PATH_MAX];
    return value->text && model_exists(value->text, folder_of(value->place, folder));
}

const struct model *model_of_value(struct model_list *list, const struct value *value,
                                   struct error *error)
{
    const struct node *node = value->node;
    if (!node->text) {
        fail_at(error, node->place, "model takes a name, a config.json or its folder");
        return NULL;
    }
    for (const struct listed_model *listed = list->first; listed; listed = listed->next)
        if (listed->text == node->text)
            return &listed->model;

    char folder[PATH_MAX];
    struct listed_model *listed = arena_allocate(list->arena, sizeof *listed, error);
    if (!listed)
        return NULL;
    if (!model_find(node->text, folder_of(node->place, folder), &listed->model, error)) {
        refuse_value(value, error);
        return NULL;
    }
    listed->text = node->text;
    listed->next = list->first;
    list->first = listed;
    return &listed->model;
}

struct spread {
    struct model_list *list;
    const struct grid *grid;
    grid_visitor *visit;
    void *context;
};

/* With a layer made of "key=value key=value". */
static bool visit_with(const struct spread *spread, enum layer layer, const char *pairs,
                       struct place place, struct error *error)
{
    struct builder builder = {.arena = spread->list->arena, .place = place};
    bool ok = build_open(&builder, NODE_MAP, error);
    while (ok && *pairs) {
        char key[NAME_CAPACITY];
        pairs = copy_word(pairs, key, sizeof key);
        char *equals = strchr(key, '=');
        *equals = '\0';
        ok = build_entry(&builder, key, equals + 1, error);
    }
    struct grid grid = *spread->grid;
    grid.layers[layer] = ok ? build_close(&builder, error) : NULL;
    return grid.layers[layer] && spread->visit(&grid, spread->context, error);
}

static bool visit_model(const struct value *value, void *context, struct error *error)
{
    const struct spread *spread = context;
    const struct place place = value->node->place;
    const struct model *model = model_of_value(spread->list, value, error);
    if (!model)
        return false;
    if (op_holds_model(spread->grid->op)) {
        char name[MODEL_NAME_CAPACITY], pair[NAME_CAPACITY] = "";
        name_add(pair, "model", model_name(model, name));
        return visit_with(spread, LAYER_MODEL, pair, place, error);
    }
    struct model_shapes shapes;
    bool ok = model_shapes(model, spread->grid->op, &shapes, error) || locate(error, place);
    for (int i = 0; ok && i < shapes.count; ++i)
        ok = visit_with(spread, LAYER_MODEL_SHAPE, shapes.each[i], place, error);
    return ok;
}

bool spread_over_models(struct model_list *list, const struct grid *grid, grid_visitor *visit,
                        void *context, struct error *error)
{
    const struct node *models = op_takes_model(grid->op) ? grid_find(grid, "model") : NULL;
    return models ? axis_visit(models, visit_model, &(struct spread){list, grid, visit, context},
                               error)
                  : visit(grid, context, error);
}
