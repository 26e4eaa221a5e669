#include "cli/preview.h"

#include "cli/command.h"
#include "cli/progress.h"
#include "cli/workload.h"
#include "measure/entrant.h"
#include "measure/fleet.h"
#include "measure/protocol.h"
#include "report/grid.h"

/* A training step is sized to fill the card, so there all that it needs counts. */
static bool check_fit(const struct plan *plan, int64_t peak_bytes, bool verifying,
                      struct error *error)
{
    const struct device *device = &plan->device;
    const int64_t memory = device->memory_bytes;
    char texts[2][BYTES_CAPACITY];
    if (memory == 0)
        return true;
    if (!is_training_step(plan->parts[0]->problem.op))
        return peak_bytes <= memory ||
               fail(error, OUT_OF_MEMORY, "it cannot fit in %s", format_bytes(memory, texts[0]));

    const int64_t needed = peak_bytes + bytes_beside(plan, verifying),
                  usable = usable_bytes(device);
    const bool fits_unverified = peak_bytes + bytes_beside(plan, false) <= usable;
    return needed <= usable || fail(error, OUT_OF_MEMORY, "needs %s, and %s is usable%s",
                                    format_bytes(needed, texts[0]), format_bytes(usable, texts[1]),
                                    fits_unverified ? "; verify=false would fit" : "");
}

struct forecast forecast_candidate(const struct sweep *sweep, size_t index,
                                   const struct device *device)
{
    const struct candidate candidate = sweep_candidate(sweep, index);
    struct forecast forecast = {0};
    struct plan *plan = plan_candidate(&candidate, device, &forecast.refusal);
    if (!plan)
        return forecast;
    const double seconds = estimate_seconds(plan, sweep_settings(sweep));
    forecast.peak_bytes = plan_footprint(plan).peak;
    forecast.refusal.status = OK;
    const bool fits =
        check_fit(plan, forecast.peak_bytes, sweep_settings(sweep)->verify, &forecast.refusal);
    plan_destroy(plan);

    if (fits && !is_gpu(device) && seconds > MOST_CPU_SECONDS)
        fail(&forecast.refusal, SKIPPED, "it would take the CPU more than %.0f s",
             MOST_CPU_SECONDS);
    else if (fits)
        forecast.seconds = seconds;
    return forecast;
}

/* The candidates that will have one status. */
struct tally {
    size_t count, first;
};

static void warn_of_refusals(const struct sweep *sweep, const struct device *device,
                             struct tally tally)
{
    const struct candidate candidate = sweep_candidate(sweep, tally.first);
    const struct error refusal = forecast_candidate(sweep, tally.first, device).refusal;
    char name[NAME_CAPACITY];
    candidate_name(&candidate, name);
    fprintf(stderr, "warning: %zu will be %s%s ", tally.count, status_name(refusal.status),
            tally.count > 1 ? ", such as" : ":");
    write_plain(name, stderr);
    fprintf(stderr, " (%s)\n", refusal.message);
}

static void add_memory(struct grid *grid, const char *name, const struct forecast *forecast)
{
    char bytes[BYTES_CAPACITY];
    grid_format(grid, "%s", format_bytes(forecast->peak_bytes, bytes));
    grid_text(grid, forecast->refusal.status == OUT_OF_MEMORY ? "does not fit" : "");
    grid_format(grid, "%s", name);
}

void preview_sweep(const struct sweep *sweep, const struct device *device, size_t workers)
{
    const size_t count = sweep_size(sweep);
    struct tally tallies[BAD_ENVIRONMENT + 1] = {0};
    double seconds = 0;
    int64_t peak_bytes = 0;
    struct pool pool = {0};
    struct grid steps = {.pool = &pool, .indent = 2};
    grid_right(&steps, "peak memory");
    grid_left(&steps, "");
    grid_left(&steps, "");
    for (size_t i = 0; i < count; ++i) {
        const struct candidate candidate = sweep_candidate(sweep, i);
        char name[NAME_CAPACITY];
        candidate_name(&candidate, name);
        puts(name);

        const struct forecast forecast = forecast_candidate(sweep, i, device);
        if (is_training_step(candidate.problem.op) && forecast.peak_bytes > 0)
            add_memory(&steps, name, &forecast);
        struct tally *tally = &tallies[forecast.refusal.status];
        if (tally->count++ == 0)
            tally->first = i;
        seconds += forecast.seconds;
        peak_bytes = forecast.peak_bytes > peak_bytes ? forecast.peak_bytes : peak_bytes;
    }
    fflush(stdout);
    if (steps.cell_count > 0)
        grid_write(&steps, stderr);
    pool_free(&pool);

    char bytes[BYTES_CAPACITY], duration[DURATION_CAPACITY], devices[FLEET_NAME_CAPACITY];
    seconds /= (double)larger(smaller((int64_t)workers, (int64_t)count_cases(sweep)), 1);
    fprintf(stderr, "%zu candidate%s on %s, peak memory %s, about %s\n", count, plural(count),
            name_devices(device, workers, devices), format_bytes(peak_bytes, bytes),
            format_duration(seconds, duration));
    for (enum status status = OK + 1; status <= BAD_ENVIRONMENT; ++status)
        if (tallies[status].count > 0)
            warn_of_refusals(sweep, device, tallies[status]);
}
