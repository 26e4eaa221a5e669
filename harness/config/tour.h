/* Going through every combination of a config's grids. Both ways fail with BAD_INPUT, also beyond
 * the limit of candidates in a run. */
#pragma once

#include "config/config.h"
#include "config/roster.h"

/* Tries every value of every axis, and drops the grids of which the overrides leave nothing. */
bool check_grids(struct config *config, struct error *error);

/* Adds the device's candidates to the roster. */
bool list_grids(struct config *config, const struct device *device, struct roster *roster,
                struct error *error);
