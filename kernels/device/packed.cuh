// The one writer of packed tensors. Its unit is a strip: 16 values that lie next to each other in a
// row, from a column that is a multiple of 16. The caller finds each block's amax.
#pragma once

#include "device/formats.cuh"
#include "device/memory.cuh"

constexpr int STRIP = 16;
using Strip = float[STRIP];

// The random Hadamard transform of a strip.
inline void rotate(Strip &values)
{
#pragma unroll
    for (int i = 0; i < STRIP; ++i)
        values[i] = HADAMARD_SIGNS >> i & 1 ? -values[i] : values[i];
#pragma unroll
    for (int distance = 1; distance < STRIP; distance *= 2)
#pragma unroll
        for (int i = 0; i < STRIP; ++i)
            if ((i & distance) == 0) {
                const float first = values[i], second = values[i + distance];
                values[i] = first + second;
                values[i + distance] = first - second;
            }
#pragma unroll
    for (int i = 0; i < STRIP; ++i)
        values[i] *= 0.25f;
}

template <element ELEMENT, blocking BLOCKING, bool STOCHASTIC = false>
class PackedWriter
{
  public:
    // `tensor_amax` matters under a tensor-wide scale, and `key` in stochastic rounding.
    explicit PackedWriter(const view &output, float tensor_amax = 0, int margin = 0,
                          uint64_t key = 0)
        : output(output), key(key)
    {
        if (BLOCKING == PER_1X16)
            whole = nvfp4_tensor_scale(tensor_amax);
        if (BLOCKING == PER_TENSOR) {
            whole.encode = fp8_scale(FORMAT, tensor_amax, margin);
            whole.decode = 1.0f / whole.encode;
        }
    }

    // For one thread of the grid.
    void write_tensor_scale() const
    {
        if (BLOCKING == PER_1X16)
            *reinterpret_cast<tensor_scale *>(output.data + output.layout.tensor_scale) = whole;
        if (BLOCKING == PER_TENSOR)
            *reinterpret_cast<float *>(output.data + output.layout.scales) = whole.decode;
    }

    // A block's first strip also writes its scale. A strip beyond the padding writes nothing.
    void write(int row, int col, const Strip &values, float block_amax) const
    {
        if (row >= static_cast<int>(output.tensor.rows) || col >= padded_cols())
            return;
        const float multiplier = write_block_scale(row, col, block_amax);
        Strip scaled;
#pragma unroll
        for (int i = 0; i < STRIP; ++i)
            scaled[i] = values[i] * multiplier;
        if constexpr (ELEMENT == E2M1)
            row_of<uint2>(output, row)[col / STRIP] = {e2m1_codes(scaled, row, col),
                                                       e2m1_codes(scaled + 8, row, col + 8)};
        else
            row_of<uint4>(output, row)[col / STRIP] = {fp8_codes(scaled), fp8_codes(scaled + 4),
                                                       fp8_codes(scaled + 8),
                                                       fp8_codes(scaled + 12)};
    }

    // Under one FP8 scale, for a caller that stores the codes itself: those of eight bf16 values.
    uint2 encode(uint4 eight) const
    {
        static_assert(BLOCKING == PER_TENSOR);
        float values[8];
        unpack_bf16(eight, values);
#pragma unroll
        for (float &value : values)
            value *= whole.encode;
        return {fp8_codes(values), fp8_codes(values + 4)};
    }

    int padded_cols() const
    {
        return static_cast<int>(output.layout.pitch * (ELEMENT == E2M1 ? 2 : 1));
    }

  private:
    static constexpr format FORMAT = {ELEMENT, BLOCKING};
    static constexpr uint32_t BLOCK_ROWS = BLOCKING == PER_128X128 ? 128 : 1;
    static constexpr uint32_t BLOCK_COLS = BLOCKING == PER_ROW    ? 1u << 31
                                           : BLOCKING == PER_1X16 ? 16
                                           : BLOCKING == PER_1X32 ? 32
                                                                  : 128;

    template <class Scale>
    void store_scale(uint32_t row, uint32_t col, Scale scale) const
    {
        const layout &layout = output.layout;
        if (row % BLOCK_ROWS == 0 && col % BLOCK_COLS == 0)
            *reinterpret_cast<Scale *>(output.data + layout.scales +
                                       row / BLOCK_ROWS * layout.scale_row_stride +
                                       col / BLOCK_COLS * layout.scale_col_stride) = scale;
    }

    // The E8M0 byte of the least power of two that is at least amax / 448, without dividing: 448 is
    // 1.75 * 2^8, so a mantissa beyond 1.75 is made to carry.
    static uint32_t power_above(float amax)
    {
        const int exponent = static_cast<int>((bits_of(amax) + 0x1FFFFF) >> 23);
        return is_finite(amax) ? max(exponent - 8, 0) : 255;
    }

    // Returns what the block's values are multiplied by before rounding.
    float write_block_scale(int row, int col, float amax) const
    {
        if constexpr (BLOCKING == PER_TENSOR) {
            return whole.encode;
        } else if constexpr (BLOCKING == PER_1X16) {
            const uint32_t code = pack_fp8<E4M3>(nvfp4_block_scale(whole, amax), 0);
            store_scale<uint8_t>(row, col, code);
            return nvfp4_multiplier(whole, unpack_e4m3(code).x);
        } else if constexpr (BLOCKING == PER_1X32) {
            const uint32_t byte = power_above(amax);
            store_scale<uint8_t>(row, col, byte);
            return mx_multiplier(byte);
        } else if constexpr (BLOCKING != PER_ROW) {
            const uint32_t byte = amax == 0 ? 127 : power_above(amax);
            store_scale<float>(row, col, e8m0_value(byte));
            return mx_multiplier(byte);
        } else {
            const float scale = fp8_scale(FORMAT, amax, 0);
            store_scale<float>(row, col, 1.0f / scale);
            return scale;
        }
    }

    static uint32_t fp8_codes(const float *four)
    {
        return pack_fp8<ELEMENT>(four[0], four[1], four[2], four[3]);
    }

    uint32_t e2m1_codes(const float *eight, int row, int col) const
    {
        if constexpr (!STOCHASTIC)
            return pack_e2m1_nearest(eight);
        const uint64_t first_pair = row * output.layout.pitch + col / 2;
        return pack_e2m1(eight, [&](int i) {
            const uint32_t bits = random_bits(key, first_pair | i / 2) >> i % 2 * 16 & 0xFFFF;
            return e2m1_stochastic(eight[i], rounding_threshold(bits));
        });
    }

    const view &output;
    const uint64_t key;
    tensor_scale whole = {};
};
