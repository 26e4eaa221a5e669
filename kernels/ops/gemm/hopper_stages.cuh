// The Hopper GEMM's ring of stages, and the producer that fills it.
//
// One thread keeps the ring full by TMA, each stage with 128 bytes of k for a tile's rows of a and
// of b. In a cluster of two, the blocks take neighbouring tiles, and each fetches half of the
// operand that they have in common for both.
#pragma once

#include "device/ring.cuh"
#include "device/tma.cuh"
#include "device/wgmma.cuh"
#include "ops/gemm/epilogue.cuh"
#include "ops/gemm/hopper.h"
#include "ops/gemm/tile_order.h"

constexpr int TILE_M = ST_TILE_M, TILE_N = ST_TILE_N, STAGES = ST_STAGES;
constexpr int CLUSTER_M = ST_CLUSTER_M, CLUSTER_N = ST_CLUSTER_N, CLUSTER = CLUSTER_M * CLUSTER_N;
constexpr int SPLIT = ST_SPLIT;                 // blocks that divide a tile's k
constexpr int SLABS = TILE_M / CONSUMERS / 64;  // of 64 rows, for each consumer
constexpr element A_ELEMENT = element(ST_A_ELEMENT), B_ELEMENT = element(ST_B_ELEMENT);
constexpr bool A_K_MAJOR = ST_A_K_MAJOR, B_K_MAJOR = ST_B_K_MAJOR;
constexpr blocking B_BLOCKING = blocking(ST_B_BLOCKING);
constexpr bool ADAPTER = ST_ADAPTER, ADAPTER_B_K_MAJOR = ST_ADAPTER_B_K_MAJOR;
constexpr bool PAIRED = ST_PAIRED;  // a tile has the same columns of each half of c
constexpr bool B_IN_PANELS = !B_K_MAJOR || (ADAPTER && !ADAPTER_B_K_MAJOR);

constexpr geometry GEOMETRY = {
    TILE_M, TILE_N, STAGES, B_BLOCKING, B_IN_PANELS, PAIRED, ST_OUTPUT_BYTES,
};
constexpr bool BLOCK_SCALES = has_block_scales(GEOMETRY);
constexpr int SQUARE_ROW_SLOTS = PAIRED ? 32 : SQUARE_BOX_COLS;
constexpr int STEP_K = A_ELEMENT == BF16 ? STEP_BYTES / 2 : STEP_BYTES;

static_assert(CLUSTER_M == 1 || CLUSTER_N == 1, "a multicast goes to the whole cluster");
static_assert(CLUSTER == 1 || SPLIT == 1, "a cluster shares either an operand or a tile");
static_assert(!PAIRED || (B_K_MAJOR && TILE_N == 2 * PAIRED_COLS));

using GemmRing = Ring<STAGES, CLUSTER>;

struct GemmMaps {
    const TensorMap &a, &b, &a_scales, &b_scales, &adapter_a, &adapter_b;
};

// This block's share of a tile's k.
struct Steps {
    int first, count;

    explicit Steps(const gemm_sizes &sizes)
    {
        const int rank = SPLIT == 1 ? 0 : rank_in_cluster();
        first = share_start(sizes.steps, rank, SPLIT);
        count = share_start(sizes.steps, rank + 1, SPLIT) - first;
    }
};

struct Stage {
    SharedOperand<A_ELEMENT, A_K_MAJOR> a;
    SharedOperand<B_ELEMENT, B_K_MAJOR> b;
    SharedAddress a_scales, b_scales;

    Stage(SharedAddress shared, int index)
        : a{shared + index * operand_bytes(GEOMETRY)}, b{a.address + TILE_M * STEP_BYTES},
          a_scales(shared + scales_offset(GEOMETRY) +
                   index * (TILE_M + b_scale_slots(GEOMETRY)) * 4),
          b_scales(a_scales + TILE_M * 4)
    {
    }
};

