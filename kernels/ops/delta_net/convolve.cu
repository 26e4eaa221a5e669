// What comes before the delta rule: the convolution of q, k and v, SiLU, and the unit lengths of q
// and k. A thread keeps the last three tokens in its registers.
#include "ops/delta_net/walk.cuh"

constexpr int GROUP = ST_GROUP;  // value heads to a key head

struct Convolver {
    const Walker &walker;
    const Strip<ALIGNED> x;
    const bool has_unit_length;
    const float gain;
    Eight taps[TAPS], recent[TAPS];  // the oldest token first

    // Of the newest token.
    Eight slopes, values;
    float over_length;

    Convolver(const delta_geometry &geometry, const Walker &walker, const view &x,
              const uint16_t *conv)
        : walker(walker), x(walker.of_operand(x, 0, walker.tokens.sample_end)),
          has_unit_length(walker.head < 2 * geometry.key_heads),
          gain(walker.head < geometry.key_heads ? rsqrtf(geometry.head_dim) : 1)
    {
#pragma unroll
        for (int i = 0; i < 8; ++i)
#pragma unroll
            for (int tap = 0; tap < TAPS; ++tap)
                taps[tap][i] =
                    walker.has_channel(i) ? low_bf16(conv[TAPS * (this->x.col + i) + tap]) : 0;
#pragma unroll
        for (int tap = 1; tap < TAPS; ++tap) {
            const int row = walker.tokens.start - TAPS + tap;
            unpack_bf16(row >= walker.tokens.sample_start ? this->x.load(row) : uint4{},
                        recent[tap]);
        }
    }

    // The result is gain times `values`.
    void advance(uint4 token)
    {
#pragma unroll
        for (int tap = 1; tap < TAPS; ++tap)
#pragma unroll
            for (int i = 0; i < 8; ++i)
                recent[tap - 1][i] = recent[tap][i];
        unpack_bf16(token, recent[TAPS - 1]);
#pragma unroll
        for (int i = 0; i < 8; ++i) {
            float sum = 0;
#pragma unroll
            for (int tap = 0; tap < TAPS; ++tap)
                sum = fmaf(taps[tap][i], recent[tap][i], sum);
            const CurvePoint point = curve_at<CURVE_SILU>(sum);
            values[i] = point.value;
            slopes[i] = point.slope;
        }
        const float squares = dot_over_head(values, values);
        over_length = has_unit_length ? rsqrtf(squares + UNIT_LENGTH_EPS) : 1;
#pragma unroll
        for (int i = 0; i < 8; ++i)
            values[i] *= over_length;
    }

    // Turns the gradient of the newest result into that of its convolution.
    void differentiate(Eight &gradient) const
    {
        const float dot = dot_over_head(gradient, values), along = has_unit_length ? dot : 0;
#pragma unroll
        for (int i = 0; i < 8; ++i)
            gradient[i] = fmaf(-along, values[i], gradient[i]) * (gain * over_length) * slopes[i];
    }
};

extern "C" __global__ void __launch_bounds__(WALK_THREADS, CAPABILITY < 100 ? 4 : 3)
    delta_convolve(delta_geometry geometry, const int32_t *cu_seqlens, view x, const uint16_t *conv,
                   view heads)
{
    const Walker walker(geometry, cu_seqlens, convolved_heads(geometry));
    Convolver convolver(geometry, walker, x, conv);
    const Strip<true> results = walker.of_scratch(heads, walker.head, walker.end());
#pragma unroll 1
    for (int first = walker.tokens.start; first < walker.end(); first += BATCH) {
        uint4 tokens[BATCH];
#pragma unroll
        for (int i = 0; i < BATCH; ++i)
            tokens[i] = convolver.x.load(first + i);
#pragma unroll
        for (int i = 0; i < BATCH; ++i) {
            convolver.advance(tokens[i]);
#pragma unroll
            for (float &value : convolver.values)
                value *= convolver.gain;
            results.store(first + i, convolver.values);
        }
    }
}

