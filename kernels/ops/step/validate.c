/* What the blueprint takes for granted. */
#include <inttypes.h>

#include "ops/step/blueprint.h"

/* Far beyond any GPU, and low enough for every count of bytes to fit in 63 bits. */
static const double MOST_ELEMENTS = 0x1p48;

static bool check_divides(int64_t tp, int64_t size, const char *what, struct error *error)
{
    return size % tp == 0 ||
           fail(error, BAD_INPUT, "tp=%" PRId64 " does not divide the model's %s, %" PRId64, tp,
                what, size);
}

static bool check_shards(const struct step_shape *shape, struct error *error)
{
    const struct model *model = &shape->model;
    const int64_t tp = shape->tp;
    return check_divides(tp, model->heads, "heads", error) &&
           (tp % model->kv_heads == 0 || check_divides(tp, model->kv_heads, "kv_heads", error)) &&
           check_divides(tp, model->ffn, "ffn", error) &&
           check_divides(tp, model->key_heads, "key_heads", error);
}

static bool check_batch(const struct step_shape *shape, struct error *error)
{
    if (shape->model.positions > 0 && shape->seq > shape->model.positions)
        return fail(error, BAD_INPUT,
                    "seq=%" PRId64 " is beyond the %" PRId64
                    " positions that the model has learned",
                    shape->seq, shape->model.positions);
    return packing_validate(step_packing(shape), error);
}

static bool check_size(const struct step_shape *shape, struct error *error)
{
    struct model model = shape->model;
    model.layers = shape->layers;
    const double width = (double)(model.hidden + model.ffn + model.heads * model.head_dim +
                                  model.value_heads * model.delta_head_dim + shape->lora_rank);
    const double rows = (double)(shape->batch * shape->seq + shape->lora_rank);
    return model_parameters(&model) + rows * (width * (double)model.layers + (double)model.vocab) <=
               MOST_ELEMENTS ||
           fail(error, BAD_INPUT, "its weights and activations have more than 2^48 elements");
}

static bool check_modules(const struct problem *problem, struct error *error)
{
    const struct step_shape *shape = step_shape_of(problem);
    const module_set exclude = step_recipe_of(problem)->exclude;
    if (shape->lora_targets == 0)
        return fail(error, BAD_INPUT,
                    "layers=%" PRId64
                    " leaves out every module of lora_targets, so nothing is trained",
                    shape->layers);
    return modules_check(shape->lora_targets, "lora_targets", &shape->model, error) &&
           modules_check(exclude, "exclude", &shape->model, error) &&
           modules_check_whole(exclude, "exclude", &shape->model, error);
}

static bool check_block(const struct problem *problem, int64_t index, struct error *error)
{
    const struct block block = block_at(problem, index, VISIT_ONCE);
    for (int i = 0; i < block.count; ++i) {
        const struct problem *part = &block.stations[i].problem;
        bool ok = true;
        for (const struct key *key = part->op->shape_keys; ok && key && key->name; ++key)
            ok = key_check(key, &part->shape, error);
        if (!ok || !problem_validate(part, error))
            return fail_within(error, "%s.%s", block.name, block.stations[i].label);
    }
    return true;
}

/* The embedding, a layer of each kind, and the head. */
static bool check_parts(const struct problem *problem, struct error *error)
{
    const struct step_shape *shape = step_shape_of(problem);
    return check_block(problem, 0, error) && check_block(problem, 1, error) &&
           check_block(problem, smaller(shape->model.attention_interval, shape->layers), error) &&
           check_block(problem, block_count(problem) - 1, error);
}

bool step_validate(const struct problem *problem, struct error *error)
{
    const struct step_shape *shape = step_shape_of(problem);
    return check_shards(shape, error) && check_batch(shape, error) && check_size(shape, error) &&
           check_modules(problem, error) && check_parts(problem, error);
}
