/* A run's folder: run.json, rows.jsonl, results.csv, comparison.csv and dump/.
 *
 * rows.jsonl is the record. The CSV files are made from it when a run ends, and removed before it
 * grows again, so that those which exist are never stale. */
#pragma once

#include "config/sweep.h"
#include "measure/supervisor.h"
#include "results/row.h"

/* What to do with a run that is already there. */
enum earlier_run { EARLIER_REFUSE, EARLIER_RESUME, EARLIER_REPLACE };

struct folder {
    const char *path;
    const struct sweep *sweep; /* NULL in a merge */
    size_t size;               /* of the sweep */
    json_t *manifest;
    int journal; /* rows.jsonl, locked while it is open */
    double unrecorded_since;

    struct results results;
    struct row **row_of;   /* by the candidate's index in the sweep; NULL until it has one */
    struct row **searched; /* those of the tunings that `tune` found, which the sweep lacks */
    size_t searched_count;
};

/* Without a path, makes a new folder under results/, named after the time and the sweep. Takes a
 * reference to `manifest`. Where it refuses, it has changed no run. */
struct folder *folder_open(const char *path, enum earlier_run earlier, const struct sweep *sweep,
                           json_t *manifest, struct error *error);

/* The same for `size` candidates that are known by their rows alone. It cannot resume. */
struct folder *folder_open_for_merging(const char *path, enum earlier_run earlier, size_t size,
                                       json_t *manifest, struct error *error);
void folder_close(struct folder *folder);

/* Makes the folder for --dump, and returns its path, which lasts as long as `folder`. */
const char *folder_make_dump(struct folder *folder, struct error *error);

/* The row is on disk when this returns. */
bool folder_add(struct folder *folder, size_t index, const struct environment *where,
                const struct outcome *outcome, struct error *error);

/* The same for a tuning that `tune` found, unless that has its row. */
bool folder_add_searched(struct folder *folder, const struct candidate *candidate,
                         const struct environment *where, const struct outcome *outcome,
                         struct error *error);

/* Takes note of a row that is already in rows.jsonl, without copying its strings. `index` is that
 * of its candidate, or SEARCHED. */
#define SEARCHED SIZE_MAX
void folder_adopt(struct folder *folder, const struct row *row, size_t index);

/* Puts the rows in the sweep's order, with searched ones after the others of their case and recipe,
 * and writes the CSV files and run.json. */
bool folder_publish(struct folder *folder, struct error *error);
