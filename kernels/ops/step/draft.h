/* A block of the blueprint while it is drawn up, and what its stations take from the step's keys.
 */
#pragma once

#include "ops/step/blueprint.h"

struct draft {
    const struct step_shape *shape;
    const struct step_recipe *recipe;
    struct model model; /* this rank's shard */
    int64_t tokens;
    bool frozen, stays_bf16;
    enum precision precision;
    enum visit visit;
    enum pass pass;
    struct block *block;
};

/* For modules that follow each other from `first` on, and run as one GEMM. */
struct stack {
    enum module first;
    int64_t widths[MAX_MEMBERS];
    bool bias;
};

void draft_add(const struct draft *draft, struct station station);

enum precision draft_precision(const struct draft *draft, enum module module);
struct recipe draft_recipe(const struct draft *draft); /* of the linear layers */
bool draft_adapts(const struct draft *draft, enum module module);
struct layer_keys draft_layer_keys(const struct draft *draft, struct stack stack);

/* mixers.c. Each adds the stations from NORMED to MIXER_BRANCH. */
void add_attention_mixer(const struct draft *draft);
void add_delta_mixer(const struct draft *draft);
