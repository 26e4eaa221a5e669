// Softmax with the row held in registers: 2 bytes in and 2 out for each element.
//
// At 3 TB/s an H100's SM must finish about 3.2 elements a clock, which leaves 39 issue slots and 5
// special-function results for each. The hardware's exponential is cheap enough to compute twice,
// so logits can stay packed, and twice as many fit on an SM as would weights in f32.
#include "ops/softmax/row.cuh"

constexpr int VECTORS = ST_VECTORS;  // of each thread
constexpr bool KEEPS_WEIGHTS = ST_KEEPS_WEIGHTS;
constexpr int ROOM = resident_blocks(ROW_THREADS, VECTORS, KEEPS_WEIGHTS);
// Look-ups in flight take registers too, for which a block is given up if two remain.
constexpr int RESIDENT = EXP == BY_TABLE && ROOM > 2 ? ROOM - 1 : ROOM;

extern "C" __global__
__launch_bounds__(BLOCK_THREADS, RESIDENT) void softmax_one_read(const uint16_t *x, uint16_t *y,
                                                                 int rows, int cols)
{
    const auto row = row_of_team(x, y, rows, cols);
    uint4 logits[VECTORS];
#pragma unroll
    for (int i = 0; i < VECTORS; ++i)
        logits[i] = row.load(i);
    const uint32_t loose_logits = row.load_loose();
    wait_for_cluster_start<CLUSTER>();

    uint32_t tops = loose_logits;
#pragma unroll
    for (int i = 0; i < VECTORS; ++i)
        tops = raise_tops(tops, logits[i]);
    const float top = top_of_row(tops);

    const float2 loose = weigh_loose(loose_logits, top);
    float weights[VECTORS][VECTOR], sum = loose.x + loose.y;
#pragma unroll
    for (int i = 0; i < VECTORS; ++i)
        sum += weigh(logits[i], top, weights[i]);
    const denominator total = total_of_row(sum);

    row.store_loose(loose, total);
#pragma unroll
    for (int i = 0; i < VECTORS; ++i) {
        if (!KEEPS_WEIGHTS)
            weigh(anew(logits[i], total.sum), top, weights[i]);
        row.store(i, weights[i], total);
    }
}
