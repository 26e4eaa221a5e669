// p and ds, rounded as the recipe says, as the left operand of the next product.
#pragma once

#include "device/formats.cuh"
#include "device/wgmma.cuh"
#include "ops/attention/scores.cuh"

// Stands for stochastic rounding's thresholds where rounding is to nearest.
struct ToNearest {
};

// `threshold(i)` is that of the thread's score i.
template <class Thresholds>
float on_e2m1_grid(float value, int i, Thresholds threshold)
{
    return dither_to_e2m1(value, threshold(i));
}

inline float on_e2m1_grid(float value, int, ToNearest)
{
    return round_to_e2m1(value);
}

// An NVFP4 block's scale, and what its values are multiplied by before rounding.
struct BlockScale {
    uint32_t code;
    float multiplier, scale;

    BlockScale(tensor_scale whole, float amax)
        : code(pack_fp8<E4M3>(nvfp4_block_scale(whole, amax), 0)), scale(unpack_e4m3(code).x)
    {
        // As nvfp4_multiplier to an ulp or two, without the branch of an exact division.
        multiplier = scale == 0 ? 0 : fminf(__fdividef(whole.encode, scale), FLT_MAX);
    }
};

constexpr uint32_t TWO_SIXES = 0x40C040C0;  // in bf16

// In bf16 or FP8. A format that the tensor cores lack is held decoded, short of its tensor scale.
template <bool GRADIENT>
struct Weights : RegisterOperand<multiplied_as(SUMS, GRADIENT), TILE> {
    // FP8 scores come scaled already; `whole` is NVFP4's.
    template <class Thresholds = ToNearest>
    void set(const Scores &scores, tensor_scale whole, Thresholds thresholds = {})
    {
        if constexpr (SUMS == E2M1) {
#pragma unroll
            for (int block = 0; block < TILE / 16; block += 2)
                set_two_blocks(scores, block, whole, thresholds);
        } else {
#pragma unroll
            for (int i = 0; i < this->SLICES * 4; ++i)
                this->words[i / 4][i % 4] = word(scores, i);
        }
    }

    // Starts sums += these b.
    template <class Tile>
    void multiply_into(float (&sums)[DIM / 2], Tile b)
    {
        wgmma_begin(sums, *this);
        wgmma_over<Tile::SLICES>(sums, operand(), b.operand(), true);
        wgmma_commit();
    }

  private:
    const RegisterOperand<multiplied_as(SUMS, GRADIENT), TILE> &operand() const
    {
        return *this;
    }

    // An FP8 word takes a thread's columns of two fragments, which is why its right operand has its
    // tokens interleaved.
    static uint32_t word(const Scores &scores, int index)
    {
        if constexpr (SUMS == BF16) {
            return pack_bf16(scores[2 * index], scores[2 * index + 1]);
        } else if constexpr (multiplied_as(SUMS) == BF16) {
            constexpr element ELEMENT = GRADIENT ? E5M2 : E4M3;
            const float2 pair =
                unpack_fp8<ELEMENT>(pack_fp8<ELEMENT>(scores[2 * index], scores[2 * index + 1]));
            return pack_bf16(pair.x, pair.y);
        } else {
            constexpr element ELEMENT = multiplied_as(SUMS, GRADIENT);
            const float *first = scores + index / 2 * 8 + index % 2 * 2;
            return pack_fp8<ELEMENT>(first[0], first[1], first[4], first[5]);
        }
    }

    // Four lanes share two rows. Two blocks of each make four scales, and each lane works out one.
    template <class Thresholds>
    void set_two_blocks(const Scores &scores, int block, tensor_scale whole, Thresholds thresholds)
    {
        const int count = block + 1 < TILE / 16 ? 4 : 2;
        float amaxes[4] = {};
#pragma unroll
        for (int i = 0; i < 4 * count; ++i) {
            float &amax = amaxes[i / 8 * 2 + row_half(i)];
            amax = i % 8 < 4 && i % 2 == 0 ? scores[8 * block + i]
                                           : larger_magnitude(amax, scores[8 * block + i]);
        }
        const BlockScale mine(whole, scatter_amaxes_in_quad(amaxes));

#pragma unroll
        for (int lane = 0; lane < count; ++lane) {
            const float multiplier = __shfl_sync(ALL_LANES, mine.multiplier, lane, 4);
            const uint32_t scale =
                __shfl_sync(ALL_LANES, pack_bf16(mine.scale, mine.scale), lane, 4);
#pragma unroll
            for (int word = lane % 2; word < 4; word += 2) {
                const int slice = block + lane / 2, i = 8 * slice + 2 * word;
                const uint32_t pair =
                    pack_bf16(on_e2m1_grid(scores[i] * multiplier, i, thresholds),
                              on_e2m1_grid(scores[i + 1] * multiplier, i + 1, thresholds));
                this->words[slice][word] = clamp_and_scale_bf16(pair, TWO_SIXES, scale);
            }
        }
    }
};

// In NVFP4, for the block-scaled instruction. A lane has eight neighbouring tokens of each 32 (see
// score_col), so a word of codes is its own, and a block is shared with one other lane.
struct BlockWeights {
    static constexpr int SLICES = TILE / 64 + (TILE < 64);
    uint32_t words[SLICES][4], scales[SLICES];

    template <class Thresholds = ToNearest>
    void set(const Scores &scores, tensor_scale whole, Thresholds thresholds = {})
    {
#pragma unroll
        for (int slice = 0; slice < SLICES; ++slice) {
            uint32_t of_rows[2] = {};
#pragma unroll
            for (int word = 0; word < 4; ++word) {
                const auto index = [&](int i) {
                    return 32 * slice + word / 2 * 16 + word % 2 * 2 + i / 2 * 4 + i % 2;
                };
                float eight[8];
#pragma unroll
                for (int i = 0; i < 8; ++i)
                    eight[i] = scores[index(i)];
                const BlockScale block(whole, amax_across_lanes<2>(amax_of(eight)));
#pragma unroll
                for (float &value : eight)
                    value *= block.multiplier;
                words[slice][word] = codes_of(eight, index, thresholds);
                of_rows[word % 2] |= block.code << word / 2 * 16;
            }
            const uint32_t own = (lane_index() % 2 ? of_rows[1] : of_rows[0])
                                 << (lane_index() & 2) * 4;
            scales[slice] = own | __shfl_xor_sync(ALL_LANES, own, 2);
        }
    }

  private:
    template <class Index>
    static uint32_t codes_of(const float *eight, Index, ToNearest)
    {
        return pack_e2m1_nearest(eight);
    }

    template <class Index, class Thresholds>
    static uint32_t codes_of(const float *eight, Index index, Thresholds threshold)
    {
        return pack_e2m1(eight,
                         [&](int i) { return e2m1_stochastic(eight[i], threshold(index(i))); });
    }
};
