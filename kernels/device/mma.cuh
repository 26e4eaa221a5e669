// The tensor-core instructions of a single warp, which every GPU since Ampere has.
#pragma once

#include "device/memory.cuh"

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
