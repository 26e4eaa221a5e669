/* What is asked of every op, the example's included, with no list to add a new one to. */
#include <stdio.h>

#include "../core/compiled.h"
#include "reference/grid.h"
#if ST_HAVE_CUDA
#include "cuda/sources.h"
#endif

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

#if ST_HAVE_CUDA
/* Whether the file is named as OP_PASS and OP_FORMULA take it, at the end of their arguments. */
static bool has_passes(const struct embedded_file *file)
{
    char argument[NAME_CAPACITY];
    snprintf(argument, sizeof argument, "\"%s\")", file->name);
    for (const struct embedded_file *other = device_sources; other->name; ++other)
        if (strstr(other->text, argument))
            return true;
    return false;
}
#endif

static void every_reference_compiles_for_a_gpu_without_spills(void **state)
{
    (void)state;
    assert_true(assert_no_spills("reference/passes.cu") > 0);
#if ST_HAVE_CUDA
    bool met_the_example = false;
    for (const struct embedded_file *file = device_sources; file->name; ++file) {
        if (!has_passes(file))
            continue;
        assert_true(assert_no_spills(file->name) > 0);
        met_the_example |= starts_with_word(file->name, "ops/soft_cap/");
    }
    assert_true(met_the_example);
#endif
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_op_has_the_required_fields),
        cmocka_unit_test(every_reference_compiles_for_a_gpu_without_spills),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
