/* rows.jsonl, the record of a run: a line for each candidate, on disk before the next is reported.
 * A line counts once its line break is there, so a kill or a full disk can tear only the last. */
#pragma once

#include <jansson.h>

#include "results/row.h"

/* Adds the rows of all whole lines, and tells how many bytes those fill. Fails with BAD_INPUT and
 * the line that is damaged. */
bool journal_read(const char *path, struct results *results, size_t *whole_bytes,
                  struct error *error);

/* The same, but each row has only its name and its kernels. */
bool journal_read_kernels(const char *path, struct results *results, struct error *error);

/* As `journal_read` for any such file: `take` gets each record, and may fail with BAD_INPUT. */
bool journal_visit(const char *path,
                   bool (*take)(json_t *record, void *context, struct error *error), void *context,
                   size_t *whole_bytes, struct error *error);

/* One write and one sync. On failure errno says why, and what was written is taken back, since
 * another worker's line may yet follow. */
bool journal_append(int descriptor, const json_t *record);
