// ROWS x COLS of a plain or packed matrix in shared memory, with NVFP4's block scales: filled by
// cp.async, and read as squares.
#pragma once

#include "device/factor_tile.h"
#include "device/square.cuh"

struct InOrder {
    int operator()(int row) const { return row; }
};

// Rows of the source, and the first column, start on 16 bytes. In NVFP4 that is so only if ALIGNED,
// which also promises that their scales start on 4; otherwise any multiple of 16 columns will do.
template <element ELEMENT, int ROWS, int COLS, bool ALIGNED = true>
class FactorTile
{
  public:
    static constexpr int SLICES = COLS / slice_elements(ELEMENT);
    static constexpr int BYTES = factor_tile_bytes(ELEMENT, ROWS, COLS, ALIGNED);
    using Codes = SquareTile<ROWS, SIDE * SLICES>;

    // Gives squares by their band of 16 rows and their slice of k.
    struct Reader {
        Codes codes;  // in bf16, it can also be read transposed
        SharedAddress scales;
        uint32_t shift;

        Square left(int band, int slice) const
        {
            return scaled(codes.left(band, slice), band, slice);
        }
        Square right(int band, int slice) const
        {
            return scaled(codes.right(band, slice), band, slice);
        }

        Square scaled(Square square, int band, int slice) const
        {
            const SharedAddress word = scales + 4 * (SIDE * band * SCALE_PITCH + slice);
            if constexpr (ELEMENT == E2M1)
                square.scales = ALIGNED ? load_shared_word(word)
                                        : __funnelshift_r(load_shared_word(word),
                                                          load_shared_word(word + 4), shift);
            return square;
        }
    };

    SharedAddress address;

    // Once the copy has arrived, and a barrier has passed.
    Reader reader() const
    {
        const int row = quarter_row(lane_index() % 2);
        return {codes(), scales() + 4 * row * SCALE_PITCH,
                SHIFTS ? load_shared_word(shifts() + row % 2 * 4) : 0};
    }

    // For a block's THREADS. Starts to copy from (row, col) of the matrix, from where so many rows
    // and columns are inside it; the rest become zeros. Columns go by whole copies of 16 bytes, or
    // in NVFP4 by blocks. Row i lands in row place_of(i), which is even where i is.
    template <int THREADS, class Order = InOrder>
    void start_copy_from(const view &matrix, int row, int col, int rows_inside, int cols_inside,
                         Order place_of = {}) const
    {
        constexpr uint32_t PIECE = SHIFTS ? 8 : 16, ACROSS = 32 * SLICES / PIECE;
        constexpr uint32_t DOWN = THREADS / ACROSS, PIECE_COLS = COLS / ACROSS;
        static_assert(THREADS % ACROSS == 0);
        const int first = threadIdx.x / ACROSS, piece = threadIdx.x % ACROSS;
        const Column<uint8_t> from(matrix, row + first, (col / PIECE_COLS + piece) * PIECE);
        const int wanted =
            static_cast<int>(piece * PIECE_COLS) < cols_inside ? rows_inside - first : 0;
#pragma unroll
        for (int down = 0; down < ROWS; down += DOWN) {
            if (ROWS % DOWN != 0 && first + down >= ROWS)
                break;
            const SharedAddress to = codes().tile.at(place_of(first + down), piece * PIECE / 16);
            if (SHIFTS)
                start_short_copy(to + piece % 2 * PIECE, from.at(down), down < wanted);
            else
                start_copy(to, from.at(down), down < wanted);
        }
        if constexpr (ELEMENT == E2M1)
            start_copy_of_scales<THREADS>(matrix, row, col, rows_inside, cols_inside, place_of);
    }

  private:
    static constexpr bool SHIFTS = ELEMENT == E2M1 && !ALIGNED;
    static constexpr int SCALE_WORDS = scale_words(COLS, ALIGNED), SCALE_PITCH = SCALE_WORDS | 1;

    Codes codes() const
    {
        return {{address}};
    }
    SharedAddress scales() const
    {
        return address + 32 * ROWS * SLICES;
    }
    SharedAddress shifts() const
    {
        return scales() + 4 * ROWS * SCALE_PITCH;
    }

    // Whole words are copied, and readers shift them into place. Rows of scales are an even number
    // of bytes apart, so there is one shift for the even rows and one for the odd.
    template <int THREADS, class Order>
    void start_copy_of_scales(const view &matrix, int row, int col, int rows_inside,
                              int cols_inside, Order place_of) const
    {
        const int blocks = (min(cols_inside, COLS) + 15) / 16;
#pragma unroll
        for (uint32_t first = 0; first < ROWS * SCALE_WORDS; first += THREADS) {
            const int down = (first + threadIdx.x) / SCALE_WORDS;
            const int word = (first + threadIdx.x) % SCALE_WORDS;
            if (down >= ROWS)
                break;
            const int64_t start =
                matrix.layout.scales + (row + down) * matrix.layout.scale_row_stride + col / 16;
            const int skew = SHIFTS ? start & 3 : 0;
            const int bytes = down < rows_inside ? max(min(skew + blocks - 4 * word, 4), 0) : 0;
            start_word_copy(scales() + 4 * (place_of(down) * SCALE_PITCH + word),
                            matrix.data + start - skew + 4 * word, bytes);
            if (SHIFTS && down < 2 && word == 0)
                store_shared(shifts() + 4 * down, 8 * skew);
        }
    }
};
