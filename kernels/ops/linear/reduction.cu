// dt = alpha dy B and dB = dy^T t, from one read of dy: 64 FLOP for each 2 bytes, so memory's
// speed.
//
// Each adapter's columns are cut into strips, and the tiles of 16 tokens are dealt out to bands. A
// block has one band of one strip, and each of its warps 128 columns. The warp keeps their rows of
// B and of dB in registers. Its share of a tile's dt is added to the other warps' in shared memory.
// A second kernel sums dt over the strips and dB over the bands, always in the same order.
#include "device/formats.cuh"
#include "device/mma.cuh"
#include "ops/linear/reduction_work.h"

constexpr int STAGES = ST_STAGES, THREADS = REDUCTION_THREADS, WARPS = THREADS / 32;
constexpr int ROWS = REDUCTION_ROWS, COLS = REDUCTION_COLS, RANK = REDUCTION_RANK;
constexpr int WARP_COLS = COLS / WARPS, SQUARES = WARP_COLS / 16, HALVES = RANK / 8;
static_assert(STAGES >= 2 && ROWS == 16 && RANK == 16, "a tile is one step of mma each way");

struct Adapter {
    int index, first_col, width, first_row, first_strip;

    int strips() const { return (width + COLS - 1) / COLS; }
};

// The last adapter of which `has_begun` is true.
template <class HasBegun>
Adapter find_adapter(const reduction_work &work, HasBegun has_begun)
{
    Adapter next = {0, work.first_cols[0], work.widths[0], 0, 0}, found = next;
#pragma unroll
    for (int i = 1; i < REDUCTION_ADAPTERS; ++i) {
        next = {i, work.first_cols[i], work.widths[i], next.first_row + next.width,
                next.first_strip + next.strips()};
        if (i < work.adapters && has_begun(next))
            found = next;
    }
    return found;
}

// A block's place in the work.
struct Share {
    int strip, band, bands, tiles;
    int first_col, first_row, cols;  // in dy; in B; and how many of the strip's there are
    int first_rank;                  // in t

    Share(const reduction_work &work, int tokens)
        : strip(blockIdx.x % work.strips), band(blockIdx.x / work.strips), bands(work.bands),
          tiles((tokens + ROWS - 1) / ROWS)
    {
        const Adapter adapter =
            find_adapter(work, [&](const Adapter &one) { return one.first_strip <= strip; });
        const int before = (strip - adapter.first_strip) * COLS;
        first_col = adapter.first_col + before;
        first_row = adapter.first_row + before;
        cols = min(adapter.width - before, COLS);
        first_rank = adapter.index * work.padded_rank;
    }

    int steps() const { return (tiles - band + bands - 1) / bands; }

    // From the end, which is the part of dy that its producer left in L2.
    int first_token(int step) const { return (tiles - 1 - band - step * bands) * ROWS; }
};

struct Stage {
    uint16_t dy[ROWS][COLS + 8], t[ROWS][RANK + 8];

    // For every thread of the block. What lies outside the matrices or the strip becomes zeros.
    void request(const view &all_dy, const view &all_t, const Share &share, int padded_rank,
                 int step)
    {
        constexpr int ACROSS = COLS / 8, DOWN = THREADS / ACROSS;
        const int first = share.first_token(step), rows = all_dy.tensor.rows - first;
        const int col = threadIdx.x % ACROSS * 8;
#pragma unroll
        for (int i = 0; i < ROWS / DOWN; ++i) {
            const int row = i * DOWN + threadIdx.x / ACROSS;
            start_copy(shared_address(&dy[row][col]),
                       row_of<uint16_t>(all_dy, first + row) + share.first_col + col,
                       row < rows && col < share.cols);
        }
        if (threadIdx.x < ROWS * HALVES) {
            const int row = threadIdx.x / HALVES, rank = threadIdx.x % HALVES * 8;
            start_copy(shared_address(&t[row][rank]),
                       row_of<uint16_t>(all_t, first + row) + share.first_rank + rank,
                       row < rows && rank < padded_rank);
        }
    }
};

