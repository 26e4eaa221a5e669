// The Hopper GEMM's main loop, for any kernel that is built around a product.
//
// A block stays on its SM and works through tiles of c. Its first thread is the producer. Its
// second and third warpgroups, the consumers, multiply, each its half of the tile's rows. While
// they get rid of a tile, the producer is already loading the next.
#pragma once

#include "ops/gemm/coefficients.h"
#include "ops/gemm/hopper_split.cuh"

constexpr bool PROMOTE = ST_PROMOTE, DECODED = ST_DECODED, SCALED = ST_SCALED, BIAS = ST_BIAS;
constexpr int CHUNK_N = chunk_cols(GEOMETRY, PROMOTE);

static_assert(PROMOTE || !BLOCK_SCALES, "block scales are applied as sums are promoted");
static_assert(B_BLOCKING != PER_128X128 || 128 % CHUNK_N == 0, "a chunk has one scale of b");

using Sums = float[SLABS][TILE_N / 2];

// A stage's product of 64 rows of a and as many columns of b as `sums` has. That takes two wgmmas
// across where they are more than 256.
template <int COUNT, class A, class B>
void multiply_across(float (&sums)[COUNT], A a, B b, bool add)
{
    constexpr int SLICES = STEP_BYTES / WGMMA_K_BYTES;
    if constexpr (2 * COUNT <= 256) {
        wgmma_over<SLICES>(sums, a, b, add);
    } else {
        wgmma_over<SLICES>(reinterpret_cast<float(&)[64]>(sums[0]), a, b, add);
        wgmma_over<SLICES>(reinterpret_cast<float(&)[COUNT - 64]>(sums[64]), a, b.from(128), add);
    }
}

template <int COUNT>
void multiply_stage(float (&sums)[COUNT], const Stage &stage, int row, int col, bool add)
{
    multiply_across(sums, stage.a.from(row), stage.b.from(col), add);
}

// What a kernel may add to each step of direct sums.
struct NoExtras {
    void multiply(const Stage &, int /* first_row */) {}  // more wgmmas
    void in_shadow(int /* step */) {}                     // work that the wgmmas hide
};

// Left alone, the consumers would finish a tile together, and the tensor cores would stand still
// during both epilogues. So the second keeps its last steps back until the first has started all of
// its own. In a short ring the first could not, and over a short k it could get a whole tile ahead.
class Stagger
{
  public:
    Stagger(bool is_first, int steps)
        : passes_at(is_first && applies(steps) ? steps - 1 : NEVER),
          waits_at(!is_first && applies(steps) ? steps - LAG : NEVER)
    {
    }

    void before(int step) const
    {
        if (step == waits_at)
            synchronize_at_barrier<128 * CONSUMERS>(BARRIER);
    }

    void after(int step) const
    {
        if (step == passes_at)
            arrive_at_barrier<128 * CONSUMERS>(BARRIER);
    }

  private:
    static constexpr int LAG = 2, NEVER = -1;
    static constexpr int BARRIER = 2;  // 1 is left to the kernel

    static bool applies(int steps) { return SPLIT == 1 && STAGES > LAG && steps > STAGES; }

    const int passes_at, waits_at;
};

// Sums that stay in the tensor cores' accumulators for all of k.
template <class Extras>
void multiply_directly(Sums &sums, GemmRing &ring, SharedAddress shared, int first_row, int steps,
                       Extras &extras)
{
    const Stagger stagger(first_row == 0, steps);
    int previous = 0;
    for (int step = 0; step < steps; ++step) {
        const int index = ring.wait_until_full();
        stagger.before(step);
        wgmma_begin(sums);
#pragma unroll
        for (int slab = 0; slab < SLABS; ++slab)
            multiply_stage(sums[slab], Stage(shared, index), first_row + 64 * slab, 0, step > 0);
        extras.multiply(Stage(shared, index), first_row);
        wgmma_commit();
        stagger.after(step);
        wgmma_wait<1>(sums);  // one step stays in flight, so the tensor cores never drain
        if (step > 0)
            ring.release(previous);
        previous = index;
        extras.in_shadow(step);
    }
    wgmma_wait<0>(sums);
    ring.release(previous);
}

// The factors by which one chunk's partial sums enter the total.
struct ChunkScales {
    float rows[2] = {1, 1};
    SharedAddress cols = 0;

