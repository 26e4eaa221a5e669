// The quantizer's two passes over a 128x128 tile, for any kernel that can come by its patches. Both
// are for every thread of the block, and want zeros outside the matrix.
#pragma once

#include "ops/quantize/outlet.cuh"
#include "ops/quantize/patch.cuh"

static_assert(QUANTIZE_TILE == static_cast<int>(SUM_BAND_ROWS));

// Blocks on each SM: fewer where a third would leave too few registers. A scale for several rows
// keeps a whole patch unpacked, and so does the compiler for a lone copy under delayed scaling.
constexpr int cast_blocks(bool aligned)
{
    const bool keeps_patch = Outlet::SQUARE || Outlet::BLOCKING == PER_128X128 ||
                             (Outlet::DELAYED && !Outlet::WANTS[TRANSPOSED] && !Outlet::SUMS);
    const bool sums_beside_nvfp4 =
        Outlet::SUMS && Outlet::WANTS[TRANSPOSED] && Outlet::ELEMENT == E2M1;
    const bool transposes_on_blackwell = Outlet::WANTS[TRANSPOSED] && CAPABILITY >= 100;
    return keeps_patch || sums_beside_nvfp4 || transposes_on_blackwell || !aligned ? 2 : 3;
}

template <int COPY>
float amax_of_row(const Patch &patch, int index)
{
    Strip values;
    patch.read<Outlet::ROTATES[COPY]>(index, values);
    return amax_of(values);
}

template <int COPY>
float amax_of_patch(const Patch &patch)
{
    float amax = 0;
#pragma unroll
    for (int i = 0; i < Patch::ROWS; ++i)
        amax = larger_magnitude(amax, amax_of_row<COPY>(patch, i));
    return amax;
}

template <int COPY>
void measure_rows(const Outlet &outlet, const Patch &patch)
{
#pragma unroll
    for (int i = 0; Outlet::WANTS[COPY] && i < Patch::ROWS; ++i) {
        const float amax = amax_across_lanes<Patch::LANES_ACROSS>(amax_of_row<COPY>(patch, i));
        if (Patch::col_in_tile() == 0)
            outlet.measure_row<COPY>(patch.row + i, amax);
    }
}

// The amax pass, into cleared amaxes.
inline void measure_tile(const Outlet &outlet, const Patch &patch)
{
    // Unless one is rotated, the two copies have the same tensor-wide amax.
    constexpr bool TRANSPOSES =
        Outlet::WANTS[TRANSPOSED] && (Outlet::BLOCKING == PER_ROW || Outlet::ROTATES[TRANSPOSED]);
    Patch transposed;
    if constexpr (TRANSPOSES) {
        __shared__ Transposer transposer;
        transposer.put(patch);
        transposed = transposer.transpose(patch);
    }

    if constexpr (Outlet::BLOCKING == PER_ROW) {
        measure_rows<STRAIGHT>(outlet, patch);
        measure_rows<TRANSPOSED>(outlet, transposed);
    } else {
        const float straight = amax_across_block<QUANTIZE_THREADS>(amax_of_patch<STRAIGHT>(patch));
        const float other =
            TRANSPOSES ? amax_across_block<QUANTIZE_THREADS>(amax_of_patch<TRANSPOSED>(transposed))
                       : straight;
        if (threadIdx.x == 0) {
            outlet.measure<STRAIGHT>(straight);
            outlet.measure<TRANSPOSED>(other);
        }
    }
}

template <int COPY>
void write_copy(const Outlet &outlet, const Patch &patch)
{
    const auto writer = outlet.writer<COPY>();
    if (!Outlet::DELAYED && blockIdx.x == 0 && threadIdx.x == 0)
        writer.write_tensor_scale();

    // A block of several rows holds the whole patch: a warp's rows are 16, and a tile's 128.
    float amax = 0;
    if (Outlet::SQUARE)
        amax =
            amax_across_lanes<STRIP / Patch::ROWS, Patch::LANES_ACROSS>(amax_of_patch<COPY>(patch));
    if (Outlet::BLOCKING == PER_128X128)
        amax = amax_across_block<QUANTIZE_THREADS>(amax_of_patch<COPY>(patch));

#pragma unroll
    for (int i = 0; i < Patch::ROWS; ++i) {
        Strip values;
        patch.read<Outlet::ROTATES[COPY]>(i, values);
        if (Outlet::BLOCKING == PER_ROW && patch.row + i < outlet.packed<COPY>().tensor.rows)
            amax = outlet.amaxes_of<COPY>()[patch.row + i];
        if (Outlet::BLOCKING == PER_1X128 || Outlet::BLOCKING == PER_1X32 ||
            (Outlet::BLOCKING == PER_1X16 && !Outlet::SQUARE))
            amax = Outlet::amax_along_row(values);
        writer.write(patch.row + i, patch.col, values, amax);
    }
}

inline void sum_columns(const Outlet &outlet, const Patch &transposed)
{
#pragma unroll
    for (int i = 0; i < Patch::ROWS; ++i) {
        Strip values;
        transposed.read<false>(i, values);
        const float sum = sum_across_lanes<Patch::LANES_ACROSS>(sum_of(values));
        if (Patch::col_in_tile() == 0)
            outlet.put_band_sum(transposed.col, transposed.row + i, sum);
    }
}

// Writes every copy, and any sums.
template <bool INTERLEAVED = false>
void cast_tile(const Outlet &outlet, const Patch &patch)
{
    constexpr bool TRANSPOSES = Outlet::WANTS[TRANSPOSED] || Outlet::SUMS;
    __shared__ Transposer transposer;
    if (TRANSPOSES)
        transposer.put(patch);
    if (Outlet::DELAYED) {
        const float amax = amax_across_block<QUANTIZE_THREADS>(amax_of_patch<STRAIGHT>(patch));
        if (threadIdx.x == 0)
            outlet.remember(amax);
    }
    if (Outlet::WANTS[STRAIGHT])
        write_copy<STRAIGHT>(outlet, patch);
    if (!TRANSPOSES)
        return;
    const Patch transposed = transposer.transpose<INTERLEAVED>(patch);
    if (Outlet::WANTS[TRANSPOSED])
        write_copy<TRANSPOSED>(outlet, transposed);
    if (Outlet::SUMS)
        sum_columns(outlet, transposed);
}
