/* The first word of a SWEEP: an op, a config file, a shipped config or the folder of a run. */
#pragma once

#include "cli/command.h"
#include "config/sweep.h"
#include "results/pool.h"

/* The op or file that `sweep_read` takes for this word. */
const char *locate_subject(struct pool *pool, const char *word);

/* Reads the command's words, of which there is at least one. Says on standard error if it took a
 * shipped config. Fails with BAD_INPUT. */
struct sweep *read_named_sweep(const struct arguments *arguments, struct error *error);
