#include "results/files.h"

#include <errno.h>
#include <stdio_ext.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/system.h"
#include "core/text.h"

const char *const run_files[] = {MANIFEST_FILE,   JOURNAL_FILE, RESULTS_FILE,
                                 COMPARISON_FILE, TRIALS_FILE,  NULL};

const char *join_path(struct pool *pool, const char *folder, const char *name)
{
    return pool_format(pool, "%s%s%s", folder, ends_with_word(folder, "/") ? "" : "/", name);
}

bool path_exists(const char *path)
{
    return access(path, F_OK) == 0;
}

bool same_file(const char *a, const char *b)
{
    struct stat first, second;
    return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

bool fail_with_errno(const char *verb, const char *path, struct error *error)
{
    return fail(error, BAD_ENVIRONMENT, "cannot %s %s: %s", verb, path, strerror(errno));
}

bool publish_text(const char *path, const char *text, size_t bytes, struct error *error)
{
    struct stat found;
    if (lstat(path, &found) != 0 || S_ISREG(found.st_mode))
        return replace_file(path, text, bytes, error);
    FILE *stream = fopen(path, "we");
    if (!stream)
        return fail_with_errno("write", path, error);
    const bool written = fwrite(text, 1, bytes, stream) == bytes;
    return (fclose(stream) == 0 && written) || fail_with_errno("write", path, error);
}

void draft_open(struct draft *draft)
{
    *draft = (struct draft){0};
    draft->stream = must_have(open_memstream(&draft->text, &draft->bytes));
    __fsetlocking(draft->stream, FSETLOCKING_BYCALLER);
}

bool draft_publish(struct draft *draft, const char *path, struct error *error)
{
    const bool written = !ferror(draft->stream);
    const bool ok = fclose(draft->stream) == 0 && written
                        ? publish_text(path, draft->text, draft->bytes, error)
                        : fail_with_errno("write", path, error);
    free(draft->text);
    return ok;
}

bool publish_file(const char *path, void (*write)(const struct results *results, FILE *stream),
                  const struct results *results, struct error *error)
{
    struct draft draft;
    draft_open(&draft);
    write(results, draft.stream);
    return draft_publish(&draft, path, error);
}
