// A warp's 16 x TILE scores on their way from one product's accumulators to the next one's operand:
// where they lie, and how they are masked and exponentiated.
#pragma once

#include "core/exponentials.h"
#include "device/math.cuh"
#include "device/reduce.cuh"
#include "ops/attention/scores.h"
#include "ops/attention/task.cuh"

constexpr exponential EXP = exponential(ST_EXP);

// Element i of a thread's is in its row row_half(i), and column score_col(i) + lane_col().
using Scores = float[TILE / 2];

constexpr int row_half(int i)
{
    return i / 2 % 2;
}

// The block-scaled instruction wants eight neighbours from each lane, where accumulators give it
// pairs. So for that, the streamed tokens are shuffled within each 32 before they meet the
// resident.
constexpr bool SHUFFLES_TOKENS = multiplied_as(SUMS) == E2M1;

struct StreamedOrder {
    int operator()(int token) const
    {
        return SHUFFLES_TOKENS ? (token & ~30) | (token & 6) << 2 | (token >> 2 & 6) : token;
    }
};

constexpr int score_col(int i)
{
    return (SHUFFLES_TOKENS ? i / 16 * 32 + i / 4 % 4 * 2 : i / 4 * 8) + i % 2;
}

inline int lane_col()
{
    return SHUFFLES_TOKENS ? 4 * fragment_col() : fragment_col();
}

inline float minus_infinity()
{
    return __uint_as_float(0xFF800000);
}

inline float power_of_two(float t)
{
    return EXP == EXP_QUADRATIC ? exp2_quadratic(t)
           : EXP == EXP_CUBIC   ? exp2_cubic(t)
                                : exp2_hardware(t);
}

// A packed tensor's decoding scale.
inline float decoding(const float *scale)
{
    return SCORES == BF16 ? 1 : *scale;
}

// What takes a score to its t. Never zero, which would make NaN of a masked score.
inline float exponent_scale(const workload &work, const float *q_scale, const float *k_scale)
{
    const float scale = work.softmax_scale * LOG2_E * decoding(q_scale) * decoding(k_scale);
    return SCORES != BF16 && scale < 0x1p-126f ? 0x1p-126f : scale;
}

// Sets the scores that the warp's rows may not see to -inf. Most tiles need none of that.
class Mask
{
  public:
    Mask(const workload &work, const Task &task) : work(work), task(task)
    {
        const int row = first_row_of(task);
        clear = {span_of(row + 15).first, row + 15 < task.own.length ? span_of(row).end : 0};
    }

    bool is_clear(int tile) const
    {
        return tile * TILE >= clear.first && tile * TILE + TILE <= clear.end;
    }

    void apply(Scores &scores, int tile) const
    {
        if (!is_clear(tile))
            hide(scores, tile);
    }

    void hide(Scores &scores, int tile) const
    {
        const int first = tile * TILE;
        int start[2];
        uint32_t width[2];
#pragma unroll
        for (int half = 0; half < 2; ++half) {
            const int row = own_row(task, half);
            const span seen = span_of(row);
            start[half] = seen.first - first - lane_col();
            width[half] = row < task.own.length ? max(seen.end - seen.first, 0) : 0;
        }
#pragma unroll
        for (int i = 0; i < TILE / 2; ++i)
            if (static_cast<uint32_t>(score_col(i) - start[row_half(i)]) >= width[row_half(i)])
                scores[i] = minus_infinity();
    }

  private:
    span span_of(int row) const
    {
        return visible_span(&work, task.own.length, task.other.length, row);
    }

    const workload &work;
    const Task &task;
    span clear;  // what all of the warp's rows see
};
