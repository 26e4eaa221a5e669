// The portable GEMM's tile: where a block and its warps are in c, and how a warp holds its sums.
#pragma once

#include "device/square.cuh"
#include "ops/gemm/epilogue.cuh"
#include "ops/gemm/portable_geometry.h"
#include "ops/gemm/tile_order.h"

constexpr int TILE_M = ST_TILE_M, TILE_N = ST_TILE_N, STAGES = ST_STAGES;
constexpr int STEP_BYTES = ST_STEP_BYTES, SLICES = STEP_BYTES / SLICE_BYTES;
constexpr element A_ELEMENT = element(ST_A_ELEMENT), B_ELEMENT = element(ST_B_ELEMENT);
constexpr bool ALIGNED_SCALES = ST_ALIGNED_SCALES;
constexpr bool PAIRED = ST_PAIRED;  // b's panels are the same columns of each half of c

constexpr portable_geometry GEOMETRY = {TILE_M,    TILE_N,       STEP_BYTES,
                                        A_ELEMENT, ST_WARP_ROWS, ALIGNED_SCALES};
constexpr int THREADS = block_threads(GEOMETRY), WARPS_ACROSS = warps_across(GEOMETRY);
constexpr int PANELS = b_panels(GEOMETRY), PANEL_N = TILE_N / PANELS;
constexpr int BANDS = warp_rows(GEOMETRY) / PIECE_ROWS;  // of a warp
static_assert(!PAIRED || PANELS == 2);

// A warp's place among the block's.
inline int warp_down()
{
    return threadIdx.x / 32 % (THREADS / 32) / WARPS_ACROSS;
}

inline int warp_across()
{
    return threadIdx.x / 32 % WARPS_ACROSS;
}

// Where the block's tile lies in c.
struct Tile {
    int row, col;
    int gap;  // from one panel's columns to the next's

    explicit Tile(const portable_work &work) : gap(PAIRED ? work.end_col / 2 : PANEL_N)
    {
        const tile_order order = {
            static_cast<uint32_t>(ceil_div(work.m, TILE_M)),
            static_cast<uint32_t>(ceil_div(work.end_col - work.first_col, TILE_N)),
            static_cast<uint32_t>(work.band), false};
        const tile_position position = tile_at(order, blockIdx.x);
        row = position.row * TILE_M;
        col = work.first_col + position.col * (PAIRED ? PANEL_N : TILE_N);
    }

    // Of this warp's pieces.
    int band_row(int band) const { return row + PIECE_ROWS * (BANDS * warp_down() + band); }
    int panel_col(int panel) const { return col + panel * gap + PIECE_COLS * warp_across(); }
};

// A warp's sums of 16 x 32, which are four fragments.
struct Piece {
    SquareSums squares[2];

    // Calls visit(fragment), which may change it. The piece starts at (row, col) of c.
    template <class Visitor>
    void for_each_fragment(int row, int col, Visitor visit)
    {
#pragma unroll
        for (int index = 0; index < 4; ++index) {
            float(&values)[8] = squares[index / 2].values;
            Fragment fragment = fragment_of(values, index % 2, row, col + index / 2 * SIDE);
            fragment.index = index;
            visit(fragment);
            for_each_value(fragment, [&](float value, int i, int j) {
                values[index % 2 * 4 + 2 * i + j] = value;
            });
        }
    }

    // As bf16, the eight neighbours that the lane gets of the upper or the lower eight rows.
    uint4 eight(int half) const
    {
        const Square left = squares[0].rounded(), right = squares[1].rounded();
        uint32_t words[] = {left.pairs[half], left.pairs[2 + half], right.pairs[half],
                            right.pairs[2 + half]};
        return gather_in_quad(words);
    }

    // Where in the piece those lie.
    static int eight_row(int half)
    {
        return fragment_row() + 8 * half;
    }
    static int eight_col()
    {
        return 4 * fragment_col();
    }
};

// All of a warp's.
struct Sums {
    Piece pieces[BANDS][PANELS];

    // Calls visit(piece, row, col) with each piece's place in c.
    template <class Visitor>
    void for_each_piece(const Tile &tile, Visitor visit)
    {
#pragma unroll
        for (int band = 0; band < BANDS; ++band)
#pragma unroll
            for (int panel = 0; panel < PANELS; ++panel)
                visit(pieces[band][panel], tile.band_row(band), tile.panel_col(panel));
    }

    template <class Epilogue>
    void apply(const Tile &tile, const Epilogue &epilogue)
    {
        for_each_piece(tile, [&](Piece &piece, int row, int col) {
            piece.for_each_fragment(row, col, epilogue.template prepare<PIECE_COLS>(row, {col, 0}));
        });
    }
};
