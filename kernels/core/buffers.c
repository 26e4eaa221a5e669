/* The buffers that emitters add to a plan. */
#include <inttypes.h>

#include "core/emission.h"
#include "core/placement.h"
#include "core/system.h"

buffer_id plan_add_buffer(struct plan *plan, const struct part *part, const char *name,
                          enum buffer_kind kind, struct tensor tensor, struct error *error)
{
    struct buffer buffer = {.kind = kind, .tensor = tensor};
    name_under(buffer.name, sizeof buffer.name, part->path, name);
    if (tensor.cols > 0 && tensor.rows > MAX_ELEMENTS / tensor.cols)
        return fail(error, OUT_OF_MEMORY, "%s, of %" PRId64 " x %" PRId64 ", fits in no memory",
                    buffer.name, tensor.rows, tensor.cols);
    buffer.bytes = tensor_layout(tensor).bytes;

    struct buffer *buffers = grow_array(plan->buffers, plan->buffer_count, sizeof *buffers);
    if (!buffers)
        return out_of_host_memory(error);
    plan->buffers = buffers;
    buffers[plan->buffer_count] = buffer;
    return plan->buffer_count++;
}

static buffer_id add_own_buffer(struct plan *plan, const char *name, enum buffer_kind kind,
                                struct tensor tensor)
{
    struct emission *emission = plan->emission;
    const struct part *part = plan->parts[emission->current.part];
    return plan_add_buffer(plan, part, name, kind, tensor, &emission->noted);
}

buffer_id plan_scratch(struct plan *plan, const char *name, struct tensor tensor)
{
    return add_own_buffer(plan, name, SCRATCH, tensor);
}

buffer_id plan_state(struct plan *plan, const char *name, struct tensor tensor)
{
    return add_own_buffer(plan, name, STATE, tensor);
}

buffer_id plan_find_buffer(const struct plan *plan, const char *name)
{
    char wanted[sizeof plan->buffers->name];
    name_under(wanted, sizeof wanted, plan->parts[plan->emission->current.part]->path, name);
    buffer_id id = plan->buffer_count - 1;
    while (id > 0 && strcmp(plan->buffers[id].name, wanted) != 0)
        --id;
    return id;
}

static bool check_window(const struct buffer *window, const struct buffer *whole, int64_t offset,
                         struct error *error)
{
    if (offset % BUFFER_ALIGNMENT != 0)
        return fail(error, WRONG, "the window %s starts at byte %" PRId64 ", no multiple of %d",
                    window->name, offset, BUFFER_ALIGNMENT);
    if (offset < 0 || window->bytes > whole->bytes - offset)
        return fail(error, WRONG, "the window %s does not lie within %s", window->name,
                    whole->name);
    return true;
}

buffer_id plan_window(struct plan *plan, const char *name, buffer_id whole, int64_t offset,
                      struct tensor tensor)
{
    if (plan->emission->noted.status != OK)
        return 0;
    const buffer_id id = add_own_buffer(plan, name, plan->buffers[whole].kind, tensor);
    struct buffer *window = &plan->buffers[id];
    if (!id || !check_window(window, &plan->buffers[whole], offset, &plan->emission->noted))
        return 0;
    window->whole = buffer_owner(plan, whole);
    window->offset = plan->buffers[whole].offset + offset;
    return id;
}

void plan_publish(struct plan *plan, buffer_id id)
{
    if (!id)
        return;
    struct buffer *buffer = &plan->buffers[id];
    if (buffer->kind == SCRATCH || is_packed(buffer->tensor.format))
        fail(&plan->emission->noted, WRONG, "%s is scratch or packed, and cannot be published",
             buffer->name);
    buffer->is_published = true;
}
