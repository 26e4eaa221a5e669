#include "results/clearing.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <string.h>
#include <unistd.h>

#include "results/files.h"

/* Removes the files in `path` that match a pattern of the list, which ends with NULL. */
static bool remove_matching(const char *path, const char *const *patterns, struct error *error)
{
    DIR *listing = opendir(path);
    if (!listing)
        return errno == ENOENT || errno == ENOTDIR || fail_with_errno("list", path, error);
    bool ok = true;
    for (const struct dirent *entry; ok && (entry = readdir(listing));)
        for (const char *const *pattern = patterns; ok && *pattern; ++pattern)
            if (fnmatch(*pattern, entry->d_name, 0) == 0 &&
                unlinkat(dirfd(listing), entry->d_name, 0) != 0)
                ok = fail(error, BAD_ENVIRONMENT, "cannot remove %s/%s: %s", path, entry->d_name,
                          strerror(errno));
    closedir(listing);
    return ok;
}

/* What a kill leaves of a file that was about to be renamed. */
#define UNFINISHED ".[0-9]*-[0-9]*.tmp"
#define HEX4 "[0-9a-f][0-9a-f][0-9a-f][0-9a-f]"
#define ANY_ID HEX4 HEX4 HEX4

bool remove_tables(const char *folder, struct error *error)
{
    static const char *const patterns[] = {RESULTS_FILE,
                                           COMPARISON_FILE,
                                           RESULTS_FILE UNFINISHED,
                                           COMPARISON_FILE UNFINISHED,
                                           MANIFEST_FILE UNFINISHED,
                                           NULL};
    return remove_matching(folder, patterns, error);
}

static bool remove_inner(const char *folder, const char *name, const char *pattern,
                         struct error *error)
{
    struct pool pool = {0};
    const char *const patterns[] = {pattern, pool_format(&pool, "%s*.tmp", pattern), NULL};
    const char *path = join_path(&pool, folder, name);
    const bool ok = remove_matching(path, patterns, error);
    if (ok)
        rmdir(path); /* It stays if it holds files of the user's. */
    pool_free(&pool);
    return ok;
}

bool remove_trials(const char *folder, struct error *error)
{
    return remove_matching(folder, (const char *const[]){TRIALS_FILE, NULL}, error) &&
           remove_inner(folder, SPACES_FOLDER, "*-" ANY_ID ".csv", error);
}

bool remove_dumps(const char *folder, struct error *error)
{
    return remove_inner(folder, DUMP_FOLDER, ANY_ID ".safetensors", error);
}
