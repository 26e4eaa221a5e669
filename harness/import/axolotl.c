#include "import/axolotl.h"

#include <inttypes.h>

#include "import/import.h"
#include "model/locate.h"

/* axolotl's own. */
enum { DEFAULT_SEQUENCE_LEN = 512, DEFAULT_MICRO_BATCH_SIZE = 1 };

/* Their lengths are the data set's, which is not read. */
enum { SAMPLES_IN_A_ROW = 4 };

static bool has_any(const struct node *map, const char *const *keys)
{
    while (*keys && !node_find(map, *keys))
        ++keys;
    return *keys != NULL;
}

bool is_axolotl_config(const struct node *root)
{
    return has_any(root, (const char *const[]){"base_model", "sequence_len", "micro_batch_size",
                                               "nvfp4_training", NULL}) &&
           !has_any(root, (const char *const[]){"op", "sweeps", "cases", NULL});
}

static const struct node *override_of(const struct import *import, const char *key)
{
    return node_find(import->config->overrides, key);
}

static void put_count(struct import *import, const char *key, const char *path, int64_t preset)
{
    const struct node *entry = entry_at(import->root, path);
    put(import, entry, key, "%" PRId64, count_of(import, entry, 1, preset));
}

static void put_packing(struct import *import)
{
    const struct node *root = import->root, *packing = entry_at(root, "sample_packing");
    const struct node *other_seq = override_of(import, "seq");
    if (!flag_of(import, packing, false) || override_of(import, "packed"))
        return;
    int64_t seq = count_of(import, entry_at(root, "sequence_len"), 1, DEFAULT_SEQUENCE_LEN);
    if (other_seq && other_seq->text)
        parse_integer(other_seq->text, &seq);
    const int64_t shortest = count_of(import, entry_at(root, "min_sample_len"), 0, 0);
    const int64_t mean = larger(larger(seq / SAMPLES_IN_A_ROW, smaller(shortest, seq)), 1);
    put(import, packing, "packed", "random:%" PRId64, mean);
    warnings_add(&import->config->warnings,
                 "note: sample_packing is taken as samples of %" PRId64
                 " tokens on average; packed=random:MEAN gives your data set's",
                 mean);
}

static void put_adapters(struct import *import)
{
    static const char *const adapters[] = {"lora", "qlora", NULL};
    const struct node *root = import->root, *adapter = entry_at(root, "adapter");
    const struct node *rank = entry_at(root, "lora_r"), *alpha = entry_at(root, "lora_alpha");
    if (!is_on(adapter)) {
        if (is_on(rank) && !override_of(import, "lora_rank"))
            caution(import, rank, "there is no adapter, so all weights are trained despite lora_r");
        return;
    }
    word_of(import, adapter, adapters, 0);
    if (!rank && !override_of(import, "lora_rank"))
        refuse(import, adapter, "an adapter needs lora_r");
    put_count(import, "lora_rank", "lora_r", 1);
    if (alpha)
        put(import, alpha, "lora_alpha", "%s", alpha->text ? alpha->text : "");
    char targets[MODULE_SET_CAPACITY];
    if (!override_of(import, "lora_targets"))
        put(import, entry_at(root, "lora_target_modules"), "lora_targets", "%s",
            modules_spell(find_lora_targets(import), import->model, targets));
}

static const struct node *write_sweep(struct import *import, enum precision precision)
{
    start_map(import);
    put_count(import, "batch", "micro_batch_size", DEFAULT_MICRO_BATCH_SIZE);
    put_count(import, "seq", "sequence_len", DEFAULT_SEQUENCE_LEN);
    put_count(import, "tp", "tensor_parallel_size", 1);
    put_packing(import);
    put_adapters(import);
    put_recipe(import, precision);
    return finish_map(import);
}