// Calls visit(row, columns) for each of this block's tiles. The blocks of a cluster must keep in
// step, so one whose tile lies outside c multiplies zeros.
//
// The divisions that place a tile take as long as most of a step, and the tensor cores would wait
// for them. So where a whole warp calls this, its 32 LANES place that many tiles at once.
template <int LANES = 32, class Visitor>
void for_each_tile(const gemm_sizes &sizes, Visitor visit)
{
    const tile_order order = {static_cast<uint32_t>(ceil_div(sizes.m, TILE_M * CLUSTER_M)),
                              static_cast<uint32_t>(ceil_div(sizes.n, TILE_N * CLUSTER_N)),
                              static_cast<uint32_t>(sizes.band), sizes.bands_of_columns != 0};
    const int rank = CLUSTER == 1 ? 0 : rank_in_cluster();
    const uint32_t count = order.rows * order.cols, stride = gridDim.x / CLUSTER;
    int rows, cols;
    for (uint32_t index = blockIdx.x / (CLUSTER * SPLIT), turn = 0; index < count;
         index += stride, ++turn) {
        if (turn % LANES == 0) {
            const tile_position ahead =
                tile_at(order, min(index + lane_index() % LANES * stride, count - 1));
            rows = (ahead.row * CLUSTER_M + rank % CLUSTER_M) * TILE_M;
            cols = (ahead.col * CLUSTER_N + rank % CLUSTER_N) * TILE_N;
        }
        const int row = LANES == 1 ? rows : __shfl_sync(ALL_LANES, rows, turn);
        const int col = LANES == 1 ? cols : __shfl_sync(ALL_LANES, cols, turn);
        visit(row, PAIRED ? TileColumns{col / 2, sizes.n / 2 - PAIRED_COLS} : TileColumns{col, 0});
        if (SPLIT > 1)
            break;  // such a cluster has one tile
    }
}

// This block's share of an operand's tile, delivered to all SHARERS. A k-major one comes in BOXES.
template <int TILE, bool K_MAJOR, int SHARERS, int BOXES = SHARERS>
void load_operand(const TensorMap &map, SharedAddress tile, TileColumns outer, int k, Barrier full)
{
    constexpr int BOX = K_MAJOR ? TILE / BOXES : PANEL_WIDTH;
    const int rank = SHARERS == 1 ? 0 : rank_in_cluster();
#pragma unroll
    for (int share = 0; share < TILE; share += SHARERS * BOX) {
        const int offset = share + rank * BOX;
        if (K_MAJOR)
            map.load<SHARERS>(tile + offset * STEP_BYTES, outer[offset], k, full);
        else if (offset < TILE)
            map.load<SHARERS>(tile + offset * STEP_BYTES, k, outer[offset], full);
    }
}

inline void load_scales(const GemmMaps &maps, const Stage &stage, int row, TileColumns columns,
                        int step, Barrier full)
{
    maps.a_scales.load(stage.a_scales, step, row, full);
    if (B_BLOCKING == PER_1X128)
        maps.b_scales.load(stage.b_scales, step, columns.first, full);
#pragma unroll
    for (int box = 0; B_BLOCKING == PER_128X128 && box < (PAIRED ? 2 : 1); ++box)
        maps.b_scales.load(stage.b_scales + 4 * box * SQUARE_ROW_SLOTS, columns[128 * box] / 128,
                           step - step % SQUARE_BOX_COLS, full);
}

inline void produce_tile(GemmRing &ring, SharedAddress shared, const GemmMaps &maps,
                         const gemm_sizes &sizes, int row, TileColumns columns)
{
    constexpr int B_SCALES = B_BLOCKING == PER_1X128 ? TILE_N : 2 * SQUARE_BOX_COLS;
    constexpr int OPERAND_BYTES = (TILE_M + loaded_cols(TILE_N, !B_K_MAJOR)) * STEP_BYTES;
    constexpr int ADAPTER_BYTES = (TILE_M + loaded_cols(TILE_N, !ADAPTER_B_K_MAJOR)) * STEP_BYTES;
    constexpr int B_BOXES = PAIRED ? 2 : CLUSTER_M;
    const Steps steps(sizes);
    for (int step = steps.first; step < steps.first + steps.count; ++step) {
        const int index = ring.acquire(OPERAND_BYTES + (BLOCK_SCALES ? TILE_M + B_SCALES : 0) * 4);
        const Stage stage(shared, index);
        const Barrier full = ring.full(index);
        load_operand<TILE_M, A_K_MAJOR, CLUSTER_N>(maps.a, stage.a.address, {row, 0}, step * STEP_K,
                                                   full);
        load_operand<TILE_N, B_K_MAJOR, CLUSTER_M, B_BOXES>(maps.b, stage.b.address, columns,
                                                            step * STEP_K, full);
        if (BLOCK_SCALES)
            load_scales(maps, stage, row, columns, step, full);
    }
    for (int step = 0; ADAPTER && step < sizes.adapter_steps; ++step) {
        const int index = ring.acquire(ADAPTER_BYTES);
        const Stage stage(shared, index);
        load_operand<TILE_M, true, CLUSTER_N>(maps.adapter_a, stage.a.address, {row, 0},
                                              step * PANEL_WIDTH, ring.full(index));
        load_operand<TILE_N, ADAPTER_B_K_MAJOR, CLUSTER_M, B_BOXES>(
            maps.adapter_b, stage.b.address, columns, step * PANEL_WIDTH, ring.full(index));
    }
}
