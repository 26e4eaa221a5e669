// What softmax's kernels and cross-entropy's are made of: the team of threads that shares a row,
// where that row's elements lie, and the arithmetic on a vector of them.
#pragma once

#include "device/formats.cuh"
#include "device/team.cuh"
#include "ops/softmax/arithmetic.h"
#include "ops/softmax/geometry.h"

constexpr auto EXP = static_cast<softmax_exp>(ST_EXP);
constexpr auto DIVIDE = static_cast<softmax_divide>(ST_DIVIDE);
constexpr int ROW_THREADS = ST_THREADS, CLUSTER = ST_CLUSTER;
constexpr bool ALIGNED = ST_ALIGNED;  // every row is whole vectors

constexpr int BLOCK_THREADS = block_threads(ROW_THREADS);
using RowTeam = Team<ROW_THREADS, BLOCK_THREADS, CLUSTER>;
constexpr int TEAM = RowTeam::SIZE;
static_assert(TEAM >= VECTOR, "each loose element at one end of a row needs a thread");

// Two bf16 values of -infinity, which stand in for logits outside the row: they weigh nothing.
constexpr uint32_t NO_LOGITS = 0xFF80FF80;

// A thread's part of its team's row. A row that does not start or end on a 16-byte boundary has up
// to 7 loose elements there, which go one to a thread; all between moves as vectors, of which the
// thread has every TEAM-th. IN_PLACE allows y to be x.
template <bool IN_PLACE>
class Row
{
  public:
    // The row starts so many elements into x and y.
    Row(const uint16_t *x, uint16_t *y, int64_t start, int length)
    {
        const int me = RowTeam::member();
        const int head = ALIGNED ? 0 : min(static_cast<int>(-start & (VECTOR - 1)), length);
        const int vectors = (length - head) / VECTOR, tail = head + vectors * VECTOR;

        source = reinterpret_cast<const uint4 *>(x + start + head) + me;
        target = reinterpret_cast<uint4 *>(y + start + head) + me;
        reach = vectors - me;
        own = head + me * VECTOR;
        loose_offset[0] = me - own;
        loose_offset[1] = tail + me - own;
        has_loose[0] = !ALIGNED && me < head;
        has_loose[1] = !ALIGNED && me < length - tail;
    }

    bool has(int index) const { return index * TEAM < reach; }

    // How many elements after the start of the thread's first vector a column lies.
    int offset_of(int col) const { return col - own; }

    bool is_loose(int end, int col) const
    {
        return has_loose[end] && offset_of(col) == loose_offset[end];
    }

    bool holds(int col) const
    {
        const int offset = offset_of(col), vector = offset / VECTOR;
        return (offset >= 0 && vector % TEAM == 0 && vector < reach) || is_loose(0, col) ||
               is_loose(1, col);
    }

    uint4 load(int index) const
    {
        return has(index) ? read(source + index * TEAM)
                          : uint4{NO_LOGITS, NO_LOGITS, NO_LOGITS, NO_LOGITS};
    }

    void store(int index, const float (&weights)[VECTOR], denominator total) const
    {
        const auto pair = [&](int i) {
            return pack_bf16(softmax_share(DIVIDE, weights[i], total),
                             softmax_share(DIVIDE, weights[i + 1], total));
        };
        if (has(index))
            target[index * TEAM] = {pair(0), pair(2), pair(4), pair(6)};
    }

    // The thread's loose logit from each end, as a pair.
    uint32_t load_loose() const
    {
        const auto at = [&](int end) -> uint32_t {
            const uint16_t *logit = reinterpret_cast<const uint16_t *>(source) + loose_offset[end];
            return has_loose[end] ? read(logit) : NO_LOGITS >> 16;
        };
        return at(0) | at(1) << 16;
    }

    void store_loose(float2 weights, denominator total) const
    {
        const auto put = [&](int end, float weight) {
            if (has_loose[end])
                reinterpret_cast<uint16_t *>(target)[loose_offset[end]] =
                    pack_bf16(softmax_share(DIVIDE, weight, total), 0);
        };
        put(0, weights.x);
        put(1, weights.y);
    }

  private:
    template <class T>
    static T read(const T *address)
    {
        return IN_PLACE ? *address : __ldg(address);
    }

    const uint4 *source;  // the thread's first vector
    uint4 *target;
    int own;              // the column at which it starts
    int reach;            // vectors from there to the row's end
    int loose_offset[2];  // in elements from there
    bool has_loose[2];
};

// The team's row of a whole matrix. Teams beyond the last row get an empty one.
inline Row<false> row_of_team(const uint16_t *x, uint16_t *y, int rows, int cols)
{
    const uint32_t row = RowTeam::number();
    return {x, y, int64_t{row} * cols, row < rows ? cols : 0};
}

// Calls visit(index, logits) for each of the thread's vectors, with several loads in flight.
template <bool IN_PLACE, class Visit>
void pass_over(const Row<IN_PLACE> &row, Visit visit)
{
    constexpr int IN_FLIGHT = 4;
#pragma unroll 1
    for (int first = 0; row.has(first); first += IN_FLIGHT) {
        uint4 logits[IN_FLIGHT];
#pragma unroll
        for (int i = 0; i < IN_FLIGHT; ++i)
            logits[i] = row.load(first + i);
#pragma unroll
        for (int i = 0; i < IN_FLIGHT; ++i)
            visit(first + i, logits[i]);
    }
}

// The maximum is taken on pairs as they lie. It passes over a NaN, whose weight then spoils the
// sum.
inline uint32_t raise_tops(uint32_t tops, uint4 logits)
{
    return larger_bf16_pair(tops, larger_bf16_pair(larger_bf16_pair(logits.x, logits.y),
                                                   larger_bf16_pair(logits.z, logits.w)));
}

inline float top_of_pair(uint32_t tops)
{
    return fmaxf(low_bf16(tops), high_bf16(tops));
}

inline float top_of_row(uint32_t tops)
{
    return RowTeam::reduce(top_of_pair(tops), [](float a, float b) { return fmaxf(a, b); });
}

// Returns the weights' sum.
inline float weigh(uint4 logits, float top, float (&weights)[VECTOR])
{
    unpack_bf16(logits, weights);
    float sum = weights[0] = softmax_weight(EXP, weights[0], top);
#pragma unroll
    for (int i = 1; i < VECTOR; ++i)
        sum += weights[i] = softmax_weight(EXP, weights[i], top);
    return sum;
}

inline float2 weigh_loose(uint32_t logits, float top)
{
    if (ALIGNED)
        return {0, 0};
    return {softmax_weight(EXP, low_bf16(logits), top),
            softmax_weight(EXP, high_bf16(logits), top)};
}

inline denominator total_of_row(float sum)
{
    return denominator_of(DIVIDE, RowTeam::sum(sum));
}
