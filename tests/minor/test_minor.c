#include "../core/compiled.h"
#include "../core/gpu.h"
#include "bench.h"

static void the_references_compile_for_a_gpu(void **state)
{
    (void)state;
    const struct kernel kernels[] = {
        pass_kernel("ops/embedding/reference_passes.h", "reference_chained"),
        pass_kernel("ops/fill/reference_passes.h", "reference_normal"),
        pass_kernel("ops/gate/reference_passes.h", "reference_gated"),
        pass_kernel("ops/optimizer/reference_passes.h", "reference_update"),
        pass_kernel("ops/split/reference_passes.h", "reference_joined"),
    };
    for (size_t i = 0; i < COUNT_OF(kernels); ++i) {
        struct binary binary = compile_or_skip(&kernels[i]);
        assert_true(binary_resources(&binary, kernels[i].entry).registers > 0);
        binary_free(&binary);
    }
}

static struct machine *gpu;

static void there_is_a_gpu(void **state)
{
    (void)state;
    gpu = open_gpu_or_skip();
}

static int test_on(struct machine *machine)
{
    print_message("on %s:\n", machine->device.name);
    tested_machine = machine;
    const int failures = test_fill() + test_columns() + test_embedding() + test_optimizer();
    machine_close(machine);
    return failures;
}

int main(void)
{
    struct error error;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_references_compile_for_a_gpu),
        cmocka_unit_test(there_is_a_gpu),
    };
    int failures = test_on(machine_open(CPU_ORDINAL, &error));
    failures += cmocka_run_group_tests(tests, NULL, NULL);
    return failures + (gpu ? test_on(gpu) : 0);
}
