#include "reference/variant.h"

#include "reference/reference.h"

/* The call's last buffer, which no op needs for an operand, is the workspace. */
enum { WORKSPACE = MAX_OPERANDS - 1 };

static bool store_values(struct reference *reference, int operand, struct region region,
                         struct slab values, struct slab floors)
{
    (void)floors;
    const struct store_pass store = {values, region, reference->views[operand]};
    return run_store(reference->workspace->machine, store, region.rows, values.across,
                     reference->error);
}

static bool store_codes(struct reference *reference, int operand, struct region region,
                        struct reader *reader)
{
    const struct pack_pass pack = {*reader, region, matrix_of(reference->views[operand])};
    return run_pack(reference->workspace->machine, pack, region.rows, packed_strips(region),
                    reference->error);
}

static bool store_state(struct reference *reference, int operand, const void *bytes)
{
    const struct view *view = &reference->views[operand];
    return machine_upload(reference->workspace->machine, view->data, bytes, view->layout.bytes,
                          reference->error);
}

const struct sink storing_sink = {
    .values = store_values, .codes = store_codes, .state = store_state};

static struct slab_size slab_size_of(const struct part *part, const struct device *device)
{
    struct slab_size size = slab_size_for(device);
    slab_size_admit_reference(&size, part);
    return size;
}

static bool run_reference(const struct part *part, enum phase phase, struct machine *machine,
                          void *handle, const struct view views[MAX_OPERANDS], void *stream,
                          struct error *error)
{
    (void)handle;
    (void)stream;
    const struct workspace workspace = {
        .machine = machine,
        .size = slab_size_of(part, &machine->device),
        .memory = views[WORKSPACE].data,
    };
    struct reference reference = {
        .part = part,
        .views = views,
        .workspace = &workspace,
        .sink = &storing_sink,
        .error = error,
    };
    return part->problem.op->reference(&reference, phase);
}

static const struct library reference_library = {.name = "reference", .run = run_reference};

bool emit_reference(struct plan *plan, const struct part *part, struct error *error)
{
    (void)error;
    struct call call = {.library = &reference_library};
    for (int i = 0; i < WORKSPACE; ++i)
        call.buffers[i] = part->buffers[i];
    const int64_t bytes = workspace_bytes(slab_size_of(part, &plan->device));
    const struct tensor floats = plain_tensor(F32, 1, bytes / (int64_t)sizeof(float));
    call.buffers[WORKSPACE] = plan_scratch(plan, "slabs", floats);
    plan_call(plan, &call);
    plan->emulated = true;
    return true;
}

const struct variant forward_reference = {
    REFERENCE_VARIANT_FIELDS,
    .emit = {[FORWARD] = emit_reference},
};
