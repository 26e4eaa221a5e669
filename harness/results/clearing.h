/* Removing what an earlier run wrote into a folder, with whatever a kill left of it, and never a
 * file of the user's. These fail with BAD_ENVIRONMENT. */
#pragma once

#include "core/error.h"

bool remove_tables(const char *folder, struct error *error); /* the two CSV files */
bool remove_trials(const char *folder, struct error *error); /* with the recorded spaces */
bool remove_dumps(const char *folder, struct error *error);
