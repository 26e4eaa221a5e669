// Cross-entropy with the row held in registers as bf16: 2 bytes in and 2 out for each logit. As in
// softmax's kernel of this name, each exponential is taken twice.
#include "ops/lm_loss/token.cuh"

constexpr int VECTORS = ST_VECTORS;  // of each thread
constexpr int RESIDENT = resident_blocks(ROW_THREADS, VECTORS, false);

extern "C" __global__ __launch_bounds__(BLOCK_THREADS, RESIDENT) void cross_entropy_one_read(
    uint16_t *matrix, const int *labels, const int *count, float *losses, int rows, int cols,
    int classes)
{
    const Chunk chunk = {matrix, labels, count, losses, rows, cols, classes};
    const Token token(chunk);
    uint4 logits[VECTORS];
#pragma unroll
    for (int i = 0; i < VECTORS; ++i)
        logits[i] = token.row.load(i);
    const uint32_t loose_logits = token.row.load_loose();
    wait_for_cluster_start<CLUSTER>();

    uint32_t tops = loose_logits;
#pragma unroll
    for (int i = 0; i < VECTORS; ++i)
        tops = raise_tops(tops, logits[i]);
    const float top = top_of_row(tops);

    const float own = token.load_own();  // from L2, while the weights are summed
    const float2 loose = weigh_loose(token.without_own(loose_logits), top);
    float weights[VECTOR], sum = loose.x + loose.y;
#pragma unroll
    for (int i = 0; i < VECTORS; ++i)
        sum += weigh(token.without_own(i, logits[i]), top, weights);
    const float others = Token::sum_of_others(sum);
    const denominator scale = token.scale(top, own, others);

    token.row.store_loose(loose, scale);
#pragma unroll
    for (int i = 0; i < VECTORS; ++i) {
        weigh(anew(logits[i], others), top, weights);
        token.row.store(i, weights, scale);
    }
    token.finish(top, own, others, scale);
}
