// The small kernels before and after attention's main ones.
#include "core/exponentials.h"
#include "device/reduce.cuh"
#include "ops/attention/chores.h"
#include "ops/attention/store.cuh"
#include "ops/attention/work.h"
#include "ops/quantize/decode.cuh"

constexpr int DIM = ST_HEAD_DIM;  // padded

#define CHORE extern "C" __global__ void __launch_bounds__(CHORE_THREADS)

// For a whole warp.
template <class Term>
int sum_over_samples(samples samples, Term term)
{
    int total = 0;
#pragma unroll 4
    for (int i = lane_index(); i < samples.count; i += 32)
        total += term(i);
    return __reduce_add_sync(ALL_LANES, total);
}

// A block for each sample. Under a causal mask the last queries are heaviest, and the first keys.
CHORE attention_schedule(samples samples, const int32_t *cu_seqlens, int rows, int by_keys,
                         schedule_header *schedule)
{
    const int index = blockIdx.x, tiles = tiles_of(sample_at(samples, cu_seqlens, index), rows);
    const bool even = samples.length > 0;
    const int team = even ? 1 : 32;  // threads that place one tile
    for (int level = threadIdx.x / team; level < tiles; level += CHORE_THREADS / team) {
        const int rank = even ? even_schedule_rank(samples, rows, index, level)
                              : sum_over_samples(samples, [&](int other) {
                                    return tiles_scheduled_sooner(samples, cu_seqlens, rows, index,
                                                                  level, other);
                                });
        if (threadIdx.x % team == 0)
            reinterpret_cast<schedule_entry *>(schedule + 1)[rank] = {
                index, by_keys ? tiles - 1 - level : level};
    }

    if (index == 0 && threadIdx.x >= CHORE_THREADS - 32) {
        const int entries = even ? samples.count * tiles : sum_over_samples(samples, [&](int i) {
            return tiles_of(sample_at(samples, cu_seqlens, i), rows);
        });
        if (lane_index() == 0)
            *schedule = {0, entries};
    }
}

// What lies at a padded place.
struct Place {
    int sample;
    int token;  // -1 in a gap

    Place(samples samples, const int32_t *cu_seqlens, int padded)
        : sample(sample_around(samples, cu_seqlens, padded))
    {
        const struct sample found = sample_at(samples, cu_seqlens, sample);
        token = padded - found.padded_start < found.length
                    ? found.start + padded - found.padded_start
                    : -1;
    }
};

// Zeros in a gap.
inline void load_token(const view &x, int token, int col, float (&values)[8])
{
    unpack_bf16(token < 0 ? uint4{} : load_eight<true>(x, token, col), values);
}

// The mean of each sample's rows. In f64, so that the order of the sum leaves no trace in f32.
CHORE attention_mean(samples samples, const int32_t *cu_seqlens, view x, view means)
{
    constexpr int LANES = MEAN_COLS / 8, ROWS = CHORE_THREADS / LANES;
    __shared__ double partial[ROWS][MEAN_COLS + 1];
    const int across = x.tensor.cols / MEAN_COLS, index = blockIdx.x / across;
    const int first_col = blockIdx.x % across * MEAN_COLS, col = threadIdx.x % LANES * 8;
    const sample sample = sample_at(samples, cu_seqlens, index);

    double totals[8] = {};
#pragma unroll 4
    for (int row = threadIdx.x / LANES; row < sample.length; row += ROWS) {
        float values[8];
        load_token(x, sample.start + row, first_col + col, values);
#pragma unroll
        for (int i = 0; i < 8; ++i)
            totals[i] += values[i];
    }
#pragma unroll
    for (int i = 0; i < 8; ++i)
        partial[threadIdx.x / LANES][col + i] = totals[i];
    __syncthreads();

    if (threadIdx.x < MEAN_COLS) {
        double total = 0;
        for (int row = 0; row < ROWS; ++row)
            total += partial[row][threadIdx.x];
        row_of<float>(means, index)[first_col + threadIdx.x] = total / max(sample.length, 1);
    }
}

