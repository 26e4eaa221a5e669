#include "training.h"

#include <stdlib.h>
#include <string.h>

#include "layer.h"

static void fill(void *memory, int byte, size_t bytes)
{
    void *host = malloc(bytes);
    REQUIRE(host);
    backend_copy(memory, memset(host, byte, bytes), bytes);
    free(host);
}

static void *start_buffer(const struct steptune_buffer *buffer)
{
    void *memory = backend_allocate(buffer->bytes);
    if (buffer->contents)
        backend_copy(memory, buffer->contents, buffer->bytes);
    else
        fill(memory, buffer->kind == STEPTUNE_INPUT ? 0 : 0xFF, buffer->bytes);
    return memory;
}

void take_steps(struct steptune_device *device, const char *problem, float losses[STEPS])
{
    struct steptune_plan *plan;
    SUCCEED(steptune_plan_create(device, problem, 1, &plan));
    const int count = steptune_plan_buffer_count(plan);
    const int loss = steptune_plan_find_buffer(plan, "loss");
    const size_t bytes = steptune_plan_workspace_bytes(plan);
    void **buffers = calloc(count, sizeof *buffers);
    void *workspace = backend_allocate(bytes), *stream = backend_stream();
    REQUIRE(buffers && loss >= 0);
    for (int index = 0; index < count; ++index)
        buffers[index] = start_buffer(steptune_plan_buffer(plan, index));

    SUCCEED(steptune_launch(plan, STEPTUNE_SETUP, buffers, workspace, bytes, stream));
    for (int step = 0; step < STEPS; ++step) {
        fill(workspace, 0xFF, bytes);
        SUCCEED(steptune_launch(plan, STEPTUNE_FORWARD, buffers, workspace, bytes, stream));
        SUCCEED(steptune_launch(plan, STEPTUNE_BACKWARD, buffers, workspace, bytes, stream));
        backend_copy(&losses[step], buffers[loss], sizeof *losses);
    }

    for (int index = 0; index < count; ++index)
        backend_free(buffers[index]);
    backend_free(workspace);
    free(buffers);
    steptune_plan_destroy(plan);
}
