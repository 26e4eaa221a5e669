#include "measure/baseline.h"

#include "verify/guards.h"

static bool place(struct bench *bench, struct entrant *baseline, struct error *error)
{
    const struct group alone = {.entrants = {baseline}, .count = 1};
    if (!entrant_plan(baseline, &bench->machine->device)) {
        *error = baseline->outcome.result;
        return false;
    }
    return arena_can_hold(&bench->arena, &alone, false, error) &&
           arena_place(&bench->arena, &alone, false, error);
}

static bool load(struct bench *bench, struct entrant *baseline, const struct entrant *blamed,
                 struct error *error)
{
    bench_announce(bench, blamed, "loading the baseline",
                   bench_load_allowance(bench, blamed->plan));
    if (!place(bench, baseline, error))
        return false;
    if (bench->job.compile_ahead)
        compile_plans(&baseline->plan, 1, NULL);
    baseline->program = program_load(baseline->plan, bench->machine, error);
    return baseline->program != NULL;
}

static bool run_and_keep(struct bench *bench, const struct entrant *baseline,
                         const struct entrant *blamed, struct error *error)
{
    struct machine *machine = bench->machine;
    const struct subject subject = entrant_subject(baseline, machine);
    bench_announce(bench, blamed, "running the baseline",
                   bench_check_allowance(bench, baseline->plan));
    if (arm_lasting_buffers(&subject, error) && fill_inputs(&subject, error) &&
        program_run(baseline->program, 0, baseline->plan->step_count, baseline->addresses,
                    machine->stream, error) &&
        machine_wait(machine, error))
        bench->baseline = baseline_keep(&subject, error);
    return bench->baseline != NULL;
}

void bench_run_baseline(struct bench *bench, struct entrant *entrant)
{
    const struct candidate *asked = entrant->candidate;
    if (!asked->problem.op->baseline || !bench->verifying || bench->job.part)
        return;
    const struct candidate plain = {.problem = asked->problem.op->baseline(&asked->problem),
                                    .data = asked->data,
                                    .data_file = asked->data_file};
    struct entrant baseline = {.candidate = &plain, .seed = entrant->seed};
    struct error *failure = &bench->baseline_failure;
    if (load(bench, &baseline, entrant, failure) &&
        run_and_keep(bench, &baseline, entrant, failure)) {
        failure->status = OK;
    } else if (!bench_survives(bench, failure)) {
        entrant->outcome.result = *failure;
        bench_report(bench, entrant);
    }
    entrant_release(&baseline);
}

void bench_drop_baseline(struct bench *bench)
{
    baseline_free(bench->baseline);
    bench->baseline = NULL;
    bench->baseline_failure.status = OK;
}
