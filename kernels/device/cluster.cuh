// Passing values between the blocks of a cluster. With CLUSTER = 1 these work on any GPU.
#pragma once

#include "device/memory.cuh"
#include "device/warp.cuh"

// For all threads, before the first `share_with_cluster`: a block that has yet to start has no
// shared memory to write to.
template <int CLUSTER>
void wait_for_cluster_start()
{
    if constexpr (CLUSTER > 1)
        asm volatile("barrier.cluster.arrive.relaxed.aligned; barrier.cluster.wait.aligned;" ::
                         : "memory");
}

// For all threads. Each warp's `value` goes to its `slot` of shared memory in every block, and all
// have arrived on return.
template <int CLUSTER>
void share_with_cluster(float *slot, float value)
{
    if constexpr (CLUSTER == 1) {
        if (lane_index() == 0)
            *slot = value;
        __syncthreads();
    } else {
        if (lane_index() < CLUSTER)
            asm volatile("{ .reg .b32 remote; mapa.shared::cluster.u32 remote, %0, %1;"
                         "st.shared::cluster.f32 [remote], %2; }" ::"r"(shared_address(slot)),
                         "r"(lane_index()), "f"(value)
                         : "memory");
        __syncwarp();
        asm volatile("barrier.cluster.arrive.aligned; barrier.cluster.wait.aligned;" ::: "memory");
    }
}

// For all running threads of a cluster of any size: __syncthreads across its blocks.
inline void synchronize_cluster(int blocks)
{
    if (blocks == 1)
        __syncthreads();
    else
        asm volatile("barrier.cluster.arrive.aligned; barrier.cluster.wait.aligned;" ::: "memory");
}

// The same place in another block of the cluster, for `store_in_cluster`.
inline SharedAddress in_block(int rank, SharedAddress address)
{
    asm volatile("mapa.shared::cluster.u32 %0, %0, %1;" : "+r"(address) : "r"(rank));
    return address;
}

inline void store_in_cluster(SharedAddress address, const float *four)
{
    asm volatile("st.shared::cluster.v4.f32 [%0], {%1, %2, %3, %4};" ::"r"(address), "f"(four[0]),
                 "f"(four[1]), "f"(four[2]), "f"(four[3])
                 : "memory");
}

// From the same place in another block of the cluster, or in this one.
inline float4 load_from_block(int rank, SharedAddress address)
{
    float4 four;
    asm volatile("{ .reg .b32 remote; mapa.shared::cluster.u32 remote, %4, %5;"
                 "ld.shared::cluster.v4.f32 {%0, %1, %2, %3}, [remote]; }"
                 : "=f"(four.x), "=f"(four.y), "=f"(four.z), "=f"(four.w)
                 : "r"(address), "r"(rank)
                 : "memory");
    return four;
}
