// Setup: a thread for each position and pair of channels.
#include "device/memory.cuh"
#include "ops/rope/teams.h"

extern "C" __global__ void __launch_bounds__(ROPE_THREADS)
    rope_table(const rope_geometry geometry, const rope_stretch stretch, view table)
{
    const int64_t index = int64_t{blockIdx.x} * ROPE_THREADS + threadIdx.x;
    const int position = index / geometry.half, pair = index % geometry.half;
    if (position >= geometry.seq)
        return;
    const double angle = rope_angle(&geometry, &stretch, position, pair);
    row_of<float>(table, position)[pair] = cos(angle);
    row_of<float>(table, position)[geometry.half + pair] = sin(angle);
}
