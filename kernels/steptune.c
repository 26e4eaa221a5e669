#include "steptune.h"

#include <alloca.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "core/placement.h"
#include "core/tuning.h"
#include "picks/planning.h"

#define SAME(name) ((int)STEPTUNE_##name == (int)(name))
_Static_assert(SAME(SETUP) && SAME(FORWARD) && SAME(BACKWARD), "phases convert by a cast");
_Static_assert(SAME(INPUT) && SAME(OUTPUT) && SAME(SAVED) && SAME(STATE), "so do kinds");
_Static_assert(SAME(BF16) && SAME(F32) && SAME(U64) && SAME(E4M3) && SAME(E5M2) && SAME(E2M1) &&
                   SAME(I32),
               "and elements");
_Static_assert(SAME(MATCH_DEFAULT) && SAME(MATCH_NEAREST) && SAME(MATCH_EXACT), "and matches");
_Static_assert(STEPTUNE_MAX_RANK == MAX_RANK, "a buffer has room for an operand's dimensions");
_Static_assert(STEPTUNE_ALIGNMENT >= BUFFER_ALIGNMENT, "kernels count on placement's alignment");

struct steptune_device {
    struct machine *machine;
    atomic_int users; /* the caller, and each plan */
};

struct steptune_picks {
    struct picks *picks;
    atomic_int users; /* the caller, and each plan, whose variant may be a kernel in them */
};

struct steptune_plan {
    struct steptune_device *device;
    struct steptune_picks *picks; /* or NULL */
    struct planned planned;
    char *tuning;
    struct steptune_buffer *buffers; /* all but the scratch and windows, in the plan's order */
    int buffer_count;
    int64_t *offsets; /* of the scratch in the workspace, by buffer_id */
    size_t workspace_bytes;
};

static const char *const phase_names[] = {"setup", "forward", "backward"};

static _Thread_local struct error last_error;

static enum steptune_status report(const struct error *error)
{
    last_error = *error;
    switch (error->status) {
    case BAD_INPUT:
        return STEPTUNE_BAD_INPUT;
    case UNSUPPORTED:
        return STEPTUNE_UNSUPPORTED;
    case OUT_OF_MEMORY:
        return STEPTUNE_OUT_OF_MEMORY;
    case BAD_ENVIRONMENT:
        return STEPTUNE_BAD_ENVIRONMENT;
    default:
        return STEPTUNE_FAILED;
    }
}

static enum steptune_status refuse(enum status status, const char *reason)
{
    struct error error;
    fail(&error, status, "%s", reason);
    return report(&error);
}

const char *steptune_version(void)
{
    return ST_LIBRARY_VERSION;
}

const char *steptune_error(void)
{
    return last_error.message;
}

enum steptune_status steptune_open(const char *name, struct steptune_device **device)
{
    if (device)
        *device = NULL;
    if (!name || !device)
        return refuse(BAD_INPUT, "steptune_open was given a null pointer");

    struct error error;
    int ordinal;
    struct machine *machine =
        machine_parse(name, &ordinal, &error) ? machine_attach(ordinal, &error) : NULL;
    if (!machine)
        return report(&error);
    *device = malloc(sizeof **device);
    if (!*device) {
        machine_close(machine);
        return refuse(OUT_OF_MEMORY, "no host memory is left for the device");
    }
    (*device)->machine = machine;
    atomic_init(&(*device)->users, 1);
    return STEPTUNE_OK;
}

void steptune_close(struct steptune_device *device)
{
    if (device && --device->users == 0) {
        machine_close(device->machine);
        free(device);
    }
}

enum steptune_status steptune_picks_load(const char *path, struct steptune_picks **picks)
{
    if (picks)
        *picks = NULL;
    if (!path || !picks)
        return refuse(BAD_INPUT, "steptune_picks_load was given a null pointer");

    struct error error;
    struct picks *loaded = picks_read(path, &error);
    if (!loaded)
        return report(&error);
    *picks = malloc(sizeof **picks);
    if (!*picks) {
        picks_free(loaded);
        return refuse(OUT_OF_MEMORY, "no host memory is left for the picks");
    }
    (*picks)->picks = loaded;
    atomic_init(&(*picks)->users, 1);
    return STEPTUNE_OK;
}

void steptune_picks_free(struct steptune_picks *picks)
{
    if (picks && --picks->users == 0) {
        picks_free(picks->picks);
        free(picks);
    }
}

