// For the kernels on either side of the delta rule, which memory bounds. A thread has eight
// channels of one head, and walks down a chunk's tokens; a head's threads are neighbours in a warp.
#pragma once

#include "device/activation.cuh"
#include "device/formats.cuh"
#include "device/memory.cuh"
#include "device/reduce.cuh"
#include "ops/delta_net/chunks.h"

constexpr int WIDTH = ST_WIDTH, HEAD_LANES = WIDTH / 8, HEADS_OF_BLOCK = WALK_THREADS / HEAD_LANES;
constexpr bool ALIGNED = ST_ALIGNED;  // heads and rows of x start on 16 bytes

// Tokens that are loaded before the first of them is used.
constexpr int BATCH = 4;

using Eight = float[8];

// A thread's eight columns of a matrix. What lies outside reads as zeros, and is not written.
template <bool IS_ALIGNED>
struct Strip {
    view bounded;
    int col;

    Strip(const view &matrix, int end_row, int col, int end_col) : bounded(matrix), col(col)
    {
        bounded.tensor.rows = end_row;
        bounded.tensor.cols = end_col;
    }

    uint4 load(int row) const { return load_eight<IS_ALIGNED>(bounded, row, col); }

    void store(int row, const Eight &values) const
    {
        store_eight<IS_ALIGNED>(bounded, row, col, pack_bf16(values));
    }
};

struct Walker {
    int slot, head, channel, head_dim;
    bool has_head;
    chunk tokens;

    Walker(const delta_geometry &geometry, const int32_t *cu_seqlens, int heads)
        : channel(threadIdx.x % HEAD_LANES * 8), head_dim(geometry.head_dim)
    {
        const uint32_t across = (heads + HEADS_OF_BLOCK - 1) / HEADS_OF_BLOCK;
        slot = blockIdx.x / across;
        head = blockIdx.x % across * HEADS_OF_BLOCK + threadIdx.x / HEAD_LANES;
        has_head = head < heads;
        tokens = chunk_in_slot(geometry.samples, cu_seqlens, slot);
    }

    int end() const { return tokens.start + tokens.count; }

    bool has_channel(int index) const { return has_head && channel + index < head_dim; }

    // Of an operand whose heads start at this column, down to `end_row`.
    Strip<ALIGNED> of_operand(const view &matrix, int first_col, int end_row) const
    {
        const int start = first_col + head * head_dim;
        return {matrix, end_row, start + channel, has_head ? start + head_dim : 0};
    }

    // Of scratch, whose heads are padded.
    Strip<true> of_scratch(const view &matrix, int which_head, int end_row) const
    {
        return {matrix, end_row, which_head * WIDTH + channel, has_head ? INT32_LIMIT : 0};
    }

  private:
    static constexpr int INT32_LIMIT = 0x7FFFFFFF;
};

inline float dot_over_head(const Eight &a, const Eight &b)
{
    float sum = 0;
#pragma unroll
    for (int i = 0; i < 8; ++i)
        sum = fmaf(a[i], b[i], sum);
    return sum_across_lanes<HEAD_LANES>(sum);
}
