#include "rig.h"

#include <stdlib.h>

#include "core/placement.h"
#include "reference/variant.h"
#include "verify/inputs.h"

void assert_near(double value, double wanted, double tolerance)
{
    if (!(fabs(value - wanted) <= tolerance))
        print_error("%.9g is not within %g of %.9g\n", value, tolerance, wanted);
    assert_true(fabs(value - wanted) <= tolerance);
}

void rig_open(struct rig *rig, struct machine *machine, const char *name, const char *data,
              int slab_side)
{
    struct error error;
    struct problem problem;
    assert_done(problem_parse(name, &problem, NULL, &error), error);
    rig_open_problem(rig, machine, &problem, data, slab_side);
}

static void open_for(struct rig *rig, const struct device *device, struct machine *machine,
                     const struct problem *problem, const char *data, int slab_side)
{
    struct error error;
    *rig = (struct rig){.candidate = {.problem = *problem, .data = data}};
    rig->plan = plan_create(&rig->candidate.problem, NULL, device,
                            &(struct plan_options){.seed = 7}, &error);
    assert_done(rig->plan, error);

    int64_t offsets[COUNT_OF(rig->addresses)];
    assert_in_range(rig->plan->buffer_count, 1, COUNT_OF(offsets));
    const int64_t bytes = plan_place(rig->plan, ~0u, GUARD_BYTES, offsets);
    rig->memory = machine_allocate(machine, bytes, &error);
    assert_done(rig->memory && machine_fill(machine, rig->memory, 0xFF, bytes, &error), error);
    for (buffer_id id = 1; id < rig->plan->buffer_count; ++id)
        rig->addresses[id] = (uint8_t *)rig->memory + offsets[id];
    rig->subject =
        (struct subject){&rig->candidate, rig->plan, NULL, machine, rig->addresses, .seed = 7};
    for (int i = 0; i < MAX_OPERANDS; ++i)
        rig->views[i] = operand_view(&rig->subject, rig->plan->parts[0], i);

    struct slab_size size = {.side = slab_side};
    slab_size_admit_reference(&size, rig->plan->parts[0]);
    assert_done(checker_open(&rig->checker, machine, size, &error), error);
    assert_done(fill_inputs(&rig->subject, &error), error);
}

void rig_open_problem(struct rig *rig, struct machine *machine, const struct problem *problem,
                      const char *data, int slab_side)
{
    struct error error;
    struct device cpu;
    assert_done(device_describe("cpu", &cpu, &error), error);
    open_for(rig, &cpu, machine, problem, data, slab_side);
}

void rig_open_native(struct rig *rig, struct machine *machine, const struct problem *problem,
                     const char *data)
{
    open_for(rig, &machine->device, machine, problem, data, SLAB_SIDE_MULTIPLE);
}

void rig_close(struct rig *rig)
{
    checker_close(&rig->checker);
    machine_release(rig->subject.machine, rig->memory);
    plan_destroy(rig->plan);
}

void rig_compute(struct rig *rig, enum phase phase)
{
    struct error error;
    struct reference reference = {
        .part = rig->plan->parts[0],
        .views = rig->views,
        .workspace = &rig->checker.workspace,
        .sink = &storing_sink,
        .error = &error,
    };
    assert_done(rig->candidate.problem.op->reference(&reference, phase), error);
}

bool rig_verify(struct rig *rig, struct verdict *verdict, struct error *error)
{
    struct program *program = program_load(rig->plan, rig->subject.machine, error);
    assert_done(program, *error);
    rig->subject.program = program;
    const bool right = verify(&rig->subject, verdict, error);
    program_unload(program);
    return right;
}

void *rig_download(const struct rig *rig, int operand)
{
    struct error error;
    const struct view *view = &rig->views[operand];
    void *copy = malloc((size_t)view->layout.bytes);
    assert_non_null(copy);
    assert_done(
        machine_download(rig->subject.machine, copy, view->data, view->layout.bytes, &error),
        error);
    return copy;
}

int open_cpu(void **state)
{
    struct error error;
    *state = machine_open(CPU_ORDINAL, &error);
    return *state ? 0 : -1;
}

int close_machine(void **state)
{
    machine_close(*state);
    return 0;
}
