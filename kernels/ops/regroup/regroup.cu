// A thread for each element of the result works out which element of the source that is, if any.
// The matrices are adapters, which are small, or weights that setup arranges once.
#include "device/formats.cuh"
#include "device/memory.cuh"
#include "ops/regroup/map.h"

// How many whole steps lie before `place`, which is then left relative to the last of them.
inline int64_t take_steps(regroup_offset &place, regroup_offset step, int64_t count)
{
    const int64_t fitting = step.row ? place.row / step.row : step.col ? place.col / step.col : 0;
    const int64_t steps = smaller(fitting, count - 1);
    place = {place.row - steps * step.row, place.col - steps * step.col};
    return steps;
}

// The block whose run has this row of the result, which becomes the source's; or -1.
inline int find_run(const regroup_map &map, int64_t &row)
{
#pragma unroll
    for (int block = 0; block < MAX_RUNS; ++block) {
        const regroup_run &run = map.runs[block];
        if (row >= run.to_row && row < run.to_row + run.rows) {
            row += run.from_row - run.to_row;
            return block;
        }
    }
    return -1;
}

// The bf16 that belongs at this place of the result.
inline uint16_t fetch(const view &source, const regroup_map &map, regroup_offset place)
{
    const int64_t half = take_steps(place, map.to.half_step, map.halves);
    int64_t block;
    if (map.block_rows == 0) {
        block = map.runs[0].rows
                    ? find_run(map, place.row)
                    : ((place.row + 1) * map.blocks - 1) / map.to.rows;  // undoes run_start
        place.col -= block * map.to.step.col;
    } else {
        block = take_steps(place, map.to.step, map.blocks);
        if (place.row >= map.block_rows)
            return 0;
    }
    if (block < 0 || place.col < 0 || place.col >= map.block_cols)
        return 0;

    const regroup_offset step = map.from.step, half_step = map.from.half_step;
    const int64_t row = map.origin.row + block * step.row + half * half_step.row + place.row;
    const int64_t col = map.origin.col + block * step.col + half * half_step.col + place.col;
    return row_of<uint16_t>(source, row)[col];
}

extern "C" __global__ void regroup(view source, view result, regroup_side from, regroup_side to,
                                   regroup_offset origin, int64_t blocks, int64_t halves,
                                   int64_t block_rows, int64_t block_cols, regroup_run run0,
                                   regroup_run run1, regroup_run run2, regroup_run run3)
{
    const int64_t index = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
    const regroup_offset place = {index / to.cols, index % to.cols};
    if (place.row >= to.rows)
        return;
    const uint16_t value =
        fetch(source,
              {from, to, origin, blocks, halves, block_rows, block_cols, {run0, run1, run2, run3}},
              place);
    if (result.tensor.format.element == F32)
        row_of<float>(result, place.row)[place.col] += low_bf16(value);
    else
        row_of<uint16_t>(result, place.row)[place.col] = value;
}
