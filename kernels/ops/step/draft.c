#include "ops/step/draft.h"

void draft_add(const struct draft *draft, struct station station)
{
    draft->block->stations[draft->block->count++] = station;
}

enum precision draft_precision(const struct draft *draft, enum module module)
{
    return draft->stays_bf16 || draft->recipe->exclude & 1u << module ? PRECISION_BF16
                                                                      : draft->precision;
}

/* Setup sees none of the tensors that pass between the parts. */
struct recipe draft_recipe(const struct draft *draft)
{
    struct recipe recipe = draft->recipe->common;
    recipe.lazy_history = true;
    return recipe;
}

bool draft_adapts(const struct draft *draft, enum module module)
{
    return draft->frozen && draft->shape->lora_targets & 1u << module;
}

struct layer_keys draft_layer_keys(const struct draft *draft, struct stack stack)
{
    struct layer_keys keys = {
        .bias = stack.bias,
        .frozen = draft->frozen,
        .lora_alpha = draft->shape->lora_alpha,
        .lora_groups = 1,
        .tp = 1,
        .frozen_vectors = draft->frozen,
        .base_mode = draft->recipe->base_mode,
        .packed_elsewhere = draft->visit == VISIT_AHEAD,
    };
    for (int i = 0; i < MAX_MEMBERS && stack.widths[i] > 0; ++i) {
        keys.members[i] = stack.widths[i];
        if (draft_adapts(draft, stack.first + i))
            keys.lora_rank = draft->shape->lora_rank;
        else
            keys.unadapted |= 1 << i;
    }
    return keys;
}
