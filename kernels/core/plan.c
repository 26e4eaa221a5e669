#include "core/plan.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "core/emission.h"
#include "core/system.h"
#include "core/text.h"

static void add_step(struct plan *plan, struct step step)
{
    struct emission *emission = plan->emission;
    step.phase = emission->current.phase;
    step.part = emission->current.part;
    step.part_phase = emission->current.part_phase;

    int *count = &emission->step_counts[step.phase];
    struct step *steps = grow_array(emission->steps[step.phase], *count, sizeof *steps);
    if (!steps) {
        out_of_host_memory(&emission->noted);
        return;
    }
    emission->steps[step.phase] = steps;
    steps[(*count)++] = step;
}

static bool check_launch(const struct launch *launch, const struct device *device,
                         struct error *error)
{
    const char *entry = launch->kernel.entry;
    if (!is_gpu(device))
        return fail(error, UNSUPPORTED, "%s needs a GPU", entry);
    if (launch->blocks > INT32_MAX)
        return fail(error, UNSUPPORTED, "%s needs %" PRId64 " blocks, more than a grid holds",
                    entry, launch->blocks);
    if (launch->shared_bytes > device->shared_bytes)
        return fail(error, UNSUPPORTED,
                    "%s needs %" PRId64 " bytes of shared memory, and %s has %" PRId64, entry,
                    launch->shared_bytes, device->name, device->shared_bytes);
    for (int index = 0; index < MAX_ARGUMENTS; ++index) {
        const struct argument *argument = &launch->arguments[index];
        if (argument->kind == ARGUMENT_INT && argument->integer != (int)argument->integer)
            return fail(error, UNSUPPORTED, "%s cannot take %" PRId64 " as a 32-bit argument",
                        entry, argument->integer);
    }
    return true;
}

void plan_launch(struct plan *plan, const struct launch *launch)
{
    if (check_launch(launch, &plan->device, &plan->emission->noted))
        add_step(plan, (struct step){.launch = *launch});
}

void plan_call(struct plan *plan, const struct call *call)
{
    add_step(plan, (struct step){.is_call = true, .call = *call});
}

static bool take_noted_failure(struct emission *emission, struct error *error)
{
    if (emission->noted.status == OK)
        return false;
    *error = emission->noted;
    emission->noted.status = OK;
    return true;
}

/* Runs the part's emitter for `part_phase`, whose steps join the plan's `phase`. */
static bool emit(struct plan *plan, const struct part *part, enum phase part_phase,
                 enum phase phase, struct error *error)
{
    emitter *const emit_phase = part->choice.variant->emit[part_phase];
    if (!emit_phase)
        return true;

    struct emission *emission = plan->emission;
    const struct part_span outer = emission->current;
    struct part_span span = {part->index, part_phase, phase, .first = emission->step_counts[phase]};
    emission->current = span;
    const bool emitted = emit_phase(plan, part, error);
    emission->current = outer;
    if (take_noted_failure(emission, error) || !emitted)
        return false;

    span.end = emission->step_counts[phase];
    if (span.end == span.first)
        return true;
    struct part_span *spans = grow_array(plan->spans, plan->span_count, sizeof *spans);
    if (!spans)
        return out_of_host_memory(error);
    plan->spans = spans;
    spans[plan->span_count++] = span;
    return true;
}

/* Plans only grow, so their sizes are enough to undo an attempt. */
struct checkpoint {
    int buffers, parts, spans, steps[PHASE_COUNT];
    bool emulated;
};

static struct checkpoint checkpoint_of(const struct plan *plan)
{
    struct checkpoint checkpoint = {
        .buffers = plan->buffer_count,
        .parts = plan->part_count,
        .spans = plan->span_count,
        .emulated = plan->emulated,
    };
    memcpy(checkpoint.steps, plan->emission->step_counts, sizeof checkpoint.steps);
    return checkpoint;
}

static void roll_back(struct plan *plan, const struct checkpoint *checkpoint)
{
    while (plan->part_count > checkpoint->parts)
        directory_drop_last(plan);
    plan->buffer_count = checkpoint->buffers;
    plan->emulated = checkpoint->emulated;
    plan->span_count = checkpoint->spans;
    memcpy(plan->emission->step_counts, checkpoint->steps, sizeof checkpoint->steps);
}

