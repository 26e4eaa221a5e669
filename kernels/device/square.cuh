// Block algebra for one warp: matrices as squares of 16 x 16, spread over the lanes' registers.
//
// Sums and factors lie alike, so that a product, once rounded, is a factor of the next one without
// leaving its registers. A lane has four pairs of neighbours, one in each quarter of a square.
#pragma once

#include "device/fragment.cuh"
#include "device/mma.cuh"
#include "device/tile.cuh"

constexpr int SIDE = 16;

// Where a lane's pair number `quarter` starts.
inline int quarter_row(int quarter)
{
    return fragment_row() + 8 * (quarter % 2);
}

inline int quarter_col(int quarter)
{
    return fragment_col() + 8 * (quarter / 2);
}

// In bf16. In a narrower format it is 16 rows of as many bytes, and serves only as a factor.
struct Square {
    uint32_t pairs[4];
    uint32_t scales;  // NVFP4: of the lane's upper row in even lanes, and of its lower in odd ones

    Square transposed() const
    {
        return {transpose_matrix(pairs[0]), transpose_matrix(pairs[2]), transpose_matrix(pairs[1]),
                transpose_matrix(pairs[3])};
    }

    // With zeros unless keeps(row, col).
    template <class Mask>
    Square where(Mask keeps) const
    {
        Square kept = {};
#pragma unroll
        for (int i = 0; i < 4; ++i)
            kept.pairs[i] =
                pairs[i] & ((keeps(quarter_row(i), quarter_col(i)) ? 0x0000FFFF : 0) |
                            (keeps(quarter_row(i), quarter_col(i) + 1) ? 0xFFFF0000 : 0));
        return kept;
    }

    // To (row, col) of a matrix with aligned rows. Only so many of its own rows are `inside`.
    void store(const view &matrix, int64_t row, int col, int inside = SIDE) const
    {
        Square copy = *this;
        const uint4 eight = gather_in_quad(copy.pairs);
        const int quarter = lane_index() % 4, down = quarter_row(quarter);
        uint16_t *place = row_of<uint16_t>(matrix, row + down) + col + 8 * (quarter / 2);
        store_if(down < inside, reinterpret_cast<uint4 *>(place), eight);
    }
};

// In f32.
struct SquareSums {
    float values[8] = {};

    SquareSums() = default;

    explicit SquareSums(const Square &square)
    {
        unpack_bf16({square.pairs[0], square.pairs[1], square.pairs[2], square.pairs[3]}, values);
    }

    // Adds a b^T.
    template <element A = BF16, element B = A>
    void add(const Square &a, const Square &b)
    {
        if constexpr (A == BF16) {
            mma_bf16(values, a.pairs, b.pairs[0], b.pairs[2]);
            mma_bf16(values + 4, a.pairs, b.pairs[1], b.pairs[3]);
        } else if constexpr (A == E2M1) {
            mma_nvfp4<0, 0>(values, a.pairs, b.pairs[0], b.pairs[2], a.scales, b.scales);
            mma_nvfp4<0, 1>(values + 4, a.pairs, b.pairs[1], b.pairs[3], a.scales, b.scales);
        } else {
            mma_fp8<A, B>(values, a.pairs, b.pairs[0], b.pairs[2]);
            mma_fp8<A, B>(values + 4, a.pairs, b.pairs[1], b.pairs[3]);
        }
    }

    void add(const SquareSums &other)
    {
#pragma unroll
        for (int i = 0; i < 8; ++i)
            values[i] += other.values[i];
    }

    Square rounded() const
    {
        const uint4 pairs = pack_bf16(values);
        return {pairs.x, pairs.y, pairs.z, pairs.w};
    }

    // Calls visit(value, row, col) for each of the lane's values.
    template <class Visitor>
    void for_each(Visitor visit)
    {
#pragma unroll
        for (int i = 0; i < 8; ++i)
            visit(values[i], quarter_row(i / 2), quarter_col(i / 2) + i % 2);
    }

    SquareSums times(float factor) const
    {
        SquareSums scaled = *this;
        scaled.for_each([&](float &value, int, int) { value *= factor; });
        return scaled;
    }

