#include "results/pieces.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/system.h"
#include "results/files.h"
#include "results/journal.h"
#include "results/manifest.h"

static bool count_absent(struct piece *piece, struct error *error)
{
    json_t *seen = must_have(json_object());
    piece->absent_rows = json_object_size(piece->shard.places);
    bool ok = true;
    for (size_t i = 0; ok && i < piece->results.count; ++i) {
        const struct row *row = piece->results.rows[i];
        if (json_object_get(seen, row->id))
            ok = fail(error, BAD_INPUT, JOURNAL_FILE " has two rows for \"%s\"; delete one",
                      row->name);
        else if (json_object_get(piece->shard.places, row->id))
            --piece->absent_rows;
        else if (!is_search(piece->manifest))
            ok = fail(error, BAD_INPUT, JOURNAL_FILE " has a row that is not this shard's: %s",
                      row->name);
        json_object_set(seen, row->id, json_true());
    }
    json_decref(seen);
    return ok;
}

static bool pass_over(json_t *record, void *context, struct error *error)
{
    (void)record, (void)context, (void)error;
    return true;
}

bool piece_read(struct piece *piece, const char *folder, struct error *error)
{
    struct pool *pool = &piece->results.pool;
    const char *manifest = join_path(pool, folder, MANIFEST_FILE);
    const char *trials = join_path(pool, folder, TRIALS_FILE);
    piece->path = folder;
    if (!path_exists(folder))
        return fail(error, BAD_INPUT, "%s does not exist", folder);
    if (!path_exists(manifest))
        return fail(error, BAD_INPUT, "%s is not the folder of a run: there is no %s", folder,
                    manifest);
    if (!(piece->manifest = manifest_read(manifest, error)))
        return false;
    if (!shard_of_manifest(piece->manifest, &piece->shard, error))
        return fail_within(error, "%s", folder);
    if (!is_shard(&piece->shard))
        return fail(error, BAD_INPUT,
                    "%s was not run with --shard; \"report A B -o both.csv\" joins any runs",
                    folder);
    return journal_read(join_path(pool, folder, JOURNAL_FILE), &piece->results,
                        &piece->journal_bytes, error) &&
           (count_absent(piece, error) || fail_within(error, "%s", folder)) &&
           (!path_exists(trials) ||
            journal_visit(trials, pass_over, NULL, &piece->trials_bytes, error));
}

void piece_free(struct piece *piece)
{
    json_decref(piece->manifest);
    results_free(&piece->results);
}

