#include "ops/softmax/rows.h"

#include <inttypes.h>

#include "ops/softmax/geometry.h"

enum { LEAST_THREADS = 8, MOST_THREADS = 1024, MOST_VECTORS = 16 };

const char *const keep_names[] = {"auto", "logits", "weights", NULL};

static int64_t vectors_each(int64_t length, int64_t threads)
{
    return larger(ceil_div(length / VECTOR, threads), 1);
}

/* The first of least, 2 least, 4 least ... most that leaves each with at most `share` of `work`. */
static int64_t workers_for(int64_t work, int64_t share, int64_t least, int64_t most)
{
    int64_t workers = least;
    while (workers < most && workers * share < work)
        workers *= 2;
    return workers;
}

/* Aims at 32 registers of the row to a thread, and at most 512 threads to a block. Two blocks or
 * more then fit an SM, and one loads while another stores. */
void spread_held_row(int64_t length, const struct device *device, struct row_tuning *tuning)
{
    const int64_t vectors = vectors_each(length, 1), share = tuning->keep == KEEP_WEIGHTS ? 4 : 8;
    if (!tuning->threads)
        tuning->threads =
            workers_for(vectors, share * larger(tuning->cluster, 1),
                        tuning->cluster > 1 ? LEAST_BLOCK_THREADS : LEAST_THREADS, 512);
    if (!tuning->cluster)
        tuning->cluster =
            workers_for(vectors, share * tuning->threads, 1,
                        tuning->threads < LEAST_BLOCK_THREADS ? 1 : largest_cluster(device));
}

/* Many threads to a row keep few rows in flight, which the caches can then hold. */
void spread_reread_row(int64_t length, struct row_tuning *tuning)
{
    if (!tuning->threads)
        tuning->threads = workers_for(vectors_each(length, 1), 4, LEAST_THREADS, MOST_THREADS);
}

int64_t held_vectors(int64_t length, const struct row_tuning *tuning)
{
    return vectors_each(length, tuning->threads * tuning->cluster);
}

bool row_fits(int64_t length, const struct row_tuning *tuning)
{
    const int64_t vectors = held_vectors(length, tuning);
    return vectors <= MOST_VECTORS &&
           resident_blocks((int)tuning->threads, (int)vectors, tuning->keep == KEEP_WEIGHTS) > 0;
}

bool check_row_is_held(int64_t length, const struct device *device, const struct row_tuning *tuning,
                       const char *otherwise, struct error *error)
{
    if (tuning->cluster > largest_cluster(device))
        return fail(error, UNSUPPORTED, "%s has no clusters", device->name);
    if (tuning->cluster > 1 && tuning->threads < LEAST_BLOCK_THREADS)
        return fail(error, UNSUPPORTED, "a cluster needs threads=%d or more", LEAST_BLOCK_THREADS);
    return row_fits(length, tuning) ||
           fail(error, UNSUPPORTED,
                "a row of %" PRId64 " %s does not fit the registers of %" PRId64
                " threads; %s takes any length",
                length, keep_names[larger(tuning->keep, KEEP_LOGITS)],
                tuning->threads * tuning->cluster, otherwise);
}

/* `vectors` is zero for a kernel that keeps none. */
static struct launch launch_of(const char *entry, const struct logit_rows *rows,
                               struct row_tuning tuning, int64_t vectors)
{
    const int threads = block_threads((int)tuning.threads);
    return (struct launch){
        .kernel =
            {
                .entry = entry,
                .exact_math = true,
                .macros =
                    {
                        {"ST_EXP", rows->recipe.exp},
                        {"ST_DIVIDE", rows->recipe.divide},
                        {"ST_ALIGNED", rows->length % VECTOR == 0 && rows->cols % VECTOR == 0},
                        {"ST_THREADS", tuning.threads},
                        {"ST_CLUSTER", tuning.cluster},
                        {"ST_VECTORS", vectors},
                        {"ST_KEEPS_WEIGHTS", tuning.keep == KEEP_WEIGHTS},
                    },
            },
        .blocks = ceil_div(rows->rows, threads / tuning.threads) * tuning.cluster,
        .threads = threads,
        .cluster = (int)tuning.cluster,
    };
}

struct launch held_rows_launch(const char *entry, const struct logit_rows *rows,
                               const struct row_tuning *tuning)
{
    return launch_of(entry, rows, *tuning, held_vectors(rows->length, tuning));
}

struct launch reread_rows_launch(const char *entry, const struct logit_rows *rows,
                                 const struct row_tuning *tuning)
{
    return launch_of(entry, rows, (struct row_tuning){.threads = tuning->threads, .cluster = 1}, 0);
}
