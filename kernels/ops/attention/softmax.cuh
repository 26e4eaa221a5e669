// Forward's softmax, which sees a row's scores a tile at a time.
#pragma once

#include "ops/attention/scores.cuh"

// The running softmax of a thread's two rows, in base 2.
class Softmax
{
  public:
    float rescale[2];  // what the sums so far must be multiplied by, after `update`

    // `to_exponent` takes a score to its t.
    explicit Softmax(float to_exponent) : to_exponent(to_exponent) {}

    // Turns scores into p.
    void update(Scores &scores)
    {
        float offsets[2];
#pragma unroll
        for (int half = 0; half < 2; ++half) {
            const float next = next_maximum(maxima[half], row_maximum(scores, half) * to_exponent);
            const float finite = next == minus_infinity() ? 0 : next;
            rescale[half] = next == maxima[half] ? 1 : exp2_hardware(maxima[half] - finite);
            maxima[half] = next;
            offsets[half] = SHIFT - finite;
            totals[half] *= rescale[half];
        }
#pragma unroll
        for (int i = 0; i < TILE / 2; ++i) {
            scores[i] = power_of_two(fmaf(scores[i], to_exponent, offsets[row_half(i)]));
            totals[row_half(i)] += scores[i];
        }
    }

    // Whether any of the warp's sums needs rescaling. A total is never negative; asking makes ptxas
    // finish the exponentials here, where it would put them off until after the wait for p v.
    bool moved() const
    {
        return __any_sync(ALL_LANES,
                          rescale[0] != 1 || rescale[1] != 1 || totals[0] + totals[1] < 0);
    }

    // Writes lse, and gives what each row's sums must be multiplied by.
    void finish(const workload &work, const Task &task, const view &lse, float v_decoding,
                float (&factors)[2]) const
    {
        const float decode = SUMS == E2M1 ? v_decoding * nvfp4_tensor_scale(1).decode : v_decoding;
#pragma unroll
        for (int half = 0; half < 2; ++half) {
            const float total = sum_across_lanes<4>(totals[half]);
            const float logarithm = (maxima[half] + (log2f(total) - SHIFT)) * LN_2;
            factors[half] = total == 0 ? 0 : __fdividef(decode, total);
            const int row = own_row(task, half);
            if (row < task.own.length && fragment_col() == 0)
                statistic_of(lse, work.heads, task.head, task.own.start + row) = logarithm;
        }
    }

  private:
    static constexpr float SHIFT = SUMS == E4M3 ? FP8_PROBABILITY_SHIFT : 0;

    static float row_maximum(const Scores &scores, int half)
    {
        float pair[] = {scores[2 * half], scores[2 * half + 1]};
#pragma unroll
        for (int i = 2; i < TILE / 4; ++i)
            pair[i % 2] = fmaxf(pair[i % 2], scores[i / 2 * 4 + 2 * half + i % 2]);
        float maximum = fmaxf(pair[0], pair[1]);
        maximum = fmaxf(maximum, __shfl_xor_sync(ALL_LANES, maximum, 1));
        return fmaxf(maximum, __shfl_xor_sync(ALL_LANES, maximum, 2));
    }

    // A whole maximum makes p round alike under any tiling. In plain bf16 any number near the
    // maximum will do, so it stays until it is far behind, and the sums are seldom rescaled.
    static float next_maximum(float current, float seen)
    {
        if (SUMS == BF16 && EXP == EXP_HARDWARE)
            return seen > current + 8 ? seen : current;
        return fmaxf(current, ceilf(seen));
    }

    const float to_exponent;
    float maxima[2] = {minus_infinity(), minus_infinity()}, totals[2] = {};
};
