#include "../core/gpu.h"
#include "bench.h"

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
        cmocka_unit_test(there_is_a_gpu),
    };
    int failures = test_on(machine_open(CPU_ORDINAL, &error));
    failures += cmocka_run_group_tests(tests, NULL, NULL);
    return failures + (gpu ? test_on(gpu) : 0);
}
