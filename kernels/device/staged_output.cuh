// A warp's way out for results: into a swizzled panel of shared memory, 16 rows of 128 bytes, and
// on by TMA. Each warp has panels of its own and takes turns with them, so no warp waits for
// another.
#pragma once

#include "device/formats.cuh"
#include "device/fragment.cuh"
#include "device/tma.cuh"

template <int PANELS>
class StagedOutput
{
  public:
    static constexpr int PANEL_COLS = 64, PANEL_BYTES = 16 * 128;

    StagedOutput(const TensorMap &map, SharedAddress all_panels, int warp)
        : map(map), panels(all_panels + warp * PANELS * PANEL_BYTES)
    {
    }

    // 16x64 of bf16, in the order that stmatrix takes: a uint4 for each two fragments.
    void write(const uint4 *squares, int row, int col)
    {
        take_next_panel();
#pragma unroll
        for (int i = 0; i < PANEL_COLS / 16; ++i)
            store_matrices(staging() +
                               swizzled_offset(lane_index() % 16, 2 * i + lane_index() / 16),
                           squares[i]);
        if (publish())
            map.store(staging(), row, col);
    }

    // Into a matrix of f32. A row's fragments must come in order, in whole fours.
    void add(const Fragment &fragment)
    {
        const int index = fragment.index % 4, col = 8 * index + fragment_col();
        if (index == 0)
            take_next_panel();
#pragma unroll
        for (int i = 0; i < 2; ++i)
            store_shared_pair(staging() + swizzled_offset(fragment_row() + 8 * i, col / 4) +
                                  col % 4 * 4,
                              {fragment.value[i][0], fragment.value[i][1]});
        if (index == 3 && publish())
            map.add(staging(), fragment.row - fragment_row(), fragment.col - col);
    }

    // Shared memory must outlive the stores that read it.
    void finish() const
    {
        wait_for_stores<0>();
    }

  private:
    SharedAddress staging() const
    {
        return panels + turn * PANEL_BYTES;
    }

    void take_next_panel()
    {
        turn = (turn + 1) % PANELS;
        wait_for_stores<PANELS - 1>();
        __syncwarp();
    }

    // True in the lane that is to send the panel.
    static bool publish()
    {
        publish_shared_writes();
        __syncwarp();
        return elect_one();
    }

    const TensorMap &map;
    const SharedAddress panels;
    uint32_t turn = 0;
};
