// mbarriers and clusters.
#pragma once

#include "device/cluster.cuh"
#include "device/memory.cuh"

// A phase ends when the expected arrivals and bytes have all come; the next then begins.
struct Barrier {
    static constexpr int BYTES = 8;
    SharedAddress address;

    void start(int arrivals) const
    {
        asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(address), "r"(arrivals));
    }

    void arrive() const
    {
        asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(address) : "memory");
    }

    // On the barrier at the same place in another block of the cluster, or in this one.
    void arrive_in_block(int rank) const
    {
        asm volatile("{ .reg .b32 remote; mapa.shared::cluster.u32 remote, %0, %1;"
                     "mbarrier.arrive.shared::cluster.b64 _, [remote]; }" ::"r"(address),
                     "r"(rank)
                     : "memory");
    }

    void arrive_and_expect(int bytes) const
    {
        asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(address),
                     "r"(bytes)
                     : "memory");
    }

    // The phase cannot end until this thread's earlier `start_word_copy`s have.
    void expect_word_copies() const
    {
        asm volatile("cp.async.mbarrier.arrive.shared::cta.b64 [%0];" ::"r"(address) : "memory");
    }

    // Until the phase of this parity has ended. On a new barrier, parity 1 passes at once.
    void wait(uint32_t parity) const
    {
        uint32_t ended;
        do {
            asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2;"
                         "selp.u32 %0, 1, 0, p; }"
                         : "=r"(ended)
                         : "r"(address), "r"(parity)
                         : "memory");
        } while (!ended);
    }
};

// The block's named barrier ID, among THREADS of its threads. 0 is __syncthreads', and a kernel
// that has Turns must leave it theirs.
template <int ID, int THREADS>
void synchronize()
{
    asm volatile("bar.sync %0, %1;" ::"n"(ID), "n"(THREADS) : "memory");
}

// The same for a barrier that is chosen at run time. Those that only arrive do not wait.
template <int THREADS>
void synchronize_at_barrier(int id)
{
    asm volatile("bar.sync %0, %1;" ::"r"(id), "n"(THREADS) : "memory");
}

template <int THREADS>
void arrive_at_barrier(int id)
{
    asm volatile("bar.arrive %0, %1;" ::"r"(id), "n"(THREADS) : "memory");
}

// COUNT warpgroups that take turns, from the first on, on named barriers 1 to COUNT.
// With a COUNT of 0, nobody waits.
template <int COUNT>
class Turns
{
  public:
    explicit Turns(int warpgroup) : warpgroup(warpgroup)
    {
        if (warpgroup == COUNT - 1)
            pass();
    }

    void wait() const
    {
        if (COUNT > 0)
            synchronize_at_barrier<256>(1 + warpgroup);
    }

    void pass() const
    {
        const int next = warpgroup == COUNT - 1 ? 0 : warpgroup + 1;
        if (COUNT > 0)
            arrive_at_barrier<256>(1 + next);
    }

    // Takes back the turn that the last warpgroup passed on.
    void finish() const
    {
        if (warpgroup == 0)
            wait();
    }

  private:
    const int warpgroup;
};

inline int rank_in_cluster()
{
    int rank;
    asm("mov.u32 %0, %%cluster_ctarank;" : "=r"(rank));
    return rank;
}

// For all threads, after `start`: no block may signal a barrier that another has yet to start.
template <int CLUSTER>
void publish_barriers()
{
    asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
    __syncthreads();
    wait_for_cluster_start<CLUSTER>();
}
