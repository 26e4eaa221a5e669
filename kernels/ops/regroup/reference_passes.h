/* The pass of regroup's reference. Compiled by C and by NVRTC. */
#pragma once

#include "ops/regroup/map.h"
#include "reference/passes.h"

struct overlay_pass {
    struct regroup_map map;
    struct view source;
    struct source start; /* what the blocks are added to; zeros if it has no data */
    struct region region;
    struct slab values;
};

PORTABLE struct regroup_offset corner_of(const struct regroup_side *side, int64_t block,
                                         int64_t half)
{
    const struct regroup_offset corner = {block * side->step.row + half * side->half_step.row,
                                          block * side->step.col + half * side->half_step.col};
    return corner;
}

/* A block's rows, from its corner on each side. */
PORTABLE struct regroup_run run_of(const struct regroup_map *map, int64_t block)
{
    if (map->runs[0].rows > 0)
        return map->runs[block];
    const int64_t first = run_start(map->to.rows, map->blocks, block);
    const int64_t end = run_start(map->to.rows, map->blocks, block + 1);
    const struct regroup_run share = {first, first, end - first}, whole = {0, 0, map->block_rows};
    return map->block_rows == 0 ? share : whole;
}

/* Adds whatever this half of a block has in common with the strip at (row, col) of the result. */
PORTABLE void overlay_block(const struct overlay_pass *pass, int64_t block, int64_t half,
                            int64_t row, int64_t col, struct strip *strip)
{
    const struct regroup_map *map = &pass->map;
    const struct regroup_offset from = corner_of(&map->from, block, half);
    const struct regroup_offset to = corner_of(&map->to, block, half);
    const struct regroup_run run = run_of(map, block);
    const int64_t down = row - to.row - run.to_row;
    if (down < 0 || down >= run.rows)
        return;
    for (int i = 0; i < STRIP; ++i) {
        const int64_t across = col + i - to.col;
        if (across >= 0 && across < map->block_cols)
            strip->values[i] +=
                read_element(&pass->source, (int)(map->origin.row + from.row + run.from_row + down),
                             (int)(map->origin.col + from.col + across));
    }
}

PORTABLE void overlay_cell(const struct overlay_pass *pass, int y, int x)
{
    const int row = pass->region.row + y, col = pass->region.col + x * STRIP;
    struct strip strip = {{0}};
    if (pass->start.matrix.view.data)
        strip = read_strip(&pass->start, row, col);
    for (int64_t block = 0; block < pass->map.blocks; ++block)
        for (int64_t half = 0; half < pass->map.halves; ++half)
            overlay_block(pass, block, half, row, col, &strip);
    *strip_at(pass->values, y, x) = strip;
}

OP_PASS(overlay, "ops/regroup/reference_passes.h")
