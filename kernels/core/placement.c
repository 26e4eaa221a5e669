#include "core/placement.h"

#include <stdlib.h>

/* A scratch buffer with its guards, as a rectangle in time and memory. */
struct tenant {
    int64_t start, bytes;
    int first_step, last_step;
    buffer_id id;
    double priority; /* the highest is placed first */
};

struct tenancy {
    struct tenant *waiting, *placed; /* the placed are in the order of their starts */
    int count;
    int busiest_step;
    int64_t least; /* the bytes alive in that step, which no placement can go below */
};

static int64_t extent(const struct buffer *buffer, int64_t guard)
{
    return guard + round_up(buffer->bytes, BUFFER_ALIGNMENT) + guard;
}

static bool is_shared(const struct buffer *buffer)
{
    return buffer->kind == SCRATCH && !is_window(buffer);
}

static bool lifetimes_meet(const struct tenant *a, const struct tenant *b)
{
    return (a->first_step <= b->last_step) & (b->first_step <= a->last_step);
}

/* The large go first, which leaves the gaps to the small. */
static double by_size(const struct tenancy *tenancy, const struct tenant *tenant)
{
    (void)tenancy;
    return (double)tenant->bytes;
}

/* What is saved for backward is then stacked in the order in which it is given up. */
static double by_lifetime(const struct tenancy *tenancy, const struct tenant *tenant)
{
    (void)tenancy;
    return tenant->last_step - tenant->first_step;
}

/* Leaves no gap in the busiest step. */
static double busiest_first(const struct tenancy *tenancy, const struct tenant *tenant)
{
    const int step = tenancy->busiest_step;
    const bool is_alive = tenant->first_step <= step && step <= tenant->last_step;
    return is_alive ? by_lifetime(tenancy, tenant) : -1 / (1 + by_size(tenancy, tenant));
}

static int compare_tenants(const void *first, const void *second)
{
    const struct tenant *a = first, *b = second;
    if (a->priority != b->priority)
        return a->priority > b->priority ? -1 : 1;
    return a->id - b->id;
}

/* Puts the tenant in the lowest gap that `count` placed ones leave while it lives. */
static int64_t settle(struct tenant *placed, int count, struct tenant tenant)
{
    tenant.start = 0;
    int index = 0;
    for (; index < count && placed[index].start < tenant.start + tenant.bytes; ++index)
        if (lifetimes_meet(&tenant, &placed[index]))
            tenant.start = larger(tenant.start, placed[index].start + placed[index].bytes);
    while (index > 0 && placed[index - 1].start > tenant.start)
        --index;
    memmove(placed + index + 1, placed + index, (size_t)(count - index) * sizeof *placed);
    placed[index] = tenant;
    return tenant.start + tenant.bytes;
}

typedef double ranking(const struct tenancy *tenancy, const struct tenant *tenant);

static int64_t settle_all(struct tenancy *tenancy, ranking *priority_of)
{
    for (int index = 0; index < tenancy->count; ++index)
        tenancy->waiting[index].priority = priority_of(tenancy, &tenancy->waiting[index]);
    qsort(tenancy->waiting, tenancy->count, sizeof *tenancy->waiting, compare_tenants);
    int64_t size = 0;
    for (int index = 0; index < tenancy->count; ++index)
        size = larger(size, settle(tenancy->placed, index, tenancy->waiting[index]));
    return size;
}

static bool find_busiest_step(struct tenancy *tenancy, int step_count)
{
    int64_t *changes = calloc((size_t)step_count + 1, sizeof *changes);
    if (!changes)
        return false;
    for (int index = 0; index < tenancy->count; ++index) {
        const struct tenant *tenant = &tenancy->waiting[index];
        if (tenant->first_step <= tenant->last_step) {
            changes[tenant->first_step] += tenant->bytes;
            changes[tenant->last_step + 1] -= tenant->bytes;
        }
    }
    int64_t alive = 0;
    for (int step = 0; step < step_count; ++step) {
        alive += changes[step];
        if (alive > tenancy->least) {
            tenancy->least = alive;
            tenancy->busiest_step = step;
        }
    }
    free(changes);
    return true;
}

