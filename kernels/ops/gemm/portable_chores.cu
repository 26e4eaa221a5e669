// The small kernels before and after the portable GEMM.
#include "device/formats.cuh"
#include "device/memory.cuh"
#include "ops/gemm/portable_geometry.h"

inline int64_t thread_number()
{
    return int64_t{blockIdx.x} * CHORE_THREADS + threadIdx.x;
}

// Pads bf16 rows with zeros to a multiple of 16 bytes, for cp.async. A thread has 16 of them.
extern "C" __global__ void __launch_bounds__(CHORE_THREADS) gemm_align(view from, view to)
{
    const int64_t across = to.tensor.cols / 8, row = thread_number() / across;
    const int col = thread_number() % across * 8;
    if (row < to.tensor.rows)
        store_eight<true>(to, row, col, load_eight<false>(from, row, col));
}

// Adds up the shares of a split k, always in the same order. A thread has one element of c.
extern "C" __global__ void __launch_bounds__(CHORE_THREADS)
    gemm_sum_shares(const float *shares, int count, view c)
{
    const int64_t elements = c.tensor.rows * c.tensor.cols, index = thread_number();
    if (index >= elements)
        return;
    float sum = 0;
#pragma unroll 4
    for (int share = 0; share < count; ++share)
        sum += __ldg(shares + share * elements + index);
    if (c.tensor.format.element == F32)
        row_of<float>(c, 0)[index] += sum;
    else
        row_of<uint16_t>(c, 0)[index] = pack_bf16(sum, 0);
}
