// Both tables are read through an index for each place: its token, or its position. Backward sorts
// the places by index, keeping their order, and then sums each row's places in that order.
#include "device/warp.cuh"
#include "ops/minor/octet.cuh"

// Without packed samples, `starts` is null.
extern "C" __global__ void find_positions(int *positions, int places, int seq, const int *starts,
                                          int samples)
{
    const int place = static_cast<int>(thread_in_grid());
    if (place >= places)
        return;
    int low = 0;
    for (int high = samples; high - low > 1;) {
        const int middle = low + (high - low) / 2;
        if (starts[middle] <= place)
            low = middle;
        else
            high = middle;
    }
    positions[place] = starts ? place - starts[low] : place % seq;
}

__device__ const uint16_t NAN_CODE = 0x7FFF;

inline uint4 look_up(const Octet &octet, const view &table, const uint32_t *indices)
{
    return octet.gather([&](int place, int col) {
        const uint32_t row = indices[place];
        return row < table.tensor.rows ? Rows(table).from(static_cast<int>(row), col)
                                       : Run{&NAN_CODE, 1};
    });
}

extern "C" __global__ __launch_bounds__(OCTET_THREADS) void embed(view y, view w,
                                                                  const uint32_t *tokens, view p,
                                                                  const uint32_t *positions)
{
    const Octet octet(y);
    if (octet.is_outside())
        return;
    uint4 sum = look_up(octet, w, tokens);
    if (p.data) {
        const uint4 more = look_up(octet, p, positions);
        sum = {add_bf16_pairs(sum.x, more.x), add_bf16_pairs(sum.y, more.y),
               add_bf16_pairs(sum.z, more.z), add_bf16_pairs(sum.w, more.w)};
    }
    octet.store(y, sum);
}

// Where a row's places lie among the sorted ones.
struct Span {
    int first, end;
};

// A lane owns a row. Its warp reads all the indices, 32 at a time, and stops only at those of its
// own rows. Calls `visit` with each of the row's places in turn; returns how many have a lower row.
template <class Visit>
int scan_places(const uint32_t *indices, int places, uint32_t row, Visit visit)
{
    int lower = 0, lower_in_warp = 0;
    for (int first = 0; first < places; first += 32) {
        const int place = first + lane_index();
        const uint32_t index = place < places ? indices[place] : ~0u;
        lower += index / 32 < row / 32;
        for (uint32_t lanes = __ballot_sync(ALL_LANES, index / 32 == row / 32); lanes;
             lanes &= lanes - 1) {
            const int lane = __ffs(static_cast<int>(lanes)) - 1;
            const uint32_t found = __shfl_sync(ALL_LANES, index, lane);
            lower_in_warp += found < row;
            if (found == row)
                visit(first + lane);
        }
    }
    return __reduce_add_sync(ALL_LANES, lower) + lower_in_warp;
}

extern "C" __global__ void sort_places(const uint32_t *__restrict__ indices, int places, int rows,
                                       int *__restrict__ sorted, Span *spans)
{
    const uint32_t row = static_cast<uint32_t>(thread_in_grid());
    int count = 0;
    const int first = scan_places(indices, places, row, [&](int) { ++count; });
    int end = first;
    if (__any_sync(ALL_LANES, count > 0))
        scan_places(indices, places, row, [&](int place) { sorted[end++] = place; });
    if (row < static_cast<uint32_t>(rows))
        spans[row] = {first, end};
}

template <bool ALIGNED>
void sum_octet(const view &gradient, int row, int col, const view &dy, const int *sorted, Span span,
               bool accumulate)
{
    float sums[OCTET] = {}, terms[OCTET];
    if (accumulate)
        unpack_bf16(load_eight<ALIGNED>(gradient, row, col), sums);
#pragma unroll 2
    for (int index = span.first; index < span.end; ++index) {
        unpack_bf16(load_eight<ALIGNED>(dy, sorted[index], col), terms);
#pragma unroll
        for (int i = 0; i < OCTET; ++i)
            sums[i] += terms[i];
    }
    store_eight<ALIGNED>(gradient, row, col, pack_bf16(sums));
}

// A thread for each eight columns of a row.
extern "C" __global__ __launch_bounds__(OCTET_THREADS) void sum_places(view gradient, view dy,
                                                                       const int *sorted,
                                                                       const Span *spans,
                                                                       int accumulate)
{
    const int64_t across = ceil_div(gradient.tensor.cols, OCTET), row = thread_in_grid() / across;
    if (row >= gradient.tensor.rows)
        return;
    const int col = static_cast<int>(thread_in_grid() % across) * OCTET;
    const Span span = spans[row];
    if (accumulate && span.first == span.end)
        return;
    if (gradient.tensor.cols % OCTET == 0)
        sum_octet<true>(gradient, static_cast<int>(row), col, dy, sorted, span, accumulate);
    else
        sum_octet<false>(gradient, static_cast<int>(row), col, dy, sorted, span, accumulate);
}
