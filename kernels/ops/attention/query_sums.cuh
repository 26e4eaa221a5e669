// How a warp's part of a step's dq^T is added to the f32 sums in global memory, in the single pass.
// The sums keep the order of fragments (see chores.cu), so 16 of head_dim are one run of bytes.
#pragma once

#include "ops/attention/backward_tiles.cuh"

class QuerySums
{
  public:
    // The warpgroups divide head_dim, in slabs of 64, if there is enough of it. Else the queries.
    static constexpr int SLABS = DIM == 256 ? 2 : 1, QUERIES = DIM == 64 ? TILE / 2 : TILE;
    static_assert(!ADDS_DQ || (CONSUMERS == 2 && (DIM > 64 || TILE % 64 == 0)));
    using Part = float[SLABS][QUERIES / 2];

    static int first_dim() { return DIM == 64 ? 0 : consumer_warp() / 4 * (DIM / 2); }
    static int first_query() { return DIM == 64 ? consumer_warp() / 4 * QUERIES : 0; }

    // Parts come in the order of the steps, after so many `blanks`, which are dropped.
    QuerySums(const Pipeline &pipeline, const view &sums, const Walk &first, int blanks)
        : outbox(pipeline.at(outbox_offset(GEOMETRY)) + consumer_warp() * SLABS * SLAB_BYTES),
          sums(sums), queries(first.task.other), due(first), blanks(blanks + HAS_OUTBOX)
    {
    }

    // Frees the part's registers: into the warp's outbox, or without one straight into the sums.
    void stow(Part &part)
    {
        if (HAS_OUTBOX) {
            wait_for_stores<0>();
            __syncwarp();
        }
#pragma unroll
        for (int i = 0; i < SLABS * FRAGMENTS; ++i) {
            const int slab = i / FRAGMENTS, fragment = i % FRAGMENTS;
            const float *four = part[slab] + 4 * fragment;
            if (HAS_OUTBOX)
                store_shared_words(outbox + i * FRAGMENT_BYTES + 16 * lane_index(),
                                   {__float_as_uint(four[0]), __float_as_uint(four[1]),
                                    __float_as_uint(four[2]), __float_as_uint(four[3])});
            else if (fragment < fragments_due())
                add_to_global(destination(slab) + 32 * fragment + lane_index(), four);
        }
        if (!HAS_OUTBOX)
            advance();
    }

    // Has TMA add the outbox to the sums. Call it once before the first `stow`, and after each.
    void send()
    {
        if (!HAS_OUTBOX)
            return;
        publish_shared_writes();
        __syncwarp();
#pragma unroll
        for (int slab = 0; slab < SLABS; ++slab)
            start_adding(destination(slab), outbox + slab * SLAB_BYTES,
                         fragments_due() * FRAGMENT_BYTES);
        advance();
    }

  private:
    static constexpr bool HAS_OUTBOX = has_outbox(GEOMETRY);
    static constexpr int FRAGMENTS = QUERIES / 8, FRAGMENT_BYTES = 32 * 16;
    static constexpr int SLAB_BYTES = FRAGMENTS * FRAGMENT_BYTES;

    // Those that reach into the sample. It may be negative.
    int fragments_due() const
    {
        const int left = queries.length - due.tile * TILE - first_query();
        return blanks > 0 ? 0 : min((left + 7) >> 3, FRAGMENTS);
    }

    float4 *destination(int slab) const
    {
        const uint32_t place = queries.padded_start + due.tile * TILE + first_query();
        const int strip = first_dim() / 16 + 4 * slab + consumer_warp() % 4;
        return row_of<float4>(sums, due.head * (DIM / 16) + strip) + 4 * int64_t{place};
    }

    void advance()
    {
        if (blanks <= 0)
            due.advance();
        --blanks;
    }

    const SharedAddress outbox;
    const view &sums;
    const sample queries;
    Walk due;  // the step whose part leaves next
    int blanks;
};