/* The whole problem's phases are the plan's; a part's backward waits for `plan_add_backward`. */
static bool emit_choice(struct plan *plan, struct part *part, struct choice choice,
                        struct error *error)
{
    if (!choice.variant->runs_on(&plan->device))
        return fail(error, UNSUPPORTED, "variant %s does not run on %s", choice.variant->name,
                    plan->device.name);
    if (choice.variant->complete_tuning)
        choice.variant->complete_tuning(&part->problem, &plan->device, &choice.tuning);
    if (choice.variant->admit && !choice.variant->admit(part, &plan->device, &choice, error))
        return false;
    part->choice = choice;

    if (!emit(plan, part, SETUP, SETUP, error))
        return false;
    if (part->parent >= 0)
        return emit(plan, part, FORWARD, plan->emission->current.phase, error);
    return emit(plan, part, FORWARD, FORWARD, error) &&
           (part->problem.pass == PASS_FWD || emit(plan, part, BACKWARD, BACKWARD, error));
}

static bool emit_first_variant(struct plan *plan, struct part *part, struct error *error)
{
    const struct op *op = part->problem.op;
    const struct checkpoint checkpoint = checkpoint_of(plan);
    char reasons[sizeof error->message] = "";
    const struct variant *variant;
    for (int rank = 0; (variant = preferred_variant(op, &plan->device, rank)); ++rank) {
        if (emit_choice(plan, part, (struct choice){.variant = variant}, error))
            return true;
        if (error->status != UNSUPPORTED)
            return false;
        text_append(reasons, sizeof reasons, "%s%s: %s", reasons[0] ? "; " : "", variant->name,
                    error->message);
        roll_back(plan, &checkpoint);
    }
    if (reasons[0])
        return fail(error, UNSUPPORTED, "%s", reasons);
    return fail(error, UNSUPPORTED, "no variant of %s runs on %s", op->name, plan->device.name);
}

bool plan_trains_in_forward(const struct plan *plan)
{
    const struct part *whole = plan->parts[0];
    const bool *passes = whole->problem.op->passes;
    return passes[PASS_TRAIN] && !passes[PASS_FWD] && !passes[PASS_BWD] &&
           !whole->choice.variant->emit[BACKWARD];
}

static enum buffer_kind kind_made_for(const struct plan *plan, const struct part *part,
                                      enum buffer_kind kind)
{
    const bool is_inner = part->parent >= 0;
    return is_inner && (kind == OUTPUT || (kind == SAVED && plan_trains_in_forward(plan))) ? SCRATCH
                                                                                           : kind;
}

static bool bind_operands(struct plan *plan, struct part *part, const buffer_id *requested,
                          struct error *error)
{
    for (int slot = 0; slot < MAX_OPERANDS; ++slot) {
        const struct operand *operand = &part->operands[slot];
        if (!operand->name)
            continue;

        buffer_id id = requested[slot];
        if (id && !same_tensor(plan->buffers[id].tensor, operand->tensor))
            return fail(error, WRONG, "its %s has another size or format than the buffer %s",
                        operand->name, plan->buffers[id].name);
        if (!id)
            id = plan_add_buffer(plan, part, operand->name,
                                 kind_made_for(plan, part, operand->kind), operand->tensor, error);
        if (!id)
            return false;
        part->buffers[slot] = id;
    }
    return true;
}

/* Records a copy of `outline`, which has its path, parent, problem and requested choice. */
static const struct part *add_part(struct plan *plan, const struct part *outline,
                                   const buffer_id *requested, struct error *error)
{
    struct part *part = directory_add(plan, outline, error);
    if (!part || !bind_operands(plan, part, requested, error))
        return NULL;

    const struct chooser *chooser = &plan->options.chooser;
    if (chooser->choose)
        chooser->choose(chooser->context, plan, part, &part->choice);
    const bool emitted = part->choice.variant ? emit_choice(plan, part, part->choice, error)
                                              : emit_first_variant(plan, part, error);
    return emitted ? part : NULL;
}

/* Gives `part` the path of `label` under the part being emitted. Returns any that has it already.
 */
