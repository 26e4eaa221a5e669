/* For the commands whose words are RESULTS. */
#pragma once

#include "cli/command.h"
#include "results/runs.h"

/* Adds the rows of one of them, with a warning if it is unfinished or cut off. */
bool load_input(const char *path, struct results *results, struct error *error);

/* The file that -o names, or NULL where there is none or it is "-". */
const char *output_file(const struct arguments *arguments);

/* Makes the folder of that file. Fails with BAD_INPUT if it is a folder, one of the inputs, or
 * another file of their runs. */
bool prepare_output(const struct arguments *arguments, struct pool *pool, struct error *error);
