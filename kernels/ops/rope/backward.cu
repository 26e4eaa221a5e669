// The backward. With dn the gradient rotated back, and under the norm n = x inverse_rms:
//
//     dx = dn,   or   dx = inverse_rms (gain dn - n mean(gain dn n)),   dgamma = sum dn n
//
// The norm's statistic is worked out again: x has to be read anyway. dgamma is summed by each block
// and then over the blocks, without atomics, so every run gives the same bits.
#include "ops/rope/pieces.cuh"

constexpr bool FROZEN = ST_FROZEN;

// For the whole team. `own` is the lane's piece of that head of dy.
inline void turn_back(const Turn &turn, const Place &place, Head head, uint4 own, Piece &dn)
{
    turn.apply<true>(own, place.partners_of(own, head), dn);
}

extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS)
    rope_backward(const rope_geometry geometry, view dy, view table, view dx)
{
    const Place place(geometry, {geometry, blockIdx.x});
    uint4 gradients[HEADS];
#pragma unroll
    for (int head = 0; head < HEADS; ++head)
        gradients[head] = place.load(place.in_dense(dy, head));
    const Turn turn(place, table);
#pragma unroll
    for (int head = 0; head < HEADS; ++head) {
        Piece dn;
        turn_back(turn, place, place.in_dense(dy, head), gradients[head], dn);
        place.store(place.in_dense(dx, head), pack_bf16(dn));
    }
}

inline float sum_of_products(const Piece &gains, const Piece &dn, const Piece &x)
{
    float sum = 0;
#pragma unroll
    for (int i = 0; i < PIECE; ++i)
        sum = fmaf(gains[i] * dn[i], x[i], sum);
    return sum;
}

struct NormedItems {
    const view &x, &table, &dy, &dx;
    uint16_t *gamma;

    float sum_over_spans(const Place &place, int head) const
    {
        float sum = 0;
        place.for_each_span([&](const Place &at) {
            Piece gains, dn, values;
            unpack_gains(at.geometry, at.load(at.in_gains(gamma)), gains);
            const Head gradient = at.in_dense(dy, head);
            turn_back(Turn(at, table), at, gradient, at.load(gradient), dn);
            unpack_bf16(at.load(at.in_projection(x, head)), values);
            sum += sum_of_products(gains, dn, values);
        });
        return sum;
    }

    // Writes the lane's share of an item's dx, and adds its share of dgamma.
    void differentiate(const Place &place, Piece &dgamma) const
    {
        float long_sums[HEADS];
#pragma unroll
        for (int head = 0; LONG_HEADS && head < HEADS; ++head)
            long_sums[head] = sum_over_spans(place, head);

        uint4 gradients[HEADS];
        uint4 inputs[HEADS];
#pragma unroll
        for (int head = 0; head < HEADS; ++head) {
            gradients[head] = place.load(place.in_dense(dy, head));
            inputs[head] = place.load(place.in_projection(x, head));
        }
        const Turn turn(place, table);
        Piece gains;
        unpack_gains(place.geometry, place.load(place.in_gains(gamma)), gains);

#pragma unroll
        for (int head = 0; head < HEADS; ++head) {
            Piece dn, values;
            turn_back(turn, place, place.in_dense(dy, head), gradients[head], dn);
            unpack_bf16(inputs[head], values);
            const float sum = sum_across_lanes<LANES>(
                LONG_HEADS ? long_sums[head] : sum_of_products(gains, dn, values));
            const float scale = inverse_rms_of(place, x, head, inputs[head]);
            const float mean = sum * scale * place.geometry.per_channel;
#pragma unroll
            for (int i = 0; i < PIECE; ++i) {
                const float normed = values[i] * scale;
                dgamma[i] = fmaf(dn[i], normed, dgamma[i]);
                values[i] = scale * fmaf(-normed, mean, gains[i] * dn[i]);
            }
            place.store(place.in_dense(dx, head), pack_bf16(values));
        }
    }
};

// Block row r takes every `rows`th band from band r, and leaves their dgamma in row r of `sums`.
extern "C" __global__ void __launch_bounds__(THREADS, USUAL ? ROPE_RESIDENT_BLOCKS : 1)
    rope_backward_normed(const rope_geometry geometry, view x, uint16_t *gamma, view table, view dy,
                         view dx, int rows, view sums)
{
    const Block first(geometry, blockIdx.x);
    const uint32_t bands = band_count(&geometry, {LANES, HEADS});
    Piece dgamma = {};
#pragma unroll 1
    for (Block block = first; block.band < bands; block.band += rows)
        NormedItems{x, table, dy, dx, gamma}.differentiate(Place(geometry, block), dgamma);
    if (FROZEN)
        return;  // and dgamma was never worked out

    __shared__ float of_team[TEAMS][LANES * PIECE];
#pragma unroll
    for (int i = 0; i < PIECE; ++i)
        of_team[threadIdx.x / LANES][channel_in_span() + i] = dgamma[i];
    __syncthreads();

    static_assert(ROPE_SPAN == THREADS, "a thread sums a channel");
    const int channel = first.span * ROPE_SPAN + threadIdx.x;
    if (channel >= geometry.head_dim)
        return;
    float sum = 0;
    for (int team = 0; team < TEAMS; ++team)
        sum += of_team[team][threadIdx.x];
    row_of<float>(sums, first.band)[channel] = sum;
}

// A warp for each channel.
extern "C" __global__ void __launch_bounds__(THREADS) rope_dgamma(view sums, uint16_t *dgamma)
{
    const int channel = blockIdx.x * (THREADS / 32) + threadIdx.x / 32;
    if (channel >= sums.tensor.cols)
        return;
    float sum = 0;
#pragma unroll 8
    for (int row = lane_index(); row < sums.tensor.rows; row += 32)
        sum += row_of<float>(sums, row)[channel];
    sum = sum_across_lanes<32>(sum);
    if (lane_index() == 0)
        dgamma[channel] = pack_bf16(sum, 0);
}