/* The op's operand that the buffer holds, or a plain matrix for a buffer of one of its parts. */
static struct operand operand_in(const struct plan *plan, buffer_id id)
{
    const struct part *whole = plan->parts[0];
    for (int i = 0; i < MAX_OPERANDS; ++i)
        if (whole->buffers[i] == id)
            return whole->operands[i];
    return (struct operand){.tensor = plan->buffers[id].tensor};
}

static bool describe_buffer(const struct plan *plan, buffer_id id,
                            struct steptune_buffer *description, struct error *error)
{
    const struct buffer *buffer = &plan->buffers[id];
    const struct operand operand = operand_in(plan, id);
    *description = (struct steptune_buffer){
        .name = buffer->name,
        .kind = (enum steptune_kind)buffer->kind,
        .element = (enum steptune_element)buffer->tensor.format.element,
        .rows = buffer->tensor.rows,
        .cols = buffer->tensor.cols,
        .bytes = buffer->bytes,
        .phases = buffer->phases,
    };
    description->rank = operand_dimensions(&operand, description->dimensions);
    if (!operand.dictate)
        return true;
    description->contents = operand_dictate(&operand, &plan->parts[0]->problem, error);
    return description->contents != NULL;
}

static bool list_buffers(struct steptune_plan *handle, struct error *error)
{
    const struct plan *plan = handle->planned.plan;
    handle->buffers = calloc(plan->buffer_count, sizeof *handle->buffers);
    handle->offsets = calloc(plan->buffer_count, sizeof *handle->offsets);
    if (!handle->buffers || !handle->offsets)
        return out_of_host_memory(error);
    for (buffer_id id = 1; id < plan->buffer_count; ++id)
        if (is_lasting(&plan->buffers[id]) &&
            !describe_buffer(plan, id, &handle->buffers[handle->buffer_count++], error))
            return false;
    handle->workspace_bytes = plan_place(plan, 1u << SCRATCH, 0, handle->offsets);
    return true;
}

static bool keep_tuning(struct steptune_plan *handle, struct error *error)
{
    char text[TUNING_CAPACITY];
    if (!tuning_format(handle->planned.plan, text, error))
        return false;
    handle->tuning = strdup(text);
    return handle->tuning || out_of_host_memory(error);
}

static bool prepare(struct steptune_plan *handle, const char *text, uint64_t seed,
                    struct error *error)
{
    struct planning planning = {.picks = handle->picks ? handle->picks->picks : NULL, .seed = seed};
    const struct variant *guest = picks_named_kernel(planning.picks, text);
    return problem_parse_public(text, guest, &planning.problem, &planning.choice, error) &&
           plan_and_load(&planning, handle->device->machine, &handle->planned, error) &&
           keep_tuning(handle, error) && list_buffers(handle, error);
}

enum steptune_status steptune_plan_create(struct steptune_device *device, const char *text,
                                          uint64_t seed, struct steptune_plan **plan)
{
    return steptune_plan_create_with_picks(device, NULL, text, seed, plan);
}

enum steptune_status steptune_plan_create_with_picks(struct steptune_device *device,
                                                     struct steptune_picks *picks, const char *text,
                                                     uint64_t seed, struct steptune_plan **plan)
{
    if (plan)
        *plan = NULL;
    if (!device || !text || !plan)
        return refuse(BAD_INPUT, "steptune_plan_create was given a null pointer");
    struct steptune_plan *handle = calloc(1, sizeof *handle);
    if (!handle)
        return refuse(OUT_OF_MEMORY, "no host memory is left for the plan");
    handle->device = device;
    ++device->users;
    handle->picks = picks;
    if (picks)
        ++picks->users;

    struct error error;
    if (!prepare(handle, text, seed, &error)) {
        steptune_plan_destroy(handle);
        return report(&error);
    }
    *plan = handle;
    return STEPTUNE_OK;
}

void steptune_plan_destroy(struct steptune_plan *plan)
{
    if (!plan)
        return;
    planned_release(&plan->planned);
    steptune_picks_free(plan->picks);
    steptune_close(plan->device);
    for (int i = 0; i < plan->buffer_count; ++i)
        free((void *)plan->buffers[i].contents);
    free(plan->buffers);
    free(plan->offsets);
    free(plan->tuning);
    free(plan);
}

enum steptune_match steptune_plan_match(const struct steptune_plan *plan)
{
    return plan ? (enum steptune_match)plan->planned.closeness : STEPTUNE_MATCH_DEFAULT;
}

