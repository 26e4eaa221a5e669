#include "results/folder.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "core/system.h"
#include "measure/fields.h"
#include "results/clearing.h"
#include "results/export.h"
#include "results/files.h"
#include "results/group.h"
#include "results/journal.h"
#include "results/manifest.h"
#include "results/record.h"
#include "results/standings.h"

static const char *inside(struct folder *folder, const char *name)
{
    return join_path(&folder->results.pool, folder->path, name);
}

static bool make_dated(struct folder *folder, struct error *error)
{
    char stem[64], date[32];
    snprintf(stem, sizeof stem, "%s", sweep_name(folder->sweep));
    for (char *at = stem; *at; ++at)
        if (!isalnum((unsigned char)*at) && *at != '_')
            *at = '-';
    struct tm now;
    strftime(date, sizeof date, "%Y-%m-%d-%H%M%S", localtime_r(&(time_t){time(NULL)}, &now));

    if (!make_folders("results", error))
        return false;
    struct pool *pool = &folder->results.pool;
    folder->path = pool_format(pool, "results/%s-%s", date, stem);
    for (int attempt = 2; mkdir(folder->path, 0777) != 0; ++attempt) {
        if (errno != EEXIST)
            return fail_with_errno("make the folder", folder->path, error);
        folder->path = pool_format(pool, "results/%s-%s-%d", date, stem, attempt);
    }
    return true;
}

static bool refuse_overwriting(const struct folder *folder, struct error *error)
{
    return fail(error, BAD_INPUT,
                "%s already holds a run; %sreplace it (--force), or choose another folder",
                folder->path, folder->sweep ? "go on with it (--resume), " : "");
}

