// The tensor-core instructions of a single warp. Each takes 32 bytes of k, in any format, and in
// the same places among the lanes.
#pragma once

#include "device/capability.cuh"
#include "device/formats.cuh"
#include "device/memory.cuh"
#include "device/warp.cuh"

// Four 8x8 matrices of 16-bit values. Lanes 8i to 8i + 7 give the addresses of matrix i's rows, and
// each lane gets two neighbours in a row of each matrix, or of its transpose.
template <bool TRANSPOSED>
uint4 load_matrices(SharedAddress row)
{
    uint4 words;
    if (TRANSPOSED)
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(words.x), "=r"(words.y), "=r"(words.z), "=r"(words.w)
                     : "r"(row)
                     : "memory");
    else
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(words.x), "=r"(words.y), "=r"(words.z), "=r"(words.w)
                     : "r"(row)
                     : "memory");
    return words;
}

// d[16,8] += a[16,16] b[8,16]^T, in bf16.
inline void mma_bf16(float *d, const uint32_t (&a)[4], uint32_t b_low, uint32_t b_high)
{
    asm("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, "
        "{%8, %9}, {%0, %1, %2, %3};"
        : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b_low), "r"(b_high));
}

// d[16,8] += a[16,32] b[8,32]^T, in FP8. From sm_89 on.
template <element A, element B>
void mma_fp8(float *d, const uint32_t (&a)[4], uint32_t b_low, uint32_t b_high)
{
#define MMA_FP8(types)                                                                             \
    asm("mma.sync.aligned.m16n8k32.row.col.f32." types ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, " \
        "{%8, %9}, {%0, %1, %2, %3};"                                                              \
        : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])                                           \
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b_low), "r"(b_high))
    if constexpr (A == E4M3 && B == E4M3)
        MMA_FP8("e4m3.e4m3");
    else if constexpr (A == E4M3)
        MMA_FP8("e4m3.e5m2");
    else if constexpr (B == E4M3)
        MMA_FP8("e5m2.e4m3");
    else
        MMA_FP8("e5m2.e5m2");
#undef MMA_FP8
}

// The block-scaled instruction below, for cards that lack it: the same registers in the same lanes.
// A code times its scale is exact in bf16, and a product does not care in which order k goes by, so
// each lane decodes the codes that it holds and gives them to four bf16 products.
__attribute__((noinline)) inline float4 model_of_mma_nvfp4(float4 sums, uint4 a, uint2 b,
                                                           uint32_t a_scales, uint32_t b_scales,
                                                           int a_selector, int b_selector)
{
    const uint32_t of_upper = __shfl_sync(ALL_LANES, a_scales, 2 * a_selector, 4);
    const uint32_t of_lower = __shfl_sync(ALL_LANES, a_scales, 2 * a_selector + 1, 4);
    const uint32_t of_col = __shfl_sync(ALL_LANES, b_scales, b_selector, 4);
    float d[] = {sums.x, sums.y, sums.z, sums.w};
#pragma unroll
    for (int half = 0; half < 2; ++half) {
        const int block = 2 * half + lane_index() % 4 / 2;
        const auto pair = [&](uint32_t codes, uint32_t scales, int index) {
            const float scale = unpack_e4m3(scales >> 8 * block & 0x7F).x;
            return pack_bf16(unpack_e2m1(codes, 2 * index) * scale,
                             unpack_e2m1(codes, 2 * index + 1) * scale);
        };
        const uint32_t upper = half ? a.z : a.x, lower = half ? a.w : a.y, col = half ? b.y : b.x;
#pragma unroll
        for (int i = 0; i < 4; i += 2)
            mma_bf16(d,
                     {pair(upper, of_upper, i), pair(lower, of_lower, i),
                      pair(upper, of_upper, i + 1), pair(lower, of_lower, i + 1)},
                     pair(col, of_col, i), pair(col, of_col, i + 1));
    }
    return {d[0], d[1], d[2], d[3]};
}

// d[16,8] += a[16,64] b[8,64]^T, in NVFP4. A word of scales has a row's four blocks in turn. Within
// each four lanes, those of a's upper and lower row come from lanes 2 A_SELECTOR and the next, and
// those of b's row from lane B_SELECTOR.
template <int A_SELECTOR, int B_SELECTOR>
void mma_nvfp4(float *d, const uint32_t (&a)[4], uint32_t b_low, uint32_t b_high, uint32_t a_scales,
               uint32_t b_scales)
{
    if constexpr (COMPILED_CAPABILITY / 10 == 12) {
        asm("mma.sync.aligned.m16n8k64.row.col.kind::mxf4nvf4.block_scale.scale_vec::4X"
            ".f32.e2m1.e2m1.f32.ue4m3 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "
            "{%0, %1, %2, %3}, %10, {0, %12}, %11, {0, %13};"
            : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
            : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b_low), "r"(b_high), "r"(a_scales),
              "r"(b_scales), "n"(A_SELECTOR), "n"(B_SELECTOR));
    } else {
        const float4 sums =
            model_of_mma_nvfp4({d[0], d[1], d[2], d[3]}, {a[0], a[1], a[2], a[3]}, {b_low, b_high},
                               a_scales, b_scales, A_SELECTOR, B_SELECTOR);
        d[0] = sums.x, d[1] = sums.y, d[2] = sums.z, d[3] = sums.w;
    }
}
