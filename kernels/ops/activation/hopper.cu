// An activation, or its derivative, in the shadow of the GEMM that feeds it.
//
// The consumers only round each tile to bf16 and hand it over in shared memory. The three warps
// that the producer leaves idle are finishers: they do all the rest while the next tile is
// multiplied.
#include "ops/activation/finisher.cuh"
#include "ops/gemm/hopper_loop.cuh"

constexpr int CONSUMER_REGISTERS = PROMOTE ? 216 : 184;
constexpr int FINISHER_REGISTERS = 504 - CONSUMERS * CONSUMER_REGISTERS;

static_assert(TILE_M == HANDED_ROWS && TILE_N == HANDED_COLS && PAIRED == (GATED && !DERIVATIVE));

inline void consume(Gemm &gemm, Handover &handover, HandedTile tile)
{
    const SharedAddress corner = tile.at(gemm.warp_row + lane_index() % 16, lane_index() / 16 * 8);
    for_each_tile(gemm.sizes, [&](int tile_row, TileColumns columns) {
        const int row = tile_row + gemm.warp_row;
        Sums sums;
        gemm.multiply(sums, row, columns);
        const auto apply = gemm.epilogue().prepare<TILE_N>(row, columns);
        handover.wait_until_empty();
#pragma unroll
        for (int index = 0; index < TILE_N / 8; index += 2) {
            Fragment left = fragment_of(sums[0], index, row, columns.first);
            Fragment right = fragment_of(sums[0], index + 1, row, columns.first);
            apply(left);
            apply(right);
            store_matrices(corner + 16 * index,
                           {left.pair(0), left.pair(1), right.pair(0), right.pair(1)});
        }
        handover.hand_over();
    });
}

inline void finish(const gemm_sizes &sizes, Handover &handover, Finisher finisher)
{
    for_each_tile<1>(sizes, [&](int row, TileColumns columns) {
        finisher.finish_tile(row, columns.first, [&] { handover.wait_until_full(); });
        handover.hand_back();
    });
    finisher.finish();
}

extern "C" __global__ void __launch_bounds__(THREADS, 1)
    activation_hopper(GEMM_PARAMETERS, view z, OUTLET_PARAMETERS)
{
    const Outlet outlet{OUTLET_ARGUMENTS};
    if (outlet.is_idle())
        return;
    Gemm gemm(GEMM_ARGUMENTS);
    const HandedTile tile = {Gemm::output_area()};
    Handover handover(tile.address + HANDED_BYTES - 2 * Barrier::BYTES);
    if (threadIdx.x == 0)
        handover.start(4 * CONSUMERS, FINISHERS);
    publish_barriers<CLUSTER>();

    const int warp = warp_index();
    if (warp >= 4) {
        grow_registers<CONSUMER_REGISTERS>();
        consume(gemm, handover, tile);
    } else {
        shrink_registers<FINISHER_REGISTERS>();
        if (warp > 0)
            finish(sizes, handover, Finisher(outlet, z, tile, warp - 1));
        else if (elect_one())
            gemm.produce();
    }
}