const char *steptune_plan_warning(const struct steptune_plan *plan)
{
    return plan && *plan->planned.warning ? plan->planned.warning : NULL;
}

const char *steptune_plan_variant(const struct steptune_plan *plan)
{
    return plan ? plan->planned.plan->parts[0]->choice.variant->name : "";
}

const char *steptune_plan_tuning(const struct steptune_plan *plan)
{
    return plan ? plan->tuning : "";
}

int steptune_plan_buffer_count(const struct steptune_plan *plan)
{
    return plan ? plan->buffer_count : 0;
}

const struct steptune_buffer *steptune_plan_buffer(const struct steptune_plan *plan, int index)
{
    return index >= 0 && index < steptune_plan_buffer_count(plan) ? &plan->buffers[index] : NULL;
}

int steptune_plan_find_buffer(const struct steptune_plan *plan, const char *name)
{
    for (int index = 0; name && index < steptune_plan_buffer_count(plan); ++index)
        if (strcmp(plan->buffers[index].name, name) == 0)
            return index;
    return -1;
}

size_t steptune_plan_workspace_bytes(const struct steptune_plan *plan)
{
    return plan ? plan->workspace_bytes : 0;
}

bool steptune_plan_is_emulated(const struct steptune_plan *plan)
{
    return plan && plan->planned.plan->emulated;
}

static bool check_address(const void *address, const char *name, enum phase phase,
                          struct error *error)
{
    if (!address)
        return fail(error, BAD_INPUT, "%s is null, and %s needs it", name, phase_names[phase]);
    if ((uintptr_t)address % STEPTUNE_ALIGNMENT != 0)
        return fail(error, BAD_INPUT, "%s is at %p, which is not a multiple of %d", name, address,
                    STEPTUNE_ALIGNMENT);
    return true;
}

static bool check_workspace(const struct steptune_plan *handle, enum phase phase,
                            const void *workspace, size_t bytes, struct error *error)
{
    if (bytes < handle->workspace_bytes)
        return fail(error, BAD_INPUT, "the workspace has %zu bytes, and the plan needs %zu", bytes,
                    handle->workspace_bytes);
    return check_address(workspace, "the workspace", phase, error);
}

/* Gives an address to each buffer that the phase uses, and NULL to the others. */
static bool bind_addresses(const struct steptune_plan *handle, enum phase phase,
                           void *const *buffers, char *workspace, size_t workspace_bytes,
                           void **addresses, struct error *error)
{
    const struct plan *plan = handle->planned.plan;
    addresses[0] = NULL;
    for (buffer_id id = 1; id < plan->buffer_count; ++id) {
        const struct buffer *buffer = &plan->buffers[id];
        if (is_window(buffer)) {
            char *whole = addresses[buffer->whole];
            addresses[id] = whole ? whole + buffer->offset : NULL;
            continue;
        }
        void *given = buffer->kind == SCRATCH ? NULL : *buffers++;
        addresses[id] = NULL;
        if (!(buffer->phases & 1u << phase))
            continue;
        if (buffer->kind == SCRATCH
                ? !check_workspace(handle, phase, workspace, workspace_bytes, error)
                : !check_address(given, buffer->name, phase, error))
            return false;
        addresses[id] = buffer->kind == SCRATCH ? workspace + handle->offsets[id] : given;
    }
    return true;
}

enum steptune_status steptune_launch(const struct steptune_plan *plan, enum steptune_phase phase,
                                     void *const *buffers, void *workspace, size_t workspace_bytes,
                                     void *stream)
{
    if (!plan || !buffers)
        return refuse(BAD_INPUT, "steptune_launch was given a null plan or list of buffers");
    if ((unsigned)phase >= PHASE_COUNT)
        return refuse(BAD_INPUT, "the phase is none of setup, forward and backward");
    if (phase == STEPTUNE_BACKWARD && plan->planned.plan->parts[0]->problem.pass == PASS_FWD)
        return refuse(BAD_INPUT, "the plan's pass is fwd, which has no backward");

    struct error error;
    void **addresses = alloca(plan->planned.plan->buffer_count * sizeof(void *));
    const int *starts = plan->planned.plan->phase_start;
    if (!bind_addresses(plan, (enum phase)phase, buffers, workspace, workspace_bytes, addresses,
                        &error) ||
        !program_run(plan->planned.program, starts[phase], starts[phase + 1], addresses, stream,
                     &error))
        return report(&error);
    return STEPTUNE_OK;
}
