#include "config/config.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "config/document.h"
#include "config/kernels.h"
#include "config/vocabulary.h"
#include "core/system.h"
#include "import/axolotl.h"

static const char *const no_keys[] = {NULL};
static const char *const sweep_keys[] = {"cases", NULL};
static const char *const config_keys[] = {"name",    "version", "measure", "defaults",
                                          "kernels", "sweeps",  NULL};
static const char *const lone_sweep_keys[] = {"cases",    "name",    "version", "measure",
                                              "defaults", "kernels", NULL};

/* The grid that is being filled in, layer by layer. */
struct reader {
    struct config *config;
    struct grid grid;
    const char *const *sweep_extras;
};

static bool keep_grid(const struct grid *grid, void *context, struct error *error)
{
    struct config *config = context;
    if (config->grid_count == MAX_CANDIDATES)
        return fail_at(error, grid_place(grid), "more than the limit of %d candidates",
                       MAX_CANDIDATES);
    struct grid *grids = grow_array(config->grids, config->grid_count, sizeof *grids);
    if (!grids)
        return fail_for_memory(error);
    config->grids = grids;
    grids[config->grid_count++] = *grid;
    return true;
}

static bool add_grid(const struct value *value, void *context, struct error *error)
{
    struct reader *reader = context;
    struct config *config = reader->config;
    struct grid *grid = &reader->grid;
    grid->op = check_is_text("op", value, error) ? op_find(value->text, error) : NULL;
    if (!grid->op)
        return refuse_value(value, error);
    const struct users users = {(const struct op *const[]){grid->op, NULL}, grid->kernels};
    if (!check_vocabulary(grid->layers[LAYER_SWEEP], users, reader->sweep_extras, error) ||
        !check_vocabulary(grid->layers[LAYER_CASE], users, no_keys, error))
        return false;
    return spread_over_models(&config->models, grid, keep_grid, config, error);
}

static bool read_case(struct reader *reader, const struct node *map, struct error *error)
{
    reader->grid.layers[LAYER_CASE] = map;
    const struct node *op = grid_find(&reader->grid, "op");
    if (op)
        return axis_visit(op, add_grid, reader, error);
    struct suggestion suggestion = {.typed = ""};
    for (const struct op *const *known = ops; *known; ++known)
        suggest(&suggestion, (*known)->name);
    return fail_at(error, grid_place(&reader->grid), "this sweep needs the key \"op\" (valid: %s)",
                   suggestion.valid);
}

typedef bool map_reader(struct reader *reader, const struct node *map, struct error *error);

/* Takes one map for a list of one, and a list in a list, as an alias gives, for its items. */
static bool read_maps(struct reader *reader, const struct node *node, const char *what,
                      map_reader *read_map, struct error *error)
{
    if (node->kind == NODE_MAP)
        return read_map(reader, node, error);
    if (!node->first)
        return fail_at(error, node->place, "%s takes a list of one or more mappings of key: value",
                       what);
    for (const struct node *item = node->first; item; item = item->next)
        if (!read_maps(reader, item, what, read_map, error))
            return false;
    return true;
}

static bool read_sweep(struct reader *reader, const struct node *map, struct error *error)
{
    reader->grid.layers[LAYER_SWEEP] = map;
    const struct node *cases = node_find(map, "cases");
    return cases ? read_maps(reader, cases, "cases", read_case, error)
                 : read_case(reader, NULL, error);
}

static bool check_is_map(const struct node *entry, struct error *error)
{
    return !entry || entry->kind == NODE_MAP || entry->kind == NODE_EMPTY ||
           fail_at(error, entry->place, "%s takes a mapping of key: value", entry->key);
}

static bool check_is_single(const struct node *entry, struct error *error)
{
    return entry->text || fail_at(error, entry->place, "%s takes a single value", entry->key);
}

static bool set_measure(struct config *config, const struct key *key, const struct node *entry,
                        struct error *error)
{
    return check_is_single(entry, error) &&
           (key_set(key, &config->settings, entry->text, error) || locate(error, entry->place));
}

