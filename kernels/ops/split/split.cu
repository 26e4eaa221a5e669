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
        // A run that starts past the end of its row is short by its column in the next matrix.
        Run run = run_from(a, row, offset + col);
        if (run.length <= 0)
            run = run_from(b, row, -run.length);
        if (run.length <= 0)
            run = run_from(c, row, -run.length);
        if (run.length <= 0)
            run = run_from(d, row, -run.length);
        return run;
    };
    octet.store(result, octet.gather(locate));
}
