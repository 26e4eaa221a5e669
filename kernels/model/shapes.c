#include "model/shapes.h"

#include <inttypes.h>

/* One for each GEMM of a layer, as a step has them. */
static int list_projections(const struct model *model, const char *in, const char *out,
                            bool with_bias, struct model_shapes *shapes)
{
    const int64_t q = model->heads * model->head_dim, k = model->kv_heads * model->head_dim;
    const int64_t v = model->value_heads * model->delta_head_dim;
    const int64_t delta = 2 * (model->key_heads * model->delta_head_dim + v + model->value_heads);
    const struct {
        int64_t in, out;
        bool bias;
    } projections[MAX_MODEL_SHAPES] = {
        {model->hidden, (1 + model->gated_attention) * q + 2 * k, model->qkv_bias},
        {q, model->hidden, model->output_bias},
        {model->hidden, delta, false},
        {v, model->hidden, false},
        {model->hidden, (1 + is_gated(model->activation)) * model->ffn, model->mlp_bias},
        {model->ffn, model->hidden, model->mlp_bias},
    };
    int count = 0;
    for (int i = 0; i < MAX_MODEL_SHAPES; ++i)
        if (projections[i].in > 0 && projections[i].out > 0)
            text_append(shapes->each[count++], MODEL_SHAPE_CAPACITY,
                        "%s=%" PRId64 " %s=%" PRId64 "%s", in, projections[i].in, out,
                        projections[i].out, with_bias && !projections[i].bias ? " bias=false" : "");
    return count;
}

/* What the op needs and the model lacks, or NULL. */
static const char *missing_feature(const struct model *model, const struct op *op)
{
    if (op->from_model.needs == MODEL_WITH_ROPE && model->rotary_dim == 0)
        return "RoPE";
    if (op->from_model.needs == MODEL_WITH_DELTA_NET && model->attention_interval <= 1)
        return "GatedDeltaNet layers";
    return NULL;
}

bool op_holds_model(const struct op *op)
{
    const struct key *key = key_find(op->shape_keys, "model");
    return key && key->codec == &model_codec;
}

bool op_takes_model(const struct op *op)
{
    return op_holds_model(op) || op->from_model.properties || op->from_model.in;
}

static void list_properties(struct model model, const char *properties, char *shape)
{
    /* So that all of a head rotates, whatever size it is given. */
    if (model.rotary_dim == model.head_dim)
        model.rotary_dim = 0;
    while (*properties) {
        char word[KEY_NAME_CAPACITY], value[KEY_NAME_CAPACITY];
        properties = copy_word(properties, word, sizeof word);
        const char *equals = strchr(word, '=');
        key_format(key_find(model_keys, equals ? equals + 1 : word), &model, value, sizeof value);
        text_append(shape, MODEL_SHAPE_CAPACITY, "%s%.*s=%s", *shape ? " " : "",
                    (int)strcspn(word, "="), word, value);
    }
}

bool model_shapes(const struct model *model, const struct op *op, struct model_shapes *shapes,
                  struct error *error)
{
    const struct from_model *keys = &op->from_model;
    const char *missing = missing_feature(model, op);
    char name[MODEL_NAME_CAPACITY];
    if (missing)
        return fail(error, BAD_INPUT, "the model %s has no %s, and so no shape for %s",
                    model_name(model, name), missing, op->name);
    *shapes = (struct model_shapes){.count = 1};
    if (keys->properties)
        list_properties(*model, keys->properties, shapes->each[0]);
    else
        shapes->count = list_projections(model, keys->in, keys->out,
                                         key_find(op->shape_keys, "bias") != NULL, shapes);
    return true;
}
