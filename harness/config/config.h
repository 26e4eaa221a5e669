/* What a config and its overrides say, before any candidate is made. */
#pragma once

#include <jansson.h>

#include "config/models.h"
#include "config/warnings.h"
#include "measure/settings.h"

enum { CONFIG_VERSION = 1 };

struct config {
    struct arena arena;
    struct data_list *data;
    struct model_list models;
    const char *name;
    struct measure_settings settings;
    const struct node *overrides;
    struct user_kernels kernels;
    struct grid *grids;
    size_t grid_count;
    struct warnings warnings;
};

/* Reads the words of `sweep_read` into a config that is zero, and checks its structure and its
 * keys. The values of axes are left to `check_grids`. Free it even after a failure. */
bool config_read(struct config *config, const char *const *words, int count, struct error *error);

/* The same for a config without sweeps, which has its name and settings. The overrides may be of
 * measure keys only. */
bool config_start_bare(struct config *config, const char *const *overrides, int count,
                       struct error *error);

void config_free(struct config *config);

/* One sweep for each grid, with nothing left to defaults or overrides. NULL without memory. */
json_t *config_to_json(const struct config *config);
