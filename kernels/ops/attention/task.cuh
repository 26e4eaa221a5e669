// What all of attention's main kernels start from: the recipe's formats, and a task.
#pragma once

#include "device/capability.cuh"
#include "device/fragment.cuh"
#include "ops/attention/store.cuh"
#include "ops/attention/work.h"

// The padded head_dim, and the streamed tokens in a step.
constexpr int DIM = ST_HEAD_DIM, TILE = ST_TILE;
constexpr bool BY_KEYS = ST_BY_KEYS;

// Of the products that contract head_dim, and of those that contract tokens: BF16, E4M3 or E2M1.
constexpr element SCORES = element(ST_SCORES), SUMS = element(ST_SUMS);

// What the tensor cores take for a format of the recipe. One that they lack comes decoded.
constexpr element multiplied_as(element format, bool gradient = false)
{
    if (format == E4M3 && CAPABILITY >= 89 && CAPABILITY / 10 != 10)
        return gradient ? E5M2 : E4M3;
    return format == E2M1 && CAPABILITY / 10 == 12 ? E2M1 : BF16;
}

struct Task {
    int head;  // negative when there is no work left
    int row;   // the first resident token, within its sample
    sample own, other;
    span tiles;  // streamed from the last to the first
};

inline Task task_at(const workload &work, const schedule_header *schedule,
                    const int32_t *cu_seqlens, uint32_t entries, uint32_t number, int rows)
{
    const assignment assignment = assignment_of(&work, entries, number);
    const auto entry = reinterpret_cast<const schedule_entry *>(schedule + 1)[assignment.entry];
    Task task = {assignment.head, entry.tile * rows, sample_at(work.own, cu_seqlens, entry.sample),
                 sample_at(work.other, cu_seqlens, entry.sample)};
    task.tiles = visible_tiles(&work, task.own.length, task.other.length, task.row, rows, TILE);
    return task;
}

// Where a sample starts in a tensor of this format.
constexpr int start_in(element format, sample sample)
{
    return format == BF16 ? sample.start : sample.padded_start;
}

// The first of the 16 resident tokens that the warp works on. Each variant has its own.
inline int first_row_of(const Task &task);

// The upper (0) or lower (1) of a thread's two, within its sample.
inline int own_row(const Task &task, int half)
{
    return first_row_of(task) + fragment_row() + 8 * half;
}

// Writes those of a warp's sums that belong to the task's sample, into the columns of its head.
template <element OUTPUT>
void write_sums(const float (&sums)[DIM / 2], const view &output, const workload &work,
                const Task &task, const float (&factors)[2])
{
#pragma unroll
    for (int half = 0; half < 2; ++half) {
        const int row = own_row(task, half);
        const int cols = row < task.own.length ? work.head_dim : 0;
        const auto pair = [&](int fragment) {
            const float *two = sums + 4 * fragment + 2 * half;
            return float2{two[0] * factors[half], two[1] * factors[half]};
        };
        if constexpr (OUTPUT == F32)
            store_f32_row<DIM>(row_of<float>(output, task.own.start + row) +
                                   task.head * work.head_dim,
                               cols, pair);
        else
            store_bf16_row<DIM>(
                row_of<uint16_t>(output, task.own.start + row) + task.head * work.head_dim, cols,
                [&](int fragment) { return pack_bf16(pair(fragment).x, pair(fragment).y); });
    }
}
