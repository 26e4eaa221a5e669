// What becomes of a tile of the product: the activation or its derivative, then any packing.
//
// A lane takes eight columns, so that global memory is read and written in whole lines. Results
// that are still to be packed take the place of the product's values.
//
// With one finisher to a scheduler, nothing hides a finisher's own stalls. So each step has two
// rows and no branches, and z arrives through shared memory, which costs no registers.
#pragma once

#include "ops/activation/code_packer.cuh"
#include "ops/activation/octets.cuh"
#include "ops/activation/tile_packer.cuh"

constexpr activation ACTIVATION = activation(ST_ACTIVATION);
constexpr bool GATED = is_gated(ACTIVATION);
constexpr bool DERIVATIVE = ST_DERIVATIVE, KEEPS_PRODUCT = ST_KEEPS_PRODUCT;

class Finisher
{
    static constexpr int WIDTH = GATED && !DERIVATIVE ? HANDED_COLS / 2 : HANDED_COLS;
    static constexpr int ACROSS = WIDTH / 8, DOWN = 32 / ACROSS;  // a warp's lanes
    static constexpr int STEP_ROWS = 2 * DOWN, STRIDE = FINISHERS * STEP_ROWS;
    static constexpr bool TWO_RESULTS = GATED && DERIVATIVE;
    static_assert(!TWO_RESULTS || !TilePacker::READS_TILE || (Outlet::DELAYED && !Outlet::SUMS));

  public:
    // `z` is written by the activation, if it is kept, and read by the derivative.
    Finisher(const Outlet &outlet, const view &z, HandedTile tile, int warp)
        : outlet(outlet), z(z), tile(tile), warp(warp), packer(outlet, tile, warp),
          width(TWO_RESULTS ? outlet.cols / 2 : outlet.cols)
    {
    }

    // `wait()` returns once the tile is there. Its columns are h's from `col` on.
    template <class Wait>
    void finish_tile(int row, int col, Wait wait)
    {
        const int own_col = col + lane_col();
        const Share share = {row, own_col,
                             own_col < width ? min(HANDED_ROWS, outlet.rows - row) : 0};
        if constexpr (DERIVATIVE) {
            differentiate_share(share, wait);
        } else {
            wait();
            activate_share(share);
        }
        if constexpr (TilePacker::READS_TILE)
            pack(row, col);
    }

    void finish() const { packer.finish(); }

  private:
    // A lane's eight columns of a tile.
    struct Share {
        int row, col;  // in the matrix
        int inside;    // how many of its rows are
    };

    // The share's place in each half of z, or of its gradient. Only a gated activation has `v`.
    struct HalfColumns {
        Column<uint4> u, v;
    };

    HalfColumns halves_of(const view &matrix, Share share) const
    {
        return {Column<uint4>(matrix, share.row, 2 * share.col),
                Column<uint4>(matrix, share.row, 2 * (width + share.col))};
    }

    static int lane_col() { return lane_index() % ACROSS * 8; }
    int first_row() const { return warp * STEP_ROWS + lane_index() / ACROSS; }

    // Zeros in give zeros out, whatever the activation.
    void activate_share(Share share)
    {
        const auto [u, v] = halves_of(z, share);
        const Column<uint4> h(outlet.plain, share.row, 2 * share.col);
#pragma unroll 1
        for (int first = first_row(); first < HANDED_ROWS; first += STRIDE) {
            Halves values[2] = {};
#pragma unroll
            for (int i = 0; i < 2; ++i) {
                const int down = first + i * DOWN;
                if (down < share.inside)
                    values[i].u = load_shared_words(tile.at(down, lane_col()));
                if (down < share.inside && GATED)
                    values[i].v = load_shared_words(tile.at(down, WIDTH + lane_col()));
                if (KEEPS_PRODUCT)
                    u.store(down, share.inside, values[i].u);
                if (KEEPS_PRODUCT && GATED)
                    v.store(down, share.inside, values[i].v);
            }
#pragma unroll
            for (int i = 0; i < 2; ++i)
                deliver(activate<ACTIVATION>(values[i]), h, first + i * DOWN, share);
        }
    }

    void deliver(uint4 eight, const Column<uint4> &plain, int down, Share share)
    {
        if (Outlet::STORES_PLAIN)
            plain.store(down, share.inside, eight);
        if (TilePacker::READS_TILE && !TWO_RESULTS)
            store_shared_words(tile.at(down, lane_col()), eight);
        packer.observe(eight);
    }

    template <class Wait>
    void differentiate_share(Share share, Wait wait)
    {
        constexpr int HALF = Z_ROW_BYTES / 2, STEP_BYTES = 2 * Z_ROW_BYTES;
        static_assert(Z_QUEUE_BYTES == 2 * STEP_BYTES);
        const HalfColumns source = halves_of(z, share);
        const auto [du, dv] = halves_of(outlet.plain, share);
        const StraightCodes codes(outlet, share.row, share.col);
        const SharedAddress queue =
            tile.address + HANDED_BYTES + warp * Z_QUEUE_BYTES + 16 * lane_index();
        const auto request = [&](SharedAddress slot, int first) {
#pragma unroll
            for (int i = 0; i < 2; ++i) {
                start_copy(slot + i * Z_ROW_BYTES, source.u.at(first + i),
                           first + i < share.inside);
                if (GATED)
                    start_copy(slot + i * Z_ROW_BYTES + HALF, source.v.at(first + i),
                               first + i < share.inside);
            }
            commit_copies();
        };

        wait_for_copies<0>();
        request(queue, first_row());
        request(queue + STEP_BYTES, first_row() + STRIDE);
        wait();
#pragma unroll 1
        for (int first = first_row(), turn = 0; first < HANDED_ROWS;
             first += STRIDE, turn ^= STEP_BYTES) {
            wait_for_copies<1>();
            Halves values[2];
            uint4 gradients[2];
#pragma unroll
            for (int i = 0; i < 2; ++i) {
                values[i].u = load_shared_words(queue + turn + i * Z_ROW_BYTES);
                values[i].v =
                    GATED ? load_shared_words(queue + turn + i * Z_ROW_BYTES + HALF) : values[i].u;
                gradients[i] = load_shared_words(tile.at(first + i, lane_col()));
            }
            request(queue + turn, first + 2 * STRIDE);
#pragma unroll
            for (int i = 0; i < 2; ++i) {
                const Halves dz = differentiate<ACTIVATION>(values[i], gradients[i]);
                deliver(dz.u, du, first + i, share);
                if (GATED)
                    deliver(dz.v, dv, first + i, share);
                if constexpr (TWO_RESULTS && Outlet::PACKS)
                    store_shared_words(tile.at(first + i, lane_col()),
                                       codes.write(packer.writer(), dz, first + i, share.inside));
            }
        }
    }

    void pack(int row, int col)
    {
        if (TWO_RESULTS && !Outlet::WANTS[TRANSPOSED])
            return;
        __syncwarp();
        synchronize<1, 32 * FINISHERS>();
        if constexpr (TWO_RESULTS) {
            write_transposed_codes(outlet, tile, warp, row, col);
        } else {
#pragma unroll 1
            for (int offset = 0; offset < WIDTH; offset += TilePacker::COLS)
                packer.take({offset, row, col + offset});
        }
    }

    const Outlet &outlet;
    const view &z;
    const HandedTile tile;
    const int warp;
    TilePacker packer;
    const int width;  // of h
};
