// Attention backward, in every precision, by queries or by keys (see geometry.h).
//
// Both are one loop. The resident pair of tiles times the streamed pair gives the scores and dp,
// which become p and ds in registers, and those weigh the streamed tiles into the sums. By keys the
// scores come out transposed, which is just how dk and dv need them.
//
// The two warpgroups take turns. In its turn, one starts the sums of its last step and the scores
// and dp of its next, back to back. It makes p and ds of those during the other's turn.
#include "ops/attention/backward_tiles.cuh"
#include "ops/attention/query_gradient.cuh"

// Scores that follow the sums at once need their stage sooner. At head_dim 256, two stages cannot
// bring it in time.
constexpr bool CHAINS_STEPS = ADDS_DQ || DIM < 256 || GEOMETRY.stages > 2;

// What all of a consumer's tasks have in common.
struct Consumer {
    const workload &work;
    const view &statistics, &gradient, &dv, &dq_sums;
    float4 *aside;
    const Scales scales;
    const Dither dither;
    const ConsumerTurns turns;
};

// A warpgroup's part in one task.
class Backward : Consumer
{
  public:
    Backward(const Consumer &consumer, Pipeline &pipeline, const Task &task, int slot)
        : Consumer(consumer), pipeline(pipeline), slot(slot), step(work, task),
          of_queries(statistics, task), mask(work, task), ds_sums(aside, 0),
          p_sums(aside, MAKES_DS), dq(pipeline, dq_sums, step)
    {
    }

    void run()
    {
        const bool has_steps = step_count(work, step.task) > 0;
        if (has_steps)
            take_steps();
        if (!has_steps || ADDS_DQ)
            release_task();

        if (MAKES_DS)
            ds_sums.write<OUTPUT>(gradient, work, released, {scales.sums, scales.sums});
        if (MAKES_DV)
            p_sums.write<OUTPUT>(dv, work, released, {scales.dv, scales.dv});
    }

  private:
    void take_steps()
    {
        turns.wait();
        start_step();
        make_weights();
        for (int left = step_count(work, step.task) - 1; left > 0; --left) {
            const int last = stage;
            start_sums();
            step.advance();
            if (CHAINS_STEPS)
                start_step();
            wgmma_wait<CHAINS_STEPS>();
            finish_sums(last);
            if (!CHAINS_STEPS) {
                turns.wait();
                start_step();
            }
            make_weights();
        }

        // Unless dq needs k, the next task's tiles can come while this one finishes.
        if (!ADDS_DQ)
            release_task();
        start_sums();
        if (CHAINS_STEPS)
            turns.pass();
        wgmma_wait<0>();
        finish_sums(stage);
        if constexpr (ADDS_DQ)
            dq.finish(turns, resident().for_dq, scales.dq);
    }

    void release_task()
    {
        released = step.task;
        pipeline.release_task(slot);
    }

    ResidentTiles resident() const { return {pipeline, slot}; }
    StreamedTiles streamed() const { return {pipeline, stage}; }

    void start_step()
    {
        stage = pipeline.stages.wait_until_full();
        start_scores(scores, resident().for_scores, streamed().for_scores);
    }

    // From scores that are under way. It ends the turn. Loads wait long behind wgmma's, so the
    // statistics are asked for early.
    void make_weights()
    {
        Scores dp;
        const auto offsets = of_queries.load(OFFSET, streamed().statistics);
        if constexpr (MAKES_DS)
            start_scores(dp, resident().for_dp, streamed().for_dp);
        turns.pass();
        if constexpr (ADDS_DQ)
            dq.send();
        wgmma_wait<MAKES_DS>(scores);
        mask.apply(scores, step.tile);
        exponentiate(scores, scales, offsets);

        if constexpr (MAKES_DS) {
            const auto deltas = of_queries.load(DELTA, streamed().statistics);
            pin(scores);
            pipeline.stages.wait_again();  // or ptxas would wait for dp before the exponentials
            wgmma_wait<0>(dp);
            differentiate(dp, scores, scales, deltas);
        }
        if constexpr (MAKES_DV)
            p.set(scores, scales.p, dither.along_cols<DITHERS_P>(P_FOR_DV, step));
        if constexpr (MAKES_DV && DITHERS_DS)
            pin(p), pipeline.stages.wait_again();  // no registers to interleave the two
        if constexpr (MAKES_DS)
            ds.set(dp, scales.ds,
                   dither.along_cols<DITHERS_DS>(BY_KEYS ? DS_FOR_DK : DS_FOR_DQ, step));
        if constexpr (ADDS_DQ)
            dq.share(ds, dp, scales.ds, dither, step);
    }

