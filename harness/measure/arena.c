#include "measure/arena.h"

#include <string.h>

#include "core/text.h"

static buffer_id next_buffer(const struct plan *plan, buffer_id id, enum region region)
{
    do
        ++id;
    while (id < plan->buffer_count &&
           (is_window(&plan->buffers[id]) || region_of(plan->buffers[id].kind) != region));
    return id < plan->buffer_count ? id : 0;
}

static bool same_buffer(const struct buffer *a, const struct buffer *b)
{
    return strcmp(a->name, b->name) == 0 && same_tensor(a->tensor, b->tensor);
}

bool same_buffers(const struct entrant *a, const struct entrant *b, enum region region)
{
    buffer_id in_a = 0, in_b = 0;
    do {
        in_a = next_buffer(a->plan, in_a, region);
        in_b = next_buffer(b->plan, in_b, region);
    } while (in_a && in_b && same_buffer(&a->plan->buffers[in_a], &b->plan->buffers[in_b]));
    return !in_a && !in_b;
}

static int64_t region_bytes(const struct group *group, enum region region)
{
    const bool each_its_own = region == REGION_KEPT && !group->shares_kept;
    int64_t bytes = 0;
    for (int i = 0; i < group->count; ++i) {
        const int64_t own = group->entrants[i]->region_bytes[region];
        bytes = each_its_own ? bytes + own : larger(bytes, own);
    }
    return bytes;
}

static int64_t buffer_bytes(const struct group *group)
{
    int64_t bytes = ARENA_ALIGNMENT; /* room to align the start */
    for (enum region region = 0; region < REGION_COUNT; ++region)
        bytes += region_bytes(group, region);
    return bytes;
}

static int64_t working_bytes(const struct group *group, bool verifying)
{
    int64_t bytes = 0;
    for (int i = 0; i < group->count; ++i)
        bytes = larger(bytes, bytes_beside(group->entrants[i]->plan, verifying));
    return bytes;
}

bool arena_can_hold(const struct arena *arena, const struct group *group, bool verifying,
                    struct error *error)
{
    const int64_t buffers = buffer_bytes(group), needed = buffers + working_bytes(group, verifying);
    const int64_t available = machine_free_bytes(arena->machine) + arena->bytes;
    if (needed <= available)
        return true;
    char texts[3][BYTES_CAPACITY];
    return fail(error, OUT_OF_MEMORY,
                "needs %s (%s for its buffers, the rest to %s it); %s is free",
                format_bytes(needed, texts[0]), format_bytes(buffers, texts[1]),
                verifying ? "verify" : "run", format_bytes(available, texts[2]));
}

/* Keeps the block from case to case, unless it is too small or leaves too little beside it. */
static bool reserve(struct arena *arena, int64_t bytes, int64_t beside, struct error *error)
{
    if (bytes <= arena->bytes && beside <= machine_free_bytes(arena->machine))
        return true;
    arena_release(arena);
    arena->memory = machine_allocate(arena->machine, bytes, error);
    arena->bytes = arena->memory ? bytes : 0;
    return arena->memory != NULL;
}

bool arena_place(struct arena *arena, const struct group *group, bool verifying,
                 struct error *error)
{
    if (!reserve(arena, buffer_bytes(group), working_bytes(group, verifying), error))
        return false;

    uint8_t *starts[REGION_COUNT];
    starts[0] = (uint8_t *)arena->memory + -(uintptr_t)arena->memory % ARENA_ALIGNMENT;
    for (enum region region = 1; region < REGION_COUNT; ++region)
        starts[region] = starts[region - 1] + region_bytes(group, region - 1);

    for (int i = 0; i < group->count; ++i) {
        const struct entrant *entrant = group->entrants[i];
        for (buffer_id id = 1; id < entrant->plan->buffer_count; ++id)
            entrant->addresses[id] =
                starts[region_of(entrant->plan->buffers[id].kind)] + entrant->offsets[id];
        if (!group->shares_kept)
            starts[REGION_KEPT] += entrant->region_bytes[REGION_KEPT];
    }
    return true;
}

void arena_release(struct arena *arena)
{
    machine_release(arena->machine, arena->memory);
    arena->memory = NULL;
    arena->bytes = 0;
}
