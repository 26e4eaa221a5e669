/* When each buffer of a plan is in use. */
#include "core/emission.h"

_Static_assert((int)MAX_ARGUMENTS <= (int)MAX_OPERANDS, "one loop visits a launch's and a call's");

/* The buffer in one of the step's slots, or none. */
static buffer_id buffer_used(const struct plan *plan, const struct step *step, int slot)
{
    if (!step->is_call)
        return slot < MAX_ARGUMENTS ? step->launch.arguments[slot].buffer : 0;

    /* A call may be handed all of its part's buffers, but leaves those of later phases alone. */
    const struct part *part = plan->parts[step->part];
    const buffer_id id = step->call.buffers[slot];
    return id == part->buffers[slot] && part->operands[slot].phase > step->part_phase ? 0 : id;
}

static bool is_used_between(const struct plan *plan, buffer_id id, int first, int last)
{
    for (int index = first; index <= last; ++index)
        for (int slot = 0; slot < MAX_OPERANDS; ++slot)
            if (buffer_used(plan, &plan->steps[index], slot) == id)
                return true;
    return false;
}

static void keep_alive(struct buffer *buffer, int first, int last)
{
    buffer->first_step = (int)smaller(buffer->first_step, first);
    buffer->last_step = (int)larger(buffer->last_step, last);
}

static void trace_step(struct plan *plan, int index)
{
    const struct step *step = &plan->steps[index];
    for (int slot = 0; slot < MAX_OPERANDS; ++slot) {
        const buffer_id id = buffer_used(plan, step, slot);
        if (id) {
            keep_alive(&plan->buffers[id], index, index);
            plan->buffers[id].phases |= 1u << step->phase;
        }
    }
}

/* A leaf is judged when its emitter's last step ends, so its operands must all last until then. */
static void trace_span(struct plan *plan, const struct part_span *span)
{
    const struct part *part = plan->parts[span->part];
    const int first = span->first, last = span->end - 1;
    for (int slot = 0; is_leaf(part) && slot < MAX_OPERANDS; ++slot) {
        const buffer_id id = part->buffers[slot];
        if (id && (part->operands[slot].phase == span->part_phase ||
                   is_used_between(plan, id, first, last)))
            keep_alive(&plan->buffers[id], first, last);
    }
}

/* Verification would not notice: only the second launch would find other contents. */
static bool check_setup_leaves_no_scratch(const struct plan *plan, struct error *error)
{
    const unsigned both = 1u << SETUP | 1u << FORWARD;
    for (buffer_id id = 1; id < plan->buffer_count; ++id)
        if (plan->buffers[id].kind == SCRATCH && (plan->buffers[id].phases & both) == both)
            return fail(error, WRONG, "%s is scratch, but both setup and forward use it",
                        plan->buffers[id].name);
    return true;
}

bool plan_trace_lifetimes(struct plan *plan, struct error *error)
{
    for (buffer_id id = 0; id < plan->buffer_count; ++id) {
        plan->buffers[id].first_step = plan->step_count;
        plan->buffers[id].last_step = -1;
    }
    for (int index = 0; index < plan->step_count; ++index)
        trace_step(plan, index);
    for (int index = 0; index < plan->span_count; ++index)
        trace_span(plan, &plan->spans[index]);
    for (buffer_id id = 1; id < plan->buffer_count; ++id) {
        const struct buffer *buffer = &plan->buffers[id];
        struct buffer *owner = &plan->buffers[buffer_owner(plan, id)];
        keep_alive(owner, buffer->first_step, buffer->last_step);
        owner->phases |= buffer->phases;
    }
    return !plan_trains_in_forward(plan) || check_setup_leaves_no_scratch(plan, error);
}
