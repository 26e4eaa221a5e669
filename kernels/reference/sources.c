#include "reference/sources.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "cuda/sources.h"
#include "reference/grid.h"

static size_t folder_length(const char *name)
{
    const char *slash = strrchr(name, '/');
    return slash ? (size_t)(slash - name) : 0;
}

static bool are_neighbours(const char *name, const char *other)
{
    const size_t length = folder_length(name);
    return folder_length(other) == length && strncmp(name, other, length) == 0;
}

static bool is_nearby(const char *name, const struct kernel *const *launched, size_t count)
{
    for (size_t i = 0; i < count; ++i)
        if (are_neighbours(name, launched[i]->source))
            return true;
    return are_neighbours(name, PRIMITIVES_SOURCE);
}

/* OP_PASS and OP_FORMULA end with the file's name, in the file itself or in a header of its. */
static bool holds_passes(const char *name)
{
    if (strcmp(name, PRIMITIVES_SOURCE) == 0)
        return true;
    char argument[PATH_MAX];
    snprintf(argument, sizeof argument, "\"%s\")", name);
    for (const struct embedded_file *other = device_sources; other->name; ++other)
        if (are_neighbours(name, other->name) && strstr(other->text, argument))
            return true;
    return false;
}

bool has_pass_source(const struct pass_sources *sources, const char *name)
{
    for (int i = 0; i < sources->count; ++i)
        if (strcmp(sources->kernels[i].source, name) == 0)
            return true;
    return false;
}

void add_pass_sources(struct pass_sources *sources, const struct kernel *const *launched,
                      size_t count)
{
    for (const struct embedded_file *file = device_sources; file->name; ++file)
        if (sources->count < MAX_PASS_SOURCES && !has_pass_source(sources, file->name) &&
            is_nearby(file->name, launched, count) && holds_passes(file->name))
            sources->kernels[sources->count++] = pass_kernel(file->name, "");
}
