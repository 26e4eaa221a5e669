#include "core/program.h"

#include <stdlib.h>

#include "core/machine_driver.h"

struct loaded_step {
    void *handle;      /* its kernel's function or its library's handle */
    int opened_before; /* of a call that opened its handle: the last step that did so too, or NONE
                        */
};

enum { NONE = -1 };

struct program {
    const struct plan *plan;
    struct machine *machine;
    int last_opened;
    struct loaded_step steps[];
};

static bool enter(struct machine *machine, struct error *error)
{
    return !is_gpu(&machine->device) || machine->driver->enter(machine, error);
}

static void leave(struct machine *machine)
{
    if (is_gpu(&machine->device))
        machine->driver->leave();
}

/* Calls to one library by parts that are alike share a handle. */
static bool open_call(struct program *program, int index, struct error *error)
{
    const struct plan *plan = program->plan;
    const struct library *library = plan->steps[index].call.library;
    const struct part *part = plan->parts[plan->steps[index].part];
    struct loaded_step *loaded = &program->steps[index];
    for (int i = program->last_opened; i != NONE; i = program->steps[i].opened_before) {
        const struct step *earlier = &plan->steps[i];
        if (earlier->call.library == library &&
            compare_parts(plan->parts[earlier->part], part) == 0) {
            loaded->handle = program->steps[i].handle;
            return true;
        }
    }
    if (!library->open(part, program->machine, &loaded->handle, error))
        return false;
    loaded->opened_before = program->last_opened;
    program->last_opened = index;
    return true;
}

static bool load_step(struct program *program, int index, struct error *error)
{
    const struct step *step = &program->plan->steps[index];
    struct machine *machine = program->machine;
    if (step->is_call)
        return !step->call.library->open || open_call(program, index, error);
    program->steps[index].handle = machine->driver->load(machine, &step->launch, error);
    return program->steps[index].handle != NULL;
}

static bool load_steps(struct program *program, struct error *error)
{
    if (!enter(program->machine, error))
        return false;
    bool loaded = true;
    for (int index = 0; loaded && index < program->plan->step_count; ++index)
        loaded = load_step(program, index, error);
    leave(program->machine);
    return loaded;
}

struct program *program_load(const struct plan *plan, struct machine *machine, struct error *error)
{
    if (plan->device.capability != machine->device.capability) {
        fail(error, BAD_ENVIRONMENT, "a plan for %s cannot run on %s", plan->device.name,
             machine->device.name);
        return NULL;
    }
    struct program *program =
        calloc(1, sizeof *program + plan->step_count * sizeof *program->steps);
    if (!program) {
        out_of_host_memory(error);
        return NULL;
    }
    program->plan = plan;
    program->machine = machine;
    program->last_opened = NONE;
    if (load_steps(program, error))
        return program;
    program_unload(program);
    return NULL;
}

void program_unload(struct program *program)
{
    if (!program)
        return;
    struct error ignored;
    const bool entered = enter(program->machine, &ignored);
    for (int i = program->last_opened; i != NONE; i = program->steps[i].opened_before) {
        const struct library *library = program->plan->steps[i].call.library;
        if (library->close)
            library->close(program->steps[i].handle);
    }
    if (entered)
        leave(program->machine);
    free(program);
}

static bool run_step(const struct program *program, int index, void *const *addresses, void *stream,
                     struct error *error)
{
    const struct plan *plan = program->plan;
    const struct step *step = &plan->steps[index];
    void *handle = program->steps[index].handle;
    if (!step->is_call)
        return program->machine->driver->launch_bound(handle, &step->launch, plan, addresses,
                                                      stream, error);

    struct view views[MAX_OPERANDS] = {0};
    for (int slot = 0; slot < MAX_OPERANDS; ++slot) {
        const buffer_id id = step->call.buffers[slot];
        if (id)
            views[slot] = tensor_view(plan->buffers[id].tensor, addresses[id]);
    }
    return step->call.library->run(plan->parts[step->part], step->part_phase, program->machine,
                                   handle, views, stream, error);
}

bool program_run(const struct program *program, int first, int end, void *const *addresses,
                 void *stream, struct error *error)
{
    if (!enter(program->machine, error))
        return false;
    bool running = true;
    for (int index = first; running && index < end; ++index)
        running = run_step(program, index, addresses, stream, error);
    leave(program->machine);
    return running;
}
