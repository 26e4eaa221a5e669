// A matrix in shared memory as TMA writes it and wgmma reads it: swizzled panels, side by side,
// each as wide as the rows allow.
#pragma once

#include "device/tma.cuh"
#include "device/wgmma.cuh"

template <element ELEMENT, int ROWS, int COLS>
struct SharedTile {
    static constexpr int ELEMENT_BYTES = ELEMENT == BF16 ? 2 : 1, ROW_BYTES = COLS * ELEMENT_BYTES;
    static constexpr int PANEL_BYTES = widest_swizzle(ROW_BYTES), BYTES = ROWS * ROW_BYTES;
    static constexpr int COL_SLICES = ROW_BYTES / WGMMA_K_BYTES;
    static_assert(BYTES % 1024 == 0, "so that the next tile is aligned too");
    SharedAddress address;

    // The map's box must be one panel.
    void load(const TensorMap &map, int layer, int row, int col, Barrier full) const
    {
#pragma unroll
        for (int byte = 0; byte < ROW_BYTES; byte += PANEL_BYTES)
            map.load(address + byte * ROWS, layer, row, col + byte / ELEMENT_BYTES, full);
    }

    void load(const TensorMap &map, int row, int col, Barrier full, CachePolicy policy) const
    {
#pragma unroll
        for (int byte = 0; byte < ROW_BYTES; byte += PANEL_BYTES)
            map.load(address + byte * ROWS, row, col + byte / ELEMENT_BYTES, full, policy);
    }

    static void load_into_l2(const TensorMap &map, int layer, int row)
    {
#pragma unroll
        for (int byte = 0; byte < ROW_BYTES; byte += PANEL_BYTES)
            map.load_into_l2(layer, row, byte / ELEMENT_BYTES);
    }

    // As an operand whose k runs along the columns, or down the rows.
    auto by_cols() const
    {
        return SharedOperand<ELEMENT, true, ROWS, PANEL_BYTES>{address};
    }
    auto by_rows() const
    {
        return SharedOperand<ELEMENT, false, ROWS, PANEL_BYTES>{address};
    }

    // A row's 16 bytes number `chunk`.
    SharedAddress at(int row, int chunk) const
    {
        constexpr int CHUNKS = PANEL_BYTES / 16;
        return address + chunk / CHUNKS * ROWS * PANEL_BYTES +
               swizzled_offset<PANEL_BYTES>(row, chunk % CHUNKS);
    }
};
