// Attention forward, in every precision.
//
// A warpgroup keeps 64 queries and their sums, and the keys stream past. It starts one tile's
// scores together with the previous tile's p v, and does the softmax while the latter runs. The
// warpgroups can also take turns to start their products, so that one's softmax falls under
// another's.
#include "ops/attention/softmax.cuh"
#include "ops/attention/sums.cuh"

using QueryTile = ScoreTile<ROWS>;
using KeyTile = ScoreTile<TILE>;
using ValueTile = SumTile<TILE>;

struct Forward {
    const workload &work;
    const view &o, &lse;
    float4 *aside;
    float to_exponent, v_decoding;
    ConsumerTurns turns;

    void attend(Pipeline &pipeline, const Task &task, int slot, Softmax &softmax, Sums &sums) const
    {
        const tensor_scale p_scale = nvfp4_tensor_scale(1);
        const QueryTile queries{pipeline.resident(slot)};
        const Mask mask(work, task);
        const span tiles = task.tiles;
        Scores scores;
        Weights<false> p;

        const auto start_keys = [&](int stage) {
            turns.wait();
            start_scores(scores, queries, KeyTile{pipeline.stage(stage)});
        };
        const auto exponentiate = [&](int tile, int stage) {
            pipeline.stages.release(stage);
            mask.apply(scores, tile);
            pipeline.release_task(slot, tile == tiles.first);
            softmax.update(scores);
        };

        int stage = pipeline.stages.wait_until_full();
        start_keys(stage);
        turns.pass();
        wgmma_wait<0>(scores);
        exponentiate(tiles.end - 1, stage);
        p.set(scores, p_scale);
        stage = pipeline.stages.wait_until_full();

        for (int tile = tiles.end - 2; tile >= tiles.first; --tile) {
            start_keys(stage);
            const int values = pipeline.stages.wait_until_full();
            p.multiply_into(sums.values, ValueTile{pipeline.stage(values)});
            turns.pass();
            wgmma_wait<1>(scores);
            exponentiate(tile, stage);
            const bool moved = softmax.moved();
            // Waiting here, in a loop, also keeps ptxas from moving the wait below above the
            // softmax.
            stage = pipeline.stages.wait_until_full();
            wgmma_wait<0>(sums.values, p);
            pipeline.stages.release(values);
            p.set(scores, p_scale);
            if (moved)
                sums.scale(softmax.rescale);
            sums.count_step();
        }

        p.multiply_into(sums.values, ValueTile{pipeline.stage(stage)});
        wgmma_wait<0>(sums.values, p);
        pipeline.stages.release(stage);
    }

    void operator()(Pipeline &pipeline, const Task &shared_task, int slot) const
    {
        const Task task = shared_task;
        Softmax softmax(to_exponent);
        Sums sums(aside, 0);
        if (task.tiles.end > task.tiles.first)
            attend(pipeline, shared_task, slot, softmax, sums);
        else
            pipeline.release_task(slot);

        float factors[2];
        softmax.finish(work, task, lse, v_decoding, factors);
        sums.write<BF16>(o, work, task, factors);
    }
};

extern "C" __global__ void __launch_bounds__(THREADS, 1)
    attention_forward(const __grid_constant__ TensorMap q, const __grid_constant__ TensorMap k,
                      const __grid_constant__ TensorMap v, const __grid_constant__ workload work,
                      schedule_header *schedule, const int32_t *cu_seqlens, const float *q_scale,
                      const float *k_scale, const float *v_scale, const __grid_constant__ view o,
                      const __grid_constant__ view lse, float4 *aside)
{
    // The tiles go into the ring in the order in which they are used: k, then k and the v before
    // it.
    const auto producer = [&](Pipeline &pipeline) {
        pipeline.produce(work, schedule, cu_seqlens, [&](const Task &task, int slot) {
            QueryTile{pipeline.resident(slot)}.fetch(q, task.head, task.own, task.row,
                                                     pipeline.residents.full(slot));
            const int head = task.head / work.group;
            const auto fetch = [&](auto tile, const TensorMap &map, int index) {
                const int stage = pipeline.stages.acquire(tile.BYTES);
                tile.address = pipeline.stage(stage);
                tile.fetch(map, head, task.other, index * TILE, pipeline.stages.full(stage));
            };
            for (int tile = task.tiles.end; tile >= task.tiles.first; --tile) {
                if (tile > task.tiles.first)
                    fetch(KeyTile{}, k, tile - 1);
                if (tile < task.tiles.end)
                    fetch(ValueTile{}, v, tile);
            }
        });
    };
    const auto consumer = [&](Pipeline &pipeline) {
        const float to_exponent = exponent_scale(work, q_scale, k_scale);
        const Forward forward = {work,
                                 o,
                                 lse,
                                 aside,
                                 to_exponent,
                                 decoding(v_scale),
                                 ConsumerTurns(consumer_warp() / 4)};
        pipeline.consume([&](const Task &task, int slot) { forward(pipeline, task, slot); });
        forward.turns.finish();
    };
    specialize(producer, consumer);
}
