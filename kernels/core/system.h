/* Small services of the operating system: files, the clock, processors and growing arrays.
 * What can fail does so with BAD_ENVIRONMENT, the path and the system's reason, and keeps errno. */
#pragma once

#include <linux/limits.h>
#include <stddef.h>

#include "core/error.h"

double monotonic_seconds(void);

/* How many processors this process may run on. */
int processor_count(void);

/* Makes the folder and any missing ones above it. */
bool make_folders(const char *path, struct error *error);

/* Returns the contents, to be freed, with a NUL after them; `bytes` may be NULL. Pipes and files
 * that state no size work too. More than `limit` bytes is BAD_INPUT. */
char *read_file(const char *path, size_t limit, size_t *bytes, struct error *error);

/* Writes beside `path` and renames, so that the file is always either the old one or the new. */
bool replace_file(const char *path, const void *data, size_t bytes, struct error *error);

/* The same in steps. Write to the descriptor, and then finish, with the errno of a write that
 * failed or else 0. */
struct replacement {
    const char *path;
    char temporary[PATH_MAX];
    int descriptor;
};
bool replacement_start(struct replacement *replacement, const char *path, struct error *error);
bool replacement_finish(struct replacement *replacement, int reason, struct error *error);

/* Carries on after short writes and signals. On failure errno says why. */
bool write_all(int descriptor, const void *data, size_t bytes);

/* Spares a large block that is about to be filled most of its page faults. Returns `memory`, which
 * may be NULL. */
void *prefer_huge_pages(void *memory, size_t bytes);

/* Makes room for element number `count` of an array that starts as NULL and grows only by this
 * call. Returns the array, which may have moved, or NULL with the old one intact. */
void *grow_array(void *array, size_t count, size_t element_bytes);
