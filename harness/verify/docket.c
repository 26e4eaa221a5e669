#include "verify/docket.h"

#include <stdlib.h>

#include "core/placement.h"
#include "verify/verify.h"

/* What counts as cheap: a second or two. On a GPU each judgement also waits for its small launches
 * and copies. */
static const double CHEAP_GPU_FLOPS = 6e13, CHEAP_CPU_FLOPS = 5e10, GPU_LATENCY_FLOPS = 2e10;

double reference_flops(const struct problem *problem)
{
    return problem->op->cost(problem).flops * fmax(1, problem->op->reference_effort);
}

double judging_flops(const struct part *part)
{
    struct problem problem = part->problem;
    if (problem.pass == PASS_BWD)
        problem.pass = PASS_TRAIN;
    double flops = reference_flops(&problem);
    for (int i = 0; i < MAX_OPERANDS; ++i)
        if (part->buffers[i])
            flops += VERIFICATION_FLOPS_PER_ELEMENT * (double)part->operands[i].tensor.rows *
                     (double)part->operands[i].tensor.cols;
    return flops;
}

/* A part's work is counted with its forward, or with its setup if that is all it has. */
double docket_flops(const struct docket *docket, const struct plan *plan)
{
    double flops = 0;
    for (int i = 0; i < docket->count; ++i) {
        const struct part_span *span = docket->hearings[i].span;
        const struct part *part = plan->parts[span->part];
        if (!docket->hearings[i].is_judged)
            continue;
        flops += is_gpu(&plan->device) ? GPU_LATENCY_FLOPS : 0;
        if (span->part_phase == (part->choice.variant->emit[FORWARD] ? FORWARD : SETUP))
            flops += judging_flops(part);
    }
    return flops;
}

bool lasts_through(const struct plan *plan, buffer_id id, const struct part_span *span)
{
    const struct buffer *buffer = &plan->buffers[buffer_owner(plan, id)];
    return buffer->kind != SCRATCH ||
           (span->first < span->end && buffer->first_step <= span->first &&
            span->end - 1 <= buffer->last_step);
}

bool is_missed(const struct plan *plan, const struct part_span *span, int operand)
{
    const struct part *part = plan->parts[span->part];
    const struct operand *wanted = &part->operands[operand];
    const struct buffer *buffer = &plan->buffers[buffer_owner(plan, part->buffers[operand])];
    return buffer->kind == SCRATCH && wanted->phase < span->part_phase &&
           (wanted->kind != OUTPUT || wanted->reread) && buffer->first_step <= buffer->last_step &&
           buffer->last_step < span->first;
}

/* A leaf that leaves all to its own parts is judged in them. */
static bool has_own_step(const struct plan *plan, const struct part_span *span)
{
    for (int step = span->first; step < span->end; ++step)
        if (plan->steps[step].part == span->part)
            return true;
    return false;
}

static int compare_hearings(const void *first, const void *second)
{
    const struct part_span *a = ((const struct hearing *)first)->span;
    const struct part_span *b = ((const struct hearing *)second)->span;
    return a->first != b->first ? a->first - b->first : a->part - b->part;
}

static void list_hearings(struct docket *docket, const struct plan *plan, const char *path)
{
    for (int i = 0; i < plan->span_count; ++i) {
        const struct part_span *span = &plan->spans[i];
        const struct part *part = plan->parts[span->part];
        if (part->index != 0 && is_leaf(part) && has_own_step(plan, span))
            docket->hearings[docket->count++] =
                (struct hearing){span, part_is_within(plan, part->index, path)};
    }
    qsort(docket->hearings, docket->count, sizeof *docket->hearings, compare_hearings);
}

struct leaf {
    const struct part *part;
    unsigned phases; /* in which it is heard */
    bool is_chosen;
};

static int compare_kinds(const struct leaf *a, const struct leaf *b)
{
    return a->phases != b->phases ? (int)a->phases - (int)b->phases
                                  : compare_parts(a->part, b->part);
}

static int compare_leaves(const void *first, const void *second)
{
    const struct leaf *a = *(struct leaf *const *)first, *b = *(struct leaf *const *)second;
    const int order = compare_kinds(a, b);
    return order != 0 ? order : a->part->index - b->part->index;
}

/* The middle one stands for its kind: the first and last of a chain often get zeros to add. */
static void choose_one_of_each(struct leaf **leaves, int count)
{
    qsort(leaves, count, sizeof(struct leaf *), compare_leaves);
    for (int first = 0, end = 0; first < count; first = end) {
        while (end < count && compare_kinds(leaves[first], leaves[end]) == 0)
            ++end;
        leaves[(first + end) / 2]->is_chosen = true;
    }
}

static bool excuse_repeats(struct docket *docket, const struct plan *plan, struct error *error)
{
    struct leaf *by_part = calloc((size_t)plan->part_count, sizeof *by_part);
    struct leaf **leaves = calloc((size_t)plan->part_count, sizeof(struct leaf *));
    const bool has_room = by_part && leaves;
    int count = 0;
    for (int i = 0; has_room && i < docket->count; ++i) {
        const struct part_span *span = docket->hearings[i].span;
        struct leaf *leaf = &by_part[span->part];
        if (!leaf->part)
            leaves[count++] = leaf;
        leaf->part = plan->parts[span->part];
        leaf->phases |= 1u << span->part_phase;
    }
    if (has_room)
        choose_one_of_each(leaves, count);
    for (int i = 0; has_room && i < docket->count; ++i)
        docket->hearings[i].is_judged = by_part[docket->hearings[i].span->part].is_chosen;
    free(by_part);
    free(leaves);
    return has_room || out_of_host_memory(error);
}

static void keep_what_is_missed(struct docket *docket, const struct plan *plan,
                                const struct part_span *span)
{
    for (int i = 0; i < MAX_OPERANDS; ++i) {
        const buffer_id id = buffer_owner(plan, plan->parts[span->part]->buffers[i]);
        if (docket->kept[id] == NOT_KEPT && is_missed(plan, span, i)) {
            docket->kept[id] = docket->kept_bytes;
            docket->kept_bytes += round_up(plan->buffers[id].bytes, BUFFER_ALIGNMENT);
        }
    }
}

bool docket_open(struct docket *docket, const struct plan *plan, const char *path,
                 struct error *error)
{
    *docket = (struct docket){
        .hearings = calloc((size_t)plan->span_count + 1, sizeof *docket->hearings),
        .kept = calloc((size_t)plan->buffer_count, sizeof *docket->kept),
    };
    if (!docket->hearings || !docket->kept)
        return out_of_host_memory(error);
    list_hearings(docket, plan, path);

    const double cheap = is_gpu(&plan->device) ? CHEAP_GPU_FLOPS : CHEAP_CPU_FLOPS;
    if (!path && !plan->parts[0]->problem.op->reference && docket_flops(docket, plan) > cheap &&
        !excuse_repeats(docket, plan, error))
        return false;

    for (buffer_id id = 0; id < plan->buffer_count; ++id)
        docket->kept[id] = NOT_KEPT;
    for (int i = 0; i < docket->count; ++i)
        if (docket->hearings[i].is_judged)
            keep_what_is_missed(docket, plan, docket->hearings[i].span);
    return true;
}

void docket_close(struct docket *docket)
{
    free(docket->hearings);
    free(docket->kept);
}
