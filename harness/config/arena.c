#include "config/arena.h"

#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

#include "core/system.h"

enum { FIRST_CHUNK_BYTES = 64 << 10, LARGE_CHUNK_BYTES = 32 << 20, ALIGNMENT = 8 };

struct chunk {
    struct chunk *older;
    size_t used, capacity;
    alignas(ALIGNMENT) char bytes[];
};

bool fail_for_memory(struct error *error)
{
    return fail(error, BAD_ENVIRONMENT, "out of memory while reading the sweep");
}

/* Chunks double, so that a small arena stays small and a large one gets huge pages. */
static size_t next_capacity(const struct chunk *last, size_t needed)
{
    const size_t doubled = last ? 2 * last->capacity : FIRST_CHUNK_BYTES;
    const size_t usual = doubled < LARGE_CHUNK_BYTES ? doubled : LARGE_CHUNK_BYTES;
    return needed > usual ? needed : usual;
}

void *arena_allocate(struct arena *arena, size_t bytes, struct error *error)
{
    bytes = (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    struct chunk *chunk = arena->newest;
    if (!chunk || chunk->capacity - chunk->used < bytes) {
        const size_t capacity = next_capacity(chunk, bytes);
        chunk = prefer_huge_pages(calloc(1, sizeof *chunk + capacity), capacity);
        if (!chunk) {
            fail_for_memory(error);
            return NULL;
        }
        chunk->older = arena->newest;
        chunk->capacity = capacity;
        arena->newest = chunk;
    }
    chunk->used += bytes;
    return chunk->bytes + chunk->used - bytes;
}

char *arena_copy(struct arena *arena, const char *text, size_t length, struct error *error)
{
    char *copy = arena_allocate(arena, length + 1, error);
    return copy ? memcpy(copy, text, length) : NULL;
}

void arena_free(struct arena *arena)
{
    while (arena->newest) {
        struct chunk *chunk = arena->newest;
        arena->newest = chunk->older;
        free(chunk);
    }
}
