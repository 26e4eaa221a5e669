#include "core/system.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

double monotonic_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

int processor_count(void)
{
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0)
        return CPU_COUNT(&allowed);
    const long online = sysconf(_SC_NPROCESSORS_ONLN);
    return online > 0 ? (int)online : 1;
}

static bool cannot(const char *verb, const char *path, int reason, struct error *error)
{
    fail(error, BAD_ENVIRONMENT, "cannot %s %s: %s", verb, path, strerror(reason));
    errno = reason;
    return false;
}

static bool make_folder(const char *path, struct error *error)
{
    if (mkdir(path, 0777) == 0)
        return true;
    const int reason = errno == EEXIST ? ENOTDIR : errno;
    struct stat found;
    if (stat(path, &found) == 0 && S_ISDIR(found.st_mode))
        return true;
    return cannot("make the folder", path, reason, error);
}

bool make_folders(const char *path, struct error *error)
{
    char above[PATH_MAX];
    if (snprintf(above, sizeof above, "%s", path) >= (int)sizeof above)
        return cannot("make the folder", path, ENAMETOOLONG, error);
    for (char *slash = above + strspn(above, "/"); (slash = strchr(slash, '/')); ++slash) {
        *slash = '\0';
        if (!make_folder(above, error))
            return false;
        *slash = '/';
    }
    return make_folder(path, error);
}

/* Enough to read a file that states its size at one go, and to find its end. */
static size_t first_capacity(int descriptor, size_t limit)
{
    struct stat found;
    const size_t stated = fstat(descriptor, &found) == 0 ? (size_t)found.st_size : 0;
    return (stated < limit ? stated : limit) + 4096;
}

/* Stops at the end, or once past `limit`. Returns NULL with errno set. */
static char *read_all(int descriptor, size_t limit, size_t *bytes)
{
    char *text = NULL;
    size_t capacity = 0;
    for (*bytes = 0;;) {
        if (*bytes + 1 >= capacity) {
            capacity = capacity ? 2 * capacity : first_capacity(descriptor, limit);
            char *roomier = prefer_huge_pages(realloc(text, capacity), capacity);
            if (!roomier)
                break;
            text = roomier;
        }
        const ssize_t got = read(descriptor, text + *bytes, capacity - *bytes - 1);
        if (got < 0 && errno != EINTR)
            break;
        if (got > 0)
            *bytes += (size_t)got;
        if (got == 0 || *bytes > limit) {
            text[*bytes] = '\0';
            return text;
        }
    }
    free(text);
    return NULL;
}

char *read_file(const char *path, size_t limit, size_t *bytes, struct error *error)
{
    const int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) {
        cannot("read", path, errno, error);
        return NULL;
    }
    size_t length;
    char *text = read_all(descriptor, limit, &length);
    const int reason = errno;
    close(descriptor);
    if (!text) {
        cannot("read", path, reason, error);
        return NULL;
    }
    if (length > limit) {
        free(text);
        fail(error, BAD_INPUT, "%s is larger than the limit of %zu bytes", path, limit);
        errno = EFBIG;
        return NULL;
    }
    if (bytes)
        *bytes = length;
    return text;
}

bool write_all(int descriptor, const void *data, size_t bytes)
{
    for (size_t done = 0; done < bytes;) {
        const ssize_t wrote = write(descriptor, (const char *)data + done, bytes - done);
        if (wrote < 0 && errno != EINTR)
            return false;
        if (wrote > 0)
            done += (size_t)wrote;
    }
    return true;
}

/* Unlike mkstemp, this leaves the permissions to the umask. */
bool replacement_start(struct replacement *replacement, const char *path, struct error *error)
{
    static atomic_uint serial;
    char *temporary = replacement->temporary;
    replacement->path = path;
    do {
        if (snprintf(temporary, PATH_MAX, "%s.%d-%u.tmp", path, getpid(), serial++) >= PATH_MAX)
            return cannot("write", path, ENAMETOOLONG, error);
        replacement->descriptor = open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    } while (replacement->descriptor < 0 && errno == EEXIST);
    return replacement->descriptor >= 0 || cannot("write", path, errno, error);
}

bool replacement_finish(struct replacement *replacement, int reason, struct error *error)
{
    if (!reason && fsync(replacement->descriptor) != 0)
        reason = errno;
    if (close(replacement->descriptor) != 0 && !reason)
        reason = errno;
    if (!reason && rename(replacement->temporary, replacement->path) != 0)
        reason = errno;
    if (!reason)
        return true;
    unlink(replacement->temporary);
    return cannot("write", replacement->path, reason, error);
}

bool replace_file(const char *path, const void *data, size_t bytes, struct error *error)
{
    struct replacement replacement;
    if (!replacement_start(&replacement, path, error))
        return false;
    const bool written = write_all(replacement.descriptor, data, bytes);
    return replacement_finish(&replacement, written ? 0 : errno, error);
}

void *prefer_huge_pages(void *memory, size_t bytes)
{
    enum { HUGE_PAGE_BYTES = 2 << 20 };
    const size_t into_page = (uintptr_t)memory % (size_t)sysconf(_SC_PAGESIZE);
    if (memory && bytes >= HUGE_PAGE_BYTES)
        madvise((char *)memory - into_page, into_page + bytes, MADV_HUGEPAGE);
    return memory;
}

void *grow_array(void *array, size_t count, size_t element_bytes)
{
    /* The capacity is implied: the next power of two. */
    const bool full = (count & (count - 1)) == 0;
    return full ? reallocarray(array, count ? 2 * count : 1, element_bytes) : array;
}
