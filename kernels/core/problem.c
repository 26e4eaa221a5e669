#include "core/problem.h"

#include <string.h>

#include "core/op.h"

const char *const precision_names[] = {"bf16", "fp8", "nvfp4", NULL};
const char *const pass_names[] = {"fwd", "bwd", "train", NULL};

struct problem problem_preset(const struct op *op, enum precision precision)
{
    struct problem problem = {.op = op, .pass = default_pass(op), .precision = precision};
    keys_preset(op->shape_keys, &problem.shape);
    keys_preset(op->recipe_keys, &problem.recipe);
    return problem;
}

static void normalize(const struct problem *problem, const struct key *table,
                      union settings *values)
{
    if (!table)
        return;
    union settings clean = {0};
    for (const struct key *key = table; key->name; ++key) {
        if (!key_applies(key, problem))
            key_reset(key, values);
        key_copy(key, &clean, values);
    }
    *values = clean;
}

void problem_normalize(struct problem *problem)
{
    if (problem->op->complete)
        problem->op->complete(problem);
    normalize(problem, problem->op->shape_keys, &problem->shape);
    normalize(problem, problem->op->recipe_keys, &problem->recipe);
}

struct problem problem_of(const struct op *op, enum precision precision, enum pass pass,
                          const void *shape, size_t shape_size, const void *recipe,
                          size_t recipe_size)
{
    struct problem problem = problem_preset(op, precision);
    problem.pass = pass;
    memcpy(&problem.shape, shape, shape_size);
    if (recipe)
        memcpy(&problem.recipe, recipe, recipe_size);
    problem_normalize(&problem);
    return problem;
}

void choice_normalize(const struct problem *problem, struct choice *choice)
{
    if (choice->variant)
        normalize(problem, choice->variant->tuning_keys, &choice->tuning);
}

bool is_untuned(const struct choice *choice)
{
    static const union settings zero;
    return !choice->variant || same_keys(choice->variant->tuning_keys, &choice->tuning, &zero);
}

static bool same_settings(const struct key *table, const union settings *a, const union settings *b)
{
    return table ? same_keys(table, a, b) : memcmp(a->bytes, b->bytes, sizeof a->bytes) == 0;
}

bool same_recipe(const struct problem *a, const struct problem *b)
{
    return a->op == b->op && a->precision == b->precision &&
           same_settings(a->op->recipe_keys, &a->recipe, &b->recipe);
}

bool same_problem(const struct problem *a, const struct problem *b)
{
    return a->op == b->op && a->pass == b->pass &&
           same_settings(a->op->shape_keys, &a->shape, &b->shape) && same_recipe(a, b);
}

bool problem_validate(const struct problem *problem, struct error *error)
{
    return !problem->op->validate || problem->op->validate(problem, error);
}

/* The index of `text` among `names`, or -1 unless the op offers it. */
static int find_offered(const struct op *op, const char *what, const char *const *names,
                        const bool *offered, const char *text, struct error *error)
{
    const int index = word_find(names, text, what, error);
    if (index < 0 || offered[index])
        return index;
    struct suggestion others = {.typed = text};
    for (int i = 0; names[i]; ++i)
        if (offered[i])
            suggest(&others, names[i]);
    fail(error, BAD_INPUT, "%s has no %s %s (valid: %s)", op->name, what, names[index],
         others.valid);
    return -1;
}

bool problem_set_precision(struct problem *problem, const char *text, struct error *error)
{
    const struct op *op = problem->op;
    const int index = find_offered(op, "precision", precision_names, op->precisions, text, error);
    if (index >= 0)
        problem->precision = (enum precision)index;
    return index >= 0;
}

bool problem_set_pass(struct problem *problem, const char *text, struct error *error)
{
    const struct op *op = problem->op;
    const int index = find_offered(op, "pass", pass_names, op->passes, text, error);
    if (index >= 0)
        problem->pass = (enum pass)index;
    return index >= 0;
}

bool problem_check_required(const struct op *op,
                            bool (*is_given)(const struct key *key, const void *context),
                            const void *context, struct error *error)
{
    char missing[256] = "";
    const struct key *const tables[] = {op->shape_keys, op->recipe_keys};
    for (int i = 0; i < 2; ++i)
        for (const struct key *key = tables[i]; key && key->name; ++key)
            if (!key->preset && !key->internal && !is_given(key, context))
                text_append(missing, sizeof missing, "%s%s", *missing ? ", " : "", key->name);
    if (!*missing)
        return true;
    fail(error, BAD_INPUT, "%s needs a value for %s", op->name, missing);
    if (op->example)
        text_append(error->message, sizeof error->message, " (for example: %s %s)", op->name,
                    op->example);
    return false;
}
