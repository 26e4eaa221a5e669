// A packed tensor to bf16: at most a byte in and two out for each element. A thread has eight
// columns of a few rows, and starts all its loads before it converts any.
#include "device/formats.cuh"
#include "device/memory.cuh"
#include "ops/quantize/decode.h"

constexpr int THREADS = DECODE_THREADS, ROWS_EACH = DECODE_ELEMENTS_PER_THREAD / 8;
constexpr element ELEMENT = element(ST_ELEMENT);
constexpr blocking BLOCKING = blocking(ST_BLOCKING);  // UNSCALED gives the bare codes
constexpr bool ALIGNED = ST_ALIGNED, NVFP4 = BLOCKING == PER_1X16;

// Under a scale for the tensor or the row, the layout has no stride along the columns.
inline float scale_at(const view &q, int row, int col)
{
    constexpr int BLOCK_COLS = NVFP4 ? 16 : BLOCKING == PER_1X32 ? 32 : 128;
    const int down = BLOCKING == PER_TENSOR ? 0 : BLOCKING == PER_128X128 ? row / 128 : row;
    const uint8_t *scale = q.data + q.layout.scales + down * q.layout.scale_row_stride +
                           col / BLOCK_COLS * q.layout.scale_col_stride;
    if (NVFP4)
        return unpack_e4m3(__ldg(scale)).x *
               __ldg(
                   &reinterpret_cast<const tensor_scale *>(q.data + q.layout.tensor_scale)->decode);
    return BLOCKING == PER_1X32 ? e8m0_value(__ldg(scale))
                                : __ldg(reinterpret_cast<const float *>(scale));
}

struct Octet {
    uint2 codes;
    float scale;

    // Rows of codes are padded, so all eight are there.
    static Octet load(const view &q, int row, int col)
    {
        const float scale = BLOCKING == UNSCALED ? 1 : scale_at(q, row, col);
        if (NVFP4)
            return {{__ldg(row_of<uint32_t>(q, row) + col / 8), 0}, scale};
        return {__ldg(row_of<uint2>(q, row) + col / 8), scale};
    }

    uint32_t pair(int index) const
    {
        if (NVFP4)
            return pack_bf16(unpack_e2m1(codes.x, 2 * index) * scale,
                             unpack_e2m1(codes.x, 2 * index + 1) * scale);
        const uint32_t two = (index < 2 ? codes.x : codes.y) >> index % 2 * 16;
        const float2 values =
            ELEMENT == E5M2 ? float2{e5m2_value(two), e5m2_value(two >> 8)} : unpack_e4m3(two);
        return pack_bf16(values.x * scale, values.y * scale);
    }
};

extern "C" __global__ void __launch_bounds__(THREADS) dequantize(view q, view x)
{
    const int64_t index = int64_t{blockIdx.x} * THREADS + threadIdx.x;
    const int64_t across = ceil_div(q.tensor.cols, 8);
    if (index / across * ROWS_EACH >= q.tensor.rows)
        return;
    const int first_row = index / across * ROWS_EACH, col = index % across * 8;

    Octet octets[ROWS_EACH];
#pragma unroll
    for (int i = 0; i < ROWS_EACH; ++i)
        octets[i] = Octet::load(q, min(first_row + i, static_cast<int>(q.tensor.rows) - 1), col);
#pragma unroll
    for (int i = 0; i < ROWS_EACH; ++i)
        store_eight<ALIGNED>(
            x, first_row + i, col,
            {octets[i].pair(0), octets[i].pair(1), octets[i].pair(2), octets[i].pair(3)});
}
