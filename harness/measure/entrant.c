#include "measure/entrant.h"

#include <stdlib.h>
#include <string.h>

#include "core/system.h"
#include "cuda/compiler.h"

/* Left free for what no plan counts: loaded kernels, graphs, libraries and the trace. */
enum { HEADROOM_BYTES = 128 << 20 };

enum region region_of(enum buffer_kind kind)
{
    if (kind == INPUT)
        return REGION_INPUTS;
    return kind == OUTPUT || kind == SCRATCH ? REGION_OVERLAID : REGION_KEPT;
}

/* Places a copy of the plan whose buffers are whole multiples of the alignment, so that all of them
 * start on one. */
static bool lay_out(struct entrant *entrant)
{
    _Static_assert(GUARD_BYTES % ARENA_ALIGNMENT == 0, "guards keep buffers aligned");
    struct plan padded = *entrant->plan;
    const size_t count = (size_t)padded.buffer_count;
    padded.buffers = calloc(count, sizeof *padded.buffers);
    entrant->offsets = calloc(count, sizeof *entrant->offsets);
    entrant->addresses = calloc(count, sizeof *entrant->addresses);
    if (!padded.buffers || !entrant->offsets || !entrant->addresses) {
        free(padded.buffers);
        return out_of_host_memory(&entrant->outcome.result);
    }

    for (size_t id = 0; id < count; ++id) {
        padded.buffers[id] = entrant->plan->buffers[id];
        padded.buffers[id].bytes = round_up(padded.buffers[id].bytes, ARENA_ALIGNMENT);
    }
    unsigned kinds[REGION_COUNT] = {0};
    for (enum buffer_kind kind = 0; kind < BUFFER_KIND_COUNT; ++kind)
        kinds[region_of(kind)] |= 1U << kind;
    for (enum region region = 0; region < REGION_COUNT; ++region)
        entrant->region_bytes[region] =
            plan_place(&padded, kinds[region], GUARD_BYTES, entrant->offsets);
    free(padded.buffers);
    return true;
}

static bool describe(const struct plan *plan, struct outcome *outcome)
{
    outcome->planned = true;
    outcome->emulated = plan->emulated || is_posing(&plan->device);
    outcome->footprint = plan_footprint(plan);
    return tuning_format(plan, outcome->tuning, &outcome->result);
}

void entrant_choose(const void *context, const struct plan *plan, const struct part *part,
                    struct choice *choice)
{
    const struct entrant *entrant = context;
    const struct chooser given = tuning_chooser(entrant->candidate->parts);
    if (given.choose)
        given.choose(given.context, plan, part, choice);

    const char *twin = part_twin(plan, part)->path;
    for (size_t i = 0; i < entrant->pick_count; ++i) {
        const struct pick *pick = &entrant->picks[i];
        const bool suits_twin =
            (!choice->variant || choice->variant == pick->choice.variant) && is_untuned(choice);
        if (strcmp(pick->path, part->path) == 0 || (strcmp(pick->path, twin) == 0 && suits_twin))
            *choice = pick->choice;
    }
}

static void drop_plan(struct entrant *entrant)
{
    program_unload(entrant->program);
    plan_destroy(entrant->plan);
    free(entrant->offsets);
    free(entrant->addresses);
    entrant->program = NULL;
    entrant->plan = NULL;
    entrant->offsets = NULL;
    entrant->addresses = NULL;
}

bool entrant_plan(struct entrant *entrant, const struct device *device)
{
    drop_plan(entrant);
    const struct plan_options options = {.chooser = {entrant_choose, entrant},
                                         .seed = entrant->seed};
    struct error refusal;
    entrant->plan = plan_create(&entrant->candidate->problem, &entrant->candidate->choice, device,
                                &options, &refusal);
    if (!entrant->plan || !tuning_check(entrant->plan, entrant->candidate->parts, &refusal)) {
        drop_plan(entrant);
        entrant->outcome.result = refusal;
        return false;
    }
    return describe(entrant->plan, &entrant->outcome) && lay_out(entrant);
}

bool entrant_pick(struct entrant *entrant, const struct pick *pick)
{
    struct pick *picks = grow_array(entrant->picks, entrant->pick_count, sizeof *picks);
    if (!picks)
        return out_of_host_memory(&entrant->outcome.result);
    picks[entrant->pick_count++] = *pick;
    entrant->picks = picks;
    return true;
}

int64_t bytes_beside(const struct plan *plan, bool verifying)
{
    return HEADROOM_BYTES + (verifying ? verification_bytes(plan) : 0);
}

/* A CUDA context takes about 600 MiB. A data sheet's round figure is also 1% more than the driver
 * offers. */
int64_t usable_bytes(const struct device *device)
{
    const int64_t all = device->memory_bytes;
    return is_gpu(device) ? all - (600 << 20) - (all % (1 << 30) == 0 ? all / 100 : 0) : all;
}

int first_timed_step(const struct plan *plan)
{
    return plan->phase_start[plan->parts[0]->problem.pass == PASS_BWD ? BACKWARD : FORWARD];
}

struct kernel_list {
    const struct kernel **kernels;
    size_t count;
};

/* Without memory for the list, the kernel is compiled as it is loaded. */
static void append(struct kernel_list *list, const struct kernel *kernel)
{
    const struct kernel **grown = grow_array(list->kernels, list->count, sizeof(struct kernel *));
    if (!grown)
        return;
    list->kernels = grown;
    list->kernels[list->count++] = kernel;
}

void compile_plans(struct plan *const *plans, int count, struct pass_sources *passes)
{
    struct kernel_list list = {0};
    const char *arch = NULL;
    for (int i = 0; i < count; ++i) {
        for (int step = 0; plans[i] && step < plans[i]->step_count; ++step) {
            if (plans[i]->steps[step].is_call)
                continue;
            append(&list, &plans[i]->steps[step].launch.kernel);
            arch = plans[i]->device.arch;
        }
    }
    if (passes && arch) {
        const int known = passes->count;
        add_pass_sources(passes, list.kernels, list.count);
        for (int i = known; i < passes->count; ++i)
            append(&list, &passes->kernels[i]);
    }
    compile_ahead(list.kernels, list.count, arch);
    free(list.kernels);
}

struct subject entrant_subject(const struct entrant *entrant, struct machine *machine)
{
    return (struct subject){
        .candidate = entrant->candidate,
        .plan = entrant->plan,
        .program = entrant->program,
        .machine = machine,
        .addresses = entrant->addresses,
        .seed = entrant->seed,
    };
}

void entrant_release(struct entrant *entrant)
{
    drop_plan(entrant);
    free(entrant->picks);
    entrant->picks = NULL;
    entrant->pick_count = 0;
}
