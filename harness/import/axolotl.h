/* An axolotl training config as the step that it describes, beside that step in bf16. */
#pragma once

#include "config/config.h"

bool is_axolotl_config(const struct node *root);

/* Both are maps. The keys of `pinned` win over overrides. */
typedef bool sweep_visitor(const struct node *sweep, const struct node *pinned, void *context,
                           struct error *error);

/* Visits a sweep for each model and precision, which the config's overrides may replace, and adds
 * to the config's warnings. */
bool import_axolotl(struct config *config, const struct node *root, sweep_visitor *visit,
                    void *context, struct error *error);
