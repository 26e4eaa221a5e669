// What turns backward's scores into p and ds: scales, each query's statistics, and random bits.
#pragma once

#include "ops/attention/weights.cuh"

constexpr bool DITHERS_P = ST_DITHERS_P, DITHERS_DS = ST_DITHERS_DS;
constexpr element OUTPUT = element(ST_OUTPUT);

// The factors between what the tensor cores hold and what it stands for.
struct Scales {
    float to_exponent, to_dp;
    tensor_scale p, ds;  // encode and decode, in FP8 as in NVFP4
    float sums, dv, dq;  // finish the sums of ds (dq or dk), those of p, and atomic dq

    Scales(const workload &work, const float *q, const float *k, const float *v, const float *d_o)
        : to_exponent(exponent_scale(work, q, k)),
          to_dp(decoding(d_o) * decoding(v)), p{1, 1}, ds{1, 1}
    {
        const int head_dim = work.head_dim - work.head_padding;
        if (SUMS == E2M1) {
            const float top = largest_code(E2M1) * largest_code(E4M3);
            p = nvfp4_tensor_scale(1);
            ds = nvfp4_tensor_scale(score_gradient_amax(*d_o * top, *v * top, head_dim));
        }
        if (SUMS == E4M3) {
            const float amax =
                score_gradient_amax(*d_o * largest_code(E5M2), *v * largest_code(E4M3), head_dim);
            p.decode = 1.0f / (1 << FP8_PROBABILITY_SHIFT);  // p is encoded by its OFFSET
            ds.encode = fp8_scale({E5M2, PER_TENSOR}, amax, 0);
            ds.decode = 1 / ds.encode;
        }
        const auto decode = [](const float *scale) { return SUMS == BF16 ? 1 : *scale; };
        dq = ds.decode * decode(k);
        sums = work.softmax_scale * (BY_KEYS ? ds.decode * decode(q) : dq);
        dv = p.decode * decode(d_o);
    }
};

// For each query: what to take from t to get log2 of p as it is rounded, and delta.
enum Statistic { OFFSET, DELTA };

class Statistics
{
  public:
    // By queries, they belong to the thread's two rows for the whole task.
    Statistics(const view &all, const Task &task)
    {
#pragma unroll
        for (int i = 0; i < 4 && !BY_KEYS; ++i) {
            const int row = own_row(task, i % 2);
            const float *line = row_of<float>(all, 2 * task.head + i / 2) + task.own.padded_start;
            of_rows[i / 2][i % 2] = row < task.own.length ? line[row] : 0;
        }
    }

    // Returns the statistic of the thread's score i. By keys, `streamed` has those of the tile's
    // queries.
    auto load(Statistic which, SharedAddress streamed) const
    {
        struct {
            float2 pairs[TILE / 8];
            float operator()(int i) const
            {
                const float2 pair = pairs[BY_KEYS ? i / 4 : 0];
                return (BY_KEYS ? i % 2 : row_half(i)) ? pair.y : pair.x;
            }
        } loaded = {{{of_rows[which][0], of_rows[which][1]}}};
#pragma unroll
        for (int i = 0; i < TILE / 8 && BY_KEYS; ++i)
            loaded.pairs[i] =
                load_shared_pair(streamed + 4 * (which * TILE + score_col(4 * i) + lane_col()));
        return loaded;
    }

  private:
    float of_rows[2][2] = {};
};

// Turns masked scores into p.
template <class Offsets>
void exponentiate(Scores &scores, const Scales &scales, Offsets offset)
{
#pragma unroll
    for (int i = 0; i < TILE / 2; ++i)
        scores[i] = power_of_two(fmaf(scores[i], scales.to_exponent, -offset(i)));
}

// Turns dp into ds.
template <class Deltas>
void differentiate(Scores &dp, const Scores &p, const Scales &scales, Deltas delta)
{
#pragma unroll
    for (int i = 0; i < TILE / 2; ++i) {
        dp[i] = p[i] * (SCORES == BF16 ? dp[i] - delta(i) : fmaf(dp[i], scales.to_dp, -delta(i)));
        if (SUMS == E4M3)
            dp[i] *= scales.ds.encode * scales.p.decode;
    }
}

struct Step {
    const workload &work;
    const Task &task;
    int tile, head;

    // Score i's tokens, within their sample.
    int row(int i) const { return own_row(task, row_half(i)); }
    int col(int i) const { return tile * TILE + score_col(i) + lane_col(); }
};

// Stochastic rounding's thresholds for a step's scores, whose blocks run along one axis or the
// other.
class Dither
{
  public:
    // `counter` is null unless something rounds at random.
    Dither(const step_counter *counter, uint64_t identity)
    {
#pragma unroll
        for (int stream = P_FOR_DV; stream <= DS_FOR_DQ; ++stream)
            keys[stream] = counter ? random_key(*counter, identity, stream) : 0;
    }

    template <bool ENABLED>
    auto along_cols(random_stream stream, const Step &step) const
    {
        if constexpr (ENABLED)
            return [&step, key = keys[stream]](int i) {
                return threshold(key, step, step.task.own.padded_start + step.row(i), step.col(i));
            };
        else
            return ToNearest{};
    }

    template <bool ENABLED>
    auto along_rows(random_stream stream, const Step &step) const
    {
        if constexpr (ENABLED)
            return [&step, key = keys[stream]](int i) {
                return threshold(key, step, step.task.other.padded_start + step.col(i),
                                 step.row(i));
            };
        else
            return ToNearest{};
    }

  private:
    static float threshold(uint64_t key, const Step &step, uint32_t outer, uint32_t inner)
    {
        const int heads = step.work.heads * step.work.heads_per_task;
        const uint32_t bits = random_bits(key, score_pair(outer, step.head, heads, inner));
        return rounding_threshold(bits >> inner % 2 * 16 & 0xFFFF);
    }

    uint64_t keys[DS_FOR_DQ + 1];
};
