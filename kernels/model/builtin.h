/* The models that need no file, and the families of those that do. */
#pragma once

#include "model/model.h"

/* Ends with NULL. */
extern const char *const builtin_model_names[];

/* Finds a name in any letter case. The result is settled. */
bool builtin_model(const char *name, struct model *model);

/* The same by a name on the hub, as "NousResearch/Meta-Llama-3.1-8B-Instruct". */
bool builtin_on_hub(const char *name, struct model *model);

enum family { LLAMA, MISTRAL, QWEN2, QWEN3, QWEN3_5, GPT2 };

/* Ends with NULL. */
extern const char *const family_names[];

/* What transformers takes a config.json that says nothing else to mean. Names of models are
 * written against these, so they never change. */
const struct model *family_defaults(enum family family);

/* The one that is nearest in kind. */
enum family family_of(const struct model *model);
