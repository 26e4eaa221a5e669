// The small kernels before a loss's first chunk and after its last. All take the same arguments:
// a source, a result, how many elements the larger has, and the count of labels.
#include "device/formats.cuh"
#include "device/memory.cuh"

constexpr int THREADS = ST_THREADS, SUMS_PER_THREAD = ST_SUMS_PER_THREAD;
static_assert(SUMS_PER_THREAD == 8, "they become one vector of bf16");

// For a grid of one block: the sum of term(index), always in the same order.
template <class Term>
double sum_in_order(int64_t terms, Term term)
{
    __shared__ double sums[THREADS];
    double sum = 0;
    for (int64_t index = threadIdx.x; index < terms; index += THREADS)
        sum += term(index);
    sums[threadIdx.x] = sum;
    for (uint32_t half = THREADS / 2; half > 0; half /= 2) {
        __syncthreads();
        if (threadIdx.x < half)
            sums[threadIdx.x] = sum += sums[threadIdx.x + half];
    }
    return sum;  // whole in thread 0
}

extern "C" __global__ __launch_bounds__(THREADS) void count_labels(const int *labels, int *count,
                                                                   int64_t tokens, const int *)
{
    const double sum =
        sum_in_order(tokens, [&](int64_t token) { return labels[token] != IGNORED_LABEL; });
    if (threadIdx.x == 0)
        *count = static_cast<int>(sum);
}

extern "C" __global__ __launch_bounds__(THREADS) void average_losses(const float *losses,
                                                                     float *mean, int64_t tokens,
                                                                     const int *count)
{
    const double sum = sum_in_order(tokens, [&](int64_t token) { return losses[token]; });
    if (threadIdx.x == 0)
        *mean = static_cast<float>(sum / max(*count, 1));
}

// A block's stores go to neighbouring vectors.
extern "C" __global__ __launch_bounds__(THREADS) void clear_sums(const void *, float *sums,
                                                                 int64_t elements, const int *)
{
    const int64_t start = int64_t{blockIdx.x} * THREADS * SUMS_PER_THREAD;
#pragma unroll
    for (int half = 0; half < 2; ++half) {
        const int64_t first = start + (half * THREADS + threadIdx.x) * int64_t{4};
        if (first + 4 <= elements)
            *reinterpret_cast<float4 *>(sums + first) = {0, 0, 0, 0};
        else
            for (int64_t index = first; index < elements; ++index)
                sums[index] = 0;
    }
}

extern "C" __global__ __launch_bounds__(THREADS) void round_sums(const float *sums,
                                                                 uint16_t *rounded,
                                                                 int64_t elements, const int *)
{
    const int64_t first = (int64_t{blockIdx.x} * THREADS + threadIdx.x) * SUMS_PER_THREAD;
    if (first + SUMS_PER_THREAD > elements) {
        for (int64_t index = first; index < elements; ++index)
            rounded[index] = pack_bf16(sums[index], 0);
        return;
    }
    const auto *fours = reinterpret_cast<const float4 *>(sums + first);
    const float4 low = fours[0], high = fours[1];
    const float eight[] = {low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w};
    *reinterpret_cast<uint4 *>(rounded + first) = pack_bf16(eight);
}
