#include "cli/preview.h"

#include "cli/command.h"
#include "cli/progress.h"
#include "cli/workload.h"
#include "measure/fleet.h"
#include "measure/protocol.h"
#include "report/grid.h"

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
    plan_destroy(plan);

    char bytes[BYTES_CAPACITY];
    forecast.refusal.status = OK;
    if (device->memory_bytes > 0 && forecast.peak_bytes > device->memory_bytes)
        fail(&forecast.refusal, OUT_OF_MEMORY, "it cannot fit in %s",
             format_bytes(device->memory_bytes, bytes));
    else if (!is_gpu(device) && seconds > MOST_CPU_SECONDS)
        fail(&forecast.refusal, SKIPPED, "it would take the CPU more than %.0f s",
             MOST_CPU_SECONDS);
    else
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

void preview_sweep(const struct sweep *sweep, const struct device *device, size_t workers)
{
    const size_t count = sweep_size(sweep);
    struct tally tallies[BAD_ENVIRONMENT + 1] = {0};
    double seconds = 0;
    int64_t peak_bytes = 0;
    for (size_t i = 0; i < count; ++i) {
        const struct candidate candidate = sweep_candidate(sweep, i);
        char name[NAME_CAPACITY];
        candidate_name(&candidate, name);
        puts(name);

        const struct forecast forecast = forecast_candidate(sweep, i, device);
        struct tally *tally = &tallies[forecast.refusal.status];
        if (tally->count++ == 0)
            tally->first = i;
        seconds += forecast.seconds;
        peak_bytes = forecast.peak_bytes > peak_bytes ? forecast.peak_bytes : peak_bytes;
    }
    fflush(stdout);

    char bytes[BYTES_CAPACITY], duration[DURATION_CAPACITY], devices[FLEET_NAME_CAPACITY];
    seconds /= (double)larger(smaller((int64_t)workers, (int64_t)count_cases(sweep)), 1);
    fprintf(stderr, "%zu candidate%s on %s, peak memory %s, about %s\n", count, plural(count),
            name_devices(device, workers, devices), format_bytes(peak_bytes, bytes),
            format_duration(seconds, duration));
    for (enum status status = OK + 1; status <= BAD_ENVIRONMENT; ++status)
        if (tallies[status].count > 0)
            warn_of_refusals(sweep, device, tallies[status]);
}
