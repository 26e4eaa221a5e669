#include "results/files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio_ext.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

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

/* `reason` is the errno of what failed, or 0. */
static bool conclude(struct draft *draft, int reason, struct error *error)
{
    if (!draft->writes_through)
        return replacement_finish(&draft->file, reason, error);
    errno = reason;
    return !reason || fail_with_errno("write", draft->file.path, error);
}

bool draft_open(struct draft *draft, const char *path, struct error *error)
{
    struct stat found;
    draft->writes_through = lstat(path, &found) == 0 && !S_ISREG(found.st_mode);
    draft->file.path = path;
    if (draft->writes_through)
        draft->stream = fopen(path, "we");
    else if (replacement_start(&draft->file, path, error))
        draft->stream = fdopen(fcntl(draft->file.descriptor, F_DUPFD_CLOEXEC, 0), "w");
    else
        return false;
    if (!draft->stream)
        return conclude(draft, errno, error);
    setvbuf(draft->stream, draft->buffer, _IOFBF, sizeof draft->buffer);
    __fsetlocking(draft->stream, FSETLOCKING_BYCALLER);
    return true;
}

bool draft_publish(struct draft *draft, struct error *error)
{
    const int earlier = !ferror(draft->stream) ? 0 : errno ? errno : EIO;
    return conclude(draft, fclose(draft->stream) != 0 ? errno : earlier, error);
}

bool publish_text(const char *path, const char *text, size_t bytes, struct error *error)
{
    struct draft draft;
    if (!draft_open(&draft, path, error))
        return false;
    fwrite(text, 1, bytes, draft.stream);
    return draft_publish(&draft, error);
}

bool publish_file(const char *path, void (*write)(const struct results *results, FILE *stream),
                  const struct results *results, struct error *error)
{
    struct draft draft;
    if (!draft_open(&draft, path, error))
        return false;
    write(results, draft.stream);
    return draft_publish(&draft, error);
}