// The warps' shares of a tile's dt, as their accumulators lie.
using TileShares = float4[WARPS][HALVES][32];

struct Shared {
    Stage stages[STAGES];
    TileShares shares[2];  // of this step and of the last
};
static_assert(sizeof(Shared) == STAGES * REDUCTION_STAGE_BYTES + REDUCTION_SHARES_BYTES);

// A warp's columns of the strip. Lane 4g + q holds rows g and g + 8 of an accumulator, in columns
// 2q and 2q + 1; and of mma's second operand, row g in those columns and in the two that are 8 on.
class Warp
{
  public:
    Warp(const view &all_b, const Share &share)
        : lane(threadIdx.x % 32), index(threadIdx.x / 32), first_col(index * WARP_COLS)
    {
        const auto b_at = [&](int col, int rank) -> uint32_t {
            const bool there = col < share.cols && rank < all_b.tensor.cols;
            return there ? __ldg(row_of<uint16_t>(all_b, share.first_row + col) + rank) : 0;
        };
#pragma unroll
        for (int eighth = 0; eighth < 2 * SQUARES; ++eighth) {
#pragma unroll
            for (int half = 0; half < HALVES; ++half) {
                const int col = first_col + 8 * eighth + lane % 4 * 2, rank = 8 * half + lane / 4;
                b[eighth][half] = b_at(col, rank) | b_at(col + 1, rank) << 16;
            }
        }
    }

    // The four matrices of a load are a square's top left, bottom left, top right and bottom right.
    void multiply(const Stage &stage, TileShares &shares)
    {
        const int row = lane % 16, col = lane / 16 * 8;
        const uint4 t = load_matrices<true>(shared_address(&stage.t[row][col]));
        float dt[HALVES][4] = {};
#pragma unroll
        for (int square = 0; square < SQUARES; ++square) {
            const SharedAddress at = shared_address(&stage.dy[row][first_col + 16 * square + col]);
            const uint4 straight = load_matrices<false>(at), turned = load_matrices<true>(at);
            const uint32_t dy[] = {straight.x, straight.y, straight.z, straight.w};
            const uint32_t dy_t[] = {turned.x, turned.z, turned.y, turned.w};
#pragma unroll
            for (int half = 0; half < HALVES; ++half) {
                mma_bf16(dt[half], dy, b[2 * square][half], b[2 * square + 1][half]);
                mma_bf16(db[square][half], dy_t, half ? t.z : t.x, half ? t.w : t.y);
            }
        }
#pragma unroll
        for (int half = 0; half < HALVES; ++half)
            shares[index][half][lane] = {dt[half][0], dt[half][1], dt[half][2], dt[half][3]};
    }

    // The strip's rows of `db_shares` start at `first_row`.
    void write_db(const view &db_shares, int64_t first_row, int cols) const
    {
#pragma unroll
        for (int eighth = 0; eighth < 2 * SQUARES; ++eighth) {
            const int col = first_col + 8 * eighth + lane / 4;
#pragma unroll
            for (int half = 0; half < HALVES; ++half) {
                const float *pair = &db[eighth / 2][half][eighth % 2 * 2];
                if (col < cols)
                    row_of<float2>(db_shares, first_row + col)[4 * half + lane % 4] = {pair[0],
                                                                                       pair[1]};
            }
        }
    }

  private:
    const int lane, index, first_col;
    uint32_t b[2 * SQUARES][HALVES];
    float db[SQUARES][HALVES][4] = {};
};

// For every thread of the block, which sums one of the tile's values.
inline void write_dt(const TileShares &shares, const view &dt_shares, const Share &share,
                     int tokens, int step)
{
    static_assert(ROWS * RANK == THREADS);
    const int half = threadIdx.x / 128, lane = threadIdx.x / 4 % 32, value = threadIdx.x % 4;
    const int token = share.first_token(step) + lane / 4 + value / 2 * 8;
    float sum = 0;
#pragma unroll
    for (int warp = 0; warp < WARPS; ++warp)
        sum += reinterpret_cast<const float *>(shares[warp])[threadIdx.x];
    if (token < tokens)
        row_of<float>(dt_shares, int64_t{share.strip} * tokens +
                                     token)[8 * half + lane % 4 * 2 + value % 2] = sum;
}