static const struct part *find_label(const struct plan *plan, const char *label, struct part *part)
{
    part->parent = plan->emission->current.part;
    name_under(part->path, sizeof part->path, plan->parts[part->parent]->path, label);
    return directory_find(plan, part->path);
}

const struct part *plan_find_part(const struct plan *plan, const char *label)
{
    struct part outline;
    return find_label(plan, label, &outline);
}

const struct part *plan_add_part(struct plan *plan, const struct part_request *request,
                                 struct error *error)
{
    if (take_noted_failure(plan->emission, error))
        return NULL;
    struct part outline = {.problem = request->problem, .choice.variant = request->variant};
    if (find_label(plan, request->label, &outline)) {
        fail(error, WRONG, "two parts have the path %s", outline.path);
        return NULL;
    }

    outline.identity =
        request->shares_identity ? plan->parts[outline.parent]->identity : hash_text(outline.path);

    const struct checkpoint checkpoint = checkpoint_of(plan);
    const struct part *part = add_part(plan, &outline, request->buffers, error);
    if (!part) {
        roll_back(plan, &checkpoint);
        fail_within(error, "%s", request->label);
    }
    return part;
}

bool plan_add_backward(struct plan *plan, const char *label, struct error *error)
{
    struct part outline;
    const struct part *part = find_label(plan, label, &outline);
    if (!part || part->problem.pass == PASS_FWD)
        return fail(error, WRONG, "there is no part %s with a backward", outline.path);
    return emit(plan, part, BACKWARD, plan->emission->current.phase, error) ||
           fail_within(error, "%s", label);
}

static bool join_phases(struct plan *plan, struct error *error)
{
    const struct emission *emission = plan->emission;
    for (enum phase phase = SETUP; phase < PHASE_COUNT; ++phase)
        plan->phase_start[phase + 1] = plan->phase_start[phase] + emission->step_counts[phase];
    plan->steps = calloc(plan->phase_start[PHASE_COUNT] + 1, sizeof *plan->steps);
    if (!plan->steps)
        return out_of_host_memory(error);
    for (enum phase phase = SETUP; phase < PHASE_COUNT; ++phase)
        for (int index = 0; index < emission->step_counts[phase]; ++index)
            plan->steps[plan->step_count++] = emission->steps[phase][index];
    for (int index = 0; index < plan->span_count; ++index) {
        struct part_span *span = &plan->spans[index];
        span->first += plan->phase_start[span->phase];
        span->end += plan->phase_start[span->phase];
    }
    return true;
}

static bool write_plan(struct plan *plan, const struct part *whole, struct error *error)
{
    plan->buffers = calloc(1, sizeof *plan->buffers);
    if (!plan->buffers)
        return out_of_host_memory(error);
    plan->buffer_count = 1;
    return add_part(plan, whole, (const buffer_id[MAX_OPERANDS]){0}, error) &&
           join_phases(plan, error) && plan_trace_lifetimes(plan, error);
}

struct plan *plan_create(const struct problem *problem, const struct choice *choice,
                         const struct device *device, const struct plan_options *options,
                         struct error *error)
{
    struct plan *plan = calloc(1, sizeof *plan);
    if (!plan) {
        out_of_host_memory(error);
        return NULL;
    }
    plan->device = *device;
    if (options)
        plan->options = *options;
    struct part whole = {.parent = -1, .problem = *problem, .identity = hash_text("")};
    if (choice)
        whole.choice = *choice;

    struct emission emission = {0};
    plan->emission = &emission;
    const bool written = write_plan(plan, &whole, error);
    plan->emission = NULL;
    for (enum phase phase = SETUP; phase < PHASE_COUNT; ++phase)
        free(emission.steps[phase]);
    if (written)
        return plan;
    plan_destroy(plan);
    return NULL;
}

void plan_destroy(struct plan *plan)
{
    if (!plan)
        return;
    directory_free(plan);
    free(plan->spans);
    free(plan->buffers);
    free(plan->steps);
    free(plan);
}

bool part_is_within(const struct plan *plan, int part, const char *path)
{
    while (path && part >= 0 && strcmp(plan->parts[part]->path, path) != 0)
        part = plan->parts[part]->parent;
    return part >= 0;
}

bool step_is_within(const struct plan *plan, int step, const char *path)
{
    return part_is_within(plan, plan->steps[step].part, path);
}
