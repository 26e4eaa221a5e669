/* step's keys, and which of them have an effect. */
#include "ops/attention/keys.h"
#include "model/builtin.h"
#include "ops/step/step.h"

/* The precisions, and then the preset of a key that follows another until it is completed. */
static const char *const followers[] = {"bf16", "fp8", "nvfp4", "auto", NULL};

static enum precision or_else(enum precision precision, enum precision followed)
{
    return precision == PRECISION_COUNT ? followed : precision;
}

static enum precision attention_forward(const struct problem *problem)
{
    return or_else(step_recipe_of(problem)->attention_precision, problem->precision);
}

static enum precision attention_backward(const struct problem *problem)
{
    return or_else(step_recipe_of(problem)->attention_backward_precision,
                   attention_forward(problem));
}

/* `list` asks what applies with no model at all, and then everything is there. */
static bool has_model(const struct problem *problem)
{
    return step_shape_of(problem)->model.layers > 0;
}

/* The modules of the layers from `first` up to `end`. */
static module_set modules_in(const struct problem *problem, int64_t first, int64_t end)
{
    const struct model *model = &step_shape_of(problem)->model;
    if (!has_model(problem))
        return modules_between(Q_PROJ, DOWN_PROJ);
    if (first >= end)
        return 0;
    const int64_t attending = end / model->attention_interval - first / model->attention_interval;
    return modules_of(model, INT64_MAX) & ~(1u << LM_HEAD) &
           ~(attending == 0 ? modules_between(Q_PROJ, O_PROJ) : 0) &
           ~(attending == end - first ? modules_between(IN_PROJ_QKV, OUT_PROJ) : 0);
}

/* Those of the layers that are not kept in bf16. */
static module_set modules_in_middle(const struct problem *problem)
{
    const struct step_recipe *recipe = step_recipe_of(problem);
    return modules_in(problem, recipe->bf16_first_layers,
                      step_shape_of(problem)->layers - recipe->bf16_last_layers);
}

static bool attends_in(module_set modules)
{
    return modules & 1u << Q_PROJ;
}

static bool attends(const struct problem *problem)
{
    return attends_in(modules_in(problem, 0, step_shape_of(problem)->layers));
}

static bool with_lora(const struct problem *problem)
{
    return step_shape_of(problem)->lora_rank > 0;
}

static bool quantizes_weights(const struct problem *problem)
{
    return below_bf16(problem) &&
           (modules_in_middle(problem) | 1u << LM_HEAD) & ~step_recipe_of(problem)->exclude;
}

static bool quantizes_base(const struct problem *problem)
{
    return with_lora(problem) && quantizes_weights(problem);
}

static bool has_layers_below_bf16(const struct problem *problem)
{
    const module_set modules = modules_in(problem, 0, step_shape_of(problem)->layers);
    return (below_bf16(problem) && modules & ~step_recipe_of(problem)->exclude) ||
           (attends_in(modules) && (attention_forward(problem) != PRECISION_BF16 ||
                                    attention_backward(problem) != PRECISION_BF16));
}

/* A frozen base has no wgrad to rotate, and one that is only stored packed has bf16 products. */
static bool matmul_key_applies(const struct key *key, const struct problem *problem)
{
    const bool only_stores =
        with_lora(problem) && step_recipe_of(problem)->base_mode == BASE_STORAGE;
    if (key->offset == offsetof(struct recipe, hadamard) && with_lora(problem))
        return false;
    if (only_stores && (key->offset == offsetof(struct recipe, fast_accum) ||
                        key->offset == offsetof(struct recipe, stochastic_rounding)))
        return false;
    return quantizes_weights(problem) && key_applies(key, problem);
}

static bool applies_in_attention(const struct key *key, const struct problem *step,
                                 enum precision precision, enum pass pass)
{
    struct problem part = {.op = &attention_op, .pass = pass, .precision = precision};
    memcpy(&part.recipe, &step_recipe_of(step)->attention, sizeof(struct attention_recipe));
    return key_applies(key, &part);
}

/* A forward that another precision's backward follows keeps nothing for it. */
static bool attention_key_applies(const struct key *key, const struct problem *problem)
{
    if (!attends_in(modules_in_middle(problem)))
        return attends(problem) && applies_in_attention(key, problem, PRECISION_BF16, PASS_TRAIN);
    const bool serves_backward = key->offset == offsetof(struct attention_recipe, save_packs) ||
                                 key->offset == offsetof(struct attention_recipe, grad_matmuls);
    return applies_in_attention(key, problem, attention_backward(problem), PASS_TRAIN) ||
           (!serves_backward &&
            applies_in_attention(key, problem, attention_forward(problem), PASS_FWD));
}

static bool has_all_layers(const struct problem *problem)
{
    return step_shape_of(problem)->layers == step_shape_of(problem)->model.layers;
}

static bool alpha_is_rank(const struct problem *problem)
{
    return step_shape_of(problem)->lora_alpha == (double)step_shape_of(problem)->lora_rank;
}

static bool attention_follows(const struct problem *problem)
{
    return attention_forward(problem) == problem->precision;
}

