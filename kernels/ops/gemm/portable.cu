// gemm on any GPU since Ampere: the main loop, and the ways out for its tiles.
#include "ops/gemm/portable_loop.cuh"

constexpr way_out WAY_OUT = way_out(ST_WAY_OUT);
constexpr bool ROW_SUMS = ST_ROW_SUMS;

// The sums of a's rows are its product with a matrix of ones, made along with the first column of
// tiles. The warps that have the same rows deal out their bands.
class RowSums
{
  public:
    explicit RowSums(const Tile &tile) : tile(tile) {}

    void add(const Slice &slice)
    {
        constexpr uint32_t ONES = 0x3F803F80;
#pragma unroll
        for (int band = 0; band < BANDS; ++band)
            if (is_mine(band))
                mma_bf16(sums[band / WARPS_ACROSS], slice.a[band].pairs, ONES, ONES);
    }

    void store(uint16_t *row_sums, int rows) const
    {
#pragma unroll
        for (int i = 0; i < 2 * BANDS; ++i) {
            const int band = i / 2, row = tile.band_row(band) + Piece::eight_row(i % 2);
            if (is_mine(band) && fragment_col() == 0 && row < rows)
                row_sums[row] = pack_bf16(sums[band / WARPS_ACROSS][i % 2 * 2], 0);
        }
    }

  private:
    // Comparing would make the compiler index the slice, which then leaves the registers.
    bool is_mine(int band) const
    {
        return turn >> band % WARPS_ACROSS & 1;
    }

    const Tile &tile;
    const uint32_t turn = uint32_t{tile.col == 0} << warp_index() % WARPS_ACROSS;
    float sums[(BANDS + WARPS_ACROSS - 1) / WARPS_ACROSS][4] = {};
};

// Each element has one writer; the atomic addition only spares waiting for the old value.
inline void store(const view &c, const Fragment &fragment)
{
    if (WAY_OUT == OUT_ADDED)
        put_fragment<float>(c, fragment, [](float *to, float value) { add_to_global(to, value); });
    else if (WAY_OUT == OUT_AS_SHARES)
        put_fragment<float>(c, fragment, [](float *to, float value) { *to = value; });
    else
        put_fragment<uint16_t>(c, fragment,
                               [](uint16_t *to, float value) { *to = pack_bf16(value, 0); });
}

inline void store(const view &c, Piece &piece, int row, int col)
{
    if constexpr (WAY_OUT == OUT_IN_EIGHTS) {
#pragma unroll
        for (int half = 0; half < 2; ++half)
            store_eight<true>(c, row + Piece::eight_row(half), col + Piece::eight_col(),
                              piece.eight(half));
    } else {
        piece.for_each_fragment(row, col, [&](const Fragment &fragment) { store(c, fragment); });
    }
}

// Shares lie one under another in `c`.
extern "C" __global__ void __launch_bounds__(THREADS, 1)
    gemm_portable(GEMM_PARAMETERS, view c, const view addend, uint16_t *row_sums)
{
    const Gemm gemm{GEMM_ARGUMENTS};
    Sums sums;
    if constexpr (ROW_SUMS) {
        RowSums of_rows(gemm.tile);
        gemm.multiply(sums, of_rows);
        of_rows.store(row_sums, work.m);
    } else {
        gemm.multiply(sums);
    }
    if (addend.data && Gemm::is_first_share())
        sums.apply(gemm.tile, AddMatrix<WAY_OUT == OUT_IN_EIGHTS>{addend});

    c.data = row_of<uint8_t>(c, int64_t{blockIdx.y} * work.m);
    c.tensor.rows = work.m;
    c.tensor.cols = work.end_col;
    sums.for_each_piece(gemm.tile,
                        [&](Piece &piece, int row, int col) { store(c, piece, row, col); });
}