static bool read_measure(struct config *config, const struct node *map, struct error *error)
{
    if (!check_is_map(map, error))
        return false;
    for (const struct node *entry = map ? map->first : NULL; entry; entry = entry->next) {
        const struct key *key = public_key(measure_keys, entry->key);
        if (!key) {
            struct suggestion suggestion = {.typed = entry->key};
            keys_suggest(measure_keys, &suggestion);
            fail_unknown(error, "key", &suggestion);
            return locate(error, key_place(entry));
        }
        if (!set_measure(config, key, entry, error))
            return false;
    }
    return true;
}

static bool check_version(const struct node *root, struct error *error)
{
    const struct node *entry = node_find(root, "version");
    int64_t version = CONFIG_VERSION;
    if (entry && (!entry->text || !parse_integer(entry->text, &version) || version < 1))
        return fail_at(error, entry->place, "version must be a whole number, such as %d",
                       CONFIG_VERSION);
    if (entry && version > CONFIG_VERSION)
        return fail_at(error, entry->place,
                       "config version %s needs a newer steptune; this one reads version %d",
                       entry->text, CONFIG_VERSION);
    return true;
}

static bool check_config_keys(const struct node *root, struct error *error)
{
    for (const struct node *entry = root->first; entry; entry = entry->next) {
        if (is_ignored_key(entry->key) || word_find(config_keys, entry->key, "key", error) >= 0)
            continue;
        text_append(error->message, sizeof error->message, "%s",
                    node_find(root, "sweeps")
                        ? "; what sweeps share goes under \"defaults\""
                        : "; a config that is one sweep needs \"op\", and an axolotl "
                          "training config \"base_model\"");
        return locate(error, key_place(entry));
    }
    return true;
}

/* A config of kernels alone sweeps their ops, with the keys of its defaults and overrides. */
static bool sweep_ops_of_kernels(struct reader *reader, const struct node *root,
                                 struct error *error)
{
    struct config *config = reader->config;
    if (config->kernels.count == 0)
        return fail_at(error, root->place, "a config needs \"op\" or \"sweeps\"");
    struct node *sweep = arena_allocate(&config->arena, sizeof *sweep, error);
    if (!sweep)
        return false;
    *sweep = (struct node){.kind = NODE_MAP, .place = root->place};
    reader->grid.layers[LAYER_SWEEP] = sweep;
    if (grid_find(&reader->grid, "op"))
        return read_case(reader, NULL, error);
    for (const struct op *const *op = ops; *op; ++op) {
        size_t index = 0;
        while (index < config->kernels.count &&
               user_kernel_op(config->kernels.variants[index]) != *op)
            ++index;
        if (index < config->kernels.count &&
            !add_grid(&(struct value){(*op)->name, sweep}, reader, error))
            return false;
    }
    return true;
}

static bool read_root(struct reader *reader, const struct node *root, struct error *error)
{
    if (root->kind == NODE_LIST)
        return read_maps(reader, root, "a config", read_sweep, error);
    if (root->kind != NODE_MAP)
        return fail_at(error, root->place,
                       "a config is YAML or JSON that maps keys to values, as in \"op: NAME\"");

    const struct node *name = node_find(root, "name"), *defaults = node_find(root, "defaults");
    if (!check_version(root, error) ||
        (name && name->kind != NODE_EMPTY && !check_is_single(name, error)) ||
        !read_measure(reader->config, node_find(root, "measure"), error) ||
        !read_kernels(node_find(root, "kernels"), &reader->config->kernels, error) ||
        !check_is_map(defaults, error) ||
        !check_vocabulary(defaults, (struct users){ops, reader->grid.kernels}, no_keys, error))
        return false;
    if (name && name->text)
        reader->config->name = name->text;
    reader->grid.layers[LAYER_DEFAULTS] = defaults;

    const struct node *sweeps = node_find(root, "sweeps");
    if (!sweeps && (node_find(root, "op") || node_find(root, "cases"))) {
        reader->sweep_extras = lone_sweep_keys;
        return read_sweep(reader, root, error);
    }
    return check_config_keys(root, error) &&
           (sweeps ? read_maps(reader, sweeps, "sweeps", read_sweep, error)
                   : sweep_ops_of_kernels(reader, root, error));
}

static bool read_imported(const struct node *sweep, const struct node *pinned, void *context,
                          struct error *error)
{
    struct reader *reader = context;
    reader->grid.layers[LAYER_PINNED] = pinned;
    return read_sweep(reader, sweep, error);
}