static bool backward_follows(const struct problem *problem)
{
    return attention_backward(problem) == attention_forward(problem);
}

static const char *const named_sets[] = {"none", "all", NULL};

const struct key step_shape_keys[] = {
    KEY_TEXT(struct step_shape, model,
             "a built-in name, or a Hugging Face config.json or its folder", .codec = &model_codec,
             .words = builtin_model_names),
    KEY_RANGE(struct step_shape, batch, "rows", 1, MOST_TOKENS),
    KEY_RANGE(struct step_shape, seq, "tokens in a row", 1, MOST_TOKENS),
    KEY_RANGE(struct step_shape, layers, "blocks; 0 is the model's", 0, MOST_LAYERS, .preset = "0",
              .is_implied = has_all_layers),
    PACKED_KEY(struct step_shape),
    KEY_RANGE(struct step_shape, lora_rank, "rank of each adapter; 0 trains all weights", 0, 65536,
              .preset = "0"),
    KEY_REAL(struct step_shape, lora_alpha,
             "adapters are scaled by this over their rank; 0 is the rank", 0, 1e6, .preset = "0",
             .applies = with_lora, .is_implied = alpha_is_rank),
    KEY_TEXT(struct step_shape, lora_targets, "the projections with adapters, as q_proj+v_proj",
             .preset = "all", .codec = &projection_set_codec, .is_set = true,
             .words = named_sets + 1, .applies = with_lora),
    KEY_RANGE(struct step_shape, tp, "ranks that share each layer, of which this is the first", 1,
              65536, .preset = "1"),
    KEY_REAL(struct step_shape, learning_rate, "of AdamW", 0, 1, .preset = "1e-4"),
    {0},
};

static const struct key matmul_keys[] = {
    SCALING_KEY,
    FAST_ACCUM_KEY,
    DELAYED_SCALING_KEYS(with_delayed_scaling),
    NVFP4_KEYS("true", in_nvfp4),
    {0},
};

static const struct key own_keys[] = {
    KEY_FLAG(struct step_recipe, checkpointing,
             "keep only each layer's input, and redo its forward in backward", .preset = "false"),
    KEY_WORD(struct step_recipe, base_mode,
             "frozen weights are packed and multiplied so, only stored so, or kept in bf16",
             base_mode_names, .preset = "compute", .applies = quantizes_base),
    KEY_TEXT(struct step_recipe, exclude, "the modules that stay bf16, as o_proj+lm_head, or none",
             .preset = "lm_head", .codec = &module_set_codec, .is_set = true, .words = named_sets,
             .applies = below_bf16),
    KEY_RANGE(struct step_recipe, bf16_first_layers, "so many of the first layers stay bf16", 0,
              MOST_LAYERS, .preset = "0", .applies = has_layers_below_bf16),
    KEY_RANGE(struct step_recipe, bf16_last_layers, "and so many of the last", 0, MOST_LAYERS,
              .preset = "0", .applies = has_layers_below_bf16),
    {.name = "attention.precision",
     .help = "of attention; auto follows precision",
     .preset = "auto",
     .type = KEY_TYPE_WORD,
     .offset = offsetof(struct step_recipe, attention_precision),
     .size = sizeof(enum precision),
     .words = followers,
     .is_implied = attention_follows},
    {.name = "attention.backward_precision",
     .help = "of its backward; auto follows attention.precision",
     .preset = "auto",
     .type = KEY_TYPE_WORD,
     .offset = offsetof(struct step_recipe, attention_backward_precision),
     .size = sizeof(enum precision),
     .words = followers,
     .is_implied = backward_follows,
     .needs_no_scope = true},
    {0},
};

struct key_table step_recipe_keys;

/* Early, so that other constructors find the op complete. */
__attribute__((constructor(101))) static void gather_recipe_keys(void)
{
    keys_borrow(&step_recipe_keys, matmul_keys, NULL, 0, matmul_key_applies);
    keys_append(&step_recipe_keys, own_keys);
    keys_borrow(&step_recipe_keys, attention_recipe_keys, "attention",
                offsetof(struct step_recipe, attention), attention_key_applies);
}

void step_complete(struct problem *problem)
{
    struct step_shape *shape = (struct step_shape *)&problem->shape;
    struct step_recipe *recipe = (struct step_recipe *)&problem->recipe;
    if (shape->layers == 0)
        shape->layers = shape->model.layers;
    if (shape->lora_alpha == 0)
        shape->lora_alpha = (double)shape->lora_rank;
    shape->lora_targets = modules_settle(shape->lora_targets, &shape->model, shape->layers);
    recipe->exclude = modules_settle(recipe->exclude, &shape->model, shape->layers);

    if (recipe->bf16_first_layers + recipe->bf16_last_layers >= shape->layers) {
        recipe->bf16_first_layers = shape->layers;
        recipe->bf16_last_layers = 0;
    }
    if (!attends_in(modules_in_middle(problem)))
        recipe->attention_precision = recipe->attention_backward_precision = PRECISION_COUNT;
    recipe->attention_precision = attention_forward(problem);
    recipe->attention_backward_precision = attention_backward(problem);
}
