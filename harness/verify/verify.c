#include "verify/verify.h"

#include <stdlib.h>

#include "verify/guards.h"
#include "verify/inputs.h"
#include "verify/trial.h"

/* A walk through a plan, one step at a time. Scratch memory is reused, so a part must be judged as
 * soon as it has run. */
struct walk {
    struct court court;
    struct trial *trials; /* by part */
    int next_step;        /* the first that has not run */
    struct error *error;
};

static struct slab_size slab_size_of(const struct plan *plan)
{
    struct slab_size size = slab_size_for(&plan->device);
    for (int i = 0; i < plan->part_count; ++i)
        slab_size_admit_reference(&size, plan->parts[i]);
    return size;
}

/* Whether no step in the given direction comes from the same emitter as step `index`. */
static bool is_outermost(const struct plan *plan, int index, int direction)
{
    const struct step *step = &plan->steps[index];
    for (int i = index + direction; i >= 0 && i < plan->step_count; i += direction)
        if (plan->steps[i].part == step->part && plan->steps[i].part_phase == step->part_phase)
            return false;
    return true;
}

static bool run_until(struct walk *walk, int end, struct error *error)
{
    const struct subject *subject = walk->court.subject;
    const int first = walk->next_step;
    walk->next_step = end;
    return program_run(subject->program, first, end, subject->addresses, subject->machine->stream,
                       error) &&
           machine_wait(subject->machine, error);
}

static bool judge_and_close(struct walk *walk, struct trial *trial)
{
    const bool right = trial_judge(&walk->court, trial, walk->error);
    trial_close(&walk->court, trial);
    return right;
}

static bool walk_step(struct walk *walk, int index)
{
    const struct subject *subject = walk->court.subject;
    const struct plan *plan = subject->plan;
    const struct step *step = &plan->steps[index];
    const struct part *part = plan->parts[step->part];
    struct trial *trial = &walk->trials[step->part];
    const bool inner_leaf = part->index != 0 && !part->problem.op->composite &&
                            step_is_within(plan, index, subject->part);

    for (buffer_id id = 1; id < plan->buffer_count; ++id)
        if (plan->buffers[id].kind == SCRATCH && plan->buffers[id].first_step == index &&
            !is_window(&plan->buffers[id]) && !arm_buffer(subject, id, walk->error))
            return false;
    if (inner_leaf && is_outermost(plan, index, -1) &&
        !trial_open(&walk->court, trial, part, step->part_phase, index, walk->error))
        return false;

    if (!run_until(walk, index + 1, walk->error))
        return part->index != 0 ? fail_within(walk->error, "part %s", part->path) : false;

    if (inner_leaf && is_outermost(plan, index, 1) && !judge_and_close(walk, trial))
        return false;
    for (buffer_id id = 1; id < plan->buffer_count; ++id)
        if (plan->buffers[id].kind == SCRATCH && plan->buffers[id].last_step == index &&
            !is_window(&plan->buffers[id]) && !check_guards(subject, id, walk->error))
            return false;
    return true;
}

/* The whole op is on trial for each phase, even one in which its variant does nothing. */
static bool walk_phase(struct walk *walk, enum phase phase)
{
    const struct plan *plan = walk->court.subject->plan;
    const int first = plan->phase_start[phase];
    const bool judged = !walk->court.subject->part && plan->parts[0]->problem.op->reference;
    if (judged &&
        !trial_open(&walk->court, &walk->trials[0], plan->parts[0], phase, first, walk->error))
        return false;
    for (int i = first; i < plan->phase_start[phase + 1]; ++i)
        if (!walk_step(walk, i))
            return false;
    return !judged || judge_and_close(walk, &walk->trials[0]);
}

static bool for_lasting_buffers(struct walk *walk,
                                bool (*visit)(const struct subject *, buffer_id, struct error *))
{
    const struct subject *subject = walk->court.subject;
    for (buffer_id id = 1; id < subject->plan->buffer_count; ++id)
        if (subject->plan->buffers[id].kind != SCRATCH && !is_window(&subject->plan->buffers[id]) &&
            !visit(subject, id, walk->error))
            return false;
    return true;
}