    // It begins the turn. In the single pass, p and ds must make room before the next scores.
    void start_sums()
    {
        if (CHAINS_STEPS)
            turns.wait();
        if constexpr (MAKES_DV)
            p.multiply_into(p_sums.values, streamed().for_p);
        if constexpr (MAKES_DS)
            ds.multiply_into(ds_sums.values, streamed().for_ds);
        if constexpr (ADDS_DQ) {
            dq.start(resident().for_dq);
            wgmma_wait<1>();
            end_step(stage);
        }
    }

    // Once they have landed.
    void finish_sums(int their_stage)
    {
        if constexpr (ADDS_DQ)
            dq.stow(scales.dq);
        else
            end_step(their_stage);
    }

    void end_step(int its_stage)
    {
        pipeline.stages.release(its_stage);
        if constexpr (MAKES_DV) {
            pin(p), pin(p_sums.values);
            p_sums.count_step();
        }
        if constexpr (MAKES_DS) {
            pin(ds), pin(ds_sums.values);
            ds_sums.count_step();
        }
    }

    Pipeline &pipeline;
    const int slot;
    Walk step;
    Task released;
    int stage;
    const Statistics of_queries;
    const Mask mask;
    Scores scores;
    Weights<false> p;
    Weights<true> ds;
    Sums ds_sums, p_sums;
    QueryGradient dq;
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
        const auto key_head = [&](const Task &task) {
            return task.head * work.heads_per_task / work.group;
        };
        const auto own_head = [&](const Task &task) {
            return BY_KEYS ? key_head(task) : task.head;
        };
        const auto foresee = [&](const Task &task) {
            ResidentTiles::prefetch(own, own_for_dp, own_head(task), task);
        };
        const auto load = [&](const Task &task, int slot) {
            ResidentTiles(pipeline, slot)
                .fetch(own, own_for_dp, own_for_dq, own_head(task), task,
                       pipeline.residents.full(slot));
            for (Walk step(work, task); step.tile >= task.tiles.first; step.advance()) {
                const int stage =
                    pipeline.stages.acquire(stage_bytes(GEOMETRY) + statistics_bytes(GEOMETRY));
                StreamedTiles(pipeline, stage)
                    .fetch(other, other_for_dp, other_for_ds, other_for_p, statistics_map,
                           BY_KEYS ? step.head : key_head(task), task.other, step.tile * TILE,
                           pipeline.stages.full(stage));
            }
        };
        pipeline.produce(work, schedule, cu_seqlens, load, foresee);
    };
    const auto consumer = [&](Pipeline &pipeline) {
        const Consumer common = {work,
                                 statistics,
                                 gradient,
                                 dv,
                                 dq_sums,
                                 aside,
                                 Scales(work, q_scale, k_scale, v_scale, do_scale),
                                 Dither(counter, identity),
                                 ConsumerTurns(consumer_warp() / 4)};
        pipeline.consume(
            [&](const Task &task, int slot) { Backward(common, pipeline, task, slot).run(); });
        common.turns.finish();
        if (has_outbox(GEOMETRY))
            wait_for_stores<0>();
    };
    specialize(producer, consumer);
}