    ChunkScales(const Stage &stage, int step, int row, int col)
    {
        if (!BLOCK_SCALES)
            return;
        const int square = col / 128 * SQUARE_ROW_SLOTS + step % SQUARE_BOX_COLS;
        const float b = B_BLOCKING == PER_128X128 ? load_shared(stage.b_scales + 4 * square) : 1;
        rows[0] = b * load_shared(stage.a_scales + 4 * (row + fragment_row()));
        rows[1] = b * load_shared(stage.a_scales + 4 * (row + fragment_row() + 8));
        cols = stage.b_scales + 4 * (col + fragment_col());
    }

    void promote(float *totals, const float (&partial)[CHUNK_N / 2]) const
    {
#pragma unroll
        for (int first = 0; first < CHUNK_N / 2; first += 4) {
            const float2 b =
                B_BLOCKING == PER_1X128 ? load_shared_pair(cols + 8 * first) : float2{1, 1};
#pragma unroll
            for (int i = 0; i < 4; ++i)
                totals[first + i] =
                    fmaf(partial[first + i], rows[i / 2] * (i % 2 ? b.y : b.x), totals[first + i]);
        }
    }
};

// FP8 tensor cores keep only about 13 bits of a sum, so each stage's product is made apart and then
// added in f32. While one consumer adds, the other has the tensor cores. Nothing else may come
// between its products, so it waits for the next stage during the last one of this.
inline void multiply_promoting(Sums &sums, GemmRing &ring, SharedAddress shared, int first_row,
                               int warp_row, Steps steps)
{
    constexpr int CHUNKS_ACROSS = TILE_N / CHUNK_N, CHUNKS = SLABS * CHUNKS_ACROSS;
    constexpr bool READS_STAGE_TO_PROMOTE = B_BLOCKING == PER_1X128;
#pragma unroll
    for (int i = 0; i < SLABS * TILE_N / 2; ++i)
        sums[i / (TILE_N / 2)][i % (TILE_N / 2)] = 0;

    float partial[CHUNK_N / 2];
    int next = ring.wait_until_full();
    for (int step = 0; step < steps.count; ++step) {
        const int index = next;
        const Stage stage(shared, index);
#pragma unroll
        for (int chunk = 0; chunk < CHUNKS; ++chunk) {
            const int slab = chunk / CHUNKS_ACROSS, col = chunk % CHUNKS_ACROSS * CHUNK_N;
            const int row = first_row + 64 * slab;
            wgmma_begin(partial);
            multiply_stage(partial, stage, row, col, false);
            wgmma_commit();
            const ChunkScales scales(stage, steps.first + step, warp_row + 64 * slab, col);
            if (chunk == CHUNKS - 1 && step + 1 < steps.count)
                next = ring.wait_until_full();
            wgmma_wait<0>(partial);
            if (chunk == CHUNKS - 1 && !READS_STAGE_TO_PROMOTE)
                ring.release(index);
            scales.promote(sums[slab] + col / 2, partial);
        }
        if (READS_STAGE_TO_PROMOTE) {
            __syncwarp();
            ring.release(index);
        }
    }
}

inline void multiply_adapter_stage(Sums &sums, const Stage &stage, int first_row)
{
    const SharedOperand<BF16, true> a{stage.a.address};
    const SharedOperand<BF16, ADAPTER_B_K_MAJOR> b{stage.b.address};
#pragma unroll
    for (int chunk = 0; chunk < SLABS * TILE_N / CHUNK_N; ++chunk) {
        const int slab = chunk / (TILE_N / CHUNK_N), col = chunk % (TILE_N / CHUNK_N) * CHUNK_N;
        if constexpr (PROMOTE) {  // such sums do not lie in registers as a wgmma needs them
            float partial[CHUNK_N / 2];
            wgmma_begin(partial);
            multiply_across(partial, a.from(first_row + 64 * slab), b.from(col), false);
            wgmma_commit();
            wgmma_wait<0>(partial);
#pragma unroll
            for (int i = 0; i < CHUNK_N / 2; ++i)
                sums[slab][col / 2 + i] += partial[i];
        } else {
            wgmma_begin(sums[slab]);
            multiply_across(sums[slab], a.from(first_row + 64 * slab), b, true);
            wgmma_commit();
            wgmma_wait<0>(sums[slab]);
        }
    }
}

// An adapter's product is so many more steps, in bf16, once `unscale()` has given the sums their
// true size. Outside the loop, ptxas would want a second set of accumulators for that.
template <class Unscale>
void add_adapter(Sums &sums, GemmRing &ring, SharedAddress shared, int first_row, int steps,
                 Unscale unscale)
{
#pragma unroll 1
    for (int step = 0; step < steps; ++step) {
        if (step == 0)
            unscale();
        const int index = ring.wait_until_full();
        multiply_adapter_stage(sums, Stage(shared, index), first_row);
        ring.release(index);
    }
}

