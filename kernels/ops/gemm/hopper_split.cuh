// The sum over a cluster whose blocks have each multiplied a share of one tile's k.
//
// The blocks of a cluster run at the same time, so they can wait for each other. They need no
// scratch memory either: the sums take the place of the stages.
#pragma once

#include "ops/gemm/hopper_stages.cuh"

// For all consumers. True in the warps that then have the whole sums of their rows, which they add
// up in a fixed order.
inline bool gather_shares(float (&sums)[SLABS][TILE_N / 2], SharedAddress shared, int warp)
{
    constexpr int ACROSS = TILE_N / 8, FRAGMENT_BYTES = 32 * 16;
    const int rank = rank_in_cluster(), owner = share_owner(warp, SPLIT);
    const auto slot_of = [&](int sender) {
        return shared + share_slot(warp, sender, SPLIT) * share_bytes(GEOMETRY) + lane_index() * 16;
    };

    wait_for_cluster_start<SPLIT>();  // and, here, for all to be done with their stages
    if (rank != owner) {
        const SharedAddress slot = in_block(owner, slot_of(rank));
#pragma unroll
        for (int i = 0; i < SLABS * ACROSS; ++i)
            store_in_cluster(slot + i * FRAGMENT_BYTES, &sums[i / ACROSS][i % ACROSS * 4]);
    }
    synchronize_cluster(SPLIT);
    if (rank != owner)
        return false;

#pragma unroll 1
    for (int other = 1; other < SPLIT; ++other) {
        const SharedAddress slot = slot_of((owner + other) % SPLIT);
#pragma unroll
        for (int i = 0; i < SLABS * ACROSS; ++i) {
            const uint4 words = load_shared_words(slot + i * FRAGMENT_BYTES);
            float *four = &sums[i / ACROSS][i % ACROSS * 4];
            four[0] += __uint_as_float(words.x);
            four[1] += __uint_as_float(words.y);
            four[2] += __uint_as_float(words.z);
            four[3] += __uint_as_float(words.w);
        }
    }
    return true;
}