/* Adds the first bytes of one file to the end of another, which need not exist. */
static bool append_bytes(const char *from, size_t bytes, const char *to, struct error *error)
{
    const int source = open(from, O_RDONLY | O_CLOEXEC);
    if (source < 0)
        return fail_with_errno("read", from, error);
    const int target = open(to, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
    bool ok = target >= 0 || fail_with_errno("write", to, error);
    while (ok && bytes > 0) {
        char block[1 << 16];
        errno = ENODATA;
        const ssize_t count = read(source, block, bytes < sizeof block ? bytes : sizeof block);
        ok = (count > 0 || fail_with_errno("read", from, error)) &&
             (write_all(target, block, (size_t)count) || fail_with_errno("write", to, error));
        bytes -= ok ? (size_t)count : 0;
    }
    ok = ok && (fdatasync(target) == 0 || fail_with_errno("write", to, error));
    if (target >= 0)
        close(target);
    close(source);
    return ok;
}

/* Dumps are large and never changed in place, so a link will do where the file system has them. Of
 * two spaces for a study that two shards searched, the longer stays. */
static bool carry_file(const char *from, const char *to, struct pool *pool, struct error *error)
{
    struct stat source, target;
    if (stat(from, &source) != 0)
        return fail_with_errno("read", from, error);
    if (!S_ISREG(source.st_mode) || (stat(to, &target) == 0 && target.st_size >= source.st_size))
        return true;
    const char *temporary = pool_format(pool, "%s.tmp", to);
    unlink(temporary);
    const bool ok = (linkat(AT_FDCWD, from, AT_FDCWD, temporary, AT_SYMLINK_FOLLOW) == 0 ||
                     append_bytes(from, (size_t)source.st_size, temporary, error)) &&
                    (rename(temporary, to) == 0 || fail_with_errno("write", to, error));
    unlink(temporary);
    return ok;
}

static bool carry_folder(const struct piece *piece, const char *name, const char *extension,
                         struct folder *folder, struct error *error)
{
    struct pool *pool = &folder->results.pool;
    const char *from = join_path(pool, piece->path, name),
               *to = join_path(pool, folder->path, name);
    DIR *listing = opendir(from);
    if (!listing)
        return errno == ENOENT || fail_with_errno("list", from, error);
    bool ok = make_folders(to, error);
    for (const struct dirent *entry; ok && (entry = readdir(listing));)
        if (ends_with_word(entry->d_name, extension))
            ok = carry_file(join_path(pool, from, entry->d_name),
                            join_path(pool, to, entry->d_name), pool, error);
    closedir(listing);
    return ok;
}

static bool carry_lines(const struct piece *piece, const char *name, size_t bytes,
                        struct folder *folder, struct error *error)
{
    struct pool *pool = &folder->results.pool;
    return bytes == 0 || append_bytes(join_path(pool, piece->path, name), bytes,
                                      join_path(pool, folder->path, name), error);
}

/* The rows go last, so that a merge which is killed leaves none without its dump or its trials. */
static bool carry_piece(const struct piece *piece, struct folder *folder, struct error *error)
{
    if (!carry_folder(piece, DUMP_FOLDER, ".safetensors", folder, error) ||
        !carry_folder(piece, SPACES_FOLDER, ".csv", folder, error) ||
        !carry_lines(piece, TRIALS_FILE, piece->trials_bytes, folder, error) ||
        !carry_lines(piece, JOURNAL_FILE, piece->journal_bytes, folder, error))
        return false;
    for (size_t i = 0; i < piece->results.count; ++i) {
        const struct row *row = piece->results.rows[i];
        const json_t *place = json_object_get(piece->shard.places, row->id);
        folder_adopt(folder, row, place ? (size_t)json_integer_value(place) : SEARCHED);
    }
    return true;
}

static bool check_places(const struct piece *pieces, size_t count, struct error *error)
{
    bool *is_taken = must_have(calloc((size_t)pieces->shard.sweep_candidates, sizeof(bool)));
    bool ok = true;
    for (const struct piece *piece = pieces; ok && piece < pieces + count; ++piece) {
        const char *id;
        json_t *place;
        json_object_foreach(piece->shard.places, id, place)
        {
            if (is_taken[json_integer_value(place)])
                ok = fail(error, BAD_INPUT,
                          "%s: its " MANIFEST_FILE " gives %s the place of another candidate",
                          piece->path, id);
            is_taken[json_integer_value(place)] = true;
        }
    }
    free(is_taken);
    return ok;
}

struct folder *pieces_join(const struct piece *pieces, size_t count, const char *path,
                           enum earlier_run earlier, json_t *command, struct error *error)
{
    if (!check_places(pieces, count, error))
        return NULL;
    json_t *manifest = manifest_start_merged(pieces->manifest, command);
    for (size_t i = 0; i < count; ++i)
        manifest_add_merged(manifest, pieces[i].manifest);
    struct folder *folder = folder_open_for_merging(
        path, earlier, (size_t)pieces->shard.sweep_candidates, manifest, error);
    json_decref(manifest);

    bool ok = folder != NULL;
    for (size_t i = 0; ok && i < count; ++i)
        ok = carry_piece(&pieces[i], folder, error);
    if (ok && folder_publish(folder, error))
        return folder;
    folder_close(folder);
    return NULL;
}
