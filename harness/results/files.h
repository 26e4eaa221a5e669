/* The files of a run: their names, and publishing them. */
#pragma once

#include <stdio.h>

#include "core/system.h"
#include "results/row.h"

#define MANIFEST_FILE "run.json"
#define JOURNAL_FILE "rows.jsonl"
#define RESULTS_FILE "results.csv"
#define COMPARISON_FILE "comparison.csv"
#define TRIALS_FILE "trials.jsonl"
#define DUMP_FOLDER "dump"
#define SPACES_FOLDER "spaces"

/* The files above. Ends with NULL. */
extern const char *const run_files[];

const char *join_path(struct pool *pool, const char *folder, const char *name);
bool path_exists(const char *path);
bool same_file(const char *a, const char *b); /* false unless both exist */

/* BAD_ENVIRONMENT: cannot VERB PATH: what errno says */
bool fail_with_errno(const char *verb, const char *path, struct error *error);

/* A file that is written by renaming, so that it is whole or absent. A link, a device or a pipe is
 * written through. Write to `stream` between the two calls. */
struct draft {
    FILE *stream;
    struct replacement file;
    bool writes_through;
    char buffer[1 << 16];
};
bool draft_open(struct draft *draft, const char *path, struct error *error);
bool draft_publish(struct draft *draft, struct error *error);

/* Both steps. */
bool publish_text(const char *path, const char *text, size_t bytes, struct error *error);
bool publish_file(const char *path, void (*write)(const struct results *results, FILE *stream),
                  const struct results *results, struct error *error);
