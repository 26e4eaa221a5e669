// Attention backward, in every precision, by queries or by keys (see geometry.h).
//
// Both are one loop. The resident pair of tiles times the streamed pair gives the scores and dp,
// which become p and ds in registers, and those weigh the streamed tiles into the sums. By keys the
// scores come out transposed, which is just how dk and dv need them.
#include "ops/attention/backward_tiles.cuh"
#include "ops/attention/query_gradient.cuh"

// dv's product can run under the making of ds, if p's operand fits beside both sets of scores.
constexpr bool STARTS_DV_EARLY =
    MAKES_DV && (!MAKES_DS ||
                 sum_registers(GEOMETRY) + score_registers(GEOMETRY) + weight_registers(GEOMETRY) <=
                     register_budget(GEOMETRY));

struct Backward {
    const workload &work;
    const view &statistics, &gradient, &dv, &dq_sums;
    float4 *aside;
    const Scales scales;
    const Dither dither;
    const ConsumerTurns turns;

    void operator()(Pipeline &pipeline, QueryGradient &dq, const Task &task, int slot) const
    {
        const ResidentTiles resident(pipeline, slot);
        const Statistics of_queries(statistics, task);
        const Mask mask(work, task);
        Sums ds_sums(aside, 0), p_sums(aside, MAKES_DS);

        for_each_step(work, task, [&](int tile, int head) {
            const int stage = pipeline.stages.wait_until_full();
            const StreamedTiles streamed(pipeline, stage);
            const Step step = {work, task, tile, head};
            Scores scores, dp;
            Weights<false> p;
            Weights<true> ds;
            const auto start_dv = [&] {
                p.set(scores, scales.p, dither.along_cols<DITHERS_P>(P_FOR_DV, step));
                p.multiply_into(p_sums.values, streamed.for_p);
            };

            turns.wait();
            start_scores(scores, resident.for_scores, streamed.for_scores);
            if constexpr (MAKES_DS)
                start_scores(dp, resident.for_dp, streamed.for_dp);
            turns.pass();
            wgmma_wait<MAKES_DS>(scores);
            mask.apply(scores, tile);
            of_queries.exponentiate(scores, scales, streamed.statistics);
            if constexpr (STARTS_DV_EARLY)
                start_dv();

            if constexpr (MAKES_DS) {
                wgmma_wait<STARTS_DV_EARLY>(dp);
                of_queries.differentiate(dp, scores, scales, streamed.statistics);
                if constexpr (MAKES_DV && !STARTS_DV_EARLY)
                    start_dv();
                ds.set(dp, scales.ds,
                       dither.along_cols<DITHERS_DS>(BY_KEYS ? DS_FOR_DK : DS_FOR_DQ, step));
                if constexpr (ADDS_DQ)
                    dq.share(ds, dp, scales.ds, dither, step);
                ds.multiply_into(ds_sums.values, streamed.for_ds);
            }
            if constexpr (ADDS_DQ)
                dq.start(resident.for_dq);

            wgmma_wait<ADDS_DQ>();
            pipeline.stages.release(stage);
            if constexpr (ADDS_DQ)
                dq.add_to(dq_sums, step, scales.dq);
            if constexpr (MAKES_DV) {
                pin(p), pin(p_sums.values);
                p_sums.count_step();
            }
            if constexpr (MAKES_DS) {
                pin(ds), pin(ds_sums.values);
                ds_sums.count_step();
            }
        });
        const Task finished = task;
        pipeline.release_task(slot);

        if (MAKES_DS)
            ds_sums.write<OUTPUT>(gradient, work, finished, {scales.sums, scales.sums});
        if (MAKES_DV)
            p_sums.write<OUTPUT>(dv, work, finished, {scales.dv, scales.dv});
    }
};

// `gradient` is dk by keys, and dq by queries.
extern "C" __global__ void __launch_bounds__(THREADS, 1) attention_backward(
    const __grid_constant__ TensorMap own, const __grid_constant__ TensorMap own_for_dp,
    const __grid_constant__ TensorMap own_for_dq, const __grid_constant__ TensorMap other,
    const __grid_constant__ TensorMap other_for_dp, const __grid_constant__ TensorMap other_for_ds,
    const __grid_constant__ TensorMap other_for_p, const __grid_constant__ TensorMap statistics_map,
    const __grid_constant__ workload work, schedule_header *schedule, const int32_t *cu_seqlens,
    const float *q_scale, const float *k_scale, const float *v_scale, const float *do_scale,
    const __grid_constant__ view statistics, const __grid_constant__ view gradient,
    const __grid_constant__ view dv, const __grid_constant__ view dq_sums, float4 *aside,
    const step_counter *counter, uint64_t identity)
{
    const auto producer = [&](Pipeline &pipeline) {
        pipeline.produce(work, schedule, cu_seqlens, [&](const Task &task, int slot) {
            const int key_head = task.head * work.heads_per_task / work.group;
            ResidentTiles(pipeline, slot)
                .fetch(own, own_for_dp, own_for_dq, BY_KEYS ? key_head : task.head, task,
                       pipeline.residents.full(slot));
            for_each_step(work, task, [&](int tile, int head) {
                const int stage =
                    pipeline.stages.acquire(stage_bytes(GEOMETRY) + statistics_bytes(GEOMETRY));
                StreamedTiles(pipeline, stage)
                    .fetch(other, other_for_dp, other_for_ds, other_for_p, statistics_map,
                           BY_KEYS ? head : key_head, task.other, tile * TILE,
                           pipeline.stages.full(stage));
            });
        });
    };
    const auto consumer = [&](Pipeline &pipeline) {
        const Backward backward = {work,
                                   statistics,
                                   gradient,
                                   dv,
                                   dq_sums,
                                   aside,
                                   Scales(work, q_scale, k_scale, v_scale, do_scale),
                                   Dither(counter, identity),
                                   ConsumerTurns(consumer_warp() / 4)};
        QueryGradient dq(pipeline);
        pipeline.consume([&](const Task &task, int slot) { backward(pipeline, dq, task, slot); });
        backward.turns.finish();
    };
    specialize(producer, consumer);
}