/* Overrides of attention's rounding leave the baseline as it is. */
static const struct node *write_pinned(struct import *import, enum precision precision,
                                       bool is_baseline)
{
    char name[MODEL_NAME_CAPACITY];
    start_map(import);
    put(import, NULL, "op", "step");
    put(import, NULL, "model", "%s", model_name(import->model, name));
    put(import, NULL, "precision", "%s", precision_names[precision]);
    if (is_baseline) {
        put(import, NULL, "attention.precision", "bf16");
        put(import, NULL, "attention.backward_precision", "bf16");
        put(import, NULL, "attention.dkdv_scratch", "none");
        put(import, NULL, "attention.exp", "hardware");
        put_flag(import, "attention.deterministic", false);
    }
    return finish_map(import);
}

struct tour {
    struct import import;
    enum precision precision; /* the file's */
    sweep_visitor *visit;
    void *context;
};

static bool visit_step(struct tour *tour, enum precision precision, bool is_baseline)
{
    struct import *import = &tour->import;
    const struct node *sweep = write_sweep(import, precision);
    const struct node *pinned = write_pinned(import, precision, is_baseline);
    return import->ok && tour->visit(sweep, pinned, tour->context, import->error);
}

static bool visit_precision(const struct value *value, void *tour, struct error *error)
{
    const int precision = check_is_text("precision", value, error)
                              ? word_find(precision_names, value->text, "precision", error)
                              : -1;
    return precision < 0 ? refuse_value(value, error)
                         : visit_step(tour, (enum precision)precision, false);
}

static bool visit_model(const struct value *value, void *context, struct error *error)
{
    struct tour *tour = context;
    const struct node *precisions = override_of(&tour->import, "precision");
    tour->import.model = model_of_value(&tour->import.config->models, value, error);
    if (!tour->import.model)
        return false;
    if (precisions)
        return axis_visit(precisions, visit_precision, tour, error);
    return visit_step(tour, PRECISION_BF16, true) && visit_step(tour, tour->precision, false);
}

/* axolotl itself starts a relative path from the working directory, so that is tried second. */
static bool visit_base_model(struct tour *tour, struct error *error)
{
    const struct node *root = tour->import.root, *entry = entry_at(root, "base_model_config");
    entry = entry ? entry : entry_at(root, "base_model");
    if (!entry || !entry->text)
        return fail_at(error, (entry ? entry : root)->place,
                       "this axolotl config needs a base_model, or pass model=NAME");
    struct node from_here = *entry;
    from_here.place = (struct place){0};
    const bool is_beside = value_names_model(entry);
    if (is_beside || value_names_model(&from_here)) {
        const struct value value = {entry->text, is_beside ? entry : &from_here};
        if (!model_of_value(&tour->import.config->models, &value, error))
            return !is_beside && locate(error, entry->place);
        return visit_model(&value, tour, error);
    }
    fail_at(error, entry->place,
            "%s %.400s is not a built-in model, a folder here, or in the Hugging Face cache; "
            "pass model= with its config.json, or with a name from \"steptune list\"",
            entry->key, entry->text);
    advise_download(entry->text, error);
    return false;
}

bool import_axolotl(struct config *config, const struct node *root, sweep_visitor *visit,
                    void *context, struct error *error)
{
    struct tour tour = {
        {config, root, .error = error, .ok = true}, .visit = visit, .context = context};
    const struct node *op = override_of(&tour.import, "op");
    const struct node *models = override_of(&tour.import, "model");
    if (op)
        return fail_at(error, op->place, "an axolotl config is always a step");
    warnings_add(&config->warnings,
                 "note: %.400s is an axolotl config, and runs as the step that it describes. The "
                 "times are those of steptune's kernels, not of axolotl's",
                 root->place.source);
    review_nvfp4_block(&tour.import);
    tour.precision = precision_of_file(&tour.import);
    warn_of_unmodelled(&tour.import);
    return tour.import.ok && (models ? axis_visit(models, visit_model, &tour, error)
                                     : visit_base_model(&tour, error));
}
