/* Which problems a user's kernel takes, and with which tuning. */

#include "user/variant.h"

/* Bounds the time that planning takes where requirements rule out nearly everything. */
enum { MOST_ATTEMPTS = 1000000 };

/* Requirements that depend on a tuning which has no value yet pass for now. */
static bool meets_requirements(const struct scope *scope, struct error *error)
{
    for (const char *const *text = scope->kernel->requirements; *text; ++text) {
        struct number met;
        if (!scope_evaluate(scope, *text, &met, error)) {
            error->status = UNSUPPORTED;
            return fail_within(error, "require");
        }
        if (met.known && !met.value)
            return fail(error, UNSUPPORTED, "%s requires %.200s", scope->kernel->variant.name,
                        *text);
    }
    return true;
}

static void set_tuning(const struct user_kernel *kernel, int index, int value,
                       union settings *tuning)
{
    const struct key *key = &kernel->tuning_keys[index];
    if (key->words)
        *(int *)(tuning->bytes + key->offset) = value + 1;
    else
        *(int64_t *)(tuning->bytes + key->offset) = key->choices[value];
}

struct search {
    struct scope scope;
    union settings *tuning;
    int attempts;
};

/* Gives the tunings from `index` on that are zero the first values that meet the requirements. */
static bool complete_from(struct search *search, int index, struct error *error)
{
    const struct user_kernel *kernel = search->scope.kernel;
    if (!meets_requirements(&search->scope, error))
        return false;
    while (index < kernel->tuning_count &&
           !key_is_zero(&kernel->tuning_keys[index], search->tuning))
        ++index;
    if (index == kernel->tuning_count)
        return true;
    for (int value = 0; value < kernel->tunings[index].count; ++value) {
        if (++search->attempts > MOST_ATTEMPTS)
            return fail(error, UNSUPPORTED, "%d were tried; list a valid one sooner",
                        MOST_ATTEMPTS);
        set_tuning(kernel, index, value, search->tuning);
        if (complete_from(search, index + 1, error))
            return true;
    }
    key_reset(&kernel->tuning_keys[index], search->tuning);
    return false;
}

/* A composite asks its parts for more through internal keys, of which a definition knows nothing.
 */
static bool check_internal_keys(const struct key *table, const union settings *values,
                                struct error *error)
{
    for (const struct key *key = table; key && key->name; ++key)
        if (key->internal && !key_is_default(key, values))
            return fail(error, UNSUPPORTED, "a user's kernel is not told of %s", key->name);
    return true;
}

bool user_admit(const struct part *part, const struct device *device, struct choice *choice,
                struct error *error)
{
    const struct user_kernel *kernel = kernel_of(choice->variant);
    const struct problem *problem = &part->problem;
    const char *name = kernel->variant.name;
    if (problem->op != kernel->op)
        return fail(error, UNSUPPORTED, "%s is a kernel for %s", name, kernel->op->name);
    if (!kernel->precisions[problem->precision])
        return fail(error, UNSUPPORTED, "%s does not list the precision %s", name,
                    precision_names[problem->precision]);
    if (problem->pass != PASS_FWD && !has_launches(kernel, BACKWARD))
        return fail(error, UNSUPPORTED, "%s has no backward; give it one, or ask for pass=fwd",
                    name);
    if (!check_internal_keys(problem->op->shape_keys, &problem->shape, error) ||
        !check_internal_keys(problem->op->recipe_keys, &problem->recipe, error))
        return false;

    struct search search = {
        {kernel, problem, device, part->operands, &choice->tuning}, &choice->tuning, 0};
    return complete_from(&search, 0, error) ||
           (search.attempts > 0 && fail_within(error, "no tuning meets every requirement"));
}
