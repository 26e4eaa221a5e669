/* The host side of kernels made from row.cuh: how a row is spread over threads, and their launch.
 * A kernel either holds its row in registers, or reads it again. */
#pragma once

#include "ops/softmax/softmax.h"

enum keep { KEEP_AUTO, KEEP_LOGITS, KEEP_WEIGHTS };
extern const char *const keep_names[];

/* A kernel that rereads has only the first. Left at KEEP_AUTO, logits are kept. */
struct row_tuning {
    int64_t threads, cluster;
    enum keep keep;
};

#define ROW_THREADS_KEY                                                                            \
    KEY_CHOICE(struct row_tuning, threads, "threads of a block that share a row", 8, 16, 32, 64,   \
               128, 256, 512, 1024)
#define ROW_CLUSTER_KEY                                                                            \
    KEY_CHOICE(struct row_tuning, cluster, "blocks that share a row", 1, 2, 4, 8)

/* These give the threads and the cluster a value where they are zero. */
void spread_held_row(int64_t length, const struct device *device, struct row_tuning *tuning);
void spread_reread_row(int64_t length, struct row_tuning *tuning);

/* Of each thread. */
int64_t held_vectors(int64_t length, const struct row_tuning *tuning);

bool row_fits(int64_t length, const struct row_tuning *tuning);

/* Fails with UNSUPPORTED, and may point to the variant `otherwise`. */
bool check_row_is_held(int64_t length, const struct device *device, const struct row_tuning *tuning,
                       const char *otherwise, struct error *error);

/* The first `length` columns of a matrix. */
struct logit_rows {
    int64_t rows, length, cols;
    struct softmax_recipe recipe;
};

/* Whole but for the kernel's source and its arguments. */
struct launch held_rows_launch(const char *entry, const struct logit_rows *rows,
                               const struct row_tuning *tuning);
struct launch reread_rows_launch(const char *entry, const struct logit_rows *rows,
                                 const struct row_tuning *tuning);
