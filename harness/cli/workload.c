#include "cli/workload.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "core/system.h"
#include "core/tuning.h"
#include "cuda/compiler.h"
#include "report/grid.h"
#include "results/pool.h"

struct sweep *read_selftest(const struct op *op, const char *overrides, const struct device *device,
                            struct error *error)
{
    struct pool pool = {0};
    const char **words = pool_allocate(&pool, strlen(overrides) + 1, sizeof(char *));
    int count = 0;
    words[count++] = op->name;
    char *rest = pool_copy(&pool, overrides);
    for (const char *word; (word = strtok_r(rest, " ", &rest));)
        words[count++] = word;

    struct sweep *sweep = sweep_read(words, count, error);
    pool_free(&pool);
    if (sweep && sweep_expand(sweep, device, error))
        return sweep;
    fail_within(error, "the selftest \"%s %s\"", op->name, overrides);
    sweep_free(sweep);
    return NULL;
}

bool expand_and_warn(struct sweep *sweep, const struct device *device, struct error *error)
{
    if (!sweep_expand(sweep, device, error))
        return false;
    write_plain(sweep_warnings(sweep), stderr);
    return true;
}

size_t case_end(const struct sweep *sweep, size_t first)
{
    const struct candidate leader = sweep_candidate(sweep, first);
    size_t end = first + 1;
    for (; end < sweep_size(sweep); ++end) {
        const struct candidate next = sweep_candidate(sweep, end);
        if (!same_case(&leader, &next))
            break;
    }
    return end;
}

size_t count_cases(const struct sweep *sweep)
{
    size_t count = 0;
    for (size_t first = 0; first < sweep_size(sweep); first = case_end(sweep, first))
        ++count;
    return count;
}

struct plan *plan_candidate(const struct candidate *candidate, const struct device *device,
                            struct error *error)
{
    return tuning_plan(&candidate->problem, &candidate->choice, candidate->parts, device, 0, error);
}

static void add_launch(struct kernel_set *set, const struct launch *launch)
{
    const struct kernel *kernel = &launch->kernel;
    char key[NAME_CAPACITY];
    snprintf(key, sizeof key, "%" PRIx64 " %s", kernel_identity(kernel), kernel->entry);
    /* A user's kernel is checked against each list of arguments that it is given. */
    for (int i = 0; kernel->headers && i < MAX_ARGUMENTS; ++i)
        text_append(key, sizeof key, " %d", (int)launch->arguments[i].kind);

    const json_t *number = json_object_get(set->index, key);
    if (number) {
        struct launch *known = &set->launches[json_integer_value(number)];
        if (launch->shared_bytes > known->shared_bytes)
            *known = *launch;
        return;
    }
    json_object_set_new(set->index, key, json_integer((json_int_t)set->count));
    set->launches = must_have(grow_array(set->launches, set->count, sizeof *launch));
    set->launches[set->count++] = *launch;
}

void kernel_set_add(struct kernel_set *set, const struct plan *plan)
{
    if (!set->index)
        set->index = must_have(json_object());
    for (int i = 0; i < plan->step_count; ++i)
        if (!plan->steps[i].is_call)
            add_launch(set, &plan->steps[i].launch);
}

void kernel_set_compile_ahead(const struct kernel_set *set, const char *arch)
{
    if (set->count == 0)
        return;
    const struct kernel **kernels = must_have(calloc(set->count, sizeof(struct kernel *)));
    for (size_t i = 0; i < set->count; ++i)
        kernels[i] = &set->launches[i].kernel;
    compile_ahead(kernels, set->count, arch);
    free(kernels);
}

void kernel_set_free(struct kernel_set *set)
{
    free(set->launches);
    json_decref(set->index);
}
