// Forward's rows: how a team reads one, adds the residual, and finds its statistics.
#pragma once

#include "device/team.cuh"
#include "ops/norm/arithmetic.cuh"

constexpr int ROW_THREADS = ST_THREADS, BLOCK_THREADS = ST_BLOCK_THREADS;
constexpr int VECTORS = ST_VECTORS;  // that each thread holds; none, of a row too wide for that
constexpr int RUN = ST_RUN;          // of them lie next to each other: 2 make a strip
constexpr bool ADDS_RESIDUAL = ST_RESIDUAL;
// Compiled for Blackwell, the longest rows take a few more registers, for which a block gives way.
constexpr int RESIDENT = ST_RESIDENT - (CAPABILITY >= 100 && VECTORS == 8 && ST_RESIDENT > 1);

using RowTeam = Team<ROW_THREADS, BLOCK_THREADS>;

// A thread's part of its team's row of x, or of x + residual. Outside the matrix it is zeros.
// Offsets count from the thread's first column, so that they are constants in the instructions.
class Row
{
  public:
    const int index, first_col;
    const int reach;  // values from there to the row's end
    uint4 held[VECTORS ? VECTORS : 1];

    Row(const view &x, const view &residual)
        : index(static_cast<int>(RowTeam::number())), first_col(RowTeam::member() * RUN * VECTOR),
          reach(values_from(x, index, first_col)), x(part_of(x, index)),
          residual(part_of(residual, index))
    {
#pragma unroll
        for (int i = 0; i < VECTORS; ++i)
            held[i] = load(offset_of(i));
    }

    static int offset_of(int vector)
    {
        return (vector / RUN * ROW_THREADS * RUN + vector % RUN) * VECTOR;
    }

    // What the thread reaches of a row as wide as x's, as a matrix of one row.
    view part_of(const view &matrix, int row) const
    {
        return {reinterpret_cast<uint8_t *>(row_of<uint16_t>(matrix, row) + first_col),
                {matrix.tensor.format, 1, reach},
                {}};
    }

    // Calls visit(slot, offset, values) for each of the thread's vectors: those in `held`, or else
    // ones read anew, from the caches if the row is still there.
    template <class Visit>
    void for_each(Visit visit) const
    {
#pragma unroll
        for (int i = 0; i < VECTORS; ++i)
            visit(i, offset_of(i), held[i]);

        constexpr int IN_FLIGHT = ALIGNED ? 4 : 2, STEP = ROW_THREADS * VECTOR;
#pragma unroll 1
        for (int64_t first = 0; !VECTORS && first < reach; first += IN_FLIGHT * STEP) {
            const auto offset = [&](int i) -> int { return smaller(first + i * STEP, reach); };
            uint4 values[IN_FLIGHT];
#pragma unroll
            for (int i = 0; i < IN_FLIGHT; ++i)
                values[i] = load(offset(i));
#pragma unroll
            for (int i = 0; i < IN_FLIGHT; ++i)
                visit(0, offset(i), values[i]);
        }
    }

    // For every thread of the block. Also writes them, and any sum.
    Statistics summarize(const view &sum, const view &statistics, norm_constants constants)
    {
        const view target = part_of(sum, index);
        if (ADDS_RESIDUAL)
            for_each([&](int, int offset, uint4 values) {
                store_eight<ALIGNED>(target, 0, offset, values);
            });

        // A division, so that the mean of equal values is that value.
        const float mean = CENTERS ? RowTeam::sum<0>(total()) / constants.columns : 0;
        if (CENTERS)
            hold_anew(mean * mean);
        const float variance = RowTeam::sum<1>(squares_about(mean)) * constants.per_column;
        hold_anew(variance);
        const float scale = 1 / sqrtf(variance + constants.eps);
        if (first_col == 0 && reach > 0)
            *row_of<float2>(statistics, index) = {mean, scale};
        return {mean, scale};
    }

  private:
    uint4 load(int offset) const
    {
        const uint4 a = load_eight<ALIGNED>(x, 0, offset);
        if (!ADDS_RESIDUAL)
            return a;
        const uint4 b = load_eight<ALIGNED>(residual, 0, offset);
        return {add_bf16_pairs(a.x, b.x), add_bf16_pairs(a.y, b.y), add_bf16_pairs(a.z, b.z),
                add_bf16_pairs(a.w, b.w)};
    }

    void hold_anew(float never_negative)
    {
#pragma unroll
        for (int i = 0; VECTORS > 2 && i < VECTORS; ++i)
            held[i] = anew(held[i], never_negative);
    }

    // Of term(offset, values) over the thread's vectors. Unless it holds them, they may be
    // millions.
    template <class Term>
    float add_up(Term term) const
    {
        float few = 0;
        double many = 0;
        for_each([&](int, int offset, uint4 packed) {
            Vector values;
            unpack_bf16(packed, values);
            if (VECTORS)
                few += term(offset, values);
            else
                many += term(offset, values);
        });
        return VECTORS ? few : static_cast<float>(many);
    }

    float total() const
    {
        return add_up([](int, const Vector &values) { return sum_of(values); });
    }

    float squares_about(float mean) const
    {
        return add_up([&](int offset, const Vector &values) {
            const int count = reach - offset;
            float squares = 0;
#pragma unroll
            for (int i = 0; i < VECTOR; ++i) {
                const float distance = CENTERS ? values[i] - mean : values[i];
                if (!CENTERS || ALIGNED || i < count)
                    squares = fmaf(distance, distance, squares);
            }
            return !CENTERS || count > 0 ? squares : 0;
        });
    }

    const view x, residual;
};
