#include "results/runs.h"

#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "core/system.h"
#include "measure/fields.h"
#include "results/files.h"
#include "results/import.h"
#include "results/journal.h"
#include "results/manifest.h"

static bool is_folder(const char *path)
{
    struct stat found;
    return stat(path, &found) == 0 && S_ISDIR(found.st_mode);
}

const char *folder_of_input(struct pool *pool, const char *path)
{
    const char *name = basename(pool_copy(pool, path));
    const bool is_of_run = strcmp(name, RESULTS_FILE) == 0 || strcmp(name, JOURNAL_FILE) == 0;
    return is_of_run ? dirname(pool_copy(pool, path)) : path;
}

/* NULL if there is no such file. */
static const char *find_file(struct pool *pool, const char *folder, const char *name)
{
    const char *path = join_path(pool, folder, name);
    return path_exists(path) ? path : NULL;
}

static const char *label_of(struct pool *pool, const char *path)
{
    const char *name = basename(pool_copy(pool, path));
    if (strcmp(name, ".") != 0 && strcmp(name, "..") != 0)
        return name;
    char *resolved = realpath(path, NULL);
    if (resolved)
        name = basename(pool_copy(pool, resolved));
    free(resolved);
    return name;
}

static bool load_journal(const char *path, struct stored_run *run, struct results *results,
                         struct error *error)
{
    size_t whole_bytes;
    struct stat found;
    if (!journal_read(path, results, &whole_bytes, error))
        return false;
    run->torn = stat(path, &found) == 0 && (size_t)found.st_size > whole_bytes;
    return true;
}

/* Reads the journal's rows in after the run's own, to take each one's kernels from its namesake. */
static bool borrow_kernels(const char *journal, const struct stored_run *run,
                           struct results *results, struct error *error)
{
    const size_t end_row = results->count;
    if (!journal_read_kernels(journal, results, error))
        return false;
    const struct group both = {results->rows + run->first_row, results->count - run->first_row};
    const struct groups namesakes = GROUP_BY(&results->pool, both, ROW(name));
    for (size_t i = 0; i < namesakes.count; ++i) {
        const struct group rows = namesakes.each[i];
        rows.rows[0]->kernels = rows.rows[rows.count - 1]->kernels;
        rows.rows[0]->kernel_count = rows.rows[rows.count - 1]->kernel_count;
    }
    results->count = end_row;
    return true;
}

static bool load_rows(const char *folder, struct stored_run *run, struct results *results,
                      struct error *error)
{
    const char *journal = find_file(&results->pool, folder, JOURNAL_FILE), *file = run->path;
    if (is_folder(file)) {
        const char *sheet = find_file(&results->pool, folder, RESULTS_FILE);
        file = sheet ? sheet : journal;
    }
    if (!file)
        return fail(error, BAD_INPUT,
                    "%s holds no run: it has no " RESULTS_FILE " and no " JOURNAL_FILE, folder);
    if (ends_with_word(file, ".jsonl"))
        return load_journal(file, run, results, error);
    return read_results_csv(file, results, error) &&
           (!results->wants_kernels || !journal || borrow_kernels(journal, run, results, error));
}

bool load_results(const char *path, struct results *results, struct error *error)
{
    struct pool *pool = &results->pool;
    const char *folder = is_folder(path) ? path : folder_of_input(pool, path);
    results->runs = must_have(grow_array(results->runs, results->run_count, sizeof *results->runs));
    struct stored_run *run = &results->runs[results->run_count++];
    *run = (struct stored_run){
        .path = pool_copy(pool, path),
        .label = label_of(pool, folder),
        .first_row = results->count,
        .end_row = results->count,
    };

    const char *manifest = find_file(pool, folder, MANIFEST_FILE);
    if (manifest)
        run->manifest = manifest_read(manifest, error);
    if ((manifest && !run->manifest) || !load_rows(folder, run, results, error))
        return false;
    run->end_row = results->count;
    for (size_t i = run->first_row; i < run->end_row; ++i)
        results->rows[i]->run = results->run_count - 1;
    const size_t expected = manifest_candidates(run->manifest);
    const size_t found = run->end_row - run->first_row;
    run->absent_rows = expected > found ? expected - found : 0;
    return true;
}

const char *run_started(const struct stored_run *run)
{
    return text_at(run->manifest, "started");
}

const char *run_version(const struct stored_run *run, const char *component)
{
    return text_at(json_object_get(run->manifest, "versions"), component);
}
