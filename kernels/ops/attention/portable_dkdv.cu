// dk and dv on mma.sync, in every precision. The keys are resident, and the queries stream past.
//
// A warp has registers for one of the two sums, so a pair of warps shares the same keys:
//
//     the first     s^T = k q^T      p^T, which it hands over     dv += p^T do
//     the second    dp^T = v do^T    ds^T, from that p            dk += ds^T q
//
// The second works out ds while the first has its tensor cores busy with dv.
#include "device/barrier.cuh"
#include "ops/attention/gradient_terms.cuh"
#include "ops/attention/portable_products.cuh"

// p on its way within a pair. Each lane of the second warp reads what that of the first wrote.
class Handover
{
  public:
    void give(BandScores &p) const
    {
#pragma unroll
        for (int i = 0; i < QUADS; ++i)
            store_shared_words(address + i * 32 * 16, reinterpret_cast<const uint4 *>(&p)[i]);
        arrive_at_barrier<64>(1 + pair);
    }

    BandScores take() const
    {
        BandScores p;
        synchronize_at_barrier<64>(1 + pair);
#pragma unroll
        for (int i = 0; i < QUADS; ++i)
            reinterpret_cast<uint4 *>(&p)[i] = load_shared_words(address + i * 32 * 16);
        return p;
    }

  private:
    static constexpr int QUADS = BANDS * TILE / 8;
    const int pair = first_band() / BANDS;
    const SharedAddress address =
        Stage::at(STAGES).address + (pair * QUADS * 32 + lane_index()) * 16;
};

// Both statistics of a tile's queries, which lie in padded places.
inline void fetch_statistics(SharedAddress to, const view &all, int head, sample tokens, int token)
{
    static_assert(TILE / 2 <= THREADS);
    const int which = threadIdx.x / (TILE / 4), first = token + threadIdx.x % (TILE / 4) * 4;
    if (which < 2)
        start_copy(to + 16 * threadIdx.x,
                   row_of<float>(all, 2 * head + which) + tokens.padded_start + first,
                   first < tokens.length);
}

// `dk` and `dv` are the gradients, or each query head's share of them.
extern "C" __global__ void __launch_bounds__(THREADS, 1)
    attention_portable_dkdv(const __grid_constant__ workload work, const schedule_header *schedule,
                            const int32_t *cu_seqlens, const float *q_scale, const float *k_scale,
                            const float *v_scale, const float *do_scale,
                            const step_counter *counter, uint64_t identity,
                            const __grid_constant__ view statistics, const __grid_constant__ view q,
                            const __grid_constant__ view k, const __grid_constant__ view v,
                            const __grid_constant__ view d_o,
                            const __grid_constant__ view q_for_sums,
                            const __grid_constant__ view do_for_sums,
                            const __grid_constant__ view dk, const __grid_constant__ view dv)
{
    Task task;
    if (!find_task(work, schedule, cu_seqlens, task))
        return;
    const int first_head = task.head * work.heads_per_task, key_head = first_head / work.group;
    resident_tile(0).fetch({k, work, key_head, task.own}, task.row);
    resident_tile(1).fetch({v, work, key_head, task.own}, task.row);
    Stream stream(work, task, [&](Stage stage, Cursor step) {
        const int head = first_head + step.member, token = step.tile * TILE;
        stage.for_scores(0).fetch({q, work, head, task.other}, token, StreamedOrder{});
        stage.for_scores<true>(1).fetch({d_o, work, head, task.other}, token, StreamedOrder{});
        stage.for_sums(0).fetch({q_for_sums, work, head, task.other}, token);
        stage.for_sums<true>(1).fetch({do_for_sums, work, head, task.other}, token);
        fetch_statistics(stage.statistics(), statistics, head, task.other, token);
    });

    const bool is_second = warp_index() >= WARPS_DOWN;
    const Resident own(is_second);
    const Scales scales(work, q_scale, k_scale, v_scale, do_scale);
    const Dither dither(counter, identity);
    const Statistics of_queries(statistics, task);
    const Handover handover;
    Sums sums;

    const auto add_to_dv = [&](Stage stage, Cursor now) {
        BandScores scores = own.times(stage.for_scores(0));
        mask_bands(scores, work, task, now.tile);
#pragma unroll
        for (int band = 0; band < BANDS; ++band)
            exponentiate(scores[band], scales, of_queries.load(OFFSET, stage.statistics()));
        handover.give(scores);
        BandWeights<false> p[BANDS];
#pragma unroll
        for (int band = 0; band < BANDS; ++band) {
            const Task rows = band_of(task, band);
            const Step step = {work, rows, now.tile, first_head + now.member};
            p[band].set(scores[band], scales.p, dither.along_cols<DITHERS_P>(P_FOR_DV, step));
        }
        sums.add(p, stage.for_sums<true>(1));
    };
    const auto add_to_dk = [&](Stage stage, Cursor now) {
        BandScores dp = own.times(stage.for_scores<true>(1));
        BandScores p = handover.take();
        BandWeights<true> ds[BANDS];
#pragma unroll
        for (int band = 0; band < BANDS; ++band) {
            const Task rows = band_of(task, band);
            const Step step = {work, rows, now.tile, first_head + now.member};
            differentiate(dp[band], p[band], scales, of_queries.load(DELTA, stage.statistics()));
            ds[band].set(dp[band], scales.ds, dither.along_cols<DITHERS_DS>(DS_FOR_DK, step));
        }
        sums.add(ds, stage.for_sums(0));
    };
    stream.for_each_step([&](Stage stage, Cursor now) {
        if (is_second)
            add_to_dk(stage, now);
        else
            add_to_dv(stage, now);
    });
    sums.write<OUTPUT>(is_second ? dk : dv, work, task, is_second ? scales.sums : scales.dv);
}
