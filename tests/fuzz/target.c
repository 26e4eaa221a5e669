#include "target.h"

#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <string.h>

#include "../core/folder.h"
#include "core/system.h"

static const struct {
    const char *name;
    target *try_input;
} targets[] = {
    {"config", try_config},           {"csv", try_csv},           {"expression", try_expression},
    {"journal", try_journal},         {"manifest", try_manifest}, {"picks", try_picks},
    {"safetensors", try_safetensors}, {"model", try_model},       {"axolotl", try_config},
};

struct device h100;
static char folder[PATH_MAX];
static void *created_folder;

static void leave_folder(void)
{
    remove_folder(&created_folder);
}

target *target_start(const char *name)
{
    struct error error;
    struct suggestion suggestion = {.typed = name};
    for (size_t i = 0; i < COUNT_OF(targets); ++i) {
        suggest(&suggestion, targets[i].name);
        if (strcmp(name, targets[i].name) != 0)
            continue;
        expect(device_describe("h100", &h100, &error), "%s", error.message);
        expect(enter_new_folder(&created_folder) == 0 && getcwd(folder, sizeof folder),
               "cannot make a folder: %s", strerror(errno));
        atexit(leave_folder);
        return targets[i].try_input;
    }
    fail_unknown(&error, "target", &suggestion);
    fprintf(stderr, "%s\n", error.message);
    exit(2);
}

/* The folder holds no links, so the text of a path tells where it leads. */
static bool is_reachable(const char *path)
{
    const size_t length = strlen(folder);
    errno = ENOENT;
    return !strstr(path, "..") &&
           (*path != '/' || (strncmp(path, folder, length) == 0 && path[length] == '/'));
}

/* The linker puts these in front of the two calls by which a path in an input reaches the disk. */
/* NOLINTBEGIN(bugprone-reserved-identifier) */
__typeof__(realpath) __real_realpath, __wrap_realpath;
__typeof__(read_file) __real_read_file, __wrap_read_file;
char *__wrap___realpath_chk(const char *path, char *resolved, size_t capacity);

char *__wrap_realpath(const char *path, char *resolved)
{
    return is_reachable(path) ? __real_realpath(path, resolved) : NULL;
}

char *__wrap___realpath_chk(const char *path, char *resolved, size_t capacity)
{
    (void)capacity;
    return __wrap_realpath(path, resolved);
}

char *__wrap_read_file(const char *path, size_t limit, size_t *bytes, struct error *error)
{
    if (!*folder || is_reachable(path))
        return __real_read_file(path, limit, bytes, error);
    fail(error, BAD_ENVIRONMENT, "cannot read %s: it is outside the target's folder", path);
    return NULL;
}
/* NOLINTEND(bugprone-reserved-identifier) */

void save_file(const char *name, const void *bytes, size_t size)
{
    /* Some file systems write a file out at once if it is truncated. */
    remove(name);
    FILE *file = fopen(name, "wbe");
    expect(file && fwrite(bytes, 1, size, file) == size && fclose(file) == 0, "cannot write %s: %s",
           name, strerror(errno));
}

void report_broken(const char *file, int line, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, "%s:%d: ", file, line);
    vfprintf(stderr, format, arguments);
    fprintf(stderr, "\nThe files of this input are in %s\n", folder);
    va_end(arguments);
    abort();
}

bool expect_refusal(const struct error *error, const char *subject)
{
    expect(error->status == BAD_INPUT && *error->message && strstr(error->message, subject),
           "wanted a refusal that mentions \"%s\", got %s: %s", subject, status_name(error->status),
           error->message);
    return false;
}

void expect_plan_or_reason(struct plan *plan, const struct error *error)
{
    expect(plan || (error->status != OK && error->status != WRONG && *error->message),
           "planning gave %s: %s", status_name(error->status), error->message);
    plan_destroy(plan);
}