// Copies x to padded places, less its sample's mean if there are means. A block for each 16 places.
CHORE attention_align(samples samples, const int32_t *cu_seqlens, view x, view means, view aligned)
{
    const int padded = blockIdx.x * SAMPLE_ALIGNMENT + threadIdx.x / 16;
    const Place place(samples, cu_seqlens, padded);
#pragma unroll 4
    for (int col = threadIdx.x % 16 * 8; col < x.tensor.cols; col += 128) {
        float values[8];
        load_token(x, place.token, col, values);
#pragma unroll
        for (int i = 0; i < 8; ++i)
            if (means.data && place.token >= 0)
                values[i] -= row_of<float>(means, place.sample)[col + i];
        row_of<uint4>(aligned, padded)[col / 8] = pack_bf16(values);
    }
}

CHORE attention_decode(view packed, uint4 *decoded)
{
    static_assert(CHORE_THREADS == DECODE_THREADS);
    decode<E2M1>(packed, decoded, blockIdx.x);
}

CHORE attention_decode_fp8(view packed, uint4 *decoded)
{
    if (packed.tensor.format.element == E4M3)
        decode<E4M3, false>(packed, decoded, blockIdx.x);
    else
        decode<E5M2, false>(packed, decoded, blockIdx.x);
}

// The query and head that eight neighbouring lanes share.
struct HeadRow {
    int padded, head;

    explicit HeadRow(int heads)
    {
        const uint32_t across = ceil_div(heads, HEADS_PER_DOT_BLOCK);
        padded = blockIdx.x / across * SAMPLE_ALIGNMENT + threadIdx.x / 8 % SAMPLE_ALIGNMENT;
        head = blockIdx.x % across * HEADS_PER_DOT_BLOCK + threadIdx.x / (8 * SAMPLE_ALIGNMENT);
    }

    // The row of `a` times the one of which `load(col, values)` gives eight values.
    template <class Load>
    float dot(const view &a, int token, int head_dim, Load load) const
    {
        float total = 0;
#pragma unroll
        for (int first = 0; first < DIM; first += 64) {
            const int col = first + threadIdx.x % 8 * 8;
            float left[8], right[8];
            load_token(a, col < head_dim ? token : -1, head * head_dim + col, left);
            load(col < head_dim ? token : -1, col, right);
#pragma unroll
            for (int i = 0; i < 8; ++i)
                total = fmaf(left[i], right[i], total);
        }
        return sum_across_lanes<8>(total);
    }
};

// Gives lse back what smoothing k took from every score of the row.
CHORE attention_unsmooth(workload work, const int32_t *cu_seqlens, view q, view means,
                         view lse_smooth, view lse)
{
    const HeadRow row(work.heads);
    if (row.head >= work.heads)
        return;
    const Place place(work.own, cu_seqlens, row.padded);
    const float *mean = row_of<float>(means, place.sample) + row.head / work.group * work.head_dim;
    const float shift =
        row.dot(q, place.token, work.head_dim, [&](int token, int col, float *values) {
#pragma unroll
            for (int i = 0; i < 8; ++i)
                values[i] = token < 0 ? 0 : mean[col + i];
        });
    if (place.token >= 0 && threadIdx.x % 8 == 0)
        statistic_of(lse, work.heads, row.head, place.token) =
            statistic_of(lse_smooth, work.heads, row.head, place.token) +
            shift * work.softmax_scale;
}

