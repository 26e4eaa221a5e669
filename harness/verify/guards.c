#include "verify/guards.h"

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

bool check_guards(const struct subject *subject, buffer_id id, struct error *error)
{
    id = buffer_owner(subject->plan, id);
    const struct buffer *buffer = &subject->plan->buffers[id];
    const uint8_t *start = subject->addresses[id];
    uint8_t before[GUARD_BYTES], after[GUARD_BYTES];
    if (!machine_download(subject->machine, before, start - GUARD_BYTES, GUARD_BYTES, error) ||
        !machine_download(subject->machine, after, start + buffer->bytes, GUARD_BYTES, error))
        return false;
    for (int i = 0; i < GUARD_BYTES; ++i) {
        if (after[i] != POISON)
            return fail(error, WRONG, "wrote past the end of %s, first at offset %d from it",
                        buffer->name, i);
        if (before[GUARD_BYTES - 1 - i] != POISON)
            return fail(error, WRONG, "wrote before the start of %s, first at offset %d from it",
                        buffer->name, -1 - i);
    }
    return true;
}
