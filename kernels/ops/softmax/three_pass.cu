// Softmax that reads its row three times: for the maximum, for the sum, and to scale. It takes rows
// of any length, and the later passes find in the caches as much as has stayed there.
#include "ops/softmax/row.cuh"

extern "C" __global__ __launch_bounds__(BLOCK_THREADS) void softmax_three_pass(const uint16_t *x,
                                                                               uint16_t *y,
                                                                               int rows, int cols)
{
    const auto row = row_of_team(x, y, rows, cols);
    const uint32_t loose_logits = row.load_loose();

    uint32_t tops = loose_logits;
    pass_over(row, [&](int, uint4 logits) { tops = raise_tops(tops, logits); });
    const float top = top_of_row(tops);

    const float2 loose = weigh_loose(loose_logits, top);
    float weights[VECTOR];
    double sum = loose.x + loose.y;  // a thread may have millions of terms
    pass_over(row, [&](int, uint4 logits) { sum += weigh(logits, top, weights); });
    const denominator total = total_of_row(static_cast<float>(sum));

    row.store_loose(loose, total);
    pass_over(row, [&](int index, uint4 logits) {
        weigh(logits, top, weights);
        row.store(index, weights, total);
    });
}
