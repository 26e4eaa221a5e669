#include "cli/catalog.h"
#include "cli/command.h"
#include "cli/shipped.h"
#include "measure/cards.h"
#include "measure/fields.h"
#include "measure/supervisor.h"
#include "report/grid.h"

/* A value as a user would write it, and an array's with commas between. */
static const char *spell(struct pool *pool, const json_t *value)
{
    if (json_is_number(value))
        return pool_format(pool, "%.15g", json_number_value(value));
    if (json_is_boolean(value))
        return json_is_true(value) ? "true" : "false";
    if (json_is_string(value))
        return json_string_value(value);
    const char *list = "";
    for (size_t i = 0; i < json_array_size(value); ++i)
        list =
            pool_format(pool, "%s%s%s", list, i ? ", " : "", spell(pool, json_array_get(value, i)));
    return list;
}

static const char *spell_at(struct pool *pool, const json_t *object, const char *name)
{
    return spell(pool, json_object_get(object, name));
}

static const char *spell_allowed(struct pool *pool, const json_t *key)
{
    if (json_object_get(key, "least"))
        return pool_format(pool, "%s to %s", spell_at(pool, key, "least"),
                           spell_at(pool, key, "most"));
    if (json_object_get(key, "values"))
        return spell_at(pool, key, "values");
    return same_word(text_at(key, "type"), "flag") ? "true, false" : "text";
}

static const char *spell_meaning(struct pool *pool, const json_t *key)
{
    const json_t *alias = json_object_get(key, "alias");
    if (!alias)
        return text_at(key, "help");
    return pool_format(pool, "%s; %s=true is %s, and false %s", text_at(key, "help"),
                       text_at(alias, "name"), text_at(alias, "true"), text_at(alias, "false"));
}

static void write_keys(struct pool *pool, const char *heading, const json_t *keys, int indent)
{
    struct grid grid = {.pool = pool, .indent = indent};
    grid_left(&grid, heading);
    grid_left(&grid, "default");
    grid_left(&grid, "values");
    grid_left(&grid, "acts in");
    grid_left(&grid, "meaning");
    for (size_t i = 0; i < json_array_size(keys); ++i) {
        const json_t *key = json_array_get(keys, i), *preset = json_object_get(key, "default");
        const json_t *precisions = json_object_get(key, "precisions");
        if (precisions && json_array_size(precisions) == 0)
            continue;
        const char *absent = json_is_true(json_object_get(key, "required")) ? "required" : "auto";
        grid_text(&grid, text_at(key, "name"));
        grid_text(&grid, json_is_null(preset) ? absent : spell(pool, preset));
        grid_text(&grid, spell_allowed(pool, key));
        grid_text(&grid, spell(pool, precisions));
        grid_text(&grid, spell_meaning(pool, key));
    }
    if (grid.cell_count > 0)
        putchar('\n');
    grid_write(&grid, stdout);
}

static void write_operands(struct pool *pool, const json_t *operands)
{
    struct grid grid = {.pool = pool, .indent = 2};
    grid_left(&grid, "tensor");
    grid_left(&grid, "kind");
    grid_left(&grid, "in the example");
    grid_left(&grid, "with");
    for (size_t i = 0; i < json_array_size(operands); ++i) {
        const json_t *operand = json_array_get(operands, i);
        grid_text(&grid, text_at(operand, "name"));
        grid_format(&grid, "%s %s", text_at(operand, "phase"), text_at(operand, "kind"));
        grid_format(&grid, "[%s]", spell_at(pool, operand, "example_shape"));
        grid_text(&grid, text_at(operand, "with"));
    }
    putchar('\n');
    grid_write(&grid, stdout);
}

/* A line for each object: its name, and the members `columns`, which end with NULL. */
static void write_objects(struct pool *pool, const char *heading, const json_t *objects,
                          const char *const *columns)
{
    struct grid grid = {.pool = pool};
    grid_left(&grid, heading);
    for (const char *const *column = columns; *column; ++column)
        grid_right(&grid, *column);
    for (size_t i = 0; i < json_array_size(objects); ++i) {
        grid_text(&grid, text_at(json_array_get(objects, i), "name"));
        for (const char *const *column = columns; *column; ++column)
            grid_text(&grid, spell_at(pool, json_array_get(objects, i), *column));
    }
    putchar('\n');
    grid_write(&grid, stdout);
}

static void write_models(struct pool *pool, const json_t *catalog)
{
    static const char *const columns[] = {"parameters", "layers",   "hidden", "ffn", "heads",
                                          "kv_heads",   "head_dim", "vocab",  NULL};
    write_objects(pool, "model", json_object_get(catalog, "models"), columns);
}

