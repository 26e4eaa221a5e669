// What both cross-entropy kernels add to a softmax's row: its label.
//
// The label's own logit is kept out of the sum of weights. With `others` that sum, the label's
// gradient p - 1 is -others / total and a confident loss is log1p(others), and neither cancels.
#pragma once

#include "ops/softmax/row.cuh"

// The kernels' arguments.
struct Chunk {
    uint16_t *logits;
    const int *labels, *count;
    float *losses;
    int rows, cols, classes;
};

// A thread's part of its team's token. The grid takes the rows last to first, because L2 still has
// some of those that the GEMM wrote last. Teams beyond the first row get an empty one.
class Token
{
    const Chunk &chunk;
    const int number, label, count;

  public:
    const Row</*IN_PLACE=*/true> row;

    explicit Token(const Chunk &chunk)
        : chunk(chunk), number(chunk.rows - 1 - static_cast<int>(RowTeam::number())),
          label(chunk.labels[max(number, 0)]), count(*chunk.count),
          row(chunk.logits, chunk.logits, start(), exists() ? chunk.classes : 0)
    {
    }

    // The logit that is kept out of the sum. To be read before `sum_of_others`.
    float load_own() const { return exists() ? low_bf16(chunk.logits[start() + own_col()]) : 0; }

    // The thread's vector number `index`, or its loose pair, with that logit at -infinity.
    uint4 without_own(uint32_t index, uint4 logits) const
    {
        const uint32_t place = row.offset_of(own_col()) - index * TEAM * VECTOR;
        if (place >= VECTOR)
            return logits;
        return {
            without(logits.x, place == 0, place == 1), without(logits.y, place == 2, place == 3),
            without(logits.z, place == 4, place == 5), without(logits.w, place == 6, place == 7)};
    }

    uint32_t without_own(uint32_t loose_logits) const
    {
        return without(loose_logits, row.is_loose(0, own_col()), row.is_loose(1, own_col()));
    }

    // For all threads, which may then overwrite the row. Shuffles alone would order no memory.
    static float sum_of_others(float sum)
    {
        __syncwarp();
        return RowTeam::sum(sum);
    }

    // What turns a weight into its gradient. A row that does not count is multiplied by zero rather
    // than skipped, so that a NaN in it is not lost.
    denominator scale(float top, float own, float others) const
    {
        const float total = others + softmax_weight(EXP, own, top);
        const float factor = has_class()              ? 1 / (total * static_cast<float>(count))
                             : label == IGNORED_LABEL ? 0 * total
                                                      : not_a_number();
        return {total, factor};
    }

    // For all threads, once they have stored their gradients: writes the padding's, the label's
    // over what its holder stored there, and the loss.
    void finish(float top, float own, float others, denominator scale) const
    {
        __syncwarp();
        if (!exists())
            return;
        uint16_t *gradients = chunk.logits + start();
        for (uint32_t col = uint32_t(chunk.classes) + RowTeam::member(); col < chunk.cols;
             col += TEAM)
            gradients[col] = 0;
        if (!row.holds(own_col()))
            return;
        gradients[own_col()] = pack_bf16(-others * scale.reciprocal, 0);
        const float deficit = top - own;
        const float loss = deficit == 0 ? log1pf(others) : logf(scale.sum) + deficit;
        chunk.losses[number] = has_class() ? loss : scale.reciprocal;  // else zero or NaN
    }

  private:
    bool exists() const { return number >= 0; }
    int64_t start() const { return int64_t{max(number, 0)} * chunk.cols; }
    bool has_class() const { return label >= 0 && label < chunk.classes; }

    // Where there is no class, the first stands in.
    int own_col() const { return has_class() ? label : 0; }

    static uint32_t without(uint32_t pair, bool low, bool high)
    {
        const uint32_t mask = low ? 0x0000FFFF : high ? 0xFFFF0000 : 0;
        return (pair & ~mask) | (NO_LOGITS & mask);
    }
};
