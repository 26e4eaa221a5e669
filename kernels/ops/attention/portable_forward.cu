// Attention forward on mma.sync, in every precision. A warp keeps its queries' sums, and the keys
// stream past. Nothing overlaps within a warp; the other warps of its SM fill the gaps.
#include "ops/attention/portable_products.cuh"
#include "ops/attention/softmax.cuh"

extern "C" __global__ void __launch_bounds__(THREADS, 1)
    attention_portable_forward(const __grid_constant__ workload work,
                               const schedule_header *schedule, const int32_t *cu_seqlens,
                               const float *q_scale, const float *k_scale, const float *v_scale,
                               const __grid_constant__ view q, const __grid_constant__ view k,
                               const __grid_constant__ view v, const __grid_constant__ view o,
                               const __grid_constant__ view lse)
{
    Task task;
    if (!find_task(work, schedule, cu_seqlens, task))
        return;
    const int key_head = task.head / work.group;
    resident_tile(0).fetch({q, work, task.head, task.own}, task.row);
    Stream stream(work, task, [&](Stage stage, Cursor step) {
        stage.for_scores(0).fetch({k, work, key_head, task.other}, step.tile * TILE,
                                  StreamedOrder{});
        stage.for_sums(0).fetch({v, work, key_head, task.other}, step.tile * TILE);
    });

    const Resident queries(0);
    const float to_exponent = exponent_scale(work, q_scale, k_scale);
    PerBand<Softmax> softmax([&](int) { return Softmax(to_exponent); });
    Sums sums;
    stream.for_each_step([&](Stage stage, Cursor step) {
        BandScores scores = queries.times(stage.for_scores(0));
        mask_bands(scores, work, task, step.tile);
        BandWeights<false> p[BANDS];
        bool moved = false;
#pragma unroll
        for (int band = 0; band < BANDS; ++band) {
            softmax[band].update(scores[band]);
            moved |= softmax[band].moved();
            p[band].set(scores[band], nvfp4_tensor_scale(1));
        }
        if (moved) {
#pragma unroll
            for (int i = 0; i < BANDS * DIM / 2; ++i)
                sums[i / (DIM / 2)][i % (DIM / 2)] *= softmax[i / (DIM / 2)].rescale[row_half(i)];
        }
        sums.add(p, stage.for_sums(0));
    });

#pragma unroll
    for (int band = 0; band < BANDS; ++band) {
        float factors[2];
        softmax[band].finish(work, band_of(task, band), lse, decoding(v_scale), factors);
        write_sums<BF16>(sums[band], o, work, band_of(task, band), factors);
    }
}