// A kernel's parameters start with these, from which it makes Gemm(GEMM_ARGUMENTS).
#define GEMM_PARAMETERS                                                                            \
    const __grid_constant__ TensorMap a_map, const __grid_constant__ TensorMap b_map,              \
        const __grid_constant__ TensorMap a_scales_map,                                            \
        const __grid_constant__ TensorMap b_scales_map,                                            \
        const __grid_constant__ TensorMap adapter_a_map,                                           \
        const __grid_constant__ TensorMap adapter_b_map, gemm_sizes sizes, const float *a_scales,  \
        const float *b_scales, const uint16_t *bias
#define GEMM_ARGUMENTS                                                                             \
    {a_map, b_map, a_scales_map, b_scales_map, adapter_a_map, adapter_b_map}, sizes, a_scales,     \
        b_scales, bias

class Gemm
{
  public:
    const gemm_sizes &sizes;
    // A consumer warp's number, and the first of its warpgroup's rows in a tile and of its own.
    const int warp = warp_index() - 4;
    const int first_row = warp / 4 * SLABS * 64, warp_row = first_row + warp % 4 * WARP_ROWS;

    // For all threads, which must then `publish_barriers`. The scales are those that do not change
    // along k; decoded factors have their product in `a_scales`.
    Gemm(const GemmMaps &maps, const gemm_sizes &sizes, const float *a_scales,
         const float *b_scales, const uint16_t *bias)
        : sizes(sizes), maps(maps), a_scales(a_scales), b_scales(b_scales), bias(bias),
          ring(memory() + barriers_offset(GEOMETRY))
    {
        if (threadIdx.x == 0) {
            maps.a.prefetch();
            maps.b.prefetch();
            ring.start(4 * CONSUMERS);
        }
    }

    static SharedAddress output_area() { return memory() + output_offset(GEOMETRY); }

    // For one thread of the first warp.
    void produce()
    {
        for_each_tile<1>(sizes, [&](int row, TileColumns columns) {
            produce_tile(ring, memory(), maps, sizes, row, columns);
        });
        ring.wait_until_drained();
    }

    auto unscale() const
    {
        if constexpr (DECODED)
            return Scale{&a_scales[ALPHA]};
        else if constexpr (SCALED)
            return Scale{&sizes.alpha};
        else if constexpr (B_BLOCKING == PER_TENSOR)
            return Scale{a_scales, b_scales};
        else if constexpr (B_BLOCKING == PER_ROW)
            return ScaleRowsAndColumns{{a_scales, sizes.m}, {b_scales, sizes.n}};
        else
            return Unchanged{};
    }

    auto add_bias() const
    {
        if constexpr (BIAS)
            return AddBias{{bias, sizes.n}};
        else
            return Unchanged{};
    }

    // What remains to be done to the sums that `multiply` leaves.
    auto epilogue() const
    {
        if constexpr (ADAPTER)
            return add_bias();
        else
            return chain(unscale(), add_bias());
    }

    // For the consumers: the next tile, in which this warp's rows start at the matrix's `row`.
    template <class Extras = NoExtras>
    void multiply(Sums &sums, int row, TileColumns columns, Extras &&extras = {})
    {
        if constexpr (PROMOTE)
            multiply_promoting(sums, ring, memory(), first_row, warp_row, Steps(sizes));
        else
            multiply_directly(sums, ring, memory(), first_row, Steps(sizes).count, extras);
        if constexpr (ADAPTER)
            add_adapter(sums, ring, memory(), first_row, sizes.adapter_steps, [&] {
#pragma unroll
                for (int slab = 0; slab < SLABS; ++slab)
                    apply_in_place(unscale(), sums[slab], row + 64 * slab, columns);
            });
    }

    // For the consumers, after that: whether this warp has whole sums, and is to finish them.
    bool gather(Sums &sums) const
    {
        return SPLIT == 1 || gather_shares(sums, memory(), warp);
    }

  private:
    static SharedAddress memory()
    {
        extern __shared__ __align__(1024) uint8_t bytes[];
        return shared_address(bytes);
    }

    const GemmMaps maps;
    const float *const a_scales, *const b_scales;
    const uint16_t *const bias;
    GemmRing ring;
};
