// Ordinary loads and stores, of global and of shared memory.
#pragma once

#include "core/tensor.h"
#include "device/warp.cuh"

// Shared memory is addressed by 32-bit offsets into the block's window.
using SharedAddress = uint32_t;

inline SharedAddress shared_address(const void *pointer)
{
    return static_cast<SharedAddress>(__cvta_generic_to_shared(pointer));
}

// Makes the compiler keep the address, where it would keep its terms and add them at each use.
inline SharedAddress settled(SharedAddress address)
{
    asm volatile("" : "+r"(address));
    return address;
}

inline float load_shared(SharedAddress address)
{
    float value;
    asm volatile("ld.shared.f32 %0, [%1];" : "=f"(value) : "r"(address) : "memory");
    return value;
}

inline float2 load_shared_pair(SharedAddress address)
{
    float2 pair;
    asm volatile("ld.shared.v2.f32 {%0, %1}, [%2];"
                 : "=f"(pair.x), "=f"(pair.y)
                 : "r"(address)
                 : "memory");
    return pair;
}

inline uint32_t load_shared_two_bytes(SharedAddress address)
{
    uint16_t bytes;
    asm volatile("ld.shared.u16 %0, [%1];" : "=h"(bytes) : "r"(address) : "memory");
    return bytes;
}

inline uint32_t load_shared_word(SharedAddress address)
{
    return __float_as_uint(load_shared(address));
}

inline uint4 load_shared_words(SharedAddress address)
{
    uint4 words;
    asm volatile("ld.shared.v4.b32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(words.x), "=r"(words.y), "=r"(words.z), "=r"(words.w)
                 : "r"(address)
                 : "memory");
    return words;
}

inline void store_shared(SharedAddress address, uint32_t word)
{
    asm volatile("st.shared.b32 [%0], %1;" ::"r"(address), "r"(word) : "memory");
}

inline void store_shared_pair(SharedAddress address, float2 pair)
{
    asm volatile("st.shared.v2.f32 [%0], {%1, %2};" ::"r"(address), "f"(pair.x), "f"(pair.y)
                 : "memory");
}

inline void store_shared_words(SharedAddress address, uint4 words)
{
    asm volatile("st.shared.v4.b32 [%0], {%1, %2, %3, %4};" ::"r"(address), "r"(words.x),
                 "r"(words.y), "r"(words.z), "r"(words.w)
                 : "memory");
}

// Four aligned bytes, of which only the first `bytes` are read; the rest become zeros.
inline void start_word_copy(SharedAddress to, const void *from, int bytes = 4)
{
    asm volatile("cp.async.ca.shared.global [%0], [%1], 4, %2;" ::"r"(to), "l"(from), "r"(bytes)
                 : "memory");
}

inline void prefetch_to_l2(const void *address)
{
    asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

// Four 8x8 matrices of 16-bit values. Lanes 8i to 8i + 7 give the addresses of matrix i's rows.
inline void store_matrices(SharedAddress row, uint4 matrices)
{
    if constexpr (CAPABILITY >= 90) {
        asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(row),
                     "r"(matrices.x), "r"(matrices.y), "r"(matrices.z), "r"(matrices.w)
                     : "memory");
    } else {
        const uint32_t pairs[] = {matrices.x, matrices.y, matrices.z, matrices.w};
#pragma unroll
        for (int i = 0; i < 4; ++i)
            store_shared(__shfl_sync(ALL_LANES, row, 8 * i + lane_index() / 4) +
                             lane_index() % 4 * 4,
                         pairs[i]);
        __syncwarp();
    }
}

// The same, with each matrix transposed on its way.
inline void store_matrices_transposed(SharedAddress row, uint4 matrices)
{
    if constexpr (CAPABILITY < 90)
        store_matrices(row, {transpose_matrix(matrices.x), transpose_matrix(matrices.y),
                             transpose_matrix(matrices.z), transpose_matrix(matrices.w)});
    else
        asm volatile(
            "stmatrix.sync.aligned.m8n8.x4.trans.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(row),
            "r"(matrices.x), "r"(matrices.y), "r"(matrices.z), "r"(matrices.w)
            : "memory");
}

inline void add_to_global(float *address, float value)
{
    asm volatile("red.global.add.f32 [%0], %1;" ::"l"(address), "f"(value) : "memory");
}

inline void add_to_global(float4 *address, const float *four)
{
    if constexpr (CAPABILITY >= 90) {
        asm volatile("red.global.add.v4.f32 [%0], {%1, %2, %3, %4};" ::"l"(address), "f"(four[0]),
                     "f"(four[1]), "f"(four[2]), "f"(four[3])
                     : "memory");
    } else {
#pragma unroll
        for (int i = 0; i < 4; ++i)
            add_to_global(reinterpret_cast<float *>(address) + i, four[i]);
    }
}

// Without the branch that the compiler would take, and that would end its reordering.
inline void store_if(bool wanted, uint2 *address, uint2 words)
{
    asm volatile(
        "{ .reg .pred p; setp.ne.b32 p, %0, 0; @p st.global.v2.b32 [%1], {%2, %3}; }" ::"r"(
            int{wanted}),
        "l"(address), "r"(words.x), "r"(words.y));
}

