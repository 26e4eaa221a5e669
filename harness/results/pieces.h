/* The folders of a sweep's shards, and joining them into the folder of the whole run. */
#pragma once

#include "results/folder.h"
#include "results/shard.h"

/* Starts as all zeros. */
struct piece {
    const char *path;
    json_t *manifest;
    struct shard shard;
    struct results results;
    size_t absent_rows;                 /* how many of its candidates have none */
    size_t journal_bytes, trials_bytes; /* of the whole lines that were read */
};

/* Fails with BAD_INPUT. Whether or not it succeeds, the piece is to be freed. */
bool piece_read(struct piece *piece, const char *folder, struct error *error);
void piece_free(struct piece *piece);

/* Writes the run that distinct shards of one split make up, with their trials and dumps. `command`
 * is an array of words. The folder is to be closed before the pieces are freed. */
struct folder *pieces_join(const struct piece *pieces, size_t count, const char *path,
                           enum earlier_run earlier, json_t *command, struct error *error);
