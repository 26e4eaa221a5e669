// A ring of shared-memory stages between one producer thread and the warps that consume them.
// Each side keeps its own Ring object, which is its position; the position runs on across tiles.
#pragma once

#include "device/barrier.cuh"
#include "device/warp.cuh"

// In a cluster, every block's producer writes into every block's stage, so a stage is free only
// when the consumers of all the blocks have released it.
template <int STAGES, int CLUSTER>
class Ring
{
  public:
    static constexpr int BYTES = 2 * STAGES * Barrier::BYTES;

    explicit Ring(SharedAddress barriers) : barriers(barriers) {}

    // For one thread of the block, before publish_barriers.
    void start(int consumer_warps) const
    {
        for (int stage = 0; stage < STAGES; ++stage) {
            full(stage).start(1);
            empty(stage).start(consumer_warps * CLUSTER);
        }
    }

    // What the copies into a stage report to.
    Barrier full(int stage) const { return {barriers + stage * Barrier::BYTES}; }

    // For the producer: the next stage, once it is free, which will be full after `bytes`.
    int acquire(int bytes)
    {
        const int stage = wait_until_empty();
        full(stage).arrive_and_expect(bytes);
        return stage;
    }

    // The first half of that, for a producer that writes to the stage itself before it arrives.
    int wait_until_empty()
    {
        empty(next).wait(lap ^ 1);
        return advance();
    }

    // For the producer, last: a block must outlive other blocks' arrivals on its barriers.
    void wait_until_drained()
    {
        for (int i = 0; CLUSTER > 1 && i < STAGES; ++i)
            wait_until_empty();
    }

    // For a consumer: the next stage, once it is full.
    int wait_until_full()
    {
        full(next).wait(lap);
        return advance();
    }

    // For a consumer, on its stage. It passes at once, but is a loop, above which ptxas moves no
    // wait.
    void wait_again() const { full(next == 0 ? STAGES - 1 : next - 1).wait(lap ^ (next == 0)); }

    // For a whole consumer warp.
    void release(int stage) const
    {
        if (CLUSTER == 1 && lane_index() == 0)
            empty(stage).arrive();
        if (CLUSTER > 1 && lane_index() < CLUSTER)
            empty(stage).arrive_in_block(lane_index());
    }

  private:
    Barrier empty(int stage) const { return full(STAGES + stage); }

    int advance()
    {
        const int stage = next;
        if (++next == STAGES) {
            next = 0;
            lap ^= 1;
        }
        return stage;
    }

    SharedAddress barriers;
    int next = 0;
    uint32_t lap = 0;
};