static bool read_loss(struct walk *walk)
{
    const struct subject *subject = walk->court.subject;
    const struct part *whole = subject->plan->parts[0];
    for (int i = 0; i < MAX_OPERANDS; ++i) {
        float loss;
        if (!whole->buffers[i] || !whole->operands[i].is_loss)
            continue;
        if (!machine_download(subject->machine, &loss, subject->addresses[whole->buffers[i]],
                              sizeof loss, walk->error))
            return false;
        walk->court.verdict.loss = loss;
    }
    return true;
}

static bool walk_plan(struct walk *walk)
{
    const struct subject *subject = walk->court.subject;
    const bool backward = subject->plan->parts[0]->problem.pass != PASS_FWD;
    return for_lasting_buffers(walk, arm_buffer) && fill_inputs(subject, walk->error) &&
           walk_phase(walk, SETUP) && walk_phase(walk, FORWARD) &&
           (!backward || walk_phase(walk, BACKWARD)) && for_lasting_buffers(walk, check_guards) &&
           read_loss(walk);
}

/* Runs what is left of a wrong candidate, for its dump. Then gives back the inputs, which other
 * candidates may share, and says so if they are to blame. */
static bool finish_wrong(struct walk *walk, struct error *error)
{
    const struct subject *subject = walk->court.subject;
    const struct part *whole = subject->plan->parts[0];
    if (!run_until(walk, subject->plan->step_count, error))
        return false;
    for (int i = 0; i < MAX_OPERANDS; ++i) {
        const struct operand *operand = &whole->operands[i];
        const struct view view = operand_view(subject, whole, i);
        if (!view.data || operand->kind != INPUT)
            continue;
        const struct source source = {.matrix = matrix_of(view)};
        float amax;
        if (!fill_operand(subject, operand, view.data, error) ||
            !source_amax(&walk->court.checker.workspace, source, &amax, error))
            return false;
        if (!is_finite(amax))
            fail_within(walk->error, "input %s has non-finite values", operand->name);
    }
    return true;
}

bool verify(const struct subject *subject, struct verdict *verdict, struct error *error)
{
    const struct plan *plan = subject->plan;
    *verdict = (struct verdict){.check = NAN, .error = NAN, .cosine = NAN, .loss = NAN};
    struct walk walk = {.court = {.subject = subject, .verdict = *verdict}, .error = error};
    if (!checker_open(&walk.court.checker, subject->machine, slab_size_of(plan), error))
        return false;
    walk.trials = calloc((size_t)plan->part_count, sizeof *walk.trials);
    const bool right =
        walk.trials ? walk_plan(&walk) : fail(error, OUT_OF_MEMORY, "no host memory to verify in");

    struct error later;
    if (right) {
        *verdict = walk.court.verdict;
        verdict->verified = subject->part || !plan->parts[0]->problem.op->reference ? VERIFIED_PARTS
                                                                                    : VERIFIED_FULL;
    } else if (error->status == WRONG) {
        verdict->check = walk.court.verdict.check;
        if (!finish_wrong(&walk, &later))
            *error = later;
    }

    for (int i = 0; walk.trials && i < plan->part_count; ++i)
        trial_close(&walk.court, &walk.trials[i]);
    free(walk.trials);
    checker_close(&walk.court.checker);
    return right;
}

int64_t verification_bytes(const struct plan *plan)
{
    int64_t inner = 0;
    for (int i = 1; i < plan->part_count; ++i)
        inner = larger(inner, trial_bytes(plan->parts[i]));
    return checker_bytes(slab_size_of(plan)) + trial_bytes(plan->parts[0]) + inner;
}

/* Drawing, quantizing or comparing an element takes about as long as this much of a product. */
double reference_flops(const struct problem *problem)
{
    return problem->op->cost(problem).flops * fmax(1, problem->op->reference_effort);
}

double verification_flops(const struct plan *plan)
{
    double flops = 0;
    for (int i = 0; i < plan->part_count; ++i) {
        const struct part *part = plan->parts[i];
        struct problem problem = part->problem;
        if (problem.pass == PASS_BWD)
            problem.pass = PASS_TRAIN;
        double once = reference_flops(&problem);
        for (int j = 0; j < MAX_OPERANDS; ++j)
            if (part->buffers[j])
                once += VERIFICATION_FLOPS_PER_ELEMENT * (double)part->operands[j].tensor.rows *
                        (double)part->operands[j].tensor.cols;
        flops += i == 0 && has_own_recipe(&problem) ? 2 * once : once;
    }
    return flops;
}
