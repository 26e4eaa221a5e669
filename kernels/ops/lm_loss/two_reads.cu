// Cross-entropy for rows of any length, and for GPUs without clusters. Each thread first sums its
// weights under a running maximum. The second read finds in L2 as much as has stayed there.
#include "ops/lm_loss/token.cuh"

extern "C" __global__
__launch_bounds__(BLOCK_THREADS) void cross_entropy_two_reads(uint16_t *matrix, const int *labels,
                                                              const int *count, float *losses,
                                                              int rows, int cols, int classes)
{
    const Chunk chunk = {matrix, labels, count, losses, rows, cols, classes};
    const Token token(chunk);
    const float own = token.load_own();
    const uint32_t loose_logits = token.without_own(token.row.load_loose());

    float weights[VECTOR], running_top = fmaxf(own, top_of_pair(loose_logits));
    const float2 first = weigh_loose(loose_logits, running_top);
    double sum = first.x + first.y;  // a thread may have millions of terms
    pass_over(token.row, [&](int index, uint4 logits) {
        const float top = fmaxf(running_top, top_of_pair(raise_tops(NO_LOGITS, logits)));
        if (top > running_top)
            sum *= softmax_weight(EXP, running_top, top);
        running_top = top;
        sum += weigh(token.without_own(index, logits), top, weights);
    });
    const float top = top_of_row(pack_bf16(running_top, running_top));
    const float others =
        Token::sum_of_others(static_cast<float>(sum) * softmax_weight(EXP, running_top, top));
    const denominator scale = token.scale(top, own, others);

    token.row.store_loose(weigh_loose(loose_logits, top), scale);
    pass_over(token.row, [&](int index, uint4 logits) {
        weigh(logits, top, weights);
        token.row.store(index, weights, scale);
    });
    token.finish(top, own, others, scale);
}
