#include "core/placement.h"

#include <stdlib.h>

static int64_t extent(const struct buffer *buffer, int64_t guard)
{
    return guard + round_up(buffer->bytes, BUFFER_ALIGNMENT) + guard;
}

static bool is_shared(const struct buffer *buffer)
{
    return buffer->kind == SCRATCH && !is_window(buffer);
}

static bool lifetimes_meet(const struct buffer *a, const struct buffer *b)
{
    return a->first_step <= b->last_step && b->first_step <= a->last_step;
}

/* Scratch is placed from the largest down, which leaves the gaps to the small. */
static bool goes_before(const struct plan *plan, buffer_id a, buffer_id b)
{
    const int64_t surplus = plan->buffers[a].bytes - plan->buffers[b].bytes;
    return surplus > 0 || (surplus == 0 && a < b);
}

/* The scratch buffer whose turn follows that of `previous`, or comes first if that is none. */
static buffer_id next_scratch(const struct plan *plan, buffer_id previous)
{
    buffer_id next = 0;
    for (buffer_id id = 1; id < plan->buffer_count; ++id)
        if (is_shared(&plan->buffers[id]) && (!previous || goes_before(plan, previous, id)) &&
            (!next || goes_before(plan, id, next)))
            next = id;
    return next;
}

/* The lowest place from `start` on that is clear of the scratch placed so far, while `id` lives. */
static int64_t lowest_gap(const struct plan *plan, buffer_id id, int64_t start, int64_t guard,
                          const int64_t *offsets)
{
    const struct buffer *buffer = &plan->buffers[id];
    for (bool moved = true; moved;) {
        moved = false;
        for (buffer_id placed = 1; placed < plan->buffer_count; ++placed) {
            const struct buffer *other = &plan->buffers[placed];
            if (!is_shared(other) || !goes_before(plan, placed, id) ||
                !lifetimes_meet(buffer, other))
                continue;
            const int64_t other_start = offsets[placed] - guard;
            const int64_t other_end = other_start + extent(other, guard);
            if (start < other_end && other_start < start + extent(buffer, guard)) {
                start = other_end;
                moved = true;
            }
        }
    }
    return start;
}

int64_t plan_place(const struct plan *plan, unsigned kinds, int64_t guard, int64_t *offsets)
{
    guard = round_up(guard, BUFFER_ALIGNMENT);
    int64_t size = 0;
    for (buffer_id id = 1; id < plan->buffer_count; ++id) {
        const struct buffer *buffer = &plan->buffers[id];
        if (buffer->kind != SCRATCH && !is_window(buffer) && (kinds & 1u << buffer->kind)) {
            offsets[id] = size + guard;
            size += extent(buffer, guard);
        }
    }

    const int64_t shared_start = size;
    for (buffer_id id = kinds & 1u << SCRATCH ? next_scratch(plan, 0) : 0; id;
         id = next_scratch(plan, id)) {
        const int64_t start = lowest_gap(plan, id, shared_start, guard, offsets);
        offsets[id] = start + guard;
        size = larger(size, start + extent(&plan->buffers[id], guard));
    }
    for (buffer_id id = 1; id < plan->buffer_count; ++id) {
        const struct buffer *buffer = &plan->buffers[id];
        if (is_window(buffer) && (kinds & 1u << buffer->kind))
            offsets[id] = offsets[buffer->whole] + buffer->offset;
    }
    return size;
}

static int64_t saved_bytes(const struct plan *plan)
{
    int64_t bytes = 0;
    for (buffer_id id = 1; id < plan->buffer_count; ++id)
        if (plan->buffers[id].kind == SAVED && !is_window(&plan->buffers[id]))
            bytes += plan->buffers[id].bytes;

    const struct part *whole = plan->parts[0];
    for (int slot = 0; slot < MAX_OPERANDS; ++slot) {
        const struct operand *operand = &whole->operands[slot];
        const struct buffer *buffer = &plan->buffers[whole->buffers[slot]];
        const bool activation = operand->kind == INPUT && operand->role == ACTIVATION;
        if ((activation || operand->reread) && (buffer->phases & 1u << BACKWARD))
            bytes += buffer->bytes;
    }
    return bytes;
}

struct footprint plan_footprint(const struct plan *plan)
{
    struct footprint footprint = {.saved = saved_bytes(plan)};
    int64_t *offsets = calloc(plan->buffer_count, sizeof *offsets);
    if (offsets)
        footprint.workspace = plan_place(plan, 1u << SCRATCH, 0, offsets);
    for (buffer_id id = 1; id < plan->buffer_count; ++id) {
        const struct buffer *buffer = &plan->buffers[id];
        if (is_window(buffer))
            continue;
        if (buffer->kind != SCRATCH)
            footprint.peak += buffer->bytes;
        else if (!offsets) /* short of host memory: the bound that sharing nothing gives */
            footprint.workspace += extent(buffer, 0);
    }
    footprint.peak += footprint.workspace;
    free(offsets);
    return footprint;
}
