// The products of the Hopper kernels: scores, and a warp's 16 x head_dim sums over tokens.
#pragma once

#include "ops/attention/frame.cuh"
#include "ops/attention/weights.cuh"

// Starts scores = a b^T, for the warpgroup's 64 of the resident rows.
template <class Resident, class Streamed>
void start_scores(Scores &scores, Resident a, Streamed b)
{
    wgmma_begin(scores);
    wgmma_over<Resident::COL_SLICES>(scores, a.by_cols().from(consumer_warp() / 4 * 64),
                                     b.by_cols(), false);
    wgmma_commit();
}

// FP8 tensor cores keep about 13 bits of a sum, so it is moved aside in f32 every so many tokens.
// Registers are short, and the memory is the thread's own and stays in L2.
constexpr int STEPS_BETWEEN_PROMOTIONS = 2048 / TILE;

class Sums
{
  public:
    float values[DIM / 2] = {};

    // `aside` has room for sum_registers floats for each consumer thread of the grid.
    Sums(float4 *aside, int which)
        : aside(aside + (blockIdx.x * sum_registers(GEOMETRY) + which * DIM / 2) / 4 * STRIDE)
    {
    }

    void scale(const float (&factors)[2])
    {
#pragma unroll
        for (int i = 0; i < DIM / 2; ++i)
            values[i] *= factors[row_half(i)];
        aside_factors[0] *= factors[0];
        aside_factors[1] *= factors[1];
    }

    // After a step's product has landed.
    void count_step()
    {
        if (SUMS != E4M3 || ++steps % STEPS_BETWEEN_PROMOTIONS != 0)
            return;
        // Backward never scales, and so can add without waiting for loads.
        const bool has_aside = steps > STEPS_BETWEEN_PROMOTIONS;
        if (has_aside && GEOMETRY.forward)
            take_back();
#pragma unroll
        for (int i = 0; i < DIM / 2; i += 4) {
            if (has_aside && !GEOMETRY.forward)
                add_to_global(&place(i), values + i);
            else
                place(i) = {values[i], values[i + 1], values[i + 2], values[i + 3]};
            values[i] = values[i + 1] = values[i + 2] = values[i + 3] = 0;
        }
        aside_factors[0] = aside_factors[1] = 1;
    }

    template <element OUTPUT>
    void write(const view &output, const workload &work, const Task &task,
               const float (&factors)[2])
    {
        if (SUMS == E4M3 && steps >= STEPS_BETWEEN_PROMOTIONS)
            take_back();
        write_sums<OUTPUT>(values, output, work, task, factors);
    }

  private:
    static constexpr int STRIDE = 128 * CONSUMERS;

    float4 &place(int i) const
    {
        return aside[i / 4 * STRIDE + threadIdx.x - 128];
    }

    void take_back()
    {
#pragma unroll
        for (int i = 0; i < DIM / 2; i += 4) {
            const float4 four = place(i);
            values[i] = fmaf(four.x, aside_factors[0], values[i]);
            values[i + 1] = fmaf(four.y, aside_factors[0], values[i + 1]);
            values[i + 2] = fmaf(four.z, aside_factors[1], values[i + 2]);
            values[i + 3] = fmaf(four.w, aside_factors[1], values[i + 3]);
        }
    }

    float4 *const aside;
    float aside_factors[2] = {1, 1};
    int steps = 0;
};
