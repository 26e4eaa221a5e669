// The portable GEMM's ring of stages, and the loop that goes round it.
//
// Every thread both copies and multiplies. A step's copies are started a few at a time between its
// slices, into the stage that the last step left. A slice's squares are loaded while the one before
// is multiplied, so the step's only barrier comes before its last slice.
#pragma once

#include "device/factor_tile.cuh"
#include "ops/gemm/portable_tile.cuh"

// A stage's share of one factor: OUTER rows of a, or columns of b, by one step of k.
template <element ELEMENT, bool K_MAJOR, int OUTER>
struct Panel {
    static constexpr int STEP_K = step_elements(ELEMENT, STEP_BYTES);
    using Storage =
        FactorTile<ELEMENT, K_MAJOR ? OUTER : STEP_K, K_MAJOR ? STEP_K : OUTER, ALIGNED_SCALES>;
    static_assert(K_MAJOR || ELEMENT == BF16);

    Storage storage;

    // Takes zeros from `end` on, and after `k_left`.
    void start_copy_from(const view &factor, int first, int end, uint32_t k, int k_left) const
    {
        if constexpr (K_MAJOR)
            storage.template start_copy_from<THREADS>(factor, first, k,
                                                      k_left > 0 ? end - first : 0, k_left);
        else
            storage.template start_copy_from<THREADS>(factor, k, first, k_left, end - first);
    }

    // Loads a warp's COUNT bands from such a panel in any stage, as the a of a product if LEFT.
    // Squares that lie under each other in memory are a constant apart, so a lane keeps the places
    // of one row of them.
    template <bool LEFT, int COUNT>
    class Loader
    {
      public:
        explicit Loader(int first_band) : first_band(first_band)
        {
#pragma unroll
            for (int i = 0; i < KEPT; ++i)
                places[i] = settled(K_MAJOR ? Codes{}.template place<LEFT>(first_band, i)
                                            : Codes{}.template place<LEFT>(first_band + i, 0));
        }

        void load(Square (&squares)[COUNT], const Panel &panel, int slice) const
        {
            const auto reader = panel.storage.reader();
#pragma unroll
            for (int i = 0; i < COUNT; ++i) {
                const SharedAddress place = panel.storage.address + places[K_MAJOR ? slice : i] +
                                            (K_MAJOR ? i : slice) * SIDE * ROW_BYTES;
                squares[i] =
                    reader.scaled(Codes::template load<LEFT>(place), first_band + i, slice);
            }
        }

      private:
        using Codes =
            SquareTile<K_MAJOR ? OUTER : STEP_K, K_MAJOR ? STEP_BYTES / 2 : OUTER, !K_MAJOR>;
        static constexpr int KEPT = K_MAJOR ? SLICES : COUNT;
        static constexpr int ROW_BYTES = widest_swizzle(K_MAJOR ? STEP_BYTES : 2 * OUTER);

        const int first_band;
        SharedAddress places[KEPT];
    };
};

// What a warp multiplies in one slice.
struct Slice {
    Square a[BANDS], b[PANELS][2];

    template <element A, element B>
    void add_to(Sums &sums) const
    {
#pragma unroll
        for (int band = 0; band < BANDS; ++band)
#pragma unroll
            for (int i = 0; i < 2 * PANELS; ++i)
                sums.pieces[band][i / 2].squares[i % 2].add<A, B>(a[band], b[i / 2][i % 2]);
    }
};

template <element A, element B, bool A_K_MAJOR, bool B_K_MAJOR>
class Ring
{
    using APanel = Panel<A, A_K_MAJOR, TILE_M>;
    using BPanel = Panel<B, B_K_MAJOR, PANEL_N>;
    static constexpr int STEP_K = APanel::STEP_K, STAGE_BYTES = portable_stage_bytes(GEOMETRY);
    static_assert(APanel::Storage::BYTES + PANELS * BPanel::Storage::BYTES <= STAGE_BYTES);
    static_assert(STAGES >= 2 && SLICES % 2 == 0);

  public:
    // For the product over `length` of k, from `first_k` on.
    Ring(const view &a, const view &b, const portable_work &work, const Tile &tile, int first_k,
         int length)
        : a(a), b(b), work(work), tile(tile), k(first_k), k_left(length),
          steps((length + STEP_K - 1) / STEP_K)
    {
    }

    // For all threads. Each step is `adder.begin_step(step)`, `adder.add(slice)` for each slice,
    // and `adder.end_step()`.
    template <class Adder>
    void run(Adder &&adder)
    {
#pragma unroll 1
        for (int step = 0; step < STAGES - 1; ++step) {
#pragma unroll
            for (int part = 0; part < PARTS; ++part)
                start_copy_of(part);
            finish_requests();
        }
        wait_until_full();
        Slice next = load(0);
#pragma unroll 1
        for (int step = 0; step < steps; ++step) {
            adder.begin_step(step);
            add_slices_from<0>(adder, next);
            adder.end_step();
        }
        wait_for_copies<0>();  // the last of them only wrote zeros
    }

  private:
    static constexpr int PARTS = 1 + PANELS;  // of a stage

    static SharedAddress memory()
    {
        extern __shared__ __align__(128) uint8_t bytes[];
        return shared_address(bytes);
    }

    static uint32_t after(uint32_t stage)
    {
        return stage == (STAGES - 1) * STAGE_BYTES ? 0 : stage + STAGE_BYTES;
    }

    static APanel a_panel(uint32_t stage)
    {
        return {{memory() + stage}};
    }

    static BPanel b_panel(uint32_t stage, int panel)
    {
        return {{memory() + stage + APanel::Storage::BYTES + panel * BPanel::Storage::BYTES}};
    }

    // The rest of a step. As a loop, it would not be unrolled around every adder.
    template <int INDEX, class Adder>
    void add_slices_from(Adder &adder, Slice &next)
    {
        if (INDEX == SLICES - 1) {
            finish_requests();
            wait_until_full();
            read = after(read);
        }
        const Slice slice = next;
        next = load((INDEX + 1) % SLICES);
#pragma unroll
        for (int part = 0; part < PARTS; ++part)
            if (part * (SLICES - 1) / PARTS == INDEX)
                start_copy_of(part);
        adder.add(slice);
        if constexpr (INDEX + 1 < SLICES)
            add_slices_from<INDEX + 1>(adder, next);
    }

    void start_copy_of(int part) const
    {
        if (part == 0)
            a_panel(written).start_copy_from(a, tile.row, work.m, k, k_left);
        else
            b_panel(written, part - 1)
                .start_copy_from(b, tile.col + (part - 1) * tile.gap, work.end_col, k, k_left);
    }

    void finish_requests()
    {
        commit_copies();
        written = after(written);
        k += STEP_K;
        k_left -= STEP_K;
    }

    // Past this, the next stage has arrived, and no warp reads the one before.
    static void wait_until_full()
    {
        wait_for_copies<STAGES - 2>();
        __syncthreads();
    }

    Slice load(int index) const
    {
        Slice slice;
        a_loader.load(slice.a, a_panel(read), index);
#pragma unroll
        for (int panel = 0; panel < PANELS; ++panel)
            b_loader.load(slice.b[panel], b_panel(read, panel), index);
        return slice;
    }

    const view &a, &b;
    const portable_work &work;
    const Tile &tile;
    const typename APanel::template Loader<true, BANDS> a_loader{BANDS * warp_down()};
    const typename BPanel::template Loader<false, 2> b_loader{2 * warp_across()};
    uint32_t k;  // of the next copies
    int k_left;
    const int steps;
    uint32_t read = 0, written = 0;  // the offsets of those stages
};