inline void store_if(bool wanted, uint4 *address, uint4 words)
{
    asm volatile(
        "{ .reg .pred p; setp.ne.b32 p, %0, 0; @p st.global.v4.b32 [%1], {%2, %3, %4, %5}; }" ::"r"(
            int{wanted}),
        "l"(address), "r"(words.x), "r"(words.y), "r"(words.z), "r"(words.w));
}

template <class T>
T *row_of(const view &matrix, int64_t row)
{
    return reinterpret_cast<T *>(matrix.data + row * matrix.layout.pitch);
}

// The same bytes of each row from some row down, for one multiply-add an address.
template <class T>
class Column
{
  public:
    Column(const view &matrix, int row, uint32_t byte)
        : first(row_of<uint8_t>(matrix, row) + byte),
          pitch(static_cast<uint32_t>(matrix.layout.pitch))
    {
    }

    T *at(uint32_t down) const { return reinterpret_cast<T *>(first + uint64_t{down} * pitch); }

    // Only so many rows are `inside` the matrix.
    void store(int down, int inside, T value) const { store_if(down < inside, at(down), value); }

  private:
    uint8_t *const first;
    const uint32_t pitch;
};

// Two bf16 values from an even column, with zeros outside the matrix. ALIGNED promises that the
// number of columns is even too.
template <bool ALIGNED>
uint32_t load_pair(const view &matrix, int row, int col)
{
    const int cols = static_cast<int>(matrix.tensor.cols);
    if (row >= static_cast<int>(matrix.tensor.rows) || col >= cols)
        return 0;
    const uint16_t *values = row_of<uint16_t>(matrix, row) + col;
    if (ALIGNED)
        return __ldg(reinterpret_cast<const uint32_t *>(values));
    return __ldg(values) | (col + 1 < cols ? uint32_t{__ldg(values + 1)} << 16 : 0);
}

// Eight bf16 values from a column that is a multiple of 8, with zeros outside the matrix. ALIGNED
// promises that the number of columns is a multiple of 8 too.
template <bool ALIGNED>
uint4 load_eight(const view &matrix, int row, int col)
{
    const int cols = static_cast<int>(matrix.tensor.cols);
    if (row >= static_cast<int>(matrix.tensor.rows) || col >= cols)
        return {0, 0, 0, 0};
    const uint16_t *values = row_of<uint16_t>(matrix, row) + col;
    if (ALIGNED)
        return __ldg(reinterpret_cast<const uint4 *>(values));

    uint32_t words[4] = {};
#pragma unroll
    for (int i = 0; i < 8; ++i)
        if (col + i < cols)
            words[i / 2] |= uint32_t{__ldg(values + i)} << i % 2 * 16;
    return {words[0], words[1], words[2], words[3]};
}

// Its counterpart, which drops what lies outside the matrix.
template <bool ALIGNED>
void store_eight(const view &matrix, int row, int col, uint4 eight)
{
    const int cols = static_cast<int>(matrix.tensor.cols);
    if (row >= static_cast<int>(matrix.tensor.rows) || col >= cols)
        return;
    uint16_t *values = row_of<uint16_t>(matrix, row) + col;
    if (ALIGNED) {
        *reinterpret_cast<uint4 *>(values) = eight;
        return;
    }

    const uint32_t words[] = {eight.x, eight.y, eight.z, eight.w};
#pragma unroll
    for (int i = 0; i < 8; ++i)
        if (col + i < cols)
            values[i] = words[i / 2] >> i % 2 * 16;
}

// Starts to copy 16 bytes into shared memory, or zeros if they are not `there`.
inline void start_copy(SharedAddress to, const void *from, bool there)
{
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(to), "l"(from),
                 "r"(there ? 16 : 0)
                 : "memory");
}

// The same for 8 bytes.
inline void start_short_copy(SharedAddress to, const void *from, bool there)
{
    asm volatile("cp.async.ca.shared.global [%0], [%1], 8, %2;" ::"r"(to), "l"(from),
                 "r"(there ? 8 : 0)
                 : "memory");
}

// Starts to copy what `load_eight` gives into shared memory. If ALIGNED, it passes no register.
template <bool ALIGNED>
void copy_eight(uint4 *shared, const view &matrix, int row, int col)
{
    const bool inside =
        row < static_cast<int>(matrix.tensor.rows) && col < static_cast<int>(matrix.tensor.cols);
    if (ALIGNED)
        start_copy(shared_address(shared), row_of<uint16_t>(matrix, row) + col, inside);
    else
        *shared = load_eight<false>(matrix, row, col);
}

// Makes a group of the copies that this thread has started since the last one.
inline void commit_copies()
{
    asm volatile("cp.async.commit_group;" ::: "memory");
}

// Until this thread can read all but its last PENDING groups.
template <int PENDING>
void wait_for_copies()
{
    asm volatile("cp.async.wait_group %0;" ::"n"(PENDING) : "memory");
}
