// dq in the single pass. A block that works by keys has ds^T in registers, 64 keys to a warpgroup.
// The warpgroups pool it in two tiles of shared memory, which they use in alternate steps, and each
// multiplies out half of dq^T = k^T ds^T.
//
// When the first warpgroup's turn comes, the second is still making its ds. So the first lags, and
// multiplies the step before. The turns are then all the synchronisation that the tiles need.
#pragma once

#include "ops/attention/query_sums.cuh"

constexpr bool DITHERS_DQ = ST_DITHERS_DQ;

class QueryGradient
{
  public:
    QueryGradient(const Pipeline &pipeline, const view &sums, const Walk &first)
        : exchange(pipeline.at(exchange_offset(GEOMETRY))), sums(pipeline, sums, first, lags())
    {
    }

    // `weights` is ds rounded for dk, which serves here too unless it is in blocks.
    void share(const Weights<true> &weights, const Scores &ds, tensor_scale whole,
               const Dither &dither, const Step &step)
    {
        newest ^= 1;
#pragma unroll
        for (int slice = 0; slice < weights.SLICES; ++slice) {
            const uint32_t(&words)[4] = weights.words[slice];
            if constexpr (SUMS == E4M3)
                share_fp8(words, slice);
            else
                store_matrices(
                    tile(newest).at(16 * consumer_warp() + lane_index() % 16,
                                    2 * slice + lane_index() / 16),
                    SUMS == E2M1 ? nvfp4_along_keys(ds, slice, whole,
                                                    dither.along_rows<DITHERS_DQ>(DS_FOR_DQ, step))
                                 : uint4{words[0], words[1], words[2], words[3]});
        }
        publish_shared_writes();
    }

    // In a turn.
    void start(SumTile<ROWS> keys)
    {
        const SharedOperand<multiplied_as(SUMS, true), SUMS == E4M3, SUMS == E4M3 ? TILE : ROWS,
                            Tile::PANEL_BYTES>
            ds{tile(newest ^ lags()).address};
        wgmma_begin(part);
#pragma unroll
        for (int slab = 0; slab < sums.SLABS; ++slab)
            wgmma_over<SumTile<ROWS>::SLICES>(part[slab],
                                              keys.operand().from(sums.first_dim() + 64 * slab),
                                              ds.from(sums.first_query()), false);
        wgmma_commit();
    }

    // Once the product has landed.
    void stow(float factor)
    {
        pin(part);
#pragma unroll
        for (int i = 0; i < sums.SLABS * sums.QUERIES / 2 && SUMS != BF16; ++i)
            part[i % sums.SLABS][i / sums.SLABS] *= factor;
        sums.stow(part);
    }

    // After the turn, which it would only lengthen.
    void send()
    {
        sums.send();
    }

    // After the task's last sums, the warpgroup that lags has a step left.
    void finish(const ConsumerTurns &turns, SumTile<ROWS> keys, float factor)
    {
        send();
        turns.wait();
        if (lags()) {
            newest ^= 1;
            start(keys);
            wgmma_wait<0>();
            stow(factor);
            send();
        }
        turns.pass();
    }

  private:
    // FP8 tensor cores cannot transpose, so there a row is a query and not a key.
    using Tile = SharedTile<multiplied_as(SUMS, true), SUMS == E4M3 ? TILE : ROWS,
                            SUMS == E4M3 ? ROWS : TILE>;

    static int lags()
    {
        return consumer_warp() < 4;
    }

    Tile tile(int which) const
    {
        return {exchange + which * Tile::BYTES};
    }

    // Neighbouring rows trade words, so that each 16 bits hold two keys of one query, in the
    // interleaved order of k^T. stmatrix does the rest of the transposition.
    void share_fp8(const uint32_t (&words)[4], int slice) const
    {
        const bool odd = fragment_row() % 2;
        uint32_t matrices[4];
#pragma unroll
        for (int i = 0; i < 4; i += 2) {
            const uint32_t received = __shfl_xor_sync(ALL_LANES, odd ? words[i] : words[i + 1], 4);
            const uint32_t first = odd ? received : words[i],
                           second = odd ? words[i + 1] : received;
            matrices[i] = __byte_perm(first, second, 0x5140);
            matrices[i + 1] = __byte_perm(first, second, 0x7362);
        }
        store_matrices_transposed(tile(newest).at(32 * slice + lane_index(), consumer_warp()),
                                  {matrices[0], matrices[1], matrices[2], matrices[3]});
    }

    // A block is one column of the warp's 16 rows.
    template <class Thresholds>
    static uint4 nvfp4_along_keys(const Scores &ds, int slice, tensor_scale whole,
                                  Thresholds thresholds)
    {
        uint32_t words[4];
#pragma unroll
        for (int word = 0; word < 4; word += 2) {
            const int first = 8 * slice + 2 * word;
            const auto scale_of = [&](int i) {
                return BlockScale(whole,
                                  amax_across_lanes<8, 4>(larger_magnitude(ds[i], ds[i + 2])));
            };
            const BlockScale even = scale_of(first), odd = scale_of(first + 1);
#pragma unroll
            for (int half = 0; half < 2; ++half) {
                const int i = first + 2 * half;
                const uint32_t pair =
                    pack_bf16(on_e2m1_grid(ds[i] * even.multiplier, i, thresholds),
                              on_e2m1_grid(ds[i + 1] * odd.multiplier, i + 1, thresholds));
                words[word + half] =
                    clamp_and_scale_bf16(pair, TWO_SIXES, pack_bf16(even.scale, odd.scale));
            }
        }
        return {words[0], words[1], words[2], words[3]};
    }

    const SharedAddress exchange;
    int newest = 0;
    QuerySums sums;
    QuerySums::Part part;
};
