#include "verify/trial.h"

#include <inttypes.h>

#include "verify/inputs.h"

/* Counters, histories and accumulators. Packed state is written once, by setup. */
static bool advances(const struct operand *operand)
{
    return operand->kind == STATE && !is_packed(operand->tensor.format);
}

/* Only a reference asks what the state was. */
static bool needs_snapshot(const struct part *part, int index)
{
    return part->buffers[index] && advances(&part->operands[index]) && part->problem.op->reference;
}

static bool is_in_place(const struct trial *trial, int index)
{
    return trial->after[index].data && !trial->is_kept[index];
}

static bool stays_unchanged(const struct trial *trial, int index)
{
    const struct operand *operand = &trial->part->operands[index];
    return is_in_place(trial, index) &&
           (operand->kind == INPUT || (operand->phase < trial->phase && !advances(operand)) ||
            (operand->accumulates && operand->phase > trial->phase));
}

bool has_own_recipe(const struct problem *problem)
{
    const struct op *op = problem->op;
    return (!op->composite && problem->precision != PRECISION_BF16) ||
           (op->approximates && op->approximates(problem));
}

int64_t trial_bytes(const struct part *part)
{
    int64_t bytes = 0;
    for (int i = 0; i < MAX_OPERANDS; ++i)
        if (needs_snapshot(part, i))
            bytes += tensor_layout(part->operands[i].tensor).bytes;
    return bytes;
}

static bool snapshot(struct machine *machine, struct view *view, struct error *error)
{
    const uint8_t *original = view->data;
    view->data = machine_allocate(machine, view->layout.bytes, error);
    return view->data && machine_copy(machine, view->data, original, view->layout.bytes, error);
}

bool court_keep(struct court *court, buffer_id id, struct error *error)
{
    const struct subject *subject = court->subject;
    const int64_t offset = court->docket.kept[id];
    return offset == NOT_KEPT ||
           machine_copy(subject->machine, court->kept + offset, subject->addresses[id],
                        subject->plan->buffers[id].bytes, error);
}

static struct view kept_view(const struct court *court, buffer_id id)
{
    const struct plan *plan = court->subject->plan;
    uint8_t *copy = court->kept + court->docket.kept[buffer_owner(plan, id)];
    return tensor_view(plan->buffers[id].tensor, copy + plan->buffers[id].offset);
}

bool trial_open(struct court *court, struct trial *trial, const struct part_span *span,
                struct error *error)
{
    const struct plan *plan = court->subject->plan;
    const struct part *part = plan->parts[span->part];
    *trial = (struct trial){.part = part, .phase = span->part_phase};
    for (int i = 0; i < MAX_OPERANDS; ++i) {
        trial->is_kept[i] = is_missed(plan, span, i);
        if (trial->is_kept[i])
            trial->after[i] = kept_view(court, part->buffers[i]);
        else if (lasts_through(plan, part->buffers[i], span))
            trial->after[i] = operand_view(court->subject, part, i);
        trial->before[i] = trial->after[i];

        if (stays_unchanged(trial, i)) {
            if (!checker_checksum(&court->checker, &trial->after[i], &trial->checksums[i], error))
                return false;
        } else if (is_in_place(trial, i) && needs_snapshot(part, i)) {
            if (!snapshot(court->subject->machine, &trial->before[i], error))
                return false;
        }
    }
    return true;
}

void trial_close(struct court *court, struct trial *trial)
{
    for (int i = 0; i < MAX_OPERANDS; ++i)
        if (trial->before[i].data && trial->before[i].data != trial->after[i].data)
            machine_release(court->subject->machine, trial->before[i].data);
}

static bool check_guards(struct court *court, const struct trial *trial, struct error *error)
{
    for (int i = 0; i < MAX_OPERANDS; ++i)
        if (is_in_place(trial, i) &&
            !guards_collect(&court->guards, trial->part->buffers[i], error))
            return false;
    return guards_inspect(&court->guards, error);
}

static bool check_unchanged(struct court *court, const struct trial *trial, struct error *error)
{
    for (int i = 0; i < MAX_OPERANDS; ++i) {
        const struct operand *operand = &trial->part->operands[i];
        if (!stays_unchanged(trial, i))
            continue;
        uint64_t checksum;
        if (!checker_checksum(&court->checker, &trial->after[i], &checksum, error))
            return false;
        if (checksum != trial->checksums[i] && operand->kind == INPUT)
            return fail(error, WRONG, "changed its input %s", operand->name);
        if (checksum != trial->checksums[i])
            return fail(error, WRONG, "changed %s, which another phase writes", operand->name);
    }
    return true;
}

/* A composite's reference never quantizes, so below bf16 its limit bounds whole outputs. */
static bool bounded_as_a_whole(const struct problem *problem)
{
    return problem->op->composite && problem->precision != PRECISION_BF16;
}

static double distance_of(const struct problem *problem, const struct finding *finding)
{
    return bounded_as_a_whole(problem) ? finding->whole : finding->worst;
}

