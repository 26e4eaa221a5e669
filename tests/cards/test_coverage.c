/* On each architecture, some variant plans every case and recipe that `selftest` would run. */
#include "../core/unit.h"
#include "cli/workload.h"

static bool some_variant_plans(const struct sweep *sweep, size_t first, size_t end,
                               const struct problem *problem, const struct device *device,
                               struct error *refusal)
{
    for (size_t i = first; i < end; ++i) {
        const struct candidate candidate = sweep_candidate(sweep, i);
        struct plan *plan = same_recipe(&candidate.problem, problem)
                                ? plan_candidate(&candidate, device, refusal)
                                : NULL;
        plan_destroy(plan);
        if (plan)
            return true;
    }
    return false;
}

/* Marks the sweep's precisions as `seen`, and returns how many of its candidates have no plan. */
static int count_gaps(const struct sweep *sweep, const struct device *device, bool *seen)
{
    int gaps = 0;
    for (size_t first = 0, end; first < sweep_size(sweep); first = end) {
        end = case_end(sweep, first);
        for (size_t i = first; i < end; ++i) {
            const struct candidate candidate = sweep_candidate(sweep, i);
            struct error refusal;
            seen[candidate.problem.precision] = true;
            if (some_variant_plans(sweep, first, end, &candidate.problem, device, &refusal))
                continue;
            char name[NAME_CAPACITY];
            candidate_name(&candidate, name);
            print_error("%s: %s\n", name, refusal.message);
            ++gaps;
        }
    }
    return gaps;
}

static int count_gaps_of(const struct op *op, const struct device *device)
{
    const char *const *const lists[] = {op->quick_selftests, op->large_selftests,
                                        (const char *[]){op->example, NULL}};
    bool seen[PRECISION_COUNT] = {0};
    int gaps = 0;
    for (size_t i = 0; i < COUNT_OF(lists); ++i) {
        for (const char *const *keys = lists[i]; keys && *keys; ++keys) {
            struct error error;
            struct sweep *sweep = read_selftest(op, *keys, device, &error);
            if (!sweep)
                give_up("%s", error.message);
            gaps += count_gaps(sweep, device, seen);
            sweep_free(sweep);
        }
    }
    assert_memory_equal(seen, op->precisions, sizeof seen);
    return gaps;
}

static void every_op_has_a_variant_in_each_precision(void **state)
{
    struct device device;
    require(device_describe(*state, &device, &(struct error){0}));
    int gaps = 0;
    for (const struct op *const *op = ops; *op; ++op)
        gaps += count_gaps_of(*op, &device);
    assert_int_equal(gaps, 0);
}

static void the_blackwell_tables_are_native_on_sm_120(void **state)
{
    (void)state;
    struct error error;
    struct device device;
    struct sweep *sweep = sweep_read((const char *[]){BLACKWELL_CONFIG}, 1, &error);
    require(sweep && device_describe("rtxpro6000", &device, &error) &&
            sweep_expand(sweep, &device, &error));
    assert_int_equal(sweep_size(sweep), 16);
    for (size_t i = 0; i < sweep_size(sweep); ++i) {
        const struct candidate candidate = sweep_candidate(sweep, i);
        struct plan *plan = plan_candidate(&candidate, &device, &error);
        require(plan);
        assert_false(plan->emulated);
        plan_destroy(plan);
    }
    sweep_free(sweep);
}

#define ON(arch)                                                                                   \
    {                                                                                              \
        arch, every_op_has_a_variant_in_each_precision, .initial_state = (void *)(arch)            \
    }

int main(void)
{
    const struct CMUnitTest tests[] = {ON("sm_80"),
                                       ON("sm_86"),
                                       ON("sm_89"),
                                       ON("sm_90a"),
                                       ON("sm_100a"),
                                       ON("sm_120a"),
                                       cmocka_unit_test(the_blackwell_tables_are_native_on_sm_120)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
