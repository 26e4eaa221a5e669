// Who a thread is, and how a block divides its registers.
#pragma once

#include "core/portable.h"
#include "device/capability.cuh"

constexpr uint32_t ALL_LANES = 0xFFFFFFFF;

inline int lane_index()
{
    return threadIdx.x % 32;
}

// Broadcast from one lane, so that the compiler knows it to be the same across the warp and keeps
// what derives from it in uniform registers. Unlike __shfl_sync, this asm is done only once.
inline int warp_index()
{
    int index;
    asm("shfl.sync.idx.b32 %0, %1, 0, 31, 0xFFFFFFFF;" : "=r"(index) : "r"(threadIdx.x / 32));
    return index;
}

// An 8x8 matrix of 16-bit values, of which each lane holds two neighbours in a row.
inline uint32_t transpose_matrix(uint32_t pair)
{
    asm volatile("movmatrix.sync.aligned.m8n8.trans.b16 %0, %0;" : "+r"(pair));
    return pair;
}

// True in one lane of a converged warp, always the same one.
inline bool elect_one()
{
    uint32_t elected;
    if constexpr (CAPABILITY < 90)
        elected = lane_index() == 0;
    else
        asm volatile("{ .reg .pred p; elect.sync _|p, 0xFFFFFFFF; selp.u32 %0, 1, 0, p; }"
                     : "=r"(elected));
    return elected;
}

// A warpgroup hands registers back to the block's pool, or waits until it can take them from it.
// Both need __launch_bounds__(threads, 1) on the kernel.
template <int COUNT>
void shrink_registers()
{
    asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(COUNT));
}

template <int COUNT>
void grow_registers()
{
    asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(COUNT));
}
