#include "verify/guards.h"

#include <stdlib.h>

/* NaN in bf16, f32, both FP8 formats and every kind of scale, so that a value which is left
 * unwritten, or read from outside a buffer, spoils whatever is made of it. */
enum { POISON = 0xFF };

bool arm_buffer(const struct subject *subject, buffer_id id, struct error *error)
{
    const struct buffer *buffer = &subject->plan->buffers[id];
    uint8_t *start = subject->addresses[id];
    const int64_t guard = is_window(buffer) ? 0 : GUARD_BYTES;
    return machine_fill(subject->machine, start - guard, POISON, buffer->bytes + 2 * guard, error);
}

bool arm_lasting_buffers(const struct subject *subject, struct error *error)
{
    for (buffer_id id = 1; id < subject->plan->buffer_count; ++id)
        if (is_lasting(&subject->plan->buffers[id]) && !arm_buffer(subject, id, error))
            return false;
    return true;
}

bool guards_open(struct guards *guards, const struct subject *subject, struct error *error)
{
    *guards = (struct guards){
        .subject = subject,
        .copies = machine_allocate(subject->machine, GUARDS_BYTES, error),
        .host = malloc(GUARDS_BYTES),
    };
    return guards->copies && (guards->host || out_of_host_memory(error));
}

void guards_close(struct guards *guards)
{
    if (guards->copies)
        machine_release(guards->subject->machine, guards->copies);
    free(guards->host);
}

static int64_t place_of(int entry)
{
    return (int64_t)entry * 2 * GUARD_BYTES;
}

bool guards_collect(struct guards *guards, buffer_id id, struct error *error)
{
    if (guards->count == MOST_COLLECTED && !guards_inspect(guards, error))
        return false;
    const struct subject *subject = guards->subject;
    id = buffer_owner(subject->plan, id);
    const uint8_t *start = subject->addresses[id], *end = start + subject->plan->buffers[id].bytes;
    uint8_t *copy = guards->copies + place_of(guards->count);
    guards->collected[guards->count++] = id;
    return machine_copy(subject->machine, copy, start - GUARD_BYTES, GUARD_BYTES, error) &&
           machine_copy(subject->machine, copy + GUARD_BYTES, end, GUARD_BYTES, error);
}

static bool check_bands(const uint8_t *before, const char *name, struct error *error)
{
    if (before[0] == POISON && memcmp(before, before + 1, 2 * GUARD_BYTES - 1) == 0)
        return true;
    const uint8_t *after = before + GUARD_BYTES;
    int offset = 0;
    while (after[offset] == POISON && after[-1 - offset] == POISON)
        ++offset;
    if (after[offset] != POISON)
        return fail(error, WRONG, "wrote past the end of %s, first at offset %d from it", name,
                    offset);
    return fail(error, WRONG, "wrote before the start of %s, first at offset %d from it", name,
                -1 - offset);
}

bool guards_inspect(struct guards *guards, struct error *error)
{
    const struct subject *subject = guards->subject;
    const int count = guards->count;
    guards->count = 0;
    if (count > 0 &&
        !machine_download(subject->machine, guards->host, guards->copies, place_of(count), error))
        return false;
    for (int i = 0; i < count; ++i)
        if (!check_bands(guards->host + place_of(i),
                         subject->plan->buffers[guards->collected[i]].name, error))
            return false;
    return true;
}
