/* Reading a Hugging Face config.json as transformers does. */
#pragma once

#include <jansson.h>

#include "model/model.h"

/* The result is settled. Fails with BAD_INPUT and the path, also for what a model cannot say. */
bool model_read_config(const char *path, struct model *model, struct error *error);

/* refusals.c. Fails with BAD_INPUT if the members show a feature that a model cannot say. */
bool check_features(const json_t *members, struct error *error);
