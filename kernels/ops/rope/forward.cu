// The forward in bf16, and the copy that `unfused` makes first. Each reads and writes 2 bytes an
// element.
#include "ops/rope/forward.cuh"

extern "C" __global__ void __launch_bounds__(THREADS)
    rope_copy(const rope_geometry geometry, view x, view copy)
{
    const Place place(geometry, {geometry, blockIdx.x});
    uint4 pieces[HEADS];
#pragma unroll
    for (int head = 0; head < HEADS; ++head)
        pieces[head] = place.load(place.in_projection(x, head));
#pragma unroll
    for (int head = 0; head < HEADS; ++head)
        place.store(place.in_dense(copy, head), pieces[head]);
}

extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS)
    rope_rotate(const rope_geometry geometry, view x, uint16_t *gamma, view table, view y)
{
    // From the end, which is the part of x that its producer left in L2.
    const Place place(geometry, {geometry, gridDim.x - 1 - blockIdx.x});
    for_each_result(place, x, gamma, table, [&](int head, const Piece &values) {
        place.store(place.in_dense(y, head), pack_bf16(values));
    });
}