// Backward's two numbers for each query, in padded places: rows 2 head and 2 head + 1 of
// `statistics` get lse in base 2 less `p_shift`, and delta. Also clears dq's sums, if there are
// any.
CHORE attention_statistics(workload work, const int32_t *cu_seqlens, view o, view d_o, view lse,
                           int p_shift, view statistics, view dq_sums)
{
    const HeadRow row(work.heads);
    if (row.head >= work.heads)
        return;
    const int token = Place(work.own, cu_seqlens, row.padded).token;
    const float row_lse = token < 0 ? 0 : statistic_of(lse, work.heads, row.head, token);
    const float delta =
        row.dot(o, token, work.head_dim, [&](int token, int col, float(&values)[8]) {
            load_token(d_o, token, row.head * work.head_dim + col, values);
        });
    if (threadIdx.x % 8 == 0) {
        // A row that sees nothing is masked throughout, and -inf less -inf would be NaN.
        row_of<float>(statistics, 2 * row.head)[row.padded] =
            row_lse < -FLT_MAX ? 0 : fmaf(row_lse, LOG2_E, -p_shift);
        row_of<float>(statistics, 2 * row.head + 1)[row.padded] = delta;
    }
#pragma unroll
    for (int i = threadIdx.x % 8 / 4; dq_sums.data && i < DIM / 16; i += 2)
        row_of<float4>(dq_sums, row.head * (DIM / 16) + i)[4 * row.padded + threadIdx.x % 4] = {};
}

// A row of dq_sums is a strip of 16 of a head's dimensions: for each 8 padded places, a fragment of
// dq^T, as its 32 lanes' four values. A warp transposes those of 8 places.
CHORE attention_finish_dq(workload work, const int32_t *cu_seqlens, view dq_sums, view dq)
{
    const uint32_t across = ceil_div(work.heads, HEADS_PER_DQ_BLOCK), warp = threadIdx.x / 32;
    const int octet = blockIdx.x / across * 2 + warp % 2;
    const int head = blockIdx.x % across * HEADS_PER_DQ_BLOCK + warp / 2;
    if (head >= work.heads)
        return;
    const int token = Place(work.own, cu_seqlens, 8 * octet + fragment_row()).token;

    float4 fragments[DIM / 16];
#pragma unroll
    for (int i = 0; i < DIM / 16; ++i)
        fragments[i] = row_of<float4>(dq_sums, head * (DIM / 16) + i)[32 * octet + lane_index()];
    store_bf16_row<DIM>(row_of<uint16_t>(dq, token) + head * work.head_dim,
                        token < 0 ? 0 : work.head_dim, [&](int i) {
                            const float4 four = fragments[i / 2];
                            return transpose_matrix(
                                pack_bf16((i % 2 ? four.z : four.x) * work.softmax_scale,
                                          (i % 2 ? four.w : four.y) * work.softmax_scale));
                        });
}

// dk or dv from the shares of a group's query heads, which are f32 or bf16. A thread for 8 values.
CHORE attention_sum_group(workload work, view shares, view gradient)
{
    const int64_t index = int64_t{blockIdx.x} * CHORE_THREADS + threadIdx.x;
    if (index >= gradient.layout.bytes / 16)
        return;
    const int octets = work.head_dim / 8;
    const int64_t first = index / octets * work.group * octets + index % octets;

    float totals[8] = {};
#pragma unroll 4
    for (int member = 0; member < work.group; ++member) {
        const int64_t share = first + member * octets;
        alignas(16) float values[8];
        if (shares.tensor.format.element == BF16) {
            unpack_bf16(row_of<uint4>(shares, 0)[share], values);
        } else {
            reinterpret_cast<float4 *>(values)[0] = row_of<float4>(shares, 0)[2 * share];
            reinterpret_cast<float4 *>(values)[1] = row_of<float4>(shares, 0)[2 * share + 1];
        }
#pragma unroll
        for (int i = 0; i < 8; ++i)
            totals[i] += values[i];
    }
    row_of<uint4>(gradient, 0)[index] = pack_bf16(totals);
}

// Copies bf16 heads into longer ones, with zeros at the end, or into shorter. A thread for each
// value.
CHORE attention_resize_heads(const uint16_t *from, int from_dim, view to, int to_dim)
{
    const int64_t index = int64_t{blockIdx.x} * CHORE_THREADS + threadIdx.x;
    const int64_t head = index / to_dim, col = index - head * to_dim;
    if (index < to.layout.bytes / 2)
        row_of<uint16_t>(to, 0)[index] = col < from_dim ? from[head * from_dim + col] : 0;
}