/* Tries one order after another until it is within 1/512 of the least. Returns the size of the
 * best, or -1 for lack of host memory. */
static int64_t share(const struct plan *plan, int64_t base, int64_t guard, int64_t *offsets)
{
    static ranking *const rankings[] = {by_size, busiest_first, by_lifetime};
    struct tenant *room = calloc(2 * (size_t)plan->buffer_count, sizeof *room);
    if (!room)
        return -1;
    struct tenancy tenancy = {.waiting = room, .placed = room + plan->buffer_count};
    for (buffer_id id = 1; id < plan->buffer_count; ++id) {
        const struct buffer *buffer = &plan->buffers[id];
        if (is_shared(buffer))
            room[tenancy.count++] = (struct tenant){0, extent(buffer, guard), buffer->first_step,
                                                    buffer->last_step, .id = id};
    }

    int64_t best = -1;
    bool goes_on = find_busiest_step(&tenancy, plan->step_count);
    for (size_t attempt = 0; goes_on && attempt < COUNT_OF(rankings); ++attempt) {
        const int64_t size = settle_all(&tenancy, rankings[attempt]);
        if (best >= 0 && size >= best)
            continue;
        best = size;
        goes_on = best - tenancy.least > tenancy.least / 512;
        for (int index = 0; offsets && index < tenancy.count; ++index)
            offsets[tenancy.placed[index].id] = base + tenancy.placed[index].start + guard;
    }
    free(room);
    return best;
}

/* Gives each buffer of these kinds memory of its own from `start` on, and returns the end. */
static int64_t line_up(const struct plan *plan, unsigned kinds, int64_t start, int64_t guard,
                       int64_t *offsets)
{
    for (buffer_id id = 1; id < plan->buffer_count; ++id) {
        const struct buffer *buffer = &plan->buffers[id];
        if (is_window(buffer) || !(kinds & 1u << buffer->kind))
            continue;
        if (offsets)
            offsets[id] = start + guard;
        start += extent(buffer, guard);
    }
    return start;
}

int64_t plan_place(const struct plan *plan, unsigned kinds, int64_t guard, int64_t *offsets)
{
    const unsigned scratch = 1u << SCRATCH;
    guard = round_up(guard, BUFFER_ALIGNMENT);
    int64_t size = line_up(plan, kinds & ~scratch, 0, guard, offsets);
    if (kinds & scratch) {
        const int64_t shared = share(plan, size, guard, offsets);
        size = shared >= 0 ? size + shared : line_up(plan, scratch, size, guard, offsets);
    }
    for (buffer_id id = 1; offsets && id < plan->buffer_count; ++id) {
        const struct buffer *buffer = &plan->buffers[id];
        if (is_window(buffer) && (kinds & 1u << buffer->kind))
            offsets[id] = offsets[buffer->whole] + buffer->offset;
    }
    return size;
}

static int64_t scratch_held_for_backward(const struct plan *plan)
{
    int turn = plan->step_count;
    for (int index = 0; index < plan->span_count; ++index)
        if (plan->spans[index].part_phase == BACKWARD)
            turn = (int)smaller(turn, plan->spans[index].first);

    int64_t bytes = 0;
    for (buffer_id id = 1; id < plan->buffer_count; ++id) {
        const struct buffer *buffer = &plan->buffers[id];
        if (is_shared(buffer) && buffer->first_step < turn && turn <= buffer->last_step)
            bytes += buffer->bytes;
    }
    return bytes;
}

static int64_t saved_bytes(const struct plan *plan)
{
    if (plan_trains_in_forward(plan))
        return scratch_held_for_backward(plan);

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
    const int64_t workspace = plan_place(plan, 1u << SCRATCH, 0, NULL);
    struct footprint footprint = {saved_bytes(plan), workspace, .peak = workspace};
    for (buffer_id id = 1; id < plan->buffer_count; ++id)
        if (is_lasting(&plan->buffers[id]))
            footprint.peak += plan->buffers[id].bytes;
    return footprint;
}
