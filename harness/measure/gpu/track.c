#include "measure/gpu/track.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "measure/gpu/timeline.h"

enum {
    FLUSHED_CACHES = 2, /* how many times the size of L2 a flush reads */
    FLUSH_THREADS = 256,
    FLUSH_BLOCKS_PER_MULTIPROCESSOR = 8,
    FLUSH_VECTOR_BYTES = 16,
    GATE_LIMIT_NANOSECONDS = 10 * 1000 * 1000,
    MOST_HELD_NODES = 512,
};

extern const char instruments_cu[];

#define INSTRUMENT(name)                                                                           \
    {                                                                                              \
        .source = "instruments.cu", .text = instruments_cu, .entry = (name)                        \
    }
static const struct kernel flush_kernel = INSTRUMENT("steptune_flush_cache");
static const struct kernel gate_kernel = INSTRUMENT(GATE_KERNEL);
static const struct kernel probe_kernel = INSTRUMENT(PROBE_KERNEL);

/* Host memory that the GPU reads and writes in place; instruments.cu has the same fields. */
struct signals {
    _Atomic uint64_t released; /* the last ticket whose gate is open */
    uint64_t start_multiprocessor, start_cycle, start_nanosecond;
    uint64_t cycles, nanoseconds;
};

struct track {
    struct machine *machine;
    void *zeros; /* what a flush reads; NULL until cold laps are allowed */
    int64_t zero_vectors;
    bool cold; /* this series */
    struct signals *signals;
    CUdeviceptr signals_on_device;
    uint64_t ticket;

    struct {
        CUevent start, end;
    } events[MAX_LAPS_AHEAD]; /* a ring, by lap */
    int laps_ahead, enqueued, finished, uncounted;
    double event_us;
};

static bool flush_cache(struct track *track, struct error *error)
{
    if (!track->cold)
        return true;
    const int64_t blocks =
        (int64_t)FLUSH_BLOCKS_PER_MULTIPROCESSOR * track->machine->device.multiprocessors;
    return machine_launch(track->machine, &flush_kernel, blocks, FLUSH_THREADS,
                          (void *[]){&track->zeros, &track->zero_vectors}, error);
}

/* One that does not hold still marks the lap's start, for the trace and for the clock. */
static bool add_gate(struct track *track, bool holds, struct error *error)
{
    uint64_t ticket = ++track->ticket, limit = holds ? GATE_LIMIT_NANOSECONDS : 0;
    return machine_launch(track->machine, &gate_kernel, 1, 1,
                          (void *[]){&track->signals_on_device, &ticket, &limit}, error);
}

static bool probe_clock(struct track *track, struct error *error)
{
    int restart = track->enqueued == track->uncounted;
    return machine_launch(track->machine, &probe_kernel, track->machine->device.multiprocessors, 1,
                          (void *[]){&track->signals_on_device, &restart}, error);
}

static bool finish_lap(struct track *track, struct error *error)
{
    const int lap = track->finished++;
    CUevent start = track->events[lap % MAX_LAPS_AHEAD].start;
    CUevent end = track->events[lap % MAX_LAPS_AHEAD].end;
    float milliseconds;
    if (!DRIVER_CALL(error, cuEventSynchronize, end) ||
        !DRIVER_CALL(error, cuEventElapsedTime, &milliseconds, start, end))
        return false;
    if (lap >= track->uncounted)
        track->event_us += milliseconds * 1e3;
    return true;
}

void track_start(struct track *track, int laps_ahead, bool cold)
{
    track->cold = cold;
    track->laps_ahead = (int)smaller(laps_ahead, MAX_LAPS_AHEAD);
    track->enqueued = track->finished = 0;
    track_count_from_here(track);
}

void track_count_from_here(struct track *track)
{
    track->uncounted = track->enqueued;
    track->event_us = 0;
}

bool track_catch_up(struct track *track, int laps_left, struct error *error)
{
    while (track->enqueued - track->finished > laps_left)
        if (!finish_lap(track, error))
            return false;
    return true;
}

bool track_lap(struct track *track, const struct recording *recording, int launches,
               struct error *error)
{
    if (!track_catch_up(track, track->laps_ahead - 1, error))
        return false;

    CUstream stream = track->machine->stream;
    const int slot = track->enqueued % MAX_LAPS_AHEAD;
    const bool holds = !recording || recording->node_count <= MOST_HELD_NODES;
    bool enqueued = flush_cache(track, error) && add_gate(track, holds, error) &&
                    DRIVER_CALL(error, cuEventRecord, track->events[slot].start, stream);
    for (int i = 0; enqueued && recording && i < launches; ++i)
        enqueued = DRIVER_CALL(error, cuGraphLaunch, recording->graph, stream);
    enqueued = enqueued && DRIVER_CALL(error, cuEventRecord, track->events[slot].end, stream) &&
               probe_clock(track, error);
    track->signals->released = track->ticket;
    ++track->enqueued;
    return enqueued;
}

bool track_finish(struct track *track, struct tally *tally, struct error *error)
{
    if (!machine_wait(track->machine, error) || !track_catch_up(track, 0, error))
        return false;
    *tally = (struct tally){
        .uncounted_laps = track->uncounted,
        .counted_laps = track->enqueued - track->uncounted,
        .event_us = track->event_us,
        .sm_mhz = 1e3 * (double)track->signals->cycles / (double)track->signals->nanoseconds,
    };
    return true;
}

bool track_allow_cold(struct track *track, struct error *error)
{
    if (track->zeros)
        return true;
    struct machine *machine = track->machine;
    track->zero_vectors = FLUSHED_CACHES * machine->device.l2_bytes / FLUSH_VECTOR_BYTES;
    const int64_t bytes = track->zero_vectors * FLUSH_VECTOR_BYTES;
    track->zeros = machine_allocate(machine, bytes, error);
    return track->zeros && machine_fill(machine, track->zeros, 0, bytes, error);
}

static bool make_signals(struct track *track, struct error *error)
{
    void *memory;
    if (!DRIVER_CALL(error, cuMemHostAlloc, &memory, sizeof *track->signals,
                     CU_MEMHOSTALLOC_DEVICEMAP))
        return false;
    track->signals = memory;
    *track->signals = (struct signals){0};
    return DRIVER_CALL(error, cuMemHostGetDevicePointer, &track->signals_on_device, memory, 0);
}

static bool make_events(struct track *track, struct error *error)
{
    for (int i = 0; i < MAX_LAPS_AHEAD; ++i)
        if (!DRIVER_CALL(error, cuEventCreate, &track->events[i].start, CU_EVENT_DEFAULT) ||
            !DRIVER_CALL(error, cuEventCreate, &track->events[i].end, CU_EVENT_DEFAULT))
            return false;
    return true;
}

struct track *track_open(struct machine *machine, struct error *error)
{
    struct track *track = calloc(1, sizeof *track);
    if (!track) {
        out_of_host_memory(error);
        return NULL;
    }
    track->machine = machine;
    if (make_signals(track, error) && make_events(track, error))
        return track;
    track_close(track);
    return NULL;
}

void track_close(struct track *track)
{
    if (!track)
        return;
    for (int i = 0; i < MAX_LAPS_AHEAD; ++i) {
        if (track->events[i].start)
            driver.cuEventDestroy(track->events[i].start);
        if (track->events[i].end)
            driver.cuEventDestroy(track->events[i].end);
    }
    if (track->signals)
        driver.cuMemFreeHost(track->signals);
    if (track->zeros)
        machine_release(track->machine, track->zeros);
    free(track);
}
