// The tiles and the steps of attention's backward.
#pragma once

#include "ops/attention/gradient_terms.cuh"
#include "ops/attention/sums.cuh"

constexpr bool ADDS_DQ = GEOMETRY.adds_dq;
constexpr bool MAKES_DS = GEOMETRY.makes_ds, MAKES_DV = GEOMETRY.makes_dv;
constexpr bool SHARES_TILES = sums_share_tiles(GEOMETRY);

// By keys: k, v, and k again. By queries: q and do. Their address is settled, or the compiler would
// keep every descriptor of theirs in registers throughout the loop.
struct ResidentTiles {
    ScoreTile<ROWS> for_scores;
    ScoreTile<ROWS, !BY_KEYS> for_dp;
    SumTile<ROWS> for_dq;

    ResidentTiles(const Pipeline &pipeline, int slot)
        : for_scores{settled(pipeline.resident(slot))}, for_dp{for_scores.address +
                                                               for_scores.BYTES},
          for_dq{SHARES_TILES ? for_scores.address : for_dp.address + for_dp.BYTES}
    {
    }

    static void prefetch(const TensorMap &scores, const TensorMap &dp, int head, const Task &task)
    {
        ScoreTile<ROWS>::prefetch(scores, head, task.own, task.row);
        if (MAKES_DS)
            ScoreTile<ROWS>::prefetch(dp, head, task.own, task.row);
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

inline int step_count(const workload &work, const Task &task)
{
    return (task.tiles.end - task.tiles.first) * (BY_KEYS ? work.heads_per_task : 1);
}

// A task's steps. Every task starts at the last tile and goes through a group's heads side by side,
// so that blocks which started together read the same tokens at about the same time.
class Walk : public Step
{
  public:
    Walk(const workload &work, const Task &task)
        : Step({work, task, task.tiles.end - 1, task.head * (BY_KEYS ? work.heads_per_task : 1)})
    {
    }

    void advance()
    {
        ++head, ++member;
        if (!BY_KEYS || member == work.heads_per_task) {
            head -= member;
            member = 0;
            --tile;
        }
    }

  private:
    int member = 0;
};
