// The two kinds of product in attention's portable kernels, for all of a warp's bands at once, so
// that each square of a streamed tile is read once.
#pragma once

#include "ops/attention/portable_frame.cuh"
#include "ops/attention/weights.cuh"

// BANDS x SQUARES squares of f32.
template <int SQUARES>
struct Accumulators {
    SquareSums squares[BANDS][SQUARES];

    auto &operator[](int band) { return reinterpret_cast<float(&)[8 * SQUARES]>(squares[band]); }
};

using BandScores = Accumulators<TILE / SIDE>;

// A warp's resident tokens.
template <bool GRADIENT = false>
class Resident
{
  public:
    explicit Resident(int index) : reader(resident_tile<GRADIENT>(index).reader())
    {
#pragma unroll
        for (int i = 0; GEOMETRY.holds && i < BANDS * SLICES; ++i)
            held[i / SLICES][i % SLICES] = reader.left(first_band() + i / SLICES, i % SLICES);
    }

    template <class Streamed>
    BandScores times(Streamed tile) const
    {
        BandScores scores;
        const auto streamed = tile.reader();
        // Where FP8 is widened in registers, too many slices in flight would spill.
        constexpr bool WIDENS = CAPABILITY == 90 && Tile::TYPE != BF16 && !GEOMETRY.holds;
#pragma unroll(WIDENS ? 2 : SLICES)
        for (int slice = 0; slice < SLICES; ++slice) {
            Square own[BANDS];
#pragma unroll
            for (int band = 0; band < BANDS; ++band)
                own[band] =
                    GEOMETRY.holds ? held[band][slice] : reader.left(first_band() + band, slice);
#pragma unroll
            for (int i = 0; i < TILE / SIDE; ++i) {
                const Square other = streamed.right(i, slice);
#pragma unroll
                for (int band = 0; band < BANDS; ++band)
                    scores.squares[band][i].template add<Tile::TYPE, Streamed::TYPE>(own[band],
                                                                                     other);
            }
        }
        return scores;
    }

  private:
    using Tile = ScoreTile<ROWS, GRADIENT>;
    static constexpr int SLICES = Tile::SLICES;

    const typename Tile::Reader reader;
    Square held[BANDS][SLICES];
};

template <bool GRADIENT, bool IN_BLOCKS = multiplied_as(SUMS) == E2M1>
struct BandWeights : Weights<GRADIENT> {
    Square square(int slice) const
    {
        const uint32_t *four = this->words[slice];
        return {four[0], four[1], four[2], four[3]};
    }
};

template <bool GRADIENT>
struct BandWeights<GRADIENT, true> : BlockWeights {
    Square square(int slice) const
    {
        return {words[slice][0], words[slice][1], words[slice][2], words[slice][3], scales[slice]};
    }
};

// A warp's sums over tokens.
struct Sums : Accumulators<DIM / SIDE> {
    template <bool GRADIENT, class Tile>
    void add(const BandWeights<GRADIENT> (&weights)[BANDS], Tile tile)
    {
        constexpr element LEFT = multiplied_as(SUMS, GRADIENT);
        constexpr int SLICES = TILE / slice_elements(LEFT);
        const auto channels = tile.by_channel();
        const auto multiply = [&](int square, int slice, auto sums_of) {
            const Square other = channels.right(square, slice);
#pragma unroll
            for (int band = 0; band < BANDS; ++band)
                sums_of(band).template add<LEFT, Tile::TYPE>(weights[band].square(slice), other);
        };

        if constexpr (LEFT == E4M3 || LEFT == E5M2) {
            // FP8 tensor cores keep about 13 bits of a sum, so each step's is added apart.
#pragma unroll
            for (int square = 0; square < DIM / SIDE; ++square) {
                SquareSums of_step[BANDS];
#pragma unroll
                for (int slice = 0; slice < SLICES; ++slice)
                    multiply(square, slice,
                             [&](int band) -> SquareSums & { return of_step[band]; });
#pragma unroll
                for (int band = 0; band < BANDS; ++band)
                    squares[band][square].add(of_step[band]);
            }
        } else {
#pragma unroll
            for (int i = 0; i < SLICES * DIM / SIDE; ++i)
                multiply(i % (DIM / SIDE), i / (DIM / SIDE),
                         [&](int band) -> SquareSums & { return squares[band][i % (DIM / SIDE)]; });
        }
    }

    template <element OUTPUT>
    void write(const view &output, const workload &work, const Task &task, float factor)
    {
#pragma unroll
        for (int band = 0; band < BANDS; ++band)
            write_sums<OUTPUT>((*this)[band], output, work, band_of(task, band), {factor, factor});
    }
};

inline void mask_bands(BandScores &scores, const workload &work, const Task &task, int tile)
{
    if (Mask(work, band_of(task, 0)).is_clear(tile) &&
        Mask(work, band_of(task, BANDS - 1)).is_clear(tile))
        return;
#pragma unroll
    for (int band = 0; band < BANDS; ++band) {
        Task rows = band_of(task, band);
        rows.row += tile >> 31;  // zero, but it keeps the bounds from being hoisted into registers
        Mask(work, rows).hide(scores[band], tile);
    }
}

// make(band) for each band, as an array.
template <class T>
struct PerBand {
    static_assert(BANDS <= 2);
    T first, last;

    template <class Make>
    explicit PerBand(Make make) : first(make(0)), last(make(BANDS - 1))
    {
    }

    T &operator[](int band) { return band == 0 ? first : last; }
};
