// What attention's Hopper kernels have in common: their constants, the claiming of
// tasks, and the division of a block into one producer thread and warpgroups that consume.
#pragma once

#include "device/fragment.cuh"
#include "device/ring.cuh"
#include "device/tile.cuh"
#include "ops/attention/geometry.h"
#include "ops/attention/task.cuh"

constexpr geometry GEOMETRY = {
    ST_FORWARD,   ST_BY_KEYS, ST_MAKES_DS, ST_MAKES_DV,  ST_ADDS_DQ,         ST_HEAD_DIM,
    ST_CONSUMERS, ST_TILE,    ST_STAGES,   ST_RESIDENTS, element(ST_SCORES), element(ST_SUMS),
};
constexpr int ROWS = resident_rows(GEOMETRY);
static_assert(sizeof(Task) <= TASK_BYTES);
constexpr int CONSUMERS = GEOMETRY.consumers, THREADS = 128 * (1 + CONSUMERS);

// Small tiles leave the consumers registers to spare, and give the producer more loads to keep.
constexpr int CONSUMER_REGISTERS =
    consumer_registers(GEOMETRY) - (CONSUMERS == 2 && TILE == 32 ? 8 : 0);
constexpr int PRODUCER_REGISTERS = (CONSUMERS == 2 ? 504 : 512) - CONSUMERS * CONSUMER_REGISTERS;

// Warpgroups that start their scores in turn do their softmax under each other's products.
using ConsumerTurns = Turns<ST_TURNS ? CONSUMERS : 0>;

// TOKENS of one head, as an operand of a product that contracts head_dim.
template <int TOKENS, bool GRADIENT = false>
struct ScoreTile : SharedTile<multiplied_as(SCORES, GRADIENT), TOKENS, DIM> {
    void fetch(const TensorMap &map, int head, sample sample, int token, Barrier full) const
    {
        this->load(map, head, start_in(SCORES, sample) + token, 0, full);
    }

    static void prefetch(const TensorMap &map, int head, sample sample, int token)
    {
        ScoreTile::load_into_l2(map, head, start_in(SCORES, sample) + token);
    }
};

// The same for a product that contracts tokens. Quantized, such a tile lies transposed.
template <int TOKENS, bool GRADIENT = false>
struct SumTile : SharedTile<multiplied_as(SUMS, GRADIENT), SUMS == BF16 ? TOKENS : DIM,
                            SUMS == BF16 ? DIM : TOKENS> {
    static constexpr int SLICES = TOKENS * operand_bytes(SUMS) / WGMMA_K_BYTES;

    void fetch(const TensorMap &map, int head, sample sample, int token, Barrier full) const
    {
        const int first = start_in(SUMS, sample) + token;
        this->load(map, head, SUMS == BF16 ? first : 0, SUMS == BF16 ? 0 : first, full);
    }

    auto operand() const
    {
        if constexpr (SUMS == BF16)
            return this->by_rows();
        else
            return this->by_cols();
    }
};

struct Unprepared {
    void operator()(const Task &) const {}
};

// A thread's view of the block's shared memory. A task travels with its resident tiles.
class Pipeline
{
  public:
    Ring<GEOMETRY.residents, 1> residents;
    Ring<GEOMETRY.stages, 1> stages;

    explicit Pipeline(uint8_t *memory)
        : residents(shared_address(memory) + barriers_offset(GEOMETRY)),
          stages(shared_address(memory) + barriers_offset(GEOMETRY) + residents.BYTES),
          memory(memory)
    {
    }

    SharedAddress at(int offset) const { return shared_address(memory) + offset; }
    SharedAddress resident(int index) const { return at(index * resident_bytes(GEOMETRY)); }

    SharedAddress stage(int index) const
    {
        return at(stages_offset(GEOMETRY) + index * stage_bytes(GEOMETRY));
    }

    // For the producer: calls load(task, slot) for each task that it claims. The first is the
    // block's own number, and each later one is claimed only when needed, which keeps the blocks
    // level. foresee(task) comes before the wait for a free slot.
    template <class Load, class Foresee = Unprepared>
    void produce(const workload &work, schedule_header *schedule, const int32_t *cu_seqlens,
                 Load load, Foresee foresee = {})
    {
        const uint32_t entries = schedule->entries;
        for (uint32_t number = blockIdx.x; number < entries * work.heads;
             number = gridDim.x + atomicAdd(&schedule->claimed, 1)) {
            const Task task = task_at(work, schedule, cu_seqlens, entries, number, ROWS);
            foresee(task);
            load(task, announce(task, resident_bytes(GEOMETRY)));
        }
        announce({-1}, 0);
    }

    // For a consumer: calls compute(task, slot) for each, which must release_task. The task
    // lies in shared memory, which spares registers, and is gone after that.
    template <class Compute>
    void consume(Compute compute)
    {
        for (;;) {
            const int slot = residents.wait_until_full();
            const Task &task = *task_in(slot);
            // The vote and the __syncwarp show ptxas that the warp stays whole. Otherwise it keeps
            // descriptors in ordinary registers, and copies them over for every wgmma.
            if (__any_sync(ALL_LANES, task.head < 0))
                return;
            compute(task, slot);
            __syncwarp();
        }
    }

    // For a whole consumer warp. In a loop, pass `done`: a branch around this call would cost more.
    void release_task(int slot, bool done = true) const
    {
        __syncwarp();
        if (done)
            residents.release(slot);
    }

  private:
    Task *task_in(int slot) const
    {
        return reinterpret_cast<Task *>(memory + tasks_offset(GEOMETRY) + slot * TASK_BYTES);
    }

    int announce(const Task &task, int bytes)
    {
        const int slot = residents.wait_until_empty();
        *task_in(slot) = task;
        residents.full(slot).arrive_and_expect(bytes);
        return slot;
    }

    uint8_t *const memory;
};

// A consumer warp's number, from 0. It holds resident rows 16 times that and on.
inline int consumer_warp()
{
    return warp_index() - 4;
}

inline int first_row_of(const Task &task)
{
    return task.row + 16 * consumer_warp();
}

// Runs producer(pipeline) in one thread, and consumer(pipeline) in the other warpgroups.
template <class Producer, class Consumer>
void specialize(Producer producer, Consumer consumer)
{
    extern __shared__ __align__(1024) uint8_t memory[];
    Pipeline pipeline(memory);
    if (threadIdx.x == 0) {
        pipeline.residents.start(4 * CONSUMERS);
        pipeline.stages.start(4 * CONSUMERS);
    }
    publish_barriers<1>();

    if (warp_index() < 4) {
        shrink_registers<PRODUCER_REGISTERS>();
        if (warp_index() == 0 && elect_one())
            producer(pipeline);
    } else {
        grow_registers<CONSUMER_REGISTERS>();
        consumer(pipeline);
    }
}