/* A run.json stands for the config that it holds. */
static const struct node *config_within(const struct node *root)
{
    const struct node *config = node_find(root, "config");
    return config && node_find(root, "format_version") ? config : root;
}

/* The file's name without folder and extension. */
static const char *name_after(struct arena *arena, const char *path, struct error *error)
{
    const char *slash = strrchr(path, '/'), *start = slash ? slash + 1 : path;
    const char *dot = strrchr(start, '.');
    const char *name =
        arena_copy(arena, start, dot && dot > start ? (size_t)(dot - start) : strlen(start), error);
    return !name || is_utf8(name) ? name : "sweep";
}

/* An op's name wins over a file or folder that happens to share it. */
static bool read_subject(struct reader *reader, const char *word, struct error *error)
{
    struct config *config = reader->config;
    const struct op *op = op_find(word, error);
    if (op) {
        static const struct node bare_sweep = {.kind = NODE_MAP};
        if (node_find(reader->grid.layers[LAYER_OVERRIDES], "op"))
            return fail(error, BAD_INPUT, "op= overrides a config file, and %s is an op", op->name);
        config->name = op->name;
        reader->grid.layers[LAYER_SWEEP] = &bare_sweep;
        return add_grid(&(struct value){op->name, &bare_sweep}, reader, error);
    }
    if (access(word, F_OK) != 0 && strchr(word, '='))
        return fail(error, BAD_INPUT, "a config file or an op must come before \"%.80s\"", word);
    if (access(word, F_OK) != 0 && !strpbrk(word, "./")) {
        text_append(error->message, sizeof error->message, "; no file has that name either");
        return false;
    }
    const char *path = arena_copy(&config->arena, word, strlen(word), error);
    config->name = path ? name_after(&config->arena, path, error) : NULL;
    const struct node *root = config->name ? read_document(&config->arena, path, error) : NULL;
    if (root && is_axolotl_config(root))
        return import_axolotl(config, root, read_imported, reader, error);
    return root && read_root(reader, config_within(root), error);
}

/* The distinct ops of the grids, ending with NULL. */
static const struct op **list_users(struct config *config, struct error *error)
{
    size_t known = 0;
    while (ops[known])
        ++known;
    const struct op **users =
        arena_allocate(&config->arena, (known + 1) * sizeof(const struct op *), error);
    for (size_t i = 0; users && i < config->grid_count; ++i) {
        const struct op **slot = users;
        while (*slot && *slot != config->grids[i].op)
            ++slot;
        *slot = config->grids[i].op;
    }
    return users;
}

static bool apply_overrides(struct config *config, struct error *error)
{
    for (const struct node *entry = config->overrides->first; entry; entry = entry->next) {
        const struct key *key = measure_override(entry->key);
        if (key && !set_measure(config, key, entry, error))
            return false;
    }
    const struct op **users = list_users(config, error);
    return users && check_vocabulary(config->overrides, (struct users){users, &config->kernels},
                                     no_keys, error);
}

static bool start_config(struct config *config, const char *const *overrides, int count,
                         struct error *error)
{
    config->data = arena_allocate(&config->arena, sizeof *config->data, error);
    if (!config->data)
        return false;
    config->data->arena = config->models.arena = &config->arena;
    config->overrides = read_overrides(&config->arena, overrides, count, error);
    return config->overrides != NULL;
}

bool config_start_bare(struct config *config, const char *const *overrides, int count,
                       struct error *error)
{
    return start_config(config, overrides, count, error) &&
           read_measure(config, config->overrides, error);
}

bool config_read(struct config *config, const char *const *words, int count, struct error *error)
{
    if (count < 1)
        return fail(error, BAD_INPUT, "name a config file or an op");
    keys_preset(measure_keys, &config->settings);
    if (!start_config(config, words + 1, count - 1, error))
        return false;
    struct reader reader = {
        .config = config,
        .grid = {.kernels = &config->kernels, .layers[LAYER_OVERRIDES] = config->overrides},
        .sweep_extras = sweep_keys};
    return read_subject(&reader, words[0], error) && apply_overrides(config, error);
}

void config_free(struct config *config)
{
    free(config->grids);
    user_kernels_free(&config->kernels);
    arena_free(&config->arena);
}
