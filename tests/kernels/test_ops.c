/* What is asked of every op, the example's included, with no list to add a new one to. */
#include <stdio.h>

#include "../core/compiled.h"
#include "cuda/sources.h"
#include "reference/grid.h"
#include "reference/sources.h"

#define REQUIRE_FIELD(op, field)                                                                   \
    ((op)->field ? (void)0 : give_up("op %s needs .%s", (op)->name, #field))

static void every_op_has_the_required_fields(void **state)
{
    (void)state;
    for (const struct op *const *op = ops; *op; ++op) {
        REQUIRE_FIELD(*op, summary);
        REQUIRE_FIELD(*op, example);
        REQUIRE_FIELD(*op, shape_keys);
        REQUIRE_FIELD(*op, variants);
        REQUIRE_FIELD(*op, describe_operands);
        REQUIRE_FIELD(*op, operand_names);
        REQUIRE_FIELD(*op, cost);
        REQUIRE_FIELD(*op, check_limit);
        REQUIRE_FIELD(*op, quick_selftests);
        if (!(*op)->baseline)
            REQUIRE_FIELD(*op, reference);
    }
}

/* These index arrays at run time. */
static bool may_use_the_stack(const char *source)
{
    return starts_with_word(source, "ops/rope/") || starts_with_word(source, "ops/delta_net/");
}

/* Returns how many kernels the source has. */
static int assert_no_spills(const char *source)
{
    static const char mark[] = "Compiling entry function '";
    const struct kernel kernel = pass_kernel(source, "");
    struct binary binary = compile_or_skip(&kernel);
    int count = 0;
    for (const char *at = binary.log; (at = strstr(at, mark)); ++count) {
        char entry[NAME_CAPACITY];
        at += strlen(mark);
        snprintf(entry, sizeof entry, "%.*s", (int)strcspn(at, "'"), at);
        const struct kernel_resources resources = binary_resources(&binary, entry);
        if (resources.spill_bytes > 0 || (resources.stack_bytes > 0 && !may_use_the_stack(source)))
            give_up("%s: %s does not fit its registers", source, entry);
    }
    binary_free(&binary);
    return count;
}

static void every_reference_compiles_for_a_gpu_without_spills(void **state)
{
    (void)state;
    assert_true(assert_no_spills(PRIMITIVES_SOURCE) > 0);
    bool met_the_example = false;
    for (const struct embedded_file *file = device_sources; file->name; ++file) {
        const struct kernel *beside = &(struct kernel){.source = file->name};
        struct pass_sources passes = {0};
        add_pass_sources(&passes, &beside, 1);
        if (!has_pass_source(&passes, file->name))
            continue;
        assert_true(assert_no_spills(file->name) > 0);
        met_the_example |= starts_with_word(file->name, "ops/soft_cap/");
    }
    assert_true(met_the_example);
}

static void a_kernel_brings_its_own_ops_passes_once(void **state)
{
    (void)state;
    if (!device_sources[0].name)
        skip();
    const struct kernel *launched = &(struct kernel){.source = "ops/delta_net/scan.cu"};
    struct pass_sources passes = {0};
    add_pass_sources(&passes, &launched, 1);
    assert_true(has_pass_source(&passes, PRIMITIVES_SOURCE));
    assert_true(has_pass_source(&passes, "ops/delta_net/reference_passes.h"));
    assert_true(has_pass_source(&passes, "ops/delta_net/reference_gradients.h"));
    assert_false(has_pass_source(&passes, launched->source));
    assert_false(has_pass_source(&passes, "ops/norm/reference_passes.h"));

    const int count = passes.count;
    add_pass_sources(&passes, &launched, 1);
    assert_int_equal(passes.count, count);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_op_has_the_required_fields),
        cmocka_unit_test(every_reference_compiles_for_a_gpu_without_spills),
        cmocka_unit_test(a_kernel_brings_its_own_ops_passes_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
