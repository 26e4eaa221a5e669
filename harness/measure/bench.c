#include "measure/bench.h"

#include <stdio.h>

#include "core/system.h"
#include "core/text.h"

#if ST_HAVE_CUDA && __has_include(<nvtx3/nvToolsExt.h>)
#include <nvtx3/nvToolsExt.h>

/* In a profiler's timeline: a range for the candidate, and inside it one for what is done to it. */
static void mark_timeline(const struct entrant *entrant, const char *doing)
{
    static int open_ranges;
    for (; open_ranges > 0; --open_ranges)
        nvtxRangePop();
    if (!entrant)
        return;
    char name[NAME_CAPACITY];
    candidate_name(entrant->candidate, name);
    nvtxRangePushA(name);
    nvtxRangePushA(doing);
    open_ranges = 2;
}
#else
static void mark_timeline(const struct entrant *entrant, const char *doing)
{
    (void)entrant, (void)doing;
}
#endif

static const double SLOWEST_BYTES_PER_SECOND = 1e7; /* of a disk, or of drawing random inputs */

void bench_send(struct bench *bench, const struct news *news)
{
    if (!bench->stopped && !channel_send(&bench->channel, news_to_json(news)))
        bench->stopped = true;
}

bool bench_give_up(struct bench *bench, const struct error *failure)
{
    bench_send(bench, &(struct news){.kind = NEWS_FAILURE, .failure = *failure});
    bench->stopped = true;
    return false;
}

void bench_announce(struct bench *bench, const struct entrant *entrant, const char *doing,
                    double allowance_seconds)
{
    struct news news = {
        .kind = NEWS_WORKING,
        .candidate = entrant ? entrant->index : NO_CANDIDATE,
        .allowance = allowance_seconds,
    };
    if (entrant)
        news.outcome = entrant->outcome;
    snprintf(news.doing, sizeof news.doing, "%s", doing);
    bench_send(bench, &news);
    mark_timeline(entrant, doing);
    bench->doing = doing;
}

bool bench_survives(struct bench *bench, struct error *failure)
{
    if (ends_worker(failure->status) || ends_run(failure->status))
        return false;
    /* Work may still be under way, and a library may have reported a fault as something else. */
    struct error fault;
    if (machine_wait(bench->machine, &fault))
        return true;
    *failure = fault;
    if (!ends_run(failure->status))
        failure->status = CRASHED;
    return false;
}

static void add_caveat(const struct problem *problem, struct error *result)
{
    const char *caveat = problem->op->caveat ? problem->op->caveat(problem) : NULL;
    if (caveat)
        text_append(result->message, sizeof result->message, "%s%s", *result->message ? "; " : "",
                    caveat);
}

static void explain_missing_baseline(const struct error *failure, struct error *result)
{
    if (failure->status != OK)
        text_append(result->message, sizeof result->message,
                    "%sno error or cosine, as the baseline %s: %s", *result->message ? "; " : "",
                    failure->status == OUT_OF_MEMORY ? "does not fit" : "failed", failure->message);
}

void bench_report(struct bench *bench, struct entrant *entrant)
{
    struct error *result = &entrant->outcome.result;
    const bool survives = is_ok(entrant) || bench_survives(bench, result);
    if (is_ok(entrant)) {
        add_caveat(&entrant->candidate->problem, result);
        explain_missing_baseline(&bench->baseline_failure, result);
    }
    if (ends_worker(result->status))
        text_append(result->message, sizeof result->message, " while %s", bench->doing);
    if (ends_run(result->status))
        bench_give_up(bench, result);
    else
        bench_send(bench, &(struct news){.kind = NEWS_OUTCOME,
                                         .candidate = entrant->index,
                                         .outcome = entrant->outcome});
    bench->stopped |= !survives;
    entrant->reported = true;
    entrant_release(entrant);
}

/* A call that succeeds may still have written to its error. */
static bool conclude(struct entrant *entrant, bool succeeded, const struct error *error)
{
    if (!succeeded)
        entrant->outcome.result = *error;
    return succeeded;
}

/* On a GPU, the harness's own kernels are compiled when they are first used. */
static double compile_allowance(const struct bench *bench)
{
    return is_gpu(&bench->machine->device) ? COMPILE_ALLOWANCE_SECONDS : 0;
}

static double transfer_allowance(const struct entrant *entrant)
{
    return (double)entrant->outcome.footprint.peak / SLOWEST_BYTES_PER_SECOND;
}

double bench_load_allowance(const struct bench *bench, const struct plan *plan)
{
    return compile_allowance(bench) * plan->step_count;
}

double bench_check_allowance(const struct bench *bench, const struct plan *plan)
{
    return compile_allowance(bench) + SLOWNESS_ALLOWED * verification_seconds(plan);
}

bool bench_load(struct bench *bench, struct entrant *entrant)
{
    bench_announce(bench, entrant, "loading", bench_load_allowance(bench, entrant->plan));
    struct error error;
    entrant->program = program_load(entrant->plan, bench->machine, &error);
    return conclude(entrant, entrant->program != NULL, &error);
}

bool bench_run(struct bench *bench, struct entrant *entrant)
{
    struct machine *machine = bench->machine;
    const struct subject subject = entrant_subject(entrant, machine);
    struct error error;
    bench_announce(bench, entrant, "filling inputs",
                   compile_allowance(bench) + transfer_allowance(entrant));
    if (!fill_inputs(&subject, &error) || !machine_wait(machine, &error))
        return conclude(entrant, false, &error);

    bench_announce(bench, entrant, "running", SLOWNESS_ALLOWED * launch_seconds(entrant->plan));
    const bool ran = program_run(entrant->program, 0, entrant->plan->step_count, entrant->addresses,
                                 machine->stream, &error) &&
                     machine_wait(machine, &error);
    return conclude(entrant, ran, &error);
}

bool bench_verify(struct bench *bench, struct entrant *entrant)
{
    /* Verifying on a GPU is allowed time to compile. A plain run first keeps a kernel that hangs
     * from using up that time as well. */
    if (compile_allowance(bench) > 0 && !bench_run(bench, entrant))
        return false;

    bench_announce(bench, entrant, "verifying", bench_check_allowance(bench, entrant->plan));
    struct subject subject = entrant_subject(entrant, bench->machine);
    subject.part = bench->job.part;
    subject.baseline = bench->baseline;
    struct error error;
    return conclude(entrant, verify(&subject, &entrant->outcome.verdict, &error), &error);
}

bool bench_dump(struct bench *bench, struct entrant *entrant)
{
    const char *folder = bench->job.dump_folder;
    if (!folder)
        return true;
    char name[NAME_CAPACITY], id[ID_CAPACITY], path[2 * PATH_MAX];
    candidate_name(entrant->candidate, name);
    candidate_id(name, id);
    snprintf(path, sizeof path, "%s/%s.safetensors", folder, id);

    bench_announce(bench, entrant, "dumping",
                   compile_allowance(bench) + transfer_allowance(entrant));
    const struct subject subject = entrant_subject(entrant, bench->machine);
    struct error error;
    return conclude(entrant, make_folders(folder, &error) && dump_tensors(&subject, path, &error),
                    &error);
}
