// The tensor memory accelerator: one thread asks, and a box moves between global and shared memory.
#pragma once

#include "device/barrier.cuh"

// How soon L2 gives up the lines that a load brings.
struct CachePolicy {
    uint64_t bits;

    explicit CachePolicy(bool evict_first)
    {
        if (evict_first)
            asm("createpolicy.fractional.L2::evict_first.b64 %0, 1.0;" : "=l"(bits));
        else
            asm("createpolicy.fractional.L2::evict_normal.b64 %0, 1.0;" : "=l"(bits));
    }
};

// A kernel must take it as `const __grid_constant__`; a copy on the stack is of no use to TMA.
struct alignas(64) TensorMap {
    uint8_t opaque[128];

    void prefetch() const { asm volatile("prefetch.tensormap [%0];" ::"l"(this)); }

    // With several BLOCKS, the box and the signal land at the same addresses in all the cluster.
    template <int BLOCKS = 1>
    void load(SharedAddress to, int row, int col, Barrier full) const
    {
        if (BLOCKS == 1)
            asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::"
                         "bytes [%0], [%1, {%2, %3}], [%4];" ::"r"(to),
                         "l"(this), "r"(col), "r"(row), "r"(full.address)
                         : "memory");
        else
            asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::"
                         "bytes.multicast::cluster [%0], [%1, {%2, %3}], [%4], %5;" ::"r"(to),
                         "l"(this), "r"(col), "r"(row), "r"(full.address),
                         "h"(uint16_t{(1 << BLOCKS) - 1})
                         : "memory");
    }

    void load(SharedAddress to, int row, int col, Barrier full, CachePolicy policy) const
    {
        asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
                     ".L2::cache_hint [%0], [%1, {%2, %3}], [%4], %5;" ::"r"(to),
                     "l"(this), "r"(col), "r"(row), "r"(full.address), "l"(policy.bits)
                     : "memory");
    }

    // From a map that has layers.
    void load(SharedAddress to, int layer, int row, int col, Barrier full) const
    {
        asm volatile("cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes "
                     "[%0], [%1, {%2, %3, %4}], [%5];" ::"r"(to),
                     "l"(this), "r"(col), "r"(row), "r"(layer), "r"(full.address)
                     : "memory");
    }

    // The same, but no further than L2.
    void load_into_l2(int layer, int row, int col) const
    {
        asm volatile("cp.async.bulk.prefetch.tensor.3d.L2.global [%0, {%1, %2, %3}];" ::"l"(this),
                     "r"(col), "r"(row), "r"(layer));
    }

    // What lies outside the matrix is dropped.
    void store(SharedAddress from, int row, int col) const
    {
        asm volatile("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {%1, %2}], [%3];"
                     "cp.async.bulk.commit_group;" ::"l"(this),
                     "r"(col), "r"(row), "r"(from)
                     : "memory");
    }

    // A store that adds to what is there.
    void add(SharedAddress from, int row, int col) const
    {
        asm volatile("cp.reduce.async.bulk.tensor.2d.global.shared::cta.add.bulk_group"
                     "[%0, {%1, %2}], [%3]; cp.async.bulk.commit_group;" ::"l"(this),
                     "r"(col), "r"(row), "r"(from)
                     : "memory");
    }
};

// A store that adds f32 to what is there, and needs no map. It is for a whole warp, of which one
// lane asks. `bytes` is a multiple of 16, and nothing happens unless it is positive.
inline void start_adding(float4 *to, SharedAddress from, int bytes)
{
    asm volatile("{ .reg .pred p; elect.sync _|p, 0xFFFFFFFF; setp.gt.and.s32 p, %2, 0, p;"
                 "@p cp.reduce.async.bulk.global.shared::cta.bulk_group.add.f32 [%0], [%1], %2;"
                 "cp.async.bulk.commit_group; }" ::"l"(to),
                 "r"(from), "r"(bytes)
                 : "memory");
}

// Until all but this thread's last PENDING stores have read their shared memory.
template <int PENDING>
void wait_for_stores()
{
    asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(PENDING) : "memory");
}

// For each thread that wrote shared memory which TMA or wgmma reads next.
inline void publish_shared_writes()
{
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

// Where the swizzle puts a row's 16-byte chunk, in a panel that starts on 1024 bytes.
template <int PANEL_BYTES = 128>
constexpr int swizzled_offset(int row, int chunk)
{
    return row * PANEL_BYTES + (chunk ^ (row % 8 * PANEL_BYTES / 128)) * 16;
}