/* One that does not open is left for `doctor` to explain. */
static void add_own_card(json_t *cards)
{
    struct measure_settings settings = {0};
    keys_preset(measure_keys, &settings);
    struct supervisor *supervisor =
        has_nvidia_card() ? supervisor_start("cuda:0", &settings, &(struct error){0}) : NULL;
    if (!supervisor)
        return;
    json_array_insert_new(cards, 0,
                          catalog_card("this one", &supervisor_environment(supervisor)->device));
    supervisor_stop(supervisor);
}

static void write_cards(struct pool *pool, const json_t *catalog)
{
    static const char *const columns[] = {"arch", "shared_bytes", "bf16", "fp8", "nvfp4", NULL};
    json_t *cards = json_object_get(catalog, "cards");
    add_own_card(cards);
    write_objects(pool, "card", cards, columns);
}

static void write_op(struct pool *pool, const json_t *op)
{
    printf("%s: %s\n\n", text_at(op, "name"), text_at(op, "summary"));
    printf("  example    steptune run %s %s\n", text_at(op, "name"), text_at(op, "example"));
    printf("  precision  %s\n", spell_at(pool, op, "precisions"));
    printf("  pass       %s\n", spell_at(pool, op, "passes"));
    if (json_is_true(json_object_get(op, "takes_model")))
        puts("  model      a config.json, its folder, or a name that \"steptune list\" shows");
    write_keys(pool, "shape key", json_object_get(op, "shape_keys"), 2);
    write_keys(pool, "recipe key", json_object_get(op, "recipe_keys"), 2);
    write_operands(pool, json_object_get(op, "operands"));

    const json_t *variants = json_object_get(op, "variants");
    for (size_t i = 0; i < json_array_size(variants); ++i) {
        const json_t *variant = json_array_get(variants, i);
        printf("\n  variant %s: %s\n", text_at(variant, "name"), text_at(variant, "summary"));
        write_keys(pool, "tuning key", json_object_get(variant, "tuning_keys"), 4);
    }
}

static void write_ops(struct pool *pool, const json_t *catalog)
{
    struct grid grid = {.pool = pool};
    grid_left(&grid, "op");
    grid_left(&grid, "precisions");
    grid_left(&grid, "variants");
    grid_left(&grid, "computes");
    const json_t *listed = json_object_get(catalog, "ops");
    for (size_t i = 0; i < json_array_size(listed); ++i) {
        const json_t *op = json_array_get(listed, i), *variants = json_object_get(op, "variants");
        const char *names = "";
        for (size_t j = 0; j < json_array_size(variants); ++j)
            names = pool_format(pool, "%s%s%s", names, j ? ", " : "",
                                text_at(json_array_get(variants, j), "name"));
        grid_text(&grid, text_at(op, "name"));
        grid_text(&grid, spell_at(pool, op, "precisions"));
        grid_text(&grid, names);
        grid_text(&grid, text_at(op, "summary"));
    }
    grid_write(&grid, stdout);
    write_models(pool, catalog);
    write_cards(pool, catalog);
    write_keys(pool, "measure key", json_object_get(catalog, "measure_keys"), 0);
    puts("\n\"steptune list OP\" shows an op's keys, tensors and tunings.");
    const char *shipped = shipped_folder(pool);
    if (shipped)
        printf("Ready sweeps, examples and the manual are in %s.\n", shipped);
}

static bool list(const struct arguments *arguments, struct error *error)
{
    const struct op *only = arguments->word_count ? op_find(arguments->words[0], error) : NULL;
    if (arguments->word_count && !only) {
        text_append(error->message, sizeof error->message,
                    "; \"steptune list\" alone also shows the models and the cards");
        return false;
    }

    struct pool pool = {0};
    json_t *catalog = catalog_create(only);
    if (arguments->json) {
        json_dumpf(catalog, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(15));
        putchar('\n');
    } else if (only) {
        write_op(&pool, json_array_get(json_object_get(catalog, "ops"), 0));
    } else {
        write_ops(&pool, catalog);
    }
    json_decref(catalog);
    pool_free(&pool);
    return true;
}

const struct command list_command = {
    .name = "list",
    .words = "[OP]",
    .summary = "show the ops, or one op's keys, tensors and variants",
    .details = "Shows the ops, the built-in models, what is native on each card and the keys that "
               "set how\n"
               "a run measures; or one op's keys, tensors, variants and tunings.\n",
    .most_words = 1,
    .options =
        (const struct option[]){
            OPTION("--json", json, NULL, .help = "all of it, for programs"),
            {0},
        },
    .examples = {"", "{op}", "--json"},
    .run = list,
};
