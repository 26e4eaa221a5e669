// An activation, or its derivative, on the portable GEMM's sums as they leave the registers.
//
// A lane gets eight neighbours of a row at a time. In a gated forward, its two pieces of a band are
// the same columns of u and of v.
#include "ops/activation/octets.cuh"
#include "ops/gemm/portable_loop.cuh"

constexpr activation ACTIVATION = activation(ST_ACTIVATION);
constexpr bool GATED = is_gated(ACTIVATION), DERIVATIVE = ST_DERIVATIVE;
static_assert(PAIRED == (GATED && !DERIVATIVE));

// Of the lane's eights in a band: number 2 panel + half.
struct Place {
    int row, col;

    Place(const Tile &tile, int band, int index)
        : row(tile.band_row(band) + Piece::eight_row(index % 2)),
          col(tile.panel_col(index / 2) + Piece::eight_col())
    {
    }
};

inline void activate_band(const Sums &sums, const Tile &tile, int band, const view &h,
                          const view &z)
{
    const Piece(&pieces)[PANELS] = sums.pieces[band];
#pragma unroll
    for (int i = 0; i < (GATED ? 2 : 2 * PANELS); ++i) {
        const Place at(tile, band, i);
        const uint4 u = pieces[i / 2].eight(i % 2);
        const Halves values = {u, GATED ? pieces[PANELS - 1].eight(i % 2) : u};
        store_halves<ACTIVATION, true>(z, at.row, at.col, values);
        store_eight<true>(h, at.row, at.col, activate<ACTIVATION>(values));
    }
}

inline void differentiate_band(const Sums &sums, const Tile &tile, int band, const view &dz,
                               const view &z)
{
    Halves values[2 * PANELS];
#pragma unroll
    for (int i = 0; i < 2 * PANELS; ++i) {
        const Place at(tile, band, i);
        values[i] = load_halves<ACTIVATION, true>(z, at.row, at.col);
    }
#pragma unroll
    for (int i = 0; i < 2 * PANELS; ++i) {
        const Place at(tile, band, i);
        const uint4 gradient = sums.pieces[band][i / 2].eight(i % 2);
        store_halves<ACTIVATION, true>(dz, at.row, at.col,
                                       differentiate<ACTIVATION>(values[i], gradient));
    }
}

// The derivative reads `z`. The activation writes it, unless it has no rows.
extern "C" __global__ void __launch_bounds__(THREADS, 1)
    activation_portable(GEMM_PARAMETERS, const view result, const view z)
{
    const Gemm gemm{GEMM_ARGUMENTS};
    Sums sums;
    gemm.multiply(sums);
#pragma unroll
    for (int band = 0; band < BANDS; ++band)
        if constexpr (DERIVATIVE)
            differentiate_band(sums, gemm.tile, band, result, z);
        else
            activate_band(sums, gemm.tile, band, result, z);
}