// The gradient of a head's results: for q and k, a sum over the value heads that read it.
struct Gradients {
    const Strip<true> first;
    const int count;

    Gradients(const delta_geometry &geometry, const Walker &walker, const view &dqueries,
              const view &dkeys, const view &dvalues)
        : first(walker.head < geometry.key_heads
                    ? walker.of_scratch(dqueries, walker.head * GROUP, walker.tokens.sample_end)
                : walker.head < 2 * geometry.key_heads
                    ? walker.of_scratch(dkeys, (walker.head - geometry.key_heads) * GROUP,
                                        walker.tokens.sample_end)
                    : walker.of_scratch(dvalues, walker.head - 2 * geometry.key_heads,
                                        walker.tokens.sample_end)),
          count(walker.head < 2 * geometry.key_heads ? GROUP : 1)
    {
    }

    uint4 load(int row) const
    {
        Eight sum = {};
#pragma unroll 4
        for (int member = 0; member < GROUP; ++member) {
            Strip<true> strip = first;
            strip.col += member * WIDTH;
            Eight share;
            unpack_bf16(member < count ? strip.load(row) : uint4{}, share);
#pragma unroll
            for (int i = 0; i < 8; ++i)
                sum[i] += share[i];
        }
        return pack_bf16(sum);
    }
};

// A token's x reaches the three tokens after it, so the walk goes on into the next chunk. The bands
// of dconv, a row for each slot, may be absent.
extern "C" __global__ void __launch_bounds__(WALK_THREADS, 2)
    delta_convolve_back(delta_geometry geometry, const int32_t *cu_seqlens, view x,
                        const uint16_t *conv, view dqueries, view dkeys, view dvalues, view dx,
                        view dconv_bands)
{
    const Walker walker(geometry, cu_seqlens, convolved_heads(geometry));
    Convolver convolver(geometry, walker, x, conv);
    const Gradients gradients(geometry, walker, dqueries, dkeys, dvalues);
    const Strip<ALIGNED> results = walker.of_operand(dx, 0, walker.end());
    const int end = walker.tokens.count > 0 ? walker.end() + TAPS - 1 : 0;

    Eight drecent[TAPS] = {}, dtaps[TAPS] = {};
#pragma unroll 1
    for (int first = walker.tokens.start; first < end; first += BATCH) {
        uint4 tokens[BATCH], dresults[BATCH];
#pragma unroll
        for (int i = 0; i < BATCH; ++i) {
            tokens[i] = convolver.x.load(first + i);
            dresults[i] = gradients.load(first + i);
        }
#pragma unroll
        for (int index = 0; index < BATCH; ++index) {
            const int row = first + index, oldest = row - (TAPS - 1);
            Eight dsum;
            unpack_bf16(dresults[index], dsum);
            convolver.advance(tokens[index]);
            convolver.differentiate(dsum);
#pragma unroll
            for (int tap = 0; tap < TAPS; ++tap)
#pragma unroll
                for (int i = 0; i < 8; ++i) {
                    drecent[tap][i] = fmaf(convolver.taps[tap][i], dsum[i],
                                           tap + 1 < TAPS ? drecent[tap + 1][i] : 0);
                    if (ST_TRAINS && row < walker.end())
                        dtaps[tap][i] = fmaf(convolver.recent[tap][i], dsum[i], dtaps[tap][i]);
                }
            if (oldest >= walker.tokens.start)
                results.store(oldest, drecent[0]);
        }
    }
#pragma unroll
    for (int i = 0; i < 8; ++i)
        if (ST_TRAINS && walker.has_channel(i))
            row_of<float4>(dconv_bands, walker.slot)[results.col + i] = {dtaps[0][i], dtaps[1][i],
                                                                         dtaps[2][i], dtaps[3][i]};
}
