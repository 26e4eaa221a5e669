#include "verify/verify.h"

#include "verify/baseline.h"
#include "verify/inputs.h"
#include "verify/walk.h"

/* Runs of a plan beside the judging, with its baseline's, as so many times the flops of one. A
 * GPU's kernels are far faster than its references. */
static const double GPU_RUNS = 0.25, CPU_RUNS = 1.5;

static bool has_reference(const struct plan *plan)
{
    return plan->parts[0]->problem.op->reference != NULL;
}

static struct slab_size slab_size_of(const struct plan *plan, const struct docket *docket)
{
    struct slab_size size = slab_size_for(&plan->device);
    if (has_reference(plan)) {
        slab_size_admit_reference(&size, plan->parts[0]);
    } else {
        size.side /= 2; /* a whole step has little to judge, and leaves little memory to do it in */
        slab_size_admit_results(&size, plan->parts[0]);
    }
    for (int i = 0; i < docket->count; ++i)
        if (docket->hearings[i].is_judged)
            slab_size_admit_reference(&size, plan->parts[docket->hearings[i].span->part]);
    return size;
}

/* Whether or not it succeeds, the court is to be closed. */
static bool court_open(struct court *court, struct error *error)
{
    const struct subject *subject = court->subject;
    struct docket *docket = &court->docket;
    if (!docket_open(docket, subject->plan, subject->part, error) ||
        !guards_open(&court->guards, subject, error) ||
        !checker_open(&court->checker, subject->machine, slab_size_of(subject->plan, docket),
                      error))
        return false;
    if (docket->kept_bytes > 0)
        court->kept = machine_allocate(subject->machine, docket->kept_bytes, error);
    return docket->kept_bytes == 0 || court->kept;
}

static void court_close(struct court *court)
{
    machine_release(court->subject->machine, court->kept);
    if (court->checker.workspace.memory)
        checker_close(&court->checker);
    guards_close(&court->guards);
    docket_close(&court->docket);
}

/* Runs what is left of a wrong candidate, for its dump. Then gives back the inputs, which other
 * candidates may share, and says so if they are to blame. */
static bool finish_wrong(struct court *court, int steps_run, struct error *wrong,
                         struct error *error)
{
    const struct subject *subject = court->subject;
    const struct part *whole = subject->plan->parts[0];
    if (!program_run(subject->program, steps_run, subject->plan->step_count, subject->addresses,
                     subject->machine->stream, error) ||
        !machine_wait(subject->machine, error))
        return false;
    for (int i = 0; i < MAX_OPERANDS; ++i) {
        const struct operand *operand = &whole->operands[i];
        const struct view view = operand_view(subject, whole, i);
        if (!view.data || operand->kind != INPUT)
            continue;
        const struct source source = {.matrix = matrix_of(view)};
        float amax = 0;
        if (!fill_operand(subject, operand, view.data, error) ||
            (!operand->dictate && !source_amax(&court->checker.workspace, source, &amax, error)))
            return false;
        if (!is_finite(amax))
            fail_within(wrong, "input %s has non-finite values", operand->name);
    }
    return true;
}

bool verify(const struct subject *subject, struct verdict *verdict, struct error *error)
{
    *verdict = (struct verdict){.check = NAN, .error = NAN, .cosine = NAN, .loss = NAN};
    struct court court = {.subject = subject, .verdict = *verdict};
    int steps_run = 0;
    const bool right = court_open(&court, error) && walk_plan(&court, &steps_run, error) &&
                       judge_results(&court, error);

    struct error later;
    if (right) {
        *verdict = court.verdict;
        verdict->verified =
            has_reference(subject->plan) && !subject->part ? VERIFIED_FULL : VERIFIED_PARTS;
    } else if (error->status == WRONG) {
        verdict->check = court.verdict.check;
        if (!finish_wrong(&court, steps_run, error, &later))
            *error = later;
    }
    court_close(&court);
    return right;
}

/* A leaf's trial stays open during those of the leaves within it. */
static int64_t most_trial_bytes(const struct plan *plan, const struct docket *docket)
{
    int64_t most = 0;
    for (int i = 0; i < docket->count; ++i) {
        int64_t bytes = 0;
        for (int part = docket->hearings[i].span->part; docket->hearings[i].is_judged && part > 0;
             part = plan->parts[part]->parent)
            bytes += is_leaf(plan->parts[part]) ? trial_bytes(plan->parts[part]) : 0;
        most = larger(most, bytes);
    }
    return most + trial_bytes(plan->parts[0]);
}

/* Without host memory for a docket these two count too little, and `verify` fails for the same. */
int64_t verification_bytes(const struct plan *plan)
{
    struct docket docket;
    struct error ignored;
    docket_open(&docket, plan, NULL, &ignored);
    const int64_t bytes = checker_bytes(slab_size_of(plan, &docket)) + GUARDS_BYTES +
                          docket.kept_bytes + most_trial_bytes(plan, &docket);
    docket_close(&docket);
    return bytes;
}

static double whole_flops(const struct plan *plan)
{
    const struct part *whole = plan->parts[0];
    if (has_reference(plan))
        return (has_own_recipe(&whole->problem) ? 2 : 1) * judging_flops(whole);
    return (is_gpu(&plan->device) ? GPU_RUNS : CPU_RUNS) * reference_flops(&whole->problem);
}

double verification_flops(const struct plan *plan)
{
    struct docket docket;
    struct error ignored;
    docket_open(&docket, plan, NULL, &ignored);
    const double flops = docket_flops(&docket, plan) + whole_flops(plan);
    docket_close(&docket);
    return flops;
}
