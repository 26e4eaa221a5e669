// NVFP4 or FP8 to bf16, exactly, for tensor cores that lack the format. Block scales of a byte are
// applied if SCALED, and wider ones never.
// Rows of codes, of scales and of the result are all padded alike, so each is one flat array.
#pragma once

#include "device/formats.cuh"
#include "ops/quantize/decode.h"

// Eight codes and their block's scale.
template <element ELEMENT, bool SCALED>
struct Octet {
    uint2 codes;
    uint32_t scale;

    static Octet load(const view &packed, int64_t index)
    {
        const uint8_t *scales = packed.data + packed.layout.scales;
        if (ELEMENT == E2M1)
            return {{__ldg(reinterpret_cast<const uint32_t *>(packed.data) + index), 0},
                    __ldg(scales + index / 2)};
        return {__ldg(reinterpret_cast<const uint2 *>(packed.data) + index),
                SCALED ? __ldg(scales + index / 4) : 127u};
    }

    uint32_t pair(int index) const
    {
        if (ELEMENT == E2M1) {
            const float factor = unpack_e4m3(scale).x;
            return pack_bf16(unpack_e2m1(codes.x, 2 * index) * factor,
                             unpack_e2m1(codes.x, 2 * index + 1) * factor);
        }
        const float2 values =
            unpack_fp8<ELEMENT>((index < 2 ? codes.x : codes.y) >> index % 2 * 16);
        return pack_bf16(values.x * e8m0_value(scale), values.y * e8m0_value(scale));
    }
};

// For all DECODE_THREADS of block number `block`.
template <element ELEMENT, bool SCALED = true>
void decode(const view &packed, uint4 *decoded, int64_t block)
{
    constexpr int THREADS = DECODE_THREADS, OCTETS_PER_THREAD = DECODE_ELEMENTS_PER_THREAD / 8;
    const int64_t count = packed.tensor.rows * packed.layout.pitch / (ELEMENT == E2M1 ? 4 : 8);
    const int64_t first = block * THREADS * OCTETS_PER_THREAD + threadIdx.x;
    Octet<ELEMENT, SCALED> octets[OCTETS_PER_THREAD];
#pragma unroll
    for (int i = 0; i < OCTETS_PER_THREAD; ++i)
        octets[i] = Octet<ELEMENT, SCALED>::load(packed, smaller(first + i * THREADS, count - 1));
#pragma unroll
    for (int i = 0; i < OCTETS_PER_THREAD; ++i)
        if (first + i * THREADS < count)
            decoded[first + i * THREADS] = {octets[i].pair(0), octets[i].pair(1), octets[i].pair(2),
                                            octets[i].pair(3)};
}
