#include "cli/shipped.h"

#include <libgen.h>
#include <stdlib.h>
#include <string.h>

#include "core/portable.h"
#include "core/text.h"
#include "results/files.h"

const char *shipped_folder(struct pool *pool)
{
    char program[PATH_MAX];
    if (!realpath("/proc/self/exe", program))
        return NULL;
    const char *above = dirname(dirname(program));
    const char *const folders[] = {join_path(pool, above, "share/steptune"), above};
    for (size_t i = 0; i < COUNT_OF(folders); ++i)
        if (path_exists(join_path(pool, folders[i], "configs/quickstart.yaml")))
            return pool_copy(pool, folders[i]);
    return NULL;
}

const char *shipped_path(struct pool *pool, const char *path)
{
    if (!starts_with_word(path, "configs/") && !starts_with_word(path, "examples/"))
        return NULL;
    if (path_exists(pool_format(pool, "%.*s", (int)strcspn(path, "/"), path)))
        return NULL;
    const char *folder = shipped_folder(pool);
    return folder ? join_path(pool, folder, path) : NULL;
}
