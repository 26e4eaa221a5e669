#include "measure/gpu/timeline.h"

#include <stdlib.h>
#include <string.h>

static int compare_starts(const void *left, const void *right)
{
    const struct span *a = left, *b = right;
    return (a->start > b->start) - (a->start < b->start);
}

static size_t find_span(const struct span *spans, size_t from, size_t count, const char *name)
{
    while (from < count && strcmp(spans[from].name, name) != 0)
        ++from;
    return from;
}

/* Moves the spans of the counted laps to the front. Returns how many each has, or 0 if the laps
 * are not all there and alike. */
static size_t keep_counted_laps(struct span *spans, size_t count, const struct itinerary *itinerary)
{
    size_t lap_size = 0, probe = 0;
    for (int lap = -itinerary->uncounted_laps; lap < itinerary->counted_laps; ++lap) {
        const size_t gate = find_span(spans, probe, count, GATE_KERNEL);
        probe = find_span(spans, gate, count, PROBE_KERNEL);
        if (probe == count || (lap > 0 && probe - gate - 1 != lap_size))
            return 0;
        lap_size = probe - gate - 1;
        if (lap >= 0)
            memmove(spans + (size_t)lap * lap_size, spans + gate + 1, lap_size * sizeof *spans);
    }
    return lap_size;
}

static double launch_nanoseconds(const struct span *spans, size_t count)
{
    uint64_t end = 0;
    for (size_t i = 0; i < count; ++i)
        if (spans[i].end > end)
            end = spans[i].end;
    return (double)(end - spans[0].start);
}

static void book_ops(const struct span *spans, const struct itinerary *itinerary, double to_mean_us,
                     struct turn *turn)
{
    uint64_t booked = spans[0].start;
    for (size_t i = 0; i < itinerary->part_count; ++i) {
        if (spans[i].end <= booked)
            continue;
        turn->op_us[itinerary->ops[i]] += (double)(spans[i].end - booked) * to_mean_us;
        booked = spans[i].end;
    }
}

bool timeline_read(struct span *spans, size_t count, const struct itinerary *itinerary,
                   struct turn *turn)
{
    if (count == 0)
        return false;
    for (size_t i = 0; i < count; ++i)
        if (spans[i].start == 0 || spans[i].end < spans[i].start)
            return false;
    qsort(spans, count, sizeof *spans, compare_starts);

    const size_t lap_size = keep_counted_laps(spans, count, itinerary);
    const size_t size = lap_size / (size_t)itinerary->launches_per_lap;
    if (size == 0 || lap_size % (size_t)itinerary->launches_per_lap != 0)
        return false;
    const size_t launches = (size_t)itinerary->counted_laps * (size_t)itinerary->launches_per_lap;
    const double to_mean_us = 1e-3 / (double)launches;

    turn->time_us = 0;
    memset(turn->op_us, 0, sizeof turn->op_us);
    for (size_t launch = 0; launch < launches; ++launch) {
        turn->time_us += launch_nanoseconds(spans + launch * size, size) * to_mean_us;
        if (itinerary->ops && size == itinerary->part_count)
            book_ops(spans + launch * size, itinerary, to_mean_us, turn);
    }

    turn->kernel_count = 0;
    for (size_t place = 0; place < size; ++place) {
        const char *part = size == itinerary->part_count ? itinerary->parts[place] : "";
        struct kernel_time *kernel =
            kernel_entry(turn->kernels, &turn->kernel_count, spans[place].name, part);
        for (size_t i = place; i < launches * size; i += size)
            kernel->time_us += (double)(spans[i].end - spans[i].start) * to_mean_us;
    }
    return true;
}
