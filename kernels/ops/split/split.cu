#include "ops/minor/octet.cuh"

// The result is the columns, from `offset` on, of four matrices side by side. Some may have none.
extern "C" __global__ __launch_bounds__(OCTET_THREADS) void copy_columns(view result, int offset,
                                                                         view a, view b, view c,
                                                                         view d)
{
    const Octet octet(result);
    if (octet.is_outside())
        return;
    const auto locate = [&](int row, int col) {
        const Rows later[] = {Rows(b), Rows(c), Rows(d)};
        Rows source(a);
        col += offset;
#pragma unroll
        for (const Rows next : later) {
            if (col >= source.cols) {
                col -= source.cols;
                source = next;
            }
        }
        return source.from(row, col);
    };
    octet.store(result, octet.gather(locate));
}
