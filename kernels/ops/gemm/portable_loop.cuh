// The portable GEMM's product, for any kernel that is built around one: on mma.sync, ldmatrix and
// cp.async, in any format that the card multiplies.
//
// A block has one tile of c. Where k is split, the grid's second dimension counts its shares.
#pragma once

#include "ops/gemm/portable_ring.cuh"

constexpr bool A_K_MAJOR = ST_A_K_MAJOR, B_K_MAJOR = ST_B_K_MAJOR;
constexpr bool ADAPTER = ST_ADAPTER, ADAPTER_B_K_MAJOR = ST_ADAPTER_B_K_MAJOR;
constexpr bool PROMOTE = ST_PROMOTE;
constexpr bool BLOCK_SCALES = ST_BLOCK_SCALES;  // FP8's, one for each 128 of k
static_assert(PROMOTE || !BLOCK_SCALES, "block scales are applied as sums are promoted");
static_assert(!PROMOTE || STEP_BYTES == 128, "sums are promoted once a step");
static_assert(!BLOCK_SCALES || BANDS <= 2, "a lane has one row's scale");

// What a kernel may add to each slice of direct sums.
struct NoExtras {
    void add(const Slice &) {}
};

// Sums that stay in the tensor cores' accumulators for all of k.
template <element A, element B, class Extras>
struct DirectAdder {
    Sums &sums;
    Extras &extras;

    void begin_step(int) {}
    void end_step() {}

    void add(const Slice &slice)
    {
        slice.add_to<A, B>(sums);
        extras.add(slice);
    }
};

// The scale of one of a factor's rows at a step. Rows beyond the last have the last one's.
inline float block_scale(const view &factor, int row, int step)
{
    const int last = static_cast<int>(factor.tensor.rows) - 1;
    const int down = min(row, last) >> (factor.tensor.format.blocking == PER_128X128 ? 7 : 0);
    return __ldg(reinterpret_cast<const float *>(factor.data + factor.layout.scales +
                                                 down * factor.layout.scale_row_stride +
                                                 step * factor.layout.scale_col_stride));
}

// FP8 tensor cores keep only about 13 bits of a sum, so each step's product is made apart and then
// added in f32. Its block scales have the whole step to arrive, one to a lane.
class PromotingAdder
{
  public:
    PromotingAdder(Sums &sums, const view &a, const view &b, const Tile &tile, int first_step)
        : sums(sums), a(a), b(b), tile(tile), first_step(first_step)
    {
    }

    void begin_step(int step)
    {
        partial = {};
        if (!BLOCK_SCALES)
            return;
        of_row = block_scale(a, tile.band_row(0) + lane_index(), first_step + step);
#pragma unroll
        for (int panel = 0; panel < PANELS; ++panel)
            of_col[panel] = block_scale(b, tile.panel_col(panel) + lane_index(), first_step + step);
    }

    void add(const Slice &slice)
    {
        slice.add_to<A_ELEMENT, B_ELEMENT>(partial);
    }

    void end_step()
    {
        float rows[BANDS][2];
#pragma unroll
        for (int i = 0; i < 2 * BANDS; ++i)
            rows[i / 2][i % 2] = of_lane(of_row, 8 * i + fragment_row());
#pragma unroll
        for (int i = 0; i < 4 * PANELS; ++i)
            promote_fragments(i / 4, i % 4, rows);
    }

  private:
    static float of_lane(float scale, int lane)
    {
        return BLOCK_SCALES ? __shfl_sync(ALL_LANES, scale, lane) : 1;
    }

    // Those with this index, in every band.
    void promote_fragments(int panel, int index, const float (&rows)[BANDS][2])
    {
        const float cols[] = {of_lane(of_col[panel], 8 * index + fragment_col()),
                              of_lane(of_col[panel], 8 * index + fragment_col() + 1)};
#pragma unroll
        for (int i = 0; i < 4 * BANDS; ++i) {
            const int band = i / 4, value = index % 2 * 4 + i % 4;
            float &sum = sums.pieces[band][panel].squares[index / 2].values[value];
            const float addition = partial.pieces[band][panel].squares[index / 2].values[value];
            sum = fmaf(addition * rows[band][i / 2 % 2], cols[i % 2], sum);
        }
    }

    Sums &sums;
    const view &a, &b;
    const Tile &tile;
    const int first_step;
    Sums partial;
    float of_row = 1, of_col[PANELS] = {};
};

// A kernel's parameters start with these, from which it makes Gemm{GEMM_ARGUMENTS}.
#define GEMM_PARAMETERS                                                                            \
    const portable_work work, const view a, const view b, const view adapter_a,                    \
        const view adapter_b, const float *a_scales, const float *b_scales, const uint16_t *bias
#define GEMM_ARGUMENTS work, a, b, adapter_a, adapter_b, a_scales, b_scales, bias

struct Gemm {
    const portable_work &work;
    const view &a, &b, &adapter_a, &adapter_b;
    const float *a_scales, *b_scales;  // those that do not change along k; either may be null
    const uint16_t *bias;              // may be null
    const Tile tile{work};

    // The terms that are added to the product belong to this one.
    static bool is_first_share() { return blockIdx.y == 0; }

    // For all threads: the block's share of the product, at its true size, with adapter and bias.
    template <class Extras = NoExtras>
    void multiply(Sums &sums, Extras &&extras = {}) const
    {
        const int first_k = blockIdx.y * work.share_k;
        Ring<A_ELEMENT, B_ELEMENT, A_K_MAJOR, B_K_MAJOR> ring(a, b, work, tile, first_k,
                                                              min(work.k - first_k, work.share_k));
        if constexpr (PROMOTE)
            ring.run(PromotingAdder(sums, a, b, tile, first_k / STEP_BYTES));
        else
            ring.run(DirectAdder<A_ELEMENT, B_ELEMENT, Extras>{sums, extras});
        unscale(sums);
        if constexpr (ADAPTER)
            add_adapter(sums);
        if (bias && is_first_share())
            sums.apply(tile, AddBias{{bias, work.end_col}});
    }

    void unscale(Sums &sums) const
    {
        if (work.by_rows) {
            sums.apply(tile, ScaleRowsAndColumns{{a_scales, work.m}, {b_scales, work.end_col}});
        } else {
            const float first = a_scales ? *a_scales : work.alpha;
            sums.apply(tile, Scale{&first, b_scales});
        }
    }

    void add_adapter(Sums &sums) const
    {
        __syncthreads();  // the ring is free
        NoExtras extras;
        Ring<BF16, BF16, true, ADAPTER_B_K_MAJOR>(adapter_a, adapter_b, work, tile, 0,
                                                  is_first_share() ? work.adapter_k : 0)
            .run(DirectAdder<BF16, BF16, NoExtras>{sums, extras});
    }
};
