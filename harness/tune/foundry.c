#include "tune/foundry.h"

#include <inttypes.h>

#include "cuda/compiler.h"
#include "measure/entrant.h"

/* A compiler that is missing is left for the worker to report. */
static bool inspect_kernel(const struct kernel *kernel, const char *arch, struct error *flaw)
{
    struct binary binary;
    struct error error;
    if (!compile_kernel(kernel, arch, &binary, &error))
        return error.status != COMPILE_ERROR || fail(flaw, COMPILE_ERROR, "%s", error.message);
    const struct kernel_resources resources = binary_resources(&binary, kernel->entry);
    binary_free(&binary);
    if (resources.spill_bytes > 0)
        return fail(flaw, SKIPPED, "%s spills %" PRId64 " bytes", kernel->entry,
                    resources.spill_bytes);
    return !*resources.advisory || fail(flaw, SKIPPED, "%s", resources.advisory);
}

static struct error flaw_of(const struct plan *plan)
{
    struct error flaw = {0};
    for (int i = 0; plan && i < plan->step_count && flaw.status != COMPILE_ERROR; ++i)
        if (!plan->steps[i].is_call)
            inspect_kernel(&plan->steps[i].launch.kernel, plan->device.arch, &flaw);
    return flaw;
}

static void *compile_batch(void *context)
{
    struct foundry *foundry = context;
    struct batch *batch = &foundry->batch;
    const struct study *study = batch->study;
    struct plan *plans[MAX_BATCH + 1]; /* the last is the default's */
    for (int i = 0; i <= batch->count; ++i) {
        const size_t point = i < batch->count ? batch->trials[i].point : 0;
        struct error left_to_the_worker;
        plans[i] = plan_create(&study->problem, &study->tunings.each[point].choice, foundry->device,
                               NULL, &left_to_the_worker);
    }
    compile_plans(plans, batch->count + 1, false);

    const bool is_strict = flaw_of(plans[batch->count]).status != SKIPPED;
    for (int i = 0; i < batch->count; ++i) {
        const struct error flaw = flaw_of(plans[i]);
        if (is_strict || flaw.status != SKIPPED)
            batch->trials[i].result = flaw;
    }
    for (int i = 0; i <= batch->count; ++i)
        plan_destroy(plans[i]);
    return NULL;
}

void foundry_start(struct foundry *foundry)
{
    foundry->is_busy = pthread_create(&foundry->thread, NULL, compile_batch, foundry) == 0;
    if (!foundry->is_busy)
        compile_batch(foundry);
}

void foundry_finish(struct foundry *foundry)
{
    if (foundry->is_busy)
        pthread_join(foundry->thread, NULL);
    foundry->is_busy = false;
}
