// What happens to a GEMM's sums on their way out, one 16x8 fragment at a time.
//
// An epilogue is any type with
//     template <int COLS> auto prepare(int row, TileColumns columns) const;
// A warp calls it for the 16 x COLS from `row`, if it can before it multiplies them, so that loads
// have the whole main loop to arrive. It returns the function that is then applied to each
// Fragment. An epilogue knows nothing of the instruction that made the sums. Fragments may reach
// past the matrix; those values are dropped afterwards.
#pragma once

#include "device/formats.cuh"
#include "device/fragment.cuh"
#include "device/memory.cuh"

// Which of the matrix's columns a tile's are: those from `first`, with a gap after 128 of them in a
// tile that pairs the matrix's two halves.
struct TileColumns {
    int first, gap;

    int operator[](int offset) const { return first + offset + offset / 128 * gap; }
};

// A value for each row or each column of the output, and zeros beyond.
template <class T>
struct Vector {
    const T *values;
    int size;

    T operator[](int index) const { return index < size ? values[index] : T{}; }
};

// COLS values of a vector, spread over a warp: lane l has number l of each 32.
template <int COLS, class T>
class Columns
{
  public:
    Columns(Vector<T> vector, TileColumns columns)
    {
#pragma unroll
        for (int i = 0; i < COUNT; ++i)
            mine[i] = vector[columns[32 * i] + lane_index()];
    }

    // The one for the fragment's value[i][j].
    T at(const Fragment &fragment, int j) const
    {
        const int lane = fragment.index % 4 * 8 + fragment_col() + j;
        return __shfl_sync(ALL_LANES, mine[fragment.index / 4], lane);
    }

  private:
    static constexpr int COUNT = (COLS + 31) / 32;

    T mine[COUNT];
};

struct Unchanged {
    template <int COLS>
    auto prepare(int, TileColumns) const
    {
        return [](Fragment &) {};
    }
};

// By the product of two numbers in memory, or by one.
struct Scale {
    const float *first, *second = nullptr;

    template <int COLS>
    auto prepare(int, TileColumns) const
    {
        const float a = *first, b = second ? *second : 1;
        return [=](Fragment &fragment) {
            for_each_value(fragment, [&](float &value, int, int) { value *= a * b; });
        };
    }
};

struct ScaleRowsAndColumns {
    Vector<float> rows, cols;

    template <int COLS>
    auto prepare(int row, TileColumns columns) const
    {
        const float of_row[] = {rows[row + fragment_row()], rows[row + fragment_row() + 8]};
        const Columns<COLS, float> scales(cols, columns);
        return [=](Fragment &fragment) {
            const float of_col[] = {scales.at(fragment, 0), scales.at(fragment, 1)};
            for_each_value(fragment, [&](float &value, int i, int j) {
                value = value * of_row[i] * of_col[j];
            });
        };
    }
};

struct AddBias {
    Vector<uint16_t> bias;

    template <int COLS>
    auto prepare(int, TileColumns columns) const
    {
        const Columns<COLS, uint16_t> biases(bias, columns);
        return [=](Fragment &fragment) {
            const uint16_t of_col[] = {biases.at(fragment, 0), biases.at(fragment, 1)};
            for_each_value(fragment,
                           [&](float &value, int, int j) { value += low_bf16(of_col[j]); });
        };
    }
};

// ALIGNED promises an even number of columns.
template <bool ALIGNED>
struct AddMatrix {
    const view &matrix;

    template <int COLS>
    auto prepare(int, TileColumns) const
    {
        return [this](Fragment &fragment) {
            const uint32_t pairs[] = {load_pair<ALIGNED>(matrix, fragment.row, fragment.col),
                                      load_pair<ALIGNED>(matrix, fragment.row + 8, fragment.col)};
            for_each_value(fragment, [&](float &value, int i, int j) {
                value += j == 0 ? low_bf16(pairs[i]) : high_bf16(pairs[i]);
            });
        };
    }
};

template <class First, class Second>
struct Chain {
    First first;
    Second second;

    template <int COLS>
    auto prepare(int row, TileColumns columns) const
    {
        return [first = first.template prepare<COLS>(row, columns),
                second = second.template prepare<COLS>(row, columns)](Fragment &fragment) {
            first(fragment);
            second(fragment);
        };
    }
};

template <class First, class Second>
Chain<First, Second> chain(First first, Second second)
{
    return {first, second};
}

// To a warp's 16 rows of accumulators, which stay where they are.
template <class Epilogue, int COUNT>
void apply_in_place(const Epilogue &epilogue, float (&sums)[COUNT], int row, TileColumns columns)
{
    const auto apply = epilogue.template prepare<2 * COUNT>(row, columns);
#pragma unroll
    for (int index = 0; index < COUNT / 4; ++index) {
        Fragment fragment = fragment_of(sums, index, row, columns.first);
        apply(fragment);
        for_each_value(fragment,
                       [&](float value, int i, int j) { sums[4 * index + 2 * i + j] = value; });
    }
}

// Calls put(element, value) for those of the fragment's values that lie inside `c`. This is the way
// out for a matrix of any size and type.
template <class T, class Put>
void put_fragment(const view &c, Fragment fragment, Put put)
{
    for_each_value(fragment, [&](float value, int i, int j) {
        const int row = fragment.row + 8 * i, col = fragment.col + j;
        if (row < static_cast<int>(c.tensor.rows) && col < static_cast<int>(c.tensor.cols))
            put(row_of<T>(c, row) + col, value);
    });
}
