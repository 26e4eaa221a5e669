#include "cli/inputs.h"

#include <glob.h>
#include <libgen.h>
#include <string.h>
#include <sys/stat.h>

#include "core/system.h"
#include "core/text.h"
#include "results/files.h"

/* For a path that is one level above a run's folder, or its run.json. */
static bool point_to_folder(const char *path, struct pool *pool, struct error *error)
{
    glob_t found;
    if (strcmp(basename(pool_copy(pool, path)), MANIFEST_FILE) == 0 && path_exists(path))
        return fail(error, BAD_INPUT, "%s has no rows; name its folder", path);
    if (path_exists(join_path(pool, path, MANIFEST_FILE)) ||
        glob(join_path(pool, path, "*/" MANIFEST_FILE), 0, NULL, &found) != 0)
        return false;
    text_append(error->message, sizeof error->message, "; name a run within it, such as %s",
                dirname(found.gl_pathv[found.gl_pathc - 1]));
    globfree(&found);
    return false;
}

bool load_input(const char *path, struct results *results, struct error *error)
{
    if (!load_results(path, results, error))
        return point_to_folder(path, &results->pool, error);
    const struct stored_run *run = &results->runs[results->run_count - 1];
    if (run->absent_rows > 0)
        fprintf(stderr, "warning: %s is unfinished or cut off: it lacks %zu row%s\n", path,
                run->absent_rows, plural(run->absent_rows));
    else if (run->torn)
        fprintf(stderr, "warning: %s is cut off in its last line\n", path);
    return true;
}

const char *output_file(const struct arguments *arguments)
{
    return arguments->output && strcmp(arguments->output, "-") != 0 ? arguments->output : NULL;
}

static bool check_output(const struct arguments *arguments, const char *output, struct pool *pool,
                         struct error *error)
{
    for (int i = 0; i < arguments->word_count; ++i) {
        const char *folder = folder_of_input(pool, arguments->words[i]);
        bool is_input = same_file(arguments->words[i], output);
        for (const char *const *name = run_files; *name; ++name)
            is_input |= same_file(join_path(pool, folder, *name), output);
        if (is_input)
            return fail(error, BAD_INPUT, "-o %s would overwrite the results that are being read",
                        arguments->output);
    }
    return true;
}

bool prepare_output(const struct arguments *arguments, struct pool *pool, struct error *error)
{
    const char *path = output_file(arguments);
    if (!path)
        return true;
    struct stat found;
    const bool exists = stat(path, &found) == 0;
    if (ends_with_word(path, "/") || (exists && S_ISDIR(found.st_mode)))
        return fail(error, BAD_INPUT, "-o %s is a folder; name a file", path);
    return (!exists || check_output(arguments, path, pool, error)) &&
           make_folders(dirname(pool_copy(pool, path)), error);
}
