// What attention's portable kernels have in common: their tiles, and the ring that streams them.
// A block has one task. All its threads copy, and one barrier a step keeps them together.
#pragma once

#include "device/factor_tile.cuh"
#include "ops/attention/portable_geometry.h"
#include "ops/attention/scores.cuh"

constexpr portable_geometry GEOMETRY = {
    portable_kernel(ST_KERNEL),
    DIM,
    ST_WARPS,
    ST_BANDS,
    TILE,
    ST_STAGES,
    ST_HOLDS,
    ST_KERNEL != PORTABLE_FORWARD &&SCORES == BF16,
    multiplied_as(SCORES),
    multiplied_as(SUMS),
};
constexpr int THREADS = 32 * GEOMETRY.warps, BANDS = GEOMETRY.bands, STAGES = GEOMETRY.stages;
constexpr int ROWS = portable_rows(GEOMETRY), WARPS_DOWN = ROWS / (SIDE * BANDS);
static_assert(STAGES >= 2);

inline SharedAddress shared_at(int offset)
{
    extern __shared__ __align__(128) uint8_t memory[];
    return shared_address(memory) + offset;
}

// Here a task is narrowed to one band before anything asks.
inline int first_row_of(const Task &task)
{
    return task.row;
}

inline int first_band()
{
    return (warp_index() & (WARPS_DOWN - 1)) * BANDS;
}

inline Task band_of(Task task, int band)
{
    task.row += SIDE * (first_band() + band);
    return task;
}

// One head of one sample, as a tensor has it.
struct Source {
    const view &matrix;
    const workload &work;
    int head;
    sample tokens;
};

// TOKENS of one head, for a product that contracts head_dim.
template <int TOKENS, bool GRADIENT = false>
struct ScoreTile : FactorTile<multiplied_as(SCORES, GRADIENT), TOKENS, DIM, false> {
    static constexpr element TYPE = multiplied_as(SCORES, GRADIENT);

    template <class Order = InOrder>
    void fetch(const Source &source, int token, Order order = {}) const
    {
        const int head_dim = source.work.head_dim;
        this->template start_copy_from<THREADS>(
            source.matrix, start_in(SCORES, source.tokens) + token, source.head * head_dim,
            source.tokens.length - token, head_dim, order);
    }
};

// TILE tokens, for a product that contracts them. Quantized, such a tile lies transposed.
template <bool GRADIENT = false>
struct SumTile : FactorTile<multiplied_as(SUMS, GRADIENT), SUMS == BF16 ? TILE : DIM,
                            SUMS == BF16 ? DIM : TILE, false> {
    static constexpr element TYPE = multiplied_as(SUMS, GRADIENT);

    void fetch(const Source &source, int token) const
    {
        const int first = start_in(SUMS, source.tokens) + token,
                  left = source.tokens.length - token;
        const int head_dim = source.work.head_dim, channel = source.head * head_dim;
        if (GEOMETRY.shares_tiles)
            return;
        if (SUMS == BF16)
            this->template start_copy_from<THREADS>(source.matrix, first, channel, left, head_dim);
        else
            this->template start_copy_from<THREADS>(source.matrix, channel, first, head_dim, left);
    }

    // With a row for each channel.
    auto by_channel() const
    {
        if constexpr (SUMS == BF16)
            return this->reader().codes.transposed();
        else
            return this->reader();
    }
};

// The tiles of one stage, in the order of portable_geometry.h.
struct Stage {
    SharedAddress address;

    static Stage at(int index) { return {shared_at(index * portable_stage_bytes(GEOMETRY))}; }

    template <bool GRADIENT = false>
    ScoreTile<TILE, GRADIENT> for_scores(int index) const
    {
        return {{address + index * score_tile_bytes(GEOMETRY, TILE)}};
    }

    template <bool GRADIENT = false>
    SumTile<GRADIENT> for_sums(int index) const
    {
        if (GEOMETRY.shares_tiles)
            return {{for_scores(index).address}};
        return {
            {for_scores(score_tile_count(GEOMETRY)).address + index * sum_tile_bytes(GEOMETRY)}};
    }

    SharedAddress statistics() const
    {
        return address + portable_stage_bytes(GEOMETRY) - 2 * TILE * 4;
    }
};

template <bool GRADIENT = false>
ScoreTile<ROWS, GRADIENT> resident_tile(int index)
{
    return {
        {shared_at(portable_resident_offset(GEOMETRY) + index * score_tile_bytes(GEOMETRY, ROWS))}};
}

// Goes through a task's streamed tiles from the last, and through a group's heads within each.
struct Cursor {
    int tile, member, stage;

    void advance(const workload &work)
    {
        stage = stage + 1 < STAGES ? stage + 1 : 0;
        if (!BY_KEYS || ++member == work.heads_per_task) {
            member = 0;
            --tile;
        }
    }
};

// The ring of stages. fetch(stage, cursor) starts a step's copies.
template <class Fetch>
class Stream
{
  public:
    // The resident tiles' copies must have been started. They have arrived when this returns.
    Stream(const workload &work, const Task &task, Fetch fetch)
        : work(work), task(task), fetch(fetch), next{task.tiles.end - 1}
    {
#pragma unroll
        for (int i = 1; i < STAGES; ++i)
            request();
        wait();
    }

    // Calls take(stage, cursor) for each step of which the warp's rows see anything.
    template <class Take>
    void for_each_step(Take take)
    {
        const int row = band_of(task, 0).row;
        const span seen =
            row < task.own.length
                ? visible_tiles(&work, task.own.length, task.other.length, row, SIDE * BANDS, TILE)
                : span{};
#pragma unroll 1
        for (Cursor now = {task.tiles.end - 1}; now.tile >= task.tiles.first; now.advance(work)) {
            wait();
            request();
            if (now.tile >= seen.first && now.tile < seen.end)
                take(Stage::at(now.stage), now);
        }
    }

  private:
    // Past the last step a group is empty, so that counting groups still counts steps.
    void request()
    {
        if (next.tile >= task.tiles.first)
            fetch(Stage::at(next.stage), next);
        commit_copies();
        next.advance(work);
    }

    // After it the oldest step has arrived, and no warp still reads the one before.
    static void wait()
    {
        wait_for_copies<STAGES - 2>();
        __syncthreads();
    }

    const workload &work;
    const Task &task;
    Fetch fetch;
    Cursor next;
};

// The schedule may have fewer entries than the grid allows for.
inline bool find_task(const workload &work, const schedule_header *schedule,
                      const int32_t *cu_seqlens, Task &task)
{
    const uint32_t entries = schedule->entries;
    if (blockIdx.x >= entries * work.heads)
        return false;
    task = task_at(work, schedule, cu_seqlens, entries, blockIdx.x, ROWS);
    return true;
}
