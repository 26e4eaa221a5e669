/* Sets of a model's weight matrices, written as "q_proj+v_proj". */
#pragma once

#include "model/model.h"

/* The weight matrices, by the names that Hugging Face gives them. A set has a bit for each. */
enum module {
    Q_PROJ,
    K_PROJ,
    V_PROJ,
    O_PROJ,
    IN_PROJ_QKV,
    IN_PROJ_Z,
    IN_PROJ_B,
    IN_PROJ_A,
    OUT_PROJ,
    GATE_PROJ,
    UP_PROJ, /* the only first matrix of an MLP without a gate */
    DOWN_PROJ,
    LM_HEAD,
    MODULE_COUNT,
};

/* The bits above those of the modules say under which names they were given. */
typedef unsigned module_set;

/* The run from `first` to `last`. */
static inline module_set modules_between(enum module first, enum module last)
{
    return (2u << last) - (1u << first);
}

/* What the first so many layers have. */
module_set modules_of(const struct model *model, int64_t layers);

/* Where a layer has one of its modules, as "self_attn.q_proj" or "mlp.c_fc". */
enum { MODULE_PATH_CAPACITY = 32 };
const char *module_path(enum module module, const struct model *model,
                        char path[MODULE_PATH_CAPACITY]);

/* Those that run as one GEMM with the module, and itself. */
module_set modules_stacked_with(enum module module, const struct model *model);

/* Modules that the model has, under its names for them. */
enum { MODULE_SET_CAPACITY = 256 };
const char *modules_spell(module_set modules, const struct model *model,
                          char text[MODULE_SET_CAPACITY]);

/* Both take "all" for the layers' projections. The second also takes lm_head, embed_tokens (which
 * is no matrix product, and so adds nothing) and "none". */
extern const struct key_codec projection_set_codec, module_set_codec;

/* The one spelling of what the set comes to in those layers. A set with a name that the model lacks
 * is left as it is, for `modules_check` to refuse. */
module_set modules_settle(module_set set, const struct model *model, int64_t layers);

/* Fails with BAD_INPUT if the set of this key has a name that the model lacks. */
bool modules_check(module_set set, const char *key, const struct model *model, struct error *error);

/* Fails with BAD_INPUT if the set has some but not all of the modules that run as one GEMM. */
bool modules_check_whole(module_set set, const char *key, const struct model *model,
                         struct error *error);
