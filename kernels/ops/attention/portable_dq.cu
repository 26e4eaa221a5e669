// dq on mma.sync, in every precision. A warp keeps its queries, their do and their sums, and makes
// p and ds anew as the keys stream past.
#include "ops/attention/gradient_terms.cuh"
#include "ops/attention/portable_products.cuh"

extern "C" __global__ void __launch_bounds__(THREADS, 1)
    attention_portable_dq(const __grid_constant__ workload work, const schedule_header *schedule,
                          const int32_t *cu_seqlens, const float *q_scale, const float *k_scale,
                          const float *v_scale, const float *do_scale, const step_counter *counter,
                          uint64_t identity, const __grid_constant__ view statistics,
                          const __grid_constant__ view q, const __grid_constant__ view k,
                          const __grid_constant__ view v, const __grid_constant__ view d_o,
                          const __grid_constant__ view k_for_sums, const __grid_constant__ view dq)
{
    Task task;
    if (!find_task(work, schedule, cu_seqlens, task))
        return;
    const int key_head = task.head / work.group;
    resident_tile(0).fetch({q, work, task.head, task.own}, task.row);
    resident_tile<true>(1).fetch({d_o, work, task.head, task.own}, task.row);
    Stream stream(work, task, [&](Stage stage, Cursor step) {
        const int token = step.tile * TILE;
        stage.for_scores(0).fetch({k, work, key_head, task.other}, token, StreamedOrder{});
        stage.for_scores(1).fetch({v, work, key_head, task.other}, token, StreamedOrder{});
        stage.for_sums(0).fetch({k_for_sums, work, key_head, task.other}, token);
    });

    const Resident<false> queries(0);
    const Resident<true> gradients(1);
    const Scales scales(work, q_scale, k_scale, v_scale, do_scale);
    const Dither dither(counter, identity);
    PerBand<Statistics> of_queries(
        [&](int band) { return Statistics(statistics, band_of(task, band)); });
    Sums sums;
    stream.for_each_step([&](Stage stage, Cursor now) {
        BandScores p = queries.times(stage.for_scores(0));
        mask_bands(p, work, task, now.tile);
        BandScores dp = gradients.times(stage.for_scores(1));
        BandWeights<true> ds[BANDS];
#pragma unroll
        for (int band = 0; band < BANDS; ++band) {
            const Task rows = band_of(task, band);
            const Step step = {work, rows, now.tile, task.head};
            exponentiate(p[band], scales, of_queries[band].load(OFFSET, 0));
            differentiate(dp[band], p[band], scales, of_queries[band].load(DELTA, 0));
            ds[band].set(dp[band], scales.ds, dither.along_cols<DITHERS_DS>(DS_FOR_DQ, step));
        }
        sums.add(ds, stage.for_sums(0));
    });
    sums.write<BF16>(dq, work, task, scales.sums);
}
