// Executes the block-scaled instruction once in each block, which is a warp.
#include "device/mma.cuh"
#include "reference/instruction.h"

// Selectors are part of the instruction, so each pair has one of its own.
template <int PAIR = 0>
void execute(lane_registers &lane)
{
    if (blockIdx.x % (A_SELECTORS * B_SELECTORS) == PAIR)
        mma_nvfp4<a_selector_of(PAIR), b_selector_of(PAIR)>(lane.d, lane.a, lane.b[0], lane.b[1],
                                                            lane.a_scales, lane.b_scales);
    else if constexpr (PAIR + 1 < A_SELECTORS * B_SELECTORS)
        execute<PAIR + 1>(lane);
}

extern "C" __global__ void __launch_bounds__(TRIAL_LANES) try_instruction(instruction_trial *trials)
{
    lane_registers lane = trials[blockIdx.x].lanes[threadIdx.x];
#pragma unroll
    for (int i = 0; i < 4; ++i)
        lane.d[i] = lane.c[i];
    execute(lane);
    trials[blockIdx.x].lanes[threadIdx.x] = lane;
}
