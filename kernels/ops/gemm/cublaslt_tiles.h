/* Block scales as cuBLASLt reads them on Blackwell. Compiled by C and by NVRTC.
 *
 * A tile has a byte for each of 128 rows and 4 blocks, as 32 lines of 16 bytes: line i has a word
 * for each of the rows i, i + 32, i + 64 and i + 96. Tiles follow each other along k first, and are
 * filled up with zeros. A block is 16 elements long in NVFP4 and 32 in FP8. */
#pragma once

#include "core/tensor.h"

enum { SCALE_TILE_ROWS = 128, SCALE_TILE_BLOCKS = 4, SCALE_TILE_LINES = 32 };

/* A thread for each line of so many tiles. */
enum { RETILE_TILES = 8, RETILE_THREADS = RETILE_TILES * SCALE_TILE_LINES };

struct scale_line {
    uint32_t words[SCALE_TILE_ROWS / SCALE_TILE_LINES];
};

PORTABLE int64_t blocks_in_row(const struct view *packed)
{
    return packed->layout.pitch / (packed->tensor.format.element == E2M1 ? 8 : 32);
}

PORTABLE int64_t scale_tiles_across(const struct view *packed)
{
    return ceil_div(blocks_in_row(packed), SCALE_TILE_BLOCKS);
}

PORTABLE int64_t scale_tile_count(const struct view *packed)
{
    return ceil_div(packed->tensor.rows, SCALE_TILE_ROWS) * scale_tiles_across(packed);
}

/* The scales of a row in the tile that is so many `across`. One that 128 elements share is a power
 * of two, so its exponent is the E8M0 scale of each 32 of them. */
PORTABLE uint32_t scale_word(const struct view *packed, int64_t row, int64_t across)
{
    if (row >= packed->tensor.rows)
        return 0;
    const enum blocking blocking = packed->tensor.format.blocking;
    const bool is_f32 = blocking == PER_1X128 || blocking == PER_128X128;
    const uint8_t *scales =
        packed->data + packed->layout.scales +
        (blocking == PER_128X128 ? row / 128 : row) * packed->layout.scale_row_stride +
        across * (is_f32 ? packed->layout.scale_col_stride : (int64_t)SCALE_TILE_BLOCKS);

    uint32_t word = 0;
    for (int i = 0; i < SCALE_TILE_BLOCKS; ++i)
        if (across * SCALE_TILE_BLOCKS + i < blocks_in_row(packed))
            word |= (is_f32 ? *(const uint32_t *)scales >> 23 & 0xFF : scales[i]) << 8 * i;
    return word;
}

/* Where a thread's line goes, counted in lines, or -1. Neighbouring threads take neighbouring
 * tiles, so that they read along a row. */
PORTABLE int64_t make_scale_line(const struct view *packed, int64_t block, int thread,
                                 struct scale_line *line)
{
    const int64_t tile = block * RETILE_TILES + thread % RETILE_TILES;
    if (tile >= scale_tile_count(packed))
        return -1;
    const int64_t down = tile / scale_tiles_across(packed), index = thread / RETILE_TILES;
    for (int64_t i = 0; i < SCALE_TILE_ROWS / SCALE_TILE_LINES; ++i)
        line->words[i] = scale_word(packed, down * SCALE_TILE_ROWS + i * SCALE_TILE_LINES + index,
                                    tile - down * scale_tiles_across(packed));
    return tile * SCALE_TILE_LINES + index;
}
