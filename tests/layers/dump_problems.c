/* `dump_problems NAME...` verifies each problem on the CPU, and dumps the first as 0.safetensors
 * and so on. Unlike a sweep, a name may set internal keys. */
#include <stdio.h>
#include <stdlib.h>

#include "core/placement.h"
#include "verify/verify.h"

static bool verify_and_dump(const struct candidate *candidate, const struct plan *plan,
                            struct machine *machine, const char *path, struct error *error)
{
    int64_t *offsets = calloc((size_t)plan->buffer_count, sizeof *offsets);
    void **addresses = calloc((size_t)plan->buffer_count, sizeof *addresses);
    if (!offsets || !addresses)
        abort();
    uint8_t *memory = machine_allocate(machine, plan_place(plan, ~0u, GUARD_BYTES, offsets), error);
    struct program *program = memory ? program_load(plan, machine, error) : NULL;
    for (buffer_id id = 1; program && id < plan->buffer_count; ++id)
        addresses[id] = memory + offsets[id];

    const struct subject subject = {candidate, plan, program, machine, addresses, .seed = 1};
    struct verdict verdict;
    const bool ok =
        program && verify(&subject, &verdict, error) && dump_tensors(&subject, path, error);
    if (ok)
        printf("%.9g\n", verdict.error);
    program_unload(program);
    machine_release(machine, memory);
    free(addresses);
    free(offsets);
    return ok;
}

static bool dump_problem(const char *name, int index, struct machine *machine, struct error *error)
{
    struct candidate candidate = {.data = "normal"};
    if (!problem_parse(name, &candidate.problem, &candidate.choice, error))
        return false;
    char path[32];
    snprintf(path, sizeof path, "%d.safetensors", index);
    struct plan *plan =
        plan_create(&candidate.problem, &candidate.choice, &machine->device, NULL, error);
    const bool ok = plan && verify_and_dump(&candidate, plan, machine, path, error);
    plan_destroy(plan);
    return ok || fail_within(error, "%s", name);
}

int main(int count, char **words)
{
    struct error error;
    struct machine *machine = machine_open(CPU_ORDINAL, &error);
    bool ok = machine;
    for (int i = 1; ok && i < count; ++i)
        ok = dump_problem(words[i], i - 1, machine, &error);
    if (!ok)
        fprintf(stderr, "%s\n", error.message);
    if (machine)
        machine_close(machine);
    return !ok;
}
