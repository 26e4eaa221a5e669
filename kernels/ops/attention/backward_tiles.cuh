// The tiles and the steps of attention's backward.
#pragma once

#include "ops/attention/gradient_terms.cuh"
#include "ops/attention/sums.cuh"

constexpr bool ADDS_DQ = GEOMETRY.adds_dq;
constexpr bool MAKES_DS = GEOMETRY.makes_ds, MAKES_DV = GEOMETRY.makes_dv;
constexpr bool SHARES_TILES = sums_share_tiles(GEOMETRY);

// By keys: k, v, and k again. By queries: q and do.
struct ResidentTiles {
    ScoreTile<ROWS> for_scores;
    ScoreTile<ROWS, !BY_KEYS> for_dp;
    SumTile<ROWS> for_dq;

    ResidentTiles(const Pipeline &pipeline, int slot)
        : for_scores{pipeline.resident(slot)}, for_dp{for_scores.address + for_scores.BYTES},
          for_dq{SHARES_TILES ? for_scores.address : for_dp.address + for_dp.BYTES}
    {
    }

    void fetch(const TensorMap &scores, const TensorMap &dp, const TensorMap &dq, int head,
               const Task &task, Barrier full) const
    {
        for_scores.fetch(scores, head, task.own, task.row, full);
        if (MAKES_DS)
            for_dp.fetch(dp, head, task.own, task.row, full);
        if (ADDS_DQ && !SHARES_TILES)
            for_dq.fetch(dq, head, task.own, task.row, full);
    }
};

// By keys: q and do, and both again. By queries: k and v, and k again.
struct StreamedTiles {
    ScoreTile<TILE> for_scores;
    ScoreTile<TILE, BY_KEYS> for_dp;
    SumTile<TILE> for_ds;
    SumTile<TILE, true> for_p;
    SharedAddress statistics;

    StreamedTiles(const Pipeline &pipeline, int stage)
        : for_scores{pipeline.stage(stage)}, for_dp{for_scores.address + for_scores.BYTES},
          for_ds{SHARES_TILES ? for_scores.address : for_dp.address + MAKES_DS * for_dp.BYTES},
          for_p{for_ds.address + MAKES_DS * for_ds.BYTES},
          statistics(pipeline.at(statistics_offset(GEOMETRY) + stage * statistics_bytes(GEOMETRY)))
    {
    }

    void fetch(const TensorMap &scores, const TensorMap &dp, const TensorMap &ds,
               const TensorMap &p, const TensorMap &statistics_map, int head, sample sample,
               int token, Barrier full) const
    {
        for_scores.fetch(scores, head, sample, token, full);
        if (MAKES_DS)
            for_dp.fetch(dp, head, sample, token, full);
        if (MAKES_DS && !SHARES_TILES)
            for_ds.fetch(ds, head, sample, token, full);
        if (MAKES_DV && !SHARES_TILES)
            for_p.fetch(p, head, sample, token, full);
        if (BY_KEYS)
            statistics_map.load(statistics, 2 * head, sample.padded_start + token, full);
    }
};

// Calls visit(tile, query head). Every task starts at the last tile and goes through a group's
// heads side by side, so that blocks which started together read the same tokens at about the same
// time.
template <class Visitor>
void for_each_step(const workload &work, const Task &task, Visitor visit)
{
    const int heads = BY_KEYS ? work.heads_per_task : 1;
    const int first_head = task.head * heads, first_tile = task.tiles.first;
    for (int tile = task.tiles.end - 1, member = 0; tile >= first_tile;) {
        visit(tile, first_head + member);
        if (++member == heads) {
            member = 0;
            --tile;
        }
    }
}
