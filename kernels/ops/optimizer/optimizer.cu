// Every matrix is a whole number of rows of 1024, which is a block of quartets.
#include "device/reduce.cuh"
#include "ops/minor/octet.cuh"
#include "ops/optimizer/constants.h"

// For all the block's threads, once in a kernel.
inline float block_total(float sum)
{
    __shared__ float of_warp[OCTET_THREADS / 32];
    sum = sum_across_lanes<32>(sum);
    if (lane_index() == 0)
        of_warp[threadIdx.x / 32] = sum;
    __syncthreads();
    return sum_of(of_warp);
}

extern "C" __global__ __launch_bounds__(OCTET_THREADS) void sum_squares(const uint4 *gradients,
                                                                        int64_t octets, float *sums)
{
    const int64_t first = int64_t{blockIdx.x} * OCTET_THREADS * OCTETS_PER_THREAD + threadIdx.x;
    uint4 words[OCTETS_PER_THREAD];
#pragma unroll
    for (int turn = 0; turn < OCTETS_PER_THREAD; ++turn) {
        const int64_t index = first + int64_t{turn} * OCTET_THREADS;
        words[turn] = index < octets ? __ldg(gradients + index) : uint4{};
    }
    float squares[OCTET] = {}, values[OCTET];
#pragma unroll
    for (const uint4 eight : words) {
        unpack_bf16(eight, values);
#pragma unroll
        for (int i = 0; i < OCTET; ++i)
            squares[i] = fmaf(values[i], values[i], squares[i]);
    }
    const float sum = block_total(sum_of(squares));
    if (threadIdx.x == 0)
        sums[blockIdx.x] = sum;
}

// One block.
extern "C" __global__ __launch_bounds__(OCTET_THREADS) void finish_norm(const float *sums,
                                                                        int count, float *norm,
                                                                        float *steps)
{
    double own = 0;
#pragma unroll 16
    for (int index = static_cast<int>(threadIdx.x); index < count; index += OCTET_THREADS)
        own += sums[index];
    const float sum = block_total(static_cast<float>(own));
    if (threadIdx.x == 0) {
        *norm = sqrtf(sum);
        *steps += 1;
    }
}

inline float4 unpack_quartet(uint2 words)
{
    return {low_bf16(words.x), high_bf16(words.x), low_bf16(words.y), high_bf16(words.y)};
}

extern "C" __global__ void start_adamw(const uint2 *parameters, float4 *master,
                                       float4 *first_moments, float4 *second_moments)
{
    const int64_t index = thread_in_grid();
    master[index] = unpack_quartet(parameters[index]);
    first_moments[index] = second_moments[index] = float4{};
}

// 1 - beta^steps, which would cancel if it were worked out so.
inline float bias_correction(double beta, float steps)
{
    return -expm1f(steps * log1pf(static_cast<float>(beta - 1)));
}

inline float blend(double beta, float average, float value)
{
    return fmaf(static_cast<float>(beta), average, static_cast<float>(1 - beta) * value);
}

class Update
{
  public:
    Update(float rate, float norm, float steps)
        : rate(rate), clip(is_finite(norm) ? fminf(1 / (norm + static_cast<float>(CLIP_EPSILON)), 1)
                                           : not_a_number()),
          first_scale(1 / bias_correction(FIRST_BETA, steps)),
          second_scale(1 / bias_correction(SECOND_BETA, steps))
    {
    }

    void apply(float gradient, float &weight, float &first, float &second) const
    {
        gradient *= clip;
        first = blend(FIRST_BETA, first, gradient);
        second = blend(SECOND_BETA, second, gradient * gradient);
        const float spread = sqrtf(second * second_scale) + static_cast<float>(ADAM_EPSILON);
        const float direction =
            fmaf(static_cast<float>(WEIGHT_DECAY), weight, __fdividef(first * first_scale, spread));
        weight = rate == 0 ? weight : fmaf(-rate, direction, weight);
    }

  private:
    const float rate, clip, first_scale, second_scale;
};

extern "C" __global__ __launch_bounds__(OCTET_THREADS) void adamw(
    uint2 *parameters, float4 *master, float4 *first_moments, float4 *second_moments,
    const uint2 *gradients, const float *norm, const float *steps, float rate)
{
    const int64_t index = thread_in_grid();
    const float4 gradient = unpack_quartet(gradients[index]);
    float4 weight = master[index], first = first_moments[index], second = second_moments[index];
    const Update update(rate, *norm, *steps);
    update.apply(gradient.x, weight.x, first.x, second.x);
    update.apply(gradient.y, weight.y, first.y, second.y);
    update.apply(gradient.z, weight.z, first.z, second.z);
    update.apply(gradient.w, weight.w, first.w, second.w);
    parameters[index] = {pack_bf16(weight.x, weight.y), pack_bf16(weight.z, weight.w)};
    master[index] = weight;
    first_moments[index] = first;
    second_moments[index] = second;
}