    SquareSums times_rows(const float *factors) const
    {
        SquareSums scaled = *this;
        scaled.for_each([&](float &value, int row, int) { value *= factors[row]; });
        return scaled;
    }

    // The factors must be aligned as pairs.
    SquareSums times_cols(const float *factors) const
    {
        SquareSums scaled;
#pragma unroll
        for (int i = 0; i < 4; ++i) {
            const float2 pair = *reinterpret_cast<const float2 *>(factors + quarter_col(i));
            scaled.values[2 * i] = values[2 * i] * pair.x;
            scaled.values[2 * i + 1] = values[2 * i + 1] * pair.y;
        }
        return scaled;
    }
};

// A bf16 matrix in shared memory, or its transpose, whose places count squares.
template <int ROWS, int COLS, bool TRANSPOSED = false>
struct SquareTile {
    SharedTile<BF16, ROWS, COLS> tile;

    SquareTile<ROWS, COLS, !TRANSPOSED> transposed() const { return {tile}; }

    // Both give the same square, in the registers that suit the a or the b of a product.
    Square left(int row, int col) const { return load<true>(place<true>(row, col)); }
    Square right(int row, int col) const { return load<false>(place<false>(row, col)); }

    // The same in two parts. The lane's group of eight gives the rows of one quarter. The lane's
    // own part of the address is kept apart, so that all squares share four registers.
    template <bool LEFT>
    SharedAddress place(int row, int col) const
    {
        constexpr uint32_t PANEL = SharedTile<BF16, ROWS, COLS>::PANEL_BYTES;
        const uint32_t row_half = LEFT ? lane_index() / 8 % 2 : lane_index() / 16;
        const uint32_t col_half = LEFT ? lane_index() / 16 : lane_index() / 8 % 2;
        const uint32_t down = TRANSPOSED ? col : row, byte = 32 * (TRANSPOSED ? row : col);
        const uint32_t of_lane =
            swizzled_offset<PANEL>(8 * (TRANSPOSED ? col_half : row_half) + threadIdx.x % 8,
                                   TRANSPOSED ? row_half : col_half);
        return tile.address + (of_lane ^ byte % PANEL) +
               (SIDE * down + byte / PANEL * ROWS) * PANEL;
    }

    template <bool LEFT>
    static Square load(SharedAddress place)
    {
        const uint4 pairs = load_matrices<TRANSPOSED>(place);
        return {pairs.x, LEFT ? pairs.y : pairs.z, LEFT ? pairs.z : pairs.y, pairs.w};
    }

    void put(int row, int col, const Square &square) const
    {
        static_assert(!TRANSPOSED);
#pragma unroll
        for (int i = 0; i < 4; ++i)
            store_shared(tile.at(SIDE * row + quarter_row(i), 2 * col + i / 2) + 2 * fragment_col(),
                         square.pairs[i]);
    }

    // For a block's THREADS. Starts to copy from (row, col) of a matrix with aligned rows, of which
    // so many are `inside`; the rest become zeros.
    template <int THREADS>
    void start_copy_from(const view &matrix, int64_t row, int col, int inside = ROWS) const
    {
        constexpr uint32_t ACROSS = COLS / 8, DOWN = THREADS / ACROSS;
        static_assert(!TRANSPOSED && THREADS % ACROSS == 0 && ROWS % DOWN == 0);
        const int first = threadIdx.x / ACROSS, chunk = threadIdx.x % ACROSS;
        const uint8_t *start = row_of<uint8_t>(matrix, row + first) + 2 * col + 16 * chunk;
#pragma unroll
        for (int down = 0; down < ROWS; down += DOWN)
            start_copy(tile.at(first + down, chunk), start + down * matrix.layout.pitch,
                       first + down < inside);
    }
};

// The memory of such a matrix.
template <int ROWS, int COLS>
struct alignas(128) SquareStorage {
    uint4 eights[ROWS * COLS / 8];

    SquareTile<ROWS, COLS> operator()() const { return {{shared_address(eights)}}; }
};