/* The error of a few elements scatters widely around a format's mean: one element in 10^9 is off by
 * ten times as much, measured against its floor. */
static double limit_of(const struct problem *problem, const struct finding *finding)
{
    const double limit = problem->op->check_limit(problem);
    return bounded_as_a_whole(problem) ? limit * (1 + 16 / sqrt((double)finding->elements)) : limit;
}

static bool too_far(const struct problem *problem, const struct finding *finding)
{
    return finding->elements > 0 && distance_of(problem, finding) > limit_of(problem, finding);
}

static bool judge_finding(const struct problem *problem, const char *name,
                          const struct finding *finding, struct error *error)
{
    const struct region block = finding->block;
    char place[96] = "";
    text_append(place, sizeof place, "rows %d to %d, columns %d to %d", block.row,
                block.row + block.rows - 1, block.col, block.col + block.cols - 1);
    const double distance = distance_of(problem, finding), limit = limit_of(problem, finding);

    if (finding->overflows && !(distance <= limit))
        return fail(error, WRONG, "%s cannot be checked in %s: its reference is not finite", name,
                    place);
    if (finding->nans > 0)
        return fail(error, WRONG,
                    "%" PRId64 " elements of %s were left unwritten or are NaN, first in %s",
                    finding->nans, name, place);
    if (*finding->mismatch)
        return fail(error, WRONG, "in %s, %s", name, finding->mismatch);
    if (too_far(problem, finding) && bounded_as_a_whole(problem))
        return fail(error, WRONG, "%s is %.3g from the %s result, above the limit of %.3g", name,
                    distance, has_own_recipe(problem) ? "unquantized" : "exact", limit);
    if (too_far(problem, finding))
        return fail(error, WRONG, "%s is %.3g from the reference in %s, above the limit of %.3g",
                    name, distance, place, limit);
    return true;
}

/* A floor only ever forgives, so it is worked out only for what fails without. */
static bool compare_within_limit(struct court *court, struct comparison comparison,
                                 struct finding findings[MAX_OPERANDS], struct error *error)
{
    const struct problem *problem = &comparison.part->problem;
    if (!checker_compare(&court->checker, &comparison, findings, error))
        return false;
    for (int i = 0; i < MAX_OPERANDS; ++i)
        comparison.floors |= too_far(problem, &findings[i]) || *findings[i].mismatch;
    if (comparison.floors && !checker_compare(&court->checker, &comparison, findings, error))
        return false;

    for (int i = 0; i < MAX_OPERANDS; ++i) {
        if (findings[i].elements > 0 && !bounded_as_a_whole(problem))
            court->verdict.check = fmax(court->verdict.check, findings[i].worst);
        if (!judge_finding(problem, comparison.part->operands[i].name, &findings[i], error)) {
            if (isnan(findings[i].worst))
                court->verdict.check = NAN;
            return false;
        }
    }
    return true;
}

void court_note_errors(struct court *court, const struct finding findings[MAX_OPERANDS])
{
    for (int i = 0; i < MAX_OPERANDS; ++i) {
        if (findings[i].elements > 0) {
            court->verdict.error = fmax(court->verdict.error, findings[i].error);
            court->verdict.cosine = fmin(court->verdict.cosine, findings[i].cosine);
        }
    }
}

static bool in_pass(enum phase phase, enum pass pass)
{
    return (phase == FORWARD && pass != PASS_BWD) || (phase == BACKWARD && pass != PASS_FWD);
}

static bool check_results(struct court *court, const struct trial *trial, struct error *error)
{
    const struct problem *problem = &trial->part->problem;
    if (!problem->op->reference)
        return true;
    struct comparison comparison = {
        .part = trial->part,
        .phase = trial->phase,
        .before = trial->before,
        .after = trial->after,
        .exact = !has_own_recipe(problem),
    };
    struct finding findings[MAX_OPERANDS];
    if (!compare_within_limit(court, comparison, findings, error))
        return false;
    if (trial->part->index != 0 || !in_pass(trial->phase, problem->pass))
        return true;

    if (!comparison.exact) {
        comparison.exact = true;
        if (!checker_compare(&court->checker, &comparison, findings, error))
            return false;
    }
    court_note_errors(court, findings);
    return true;
}

static bool find_figures(struct court *court, const struct trial *trial, struct error *error)
{
    const struct op *op = trial->part->problem.op;
    struct reference reference = {
        .part = trial->part,
        .views = trial->before,
        .exact = true,
        .workspace = &court->checker.workspace,
        .error = error,
    };
    return trial->part->index != 0 || trial->phase != FORWARD || !op->find_figures ||
           op->find_figures(&reference, court->verdict.figures);
}

bool trial_judge(struct court *court, const struct trial *trial, struct error *error)
{
    if (check_guards(court, trial, error) && check_unchanged(court, trial, error) &&
        check_results(court, trial, error) && find_figures(court, trial, error))
        return true;
    return trial->part->index != 0 ? fail_within(error, "part %s", trial->part->path) : false;
}
