// A thread's share of a plain matrix, counted straight through the ends of its rows. It therefore
// starts on a 16-byte boundary whatever the width, and only what it gathers may be unaligned.
#pragma once

#include "device/formats.cuh"
#include "device/memory.cuh"
#include "ops/minor/octet.h"

inline int64_t thread_in_grid()
{
    return int64_t{blockIdx.x} * OCTET_THREADS + threadIdx.x;
}

// So many bf16 values that follow each other in memory.
struct Run {
    const uint16_t *first;
    int length;
};

// A plain bf16 matrix, in few enough registers to choose among several.
class Rows
{
  public:
    explicit Rows(const view &matrix)
        : cols(static_cast<int>(matrix.tensor.cols)), data(row_of<uint16_t>(matrix, 0))
    {
    }

    // The rest of a row.
    Run from(int row, int col) const { return {data + int64_t{row} * cols + col, cols - col}; }

    int cols;

  private:
    const uint16_t *data;
};

class Octet
{
  public:
    explicit Octet(const view &matrix)
        : first(thread_in_grid() * OCTET), cols(static_cast<int>(matrix.tensor.cols)),
          count(static_cast<int>(smaller(matrix.tensor.rows * cols - first, OCTET)))
    {
    }

    bool is_outside() const { return count <= 0; }

    // What belongs at its places, where `locate(row, col)` is the run that starts at one.
    template <class Locate>
    uint4 gather(Locate locate) const
    {
        int row = static_cast<int>(first / cols), col = static_cast<int>(first % cols);
        Run run = locate(row, col);
        if (run.length >= OCTET && col + OCTET <= cols &&
            reinterpret_cast<uint64_t>(run.first) % sizeof(uint4) == 0)
            return __ldg(reinterpret_cast<const uint4 *>(run.first));

        uint32_t codes[OCTET] = {};
#pragma unroll
        for (int i = 0; i < OCTET; ++i, ++col, --run.length) {
            if (i == count)
                break;
            if (col == cols)
                run = locate(++row, col = 0);
            else if (run.length == 0)
                run = locate(row, col);
            codes[i] = __ldg(run.first++);
        }
        return joined(codes);
    }

    // These take any matrix of the same size: in bf16, or in f32 where they say so.

    uint4 load(const view &matrix) const
    {
        const uint16_t *from = in<uint16_t>(matrix);
        if (count == OCTET)
            return *reinterpret_cast<const uint4 *>(from);
        uint32_t codes[OCTET];
#pragma unroll
        for (int i = 0; i < OCTET; ++i)
            codes[i] = i < count ? from[i] : 0;
        return joined(codes);
    }

    void store(const view &matrix, uint4 eight) const
    {
        uint16_t *to = in<uint16_t>(matrix);
        if (count == OCTET) {
            *reinterpret_cast<uint4 *>(to) = eight;
            return;
        }
        const uint32_t words[] = {eight.x, eight.y, eight.z, eight.w};
#pragma unroll
        for (int i = 0; i < OCTET; ++i)
            if (i < count)
                to[i] = words[i / 2] >> i % 2 * 16;
    }

    void load_f32(const view &matrix, float (&values)[OCTET]) const
    {
        const float4 *from = reinterpret_cast<const float4 *>(in<float>(matrix));
#pragma unroll
        for (int i = 0; i < OCTET; i += 4) {
            if (count == OCTET) {
                const float4 four = from[i / 4];
                values[i] = four.x, values[i + 1] = four.y;
                values[i + 2] = four.z, values[i + 3] = four.w;
                continue;
            }
#pragma unroll
            for (int j = i; j < i + 4; ++j)
                values[j] = j < count ? in<float>(matrix)[j] : 0;
        }
    }

    void store_f32(const view &matrix, const float (&values)[OCTET]) const
    {
#pragma unroll
        for (int i = 0; i < OCTET; ++i)
            if (i < count)
                in<float>(matrix)[i] = values[i];
    }

    const int64_t first;

  private:
    static uint4 joined(const uint32_t (&codes)[OCTET])
    {
        return {codes[0] | codes[1] << 16, codes[2] | codes[3] << 16, codes[4] | codes[5] << 16,
                codes[6] | codes[7] << 16};
    }

    template <class T>
    T *in(const view &matrix) const
    {
        return reinterpret_cast<T *>(matrix.data) + first;
    }

    const int cols, count;
};