static bool lock_journal(struct folder *folder, struct error *error)
{
    const char *path = inside(folder, JOURNAL_FILE);
    folder->journal = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
    if (folder->journal < 0)
        return fail_with_errno("write", path, error);
    /* Any other failure means a file system without locks, which must not keep a run out. */
    if (flock(folder->journal, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        return fail(error, BAD_INPUT, "another steptune is running in %s", folder->path);
    return true;
}

static void add_searched(struct folder *folder, struct row *row)
{
    folder->searched =
        must_have(grow_array(folder->searched, folder->searched_count, sizeof(struct row *)));
    folder->searched[folder->searched_count++] = row;
}

/* The length of a name's case and recipe. */
static size_t before_variant(const char *name)
{
    const char *variant = strstr(name, " variant=");
    return variant ? (size_t)(variant - name) : strlen(name);
}

/* Gives each earlier row to its candidate. */
static bool match_rows(struct folder *folder, struct error *error)
{
    const struct results *results = &folder->results;
    json_t *unmatched = must_have(json_object()); /* from a row's id to its number */
    json_t *recipes = must_have(json_object());   /* the set of those that the sweep searches */
    bool ok = true;
    for (size_t i = 0; ok && i < results->count; ++i) {
        if (json_object_get(unmatched, results->rows[i]->id))
            ok = fail(error, BAD_INPUT, JOURNAL_FILE " has two rows for \"%s\"; delete one",
                      results->rows[i]->name);
        json_object_set_new(unmatched, results->rows[i]->id, json_integer((json_int_t)i));
    }
    for (size_t i = 0; ok && i < folder->size; ++i) {
        const struct candidate candidate = sweep_candidate(folder->sweep, i);
        char name[NAME_CAPACITY], id[ID_CAPACITY];
        candidate_name(&candidate, name);
        candidate_id(name, id);
        const json_t *number = json_object_get(unmatched, id);
        folder->row_of[i] = number ? results->rows[json_integer_value(number)] : NULL;
        json_object_del(unmatched, id);
        if (is_search(folder->manifest))
            json_object_setn_nocheck(recipes, name, before_variant(name), json_true());
    }
    for (size_t i = 0; ok && i < results->count; ++i) {
        struct row *row = results->rows[i];
        if (!json_object_get(unmatched, row->id))
            continue;
        if (json_object_getn(recipes, row->name, before_variant(row->name)))
            add_searched(folder, row);
        else
            ok = fail(error, BAD_INPUT,
                      "it has a row that this sweep lacks (%s); a resumed sweep may only add "
                      "candidates",
                      row->name);
    }
    json_decref(recipes);
    json_decref(unmatched);
    return ok;
}

static bool is_empty(struct folder *folder)
{
    struct stat trials;
    return folder->results.count == 0 &&
           (stat(inside(folder, TRIALS_FILE), &trials) != 0 || trials.st_size == 0);
}

/* A run that has no rows or trials yet is simply started again, whatever it was. */
static bool resume(struct folder *folder, size_t *whole_bytes, struct error *error)
{
    if (!journal_read(inside(folder, JOURNAL_FILE), &folder->results, whole_bytes, error))
        return false;
    const char *path = inside(folder, MANIFEST_FILE);
    if (is_empty(folder) && !path_exists(path))
        return true;
    json_t *earlier = manifest_read(path, error);
    const bool ok =
        earlier && (is_empty(folder) || (manifest_continue(folder->manifest, earlier, error) &&
                                         match_rows(folder, error)));
    json_decref(earlier);
    return ok;
}

/* So that the names of the files survive a power cut, as their contents do. */
static void sync_names(const char *path)
{
    const int descriptor = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (descriptor >= 0) {
        fsync(descriptor);
        close(descriptor);
    }
}

static bool check_path(struct folder *folder, enum earlier_run earlier, struct error *error)
{
    struct stat found;
    if (stat(folder->path, &found) == 0 ? !S_ISDIR(found.st_mode) : errno == ENOTDIR)
        return fail(error, BAD_INPUT, "%s is not a folder", folder->path);

    const bool has_tables =
        path_exists(inside(folder, RESULTS_FILE)) || path_exists(inside(folder, COMPARISON_FILE));
    if (earlier == EARLIER_REFUSE && (has_tables || path_exists(inside(folder, MANIFEST_FILE))))
        return refuse_overwriting(folder, error);
    if (earlier == EARLIER_RESUME && has_tables && !path_exists(inside(folder, JOURNAL_FILE)))
        return fail(error, BAD_INPUT, "cannot resume %s: it has results, but no " JOURNAL_FILE,
                    folder->path);
    return true;
}

static void update_manifest(struct folder *folder, double seconds)
{
    manifest_update(folder->manifest, folder->size + folder->searched_count, folder->results.count,
                    seconds);
}

/* In this order, a kill between any two steps leaves a folder that --resume reads rightly. */
static bool prepare(struct folder *folder, enum earlier_run earlier, struct error *error)
{
    if (!check_path(folder, earlier, error) || !make_folders(folder->path, error) ||
        !lock_journal(folder, error))
        return false;

    size_t kept_bytes = 0;
    if (earlier == EARLIER_REFUSE && lseek(folder->journal, 0, SEEK_END) > 0)
        return refuse_overwriting(folder, error);
    if (earlier == EARLIER_RESUME && !resume(folder, &kept_bytes, error))
        return fail_within(error, "cannot resume %s", folder->path);

    if (!remove_tables(folder->path, error))
        return false;
    if (ftruncate(folder->journal, (off_t)kept_bytes) != 0 || fdatasync(folder->journal) != 0)
        return fail_with_errno("write", inside(folder, JOURNAL_FILE), error);
    if (earlier == EARLIER_REPLACE && !remove_dumps(folder->path, error))
        return false;
    if (earlier != EARLIER_RESUME && !remove_trials(folder->path, error))
        return false;

    update_manifest(folder, 0);
    if (!manifest_write(folder->manifest, inside(folder, MANIFEST_FILE), error))
        return false;
    sync_names(folder->path);
    return true;
}

static struct folder *open_sized(const char *path, enum earlier_run earlier,
                                 const struct sweep *sweep, size_t size, json_t *manifest,
                                 struct error *error)
{
    struct folder *folder = must_have(malloc(sizeof *folder));
    *folder = (struct folder){
        .path = path,
        .sweep = sweep,
        .size = size,
        .manifest = json_incref(manifest),
        .journal = -1,
        .unrecorded_since = monotonic_seconds(),
    };
    folder->row_of = pool_allocate(&folder->results.pool, size, sizeof(struct row *));
    if ((path || make_dated(folder, error)) && prepare(folder, earlier, error))
        return folder;
    folder_close(folder);
    return NULL;
}

struct folder *folder_open(const char *path, enum earlier_run earlier, const struct sweep *sweep,
                           json_t *manifest, struct error *error)
{
    return open_sized(path, earlier, sweep, sweep_size(sweep), manifest, error);
}

struct folder *folder_open_for_merging(const char *path, enum earlier_run earlier, size_t size,
                                       json_t *manifest, struct error *error)
{
    return open_sized(path, earlier, NULL, size, manifest, error);
}

void folder_close(struct folder *folder)
{
    if (!folder)
        return;
    if (folder->journal >= 0)
        close(folder->journal);
    json_decref(folder->manifest);
    results_free(&folder->results);
    free(folder->searched);
    free(folder);
}

const char *folder_make_dump(struct folder *folder, struct error *error)
{
    const char *path = inside(folder, DUMP_FOLDER);
    return make_folders(path, error) ? path : NULL;
}

static struct row *add_row(struct folder *folder, const struct candidate *candidate,
                           const struct environment *where, const struct outcome *outcome,
                           struct error *error)
{
    struct results *results = &folder->results;
    json_t *record = record_create(candidate, &where->device, outcome);
    json_object_set_new(record, "card", text_to_json(where->card));

    /* Reading it first keeps a row that could not be read back out of the file. */
    bool ok = record_add_row(record, results, error);
    if (ok && !journal_append(folder->journal, record)) {
        ok = fail(error, BAD_ENVIRONMENT, "cannot write %s/" JOURNAL_FILE ": %s", folder->path,
                  strerror(errno));
        --results->count;
    }
    json_decref(record);
    return ok ? results->rows[results->count - 1] : NULL;
}

bool folder_add(struct folder *folder, size_t index, const struct environment *where,
                const struct outcome *outcome, struct error *error)
{
    const struct candidate candidate = sweep_candidate(folder->sweep, index);
    folder->row_of[index] = add_row(folder, &candidate, where, outcome, error);
    return folder->row_of[index] != NULL;
}

bool folder_add_searched(struct folder *folder, const struct candidate *candidate,
                         const struct environment *where, const struct outcome *outcome,
                         struct error *error)
{
    char name[NAME_CAPACITY], id[ID_CAPACITY];
    candidate_name(candidate, name);
    candidate_id(name, id);
    for (size_t i = 0; i < folder->searched_count; ++i)
        if (strcmp(folder->searched[i]->id, id) == 0)
            return true;
    struct row *row = add_row(folder, candidate, where, outcome, error);
    if (row)
        add_searched(folder, row);
    return row != NULL;
}

void folder_adopt(struct folder *folder, const struct row *row, size_t index)
{
    struct row *copy = results_add(&folder->results, row);
    if (index == SEARCHED)
        add_searched(folder, copy);
    else
        folder->row_of[index] = copy;
}

static void order_rows(struct folder *folder)
{
    struct results *results = &folder->results;
    size_t placed = 0;
    for (size_t i = 0; i < folder->size; ++i)
        if (folder->row_of[i])
            results->rows[placed++] = folder->row_of[i];
    if (folder->searched_count == 0)
        return;

    memcpy(results->rows + placed, folder->searched, folder->searched_count * sizeof(struct row *));
    const struct groups recipes = GROUP_BY(&results->pool, all_rows(results), RECIPE_FIELDS);
    placed = 0;
    for (size_t i = 0; i < recipes.count; ++i)
        for (size_t j = 0; j < recipes.each[i].count; ++j)
            results->rows[placed++] = recipes.each[i].rows[j];
}

bool folder_publish(struct folder *folder, struct error *error)
{
    struct results *results = &folder->results;
    order_rows(folder);
    fill_speedups(results);

    const double now = monotonic_seconds();
    update_manifest(folder, now - folder->unrecorded_since);
    folder->unrecorded_since = now;
    return publish_file(inside(folder, RESULTS_FILE), write_results_csv, results, error) &&
           publish_file(inside(folder, COMPARISON_FILE), write_comparison_csv, results, error) &&
           manifest_write(folder->manifest, inside(folder, MANIFEST_FILE), error);
}