extern "C" __global__ void __launch_bounds__(THREADS, 1)
    reduction_tiles(const reduction_work work, view dy, view t, view b, view dt_shares,
                    view db_shares)
{
    extern __shared__ __align__(16) uint8_t memory[];
    Shared &shared = *reinterpret_cast<Shared *>(memory);
    const int tokens = dy.tensor.rows;
    const Share share(work, tokens);
    const int steps = share.steps();
    const auto request = [&](int step) {
        if (step < steps)
            shared.stages[step % STAGES].request(dy, t, share, work.padded_rank, step);
        commit_copies();
    };

#pragma unroll 1
    for (int step = 0; step < STAGES - 1; ++step)
        request(step);
    Warp warp(b, share);
#pragma unroll 1
    for (int step = 0; step < steps; ++step) {
        wait_for_copies<STAGES - 2>();
        __syncthreads();  // this step's stage is full, and every warp has finished the last
        request(step + STAGES - 1);
        if (step > 0)
            write_dt(shared.shares[(step - 1) % 2], dt_shares, share, tokens, step - 1);
        warp.multiply(shared.stages[step % STAGES], shared.shares[step % 2]);
    }
    __syncthreads();
    write_dt(shared.shares[(steps - 1) % 2], dt_shares, share, tokens, steps - 1);
    warp.write_db(db_shares, share.band * b.tensor.rows + share.first_row, share.cols);
}

// Of four ranks, from so many rows that lie `stride` apart.
inline float4 sum_quads(const view &shares, int64_t row, int64_t stride, int count, int quad)
{
    float4 sum = {};
#pragma unroll 8
    for (int i = 0; i < count; ++i) {
        const float4 share = __ldg(row_of<float4>(shares, row + i * stride) + quad);
        sum = {sum.x + share.x, sum.y + share.y, sum.z + share.z, sum.w + share.w};
    }
    return sum;
}

inline void sum_db(const reduction_work &work, const view &shares, const view &db, int64_t row,
                   int quad)
{
    const float4 sum = sum_quads(shares, row, db.tensor.rows, work.bands, quad);
    const float values[] = {sum.x, sum.y, sum.z, sum.w};
#pragma unroll
    for (int i = 0; i < 4; ++i) {
        const int rank = 4 * quad + i;
        if (rank < db.tensor.cols && db.tensor.format.element == F32)
            row_of<float>(db, row)[rank] += values[i];
        else if (rank < db.tensor.cols)
            row_of<uint16_t>(db, row)[rank] = pack_bf16(values[i], 0);
    }
}

inline void sum_dt(const reduction_work &work, const view &shares, const view &dt, int64_t item,
                   int quad)
{
    const int64_t tokens = dt.tensor.rows, index = item / tokens, token = item % tokens;
    if (index >= work.adapters || 4 * quad >= work.padded_rank)
        return;
    const Adapter adapter =
        find_adapter(work, [&](const Adapter &one) { return one.index <= index; });
    const float4 sum =
        sum_quads(shares, adapter.first_strip * tokens + token, tokens, adapter.strips(), quad);
    row_of<uint2>(dt, token)[adapter.index * work.padded_rank / 4 + quad] = {
        pack_bf16(work.alpha * sum.x, work.alpha * sum.y),
        pack_bf16(work.alpha * sum.z, work.alpha * sum.w)};
}

// A thread for four ranks: of each row of dB, and then of each adapter's tokens.
extern "C" __global__ void __launch_bounds__(THREADS)
    reduction_sums(const reduction_work work, view dt_shares, view db_shares, view dt, view db)
{
    const int64_t item = (int64_t{blockIdx.x} * THREADS + threadIdx.x) / (RANK / 4);
    const int quad = threadIdx.x % (RANK / 4);
    if (item < db.tensor.rows)
        sum_db(work, db_shares, db, item, quad);
    else
        sum_dt(work, dt_shares, dt, item - db.tensor.rows, quad);
}
