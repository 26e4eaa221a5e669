/* The picks that were made for the problems of a training step's parts. */
#include <stdlib.h>

#include "core/tuning.h"
#include "picks/planning.h"

static void reset_internal_keys(const struct key *table, union settings *values)
{
    for (const struct key *key = table; key && key->name; ++key)
        if (key->internal)
            key_reset(key, values);
}

/* The nearest that a user can ask for. */
static struct problem public_problem(struct problem problem)
{
    reset_internal_keys(problem.op->shape_keys, &problem.shape);
    reset_internal_keys(problem.op->recipe_keys, &problem.recipe);
    problem_normalize(&problem);
    return problem;
}

/* Which variant wins on the plain problem says little of one with more fused into it. Pairs cannot
 * name a user's kernel. */
static struct match match_part(const struct picks *picks, const struct part *part)
{
    const struct problem plain = public_problem(part->problem);
    const struct match match = picks_match(picks, &plain);
    if (!match.pick || match.pick->staleness || user_kernel_definition(match.pick->variant) ||
        (match.pick->variant != part->choice.variant && !same_problem(&plain, &part->problem)))
        return (struct match){0};
    return match;
}

/* Adds the pairs of the part's pick, if it has one that plans. `own` is for the work. */
static bool serve(const struct picks *picks, const struct plan *plan, const struct part *part,
                  char *text, char *own)
{
    const struct match match = match_part(picks, part);
    struct error passed_over;
    struct plan *alone =
        match.pick ? plan_loosely(&match, &part->problem, &plan->device, 0, &passed_over) : NULL;
    if (!alone)
        return false;
    /* A library's algorithm suits only the call that it was listed for. */
    const struct choice choice = {.variant = match.pick->variant};
    const bool served =
        tuning_format(alone, own, &passed_over) && tuning_add(text, part, &choice, &passed_over) &&
        (choice.variant->list_tunings || tuning_add_under(text, part->path, own, &passed_over));
    plan_destroy(alone);
    return served;
}

/* A part that is served, or that follows its twin, settles all that is within it. */
static void serve_all(const struct picks *picks, const struct plan *plan, bool *is_settled,
                      char *text, char *own)
{
    for (int i = 1; i < plan->part_count; ++i) {
        const struct part *part = plan->parts[i];
        is_settled[i] = is_settled[part->parent] || part_twin(plan, part) != part ||
                        serve(picks, plan, part, text, own) || !part->problem.op->composite;
    }
}

struct plan *plan_by_parts(const struct picks *picks, const struct problem *problem,
                           const struct device *device, uint64_t seed, struct error *error)
{
    struct error left_to_the_default;
    struct plan *plan = is_training_step(problem->op)
                            ? plan_create(problem, NULL, device, NULL, &left_to_the_default)
                            : NULL;
    error->status = OK;
    if (!plan)
        return NULL;

    char *text = calloc(2, TUNING_CAPACITY);
    bool *is_settled = calloc((size_t)plan->part_count, sizeof *is_settled);
    if (text && is_settled)
        serve_all(picks, plan, is_settled, text, text + TUNING_CAPACITY);
    else
        out_of_host_memory(error);
    plan_destroy(plan);

    const struct plan_options options = {.chooser = tuning_chooser(text), .seed = seed};
    plan = options.chooser.choose ? plan_create(problem, NULL, device, &options, error) : NULL;
    free(is_settled);
    free(text);
    return plan;
}
