#include <stdlib.h>

#include "cli/dispatch.h"
#include "cli/interrupt.h"
#include "cli/outline.h"
#include "cli/preview.h"
#include "cli/recheck.h"
#include "cli/running.h"
#include "report/report.h"

/* Returns how much each candidate should add to the time of the run, by its index. */
static double *announce(struct run *run)
{
    const struct folder *folder = run->folder;
    const size_t total = sweep_size(run->sweep), done = folder->results.count;
    const double workers = (double)count_busy_workers(run);
    double expected = 0;
    double *expected_seconds = pool_allocate(&run->pool, total, sizeof(double));
    for (size_t i = 0; i < total; ++i) {
        if (!folder->row_of[i])
            expected_seconds[i] = forecast_candidate(run->sweep, i, &run->device).seconds / workers;
        expected += expected_seconds[i];
    }

    char duration[DURATION_CAPACITY], devices[FLEET_NAME_CAPACITY];
    fprintf(stderr, "%zu candidate%s on %s", total, plural(total),
            name_devices(&run->device, run->fleet.count, devices));
    if (done > 0)
        fprintf(stderr, ", %zu measured earlier", done);
    if (done < total)
        fprintf(stderr, ", about %s", format_duration(expected, duration));
    fputc('\n', stderr);

    warn_of_conditions(run);
    run->progress = progress_start(done, total, expected);
    return expected_seconds;
}

/* The candidates of one case that have no row yet. */
struct batch {
    const struct errand *errand;
    const double *expected_seconds;
    struct candidate *candidates;
    size_t *indexes;
};

static bool record(void *context, const struct candidate *candidate, const struct outcome *outcome,
                   struct error *error)
{
    const struct batch *batch = context;
    struct run *run = batch->errand->run;
    const struct environment *where = supervisor_environment(batch->errand->supervisor);
    const size_t index = batch->indexes[candidate - batch->candidates];
    interrupt_hold();
    const bool ok = folder_add(run->folder, index, where, outcome, error);
    if (ok)
        progress_advance(&run->progress, candidate, outcome, batch->expected_seconds[index]);
    interrupt_release();
    return ok;
}

static bool measure_case(const struct errand *errand, void *expected_seconds, struct error *error)
{
    const struct run *run = errand->run;
    const size_t first = errand->first, end = errand->end;
    struct batch batch = {
        .errand = errand,
        .expected_seconds = expected_seconds,
        .candidates = must_have(calloc(end - first, sizeof *batch.candidates)),
        .indexes = must_have(calloc(end - first, sizeof *batch.indexes)),
    };
    struct assignment assignment = {
        .candidates = batch.candidates,
        .dump_folder = run->dump_folder,
        .report = record,
        .context = &batch,
    };
    interrupt_hold();
    for (size_t i = first; i < end; ++i) {
        if (!run->folder->row_of[i]) {
            batch.candidates[assignment.count] = sweep_candidate(run->sweep, i);
            batch.indexes[assignment.count++] = i;
        }
    }
    progress_announce(&run->progress, &batch.candidates[0]);
    interrupt_release();

    const bool ok = supervisor_measure(errand->supervisor, &assignment, error);
    free(batch.candidates);
    free(batch.indexes);
    return ok;
}

static bool measure(struct run *run, void *context, struct error *error)
{
    (void)context;
    interrupt_hold();
    double *expected_seconds = announce(run);
    interrupt_release();
    return dispatch_cases(run, measure_case, expected_seconds, error);
}

static bool conclude(const struct run *run, struct error *error)
{
    if (run->folder->size == 0)
        return judge_folder(run->folder, error);
    fputc('\n', stderr);
    if (run->picks)
        recheck_show(run->picks, run->folder, &run->device, stdout);
    const bool is_whole = run->picks || write_summary(&run->folder->results, stdout);
    fflush(stdout);
    fputc('\n', stderr);
    if (!is_whole)
        fputs("\"steptune report\" also shows each variant's time in each case\n", stderr);
    return judge_run(run, error);
}

static bool run_sweep(const struct arguments *arguments, struct error *error)
{
    if (arguments->word_count == 0 && !arguments->picks)
        return fail(error, BAD_INPUT, "run needs SWEEP or --picks; see \"steptune run --help\"");
    struct run run = {.command = &run_command, .arguments = arguments};
    bool ok = run_prepare(&run, error);
    if (ok && arguments->json)
        write_outline(run.sweep, &run.device, stdout);
    else if (ok && arguments->dry_run)
        run_preview(&run);
    else if (ok)
        ok = run_open_folder(&run, NULL, error) && run_attend(&run, measure, NULL, error) &&
             conclude(&run, error);
    run_close(&run);
    return ok;
}

const struct command run_command = {
    .name = "run",
    .words = "SWEEP",
    .summary = "verify and time every candidate of a sweep",
    .details = "Verifies and times every candidate of a sweep, shows how they compare, and writes\n"
               "results.csv, comparison.csv, rows.jsonl and run.json.\n\n" SWEEP_DETAILS
               "\n\"steptune run --picks picks.json\" checks what \"steptune pick\" chose again.\n",
    .most_words = ANY_NUMBER,
    .options =
        (const struct option[]){
            FOLDER_OPTIONS,
            OPTION("--picks", picks, "FILE",
                   .help = "measure only the picked variants and tunings; needs no SWEEP"),
            OPTION("--dry-run", dry_run, NULL,
                   .help = "only list the candidates, with their memory and time"),
            DRY_RUN_OPTIONS,
            {0},
        },
    .examples = {"{op} {keys}", "{op} {keys} precision=fp8,nvfp4 regime=sustained",
                 "configs/quickstart.yaml -o results/today",
                 "configs/quickstart.yaml -o results/today --resume",
                 "configs/quickstart.yaml --device all --shard 0/2 -o results/shard-0",
                 "configs/quickstart.yaml --dry-run --gpu h100"},
    .run = run_sweep,
};
