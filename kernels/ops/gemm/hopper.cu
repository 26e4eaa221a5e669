// gemm on Hopper: the main loop, and the ways out for its tiles.
#include "device/staged_output.cuh"
#include "ops/gemm/hopper_loop.cuh"

constexpr bool STAGED_OUTPUT = ST_STAGED_OUTPUT, ACCUMULATE = ST_ACCUMULATE;
constexpr bool ADDEND = ST_ADDEND, ROW_SUMS = ST_ROW_SUMS;
constexpr int PRODUCER_REGISTERS = 24, CONSUMER_REGISTERS = 240;
static_assert(PRODUCER_REGISTERS + CONSUMERS * CONSUMER_REGISTERS <= 504, "the block's pool");

using Output = StagedOutput<(GEOMETRY.output_bytes >= 2 * OUTPUT_PANEL_BYTES ? 2 : 1)>;

// Where a tile is not a whole number of panels wide, the last one overlaps its neighbour.
constexpr int PANELS_ACROSS = (TILE_N + PANEL_WIDTH - 1) / PANEL_WIDTH;
constexpr int PANELS = SLABS * PANELS_ACROSS;

// A warp's share of a finished tile, as bf16 in registers, and its way out through TMA. The last
// HELD panels wait, and leave at even intervals while the next tile is multiplied. All SMs finish
// their tiles together, and if they wrote them at once, the stores would hold up their warps.
template <int HELD>
class FinishedTile
{
  public:
    FinishedTile(Output &output, int steps) : output(output), interval(max(steps / (HELD + 1), 1))
    {
    }

    void move_to(int first_row, int first_col)
    {
        row = first_row;
        col = first_col;
        next = PANELS - HELD;
        due = interval - 1;
    }

    // The fragments must come in order.
    void set(int slab, const Fragment &fragment)
    {
        uint4 &square = squares[slab][fragment.index / 2];
        (fragment.index % 2 ? square.z : square.x) = fragment.pair(0);
        (fragment.index % 2 ? square.w : square.y) = fragment.pair(1);

        const int cols = 8 * (fragment.index + 1);
        const int panel = slab * PANELS_ACROSS + (cols - 1) / PANEL_WIDTH;
        if ((cols % PANEL_WIDTH == 0 || cols == TILE_N) && panel < PANELS - HELD)
            write(panel);
    }

    void write_if_due(int step)
    {
        if (HELD > 0 && step == due) {
            write_held(next + 1);
            due += interval;
        }
    }

    void write_held(int end = PANELS)
    {
        if (next >= PANELS)
            return;
#pragma unroll
        for (int panel = PANELS - HELD; panel < PANELS; ++panel)
            if (next <= panel && panel < end)
                write(panel);
        next = end;
    }

  private:
    void write(int panel)
    {
        const int slab = panel / PANELS_ACROSS;
        const int offset = min(panel % PANELS_ACROSS * PANEL_WIDTH, TILE_N - PANEL_WIDTH);
        output.write(&squares[slab][offset / 16], row + 64 * slab, col + offset);
    }

    Output &output;
    const int interval;
    uint4 squares[SLABS][TILE_N / 16];
    int row = 0, col = 0, next = PANELS, due = 0;
};

// The sums of a's rows are its product with a matrix of ones, made along with the first column of
// tiles.
class RowSums
{
  public:
    // For all threads, before `publish_barriers`.
    static void fill_ones()
    {
        if (threadIdx.x < ONES_BYTES / 4)
            store_shared(ones().address + 4 * threadIdx.x, pack_bf16(1, 1));
        publish_shared_writes();
    }

    RowSums() { pin(sums); }

    void multiply(const Stage &stage, int first_row)
    {
#pragma unroll
        for (int slab = 0; slab < SLABS; ++slab)
            wgmma_over<STEP_BYTES / WGMMA_K_BYTES>(sums[slab], stage.a.from(first_row + 64 * slab),
                                                   ones(), true);
    }

    void store(uint16_t *row_sums, int first_row, int rows)
    {
        pin(sums);
#pragma unroll
        for (int i = 0; i < 2 * SLABS; ++i) {
            const int row = first_row + i / 2 * 64 + i % 2 * 8 + fragment_row();
            if (fragment_col() == 0 && row < rows)
                row_sums[row] = pack_bf16(sums[i / 2][i % 2 * 2], 0);
        }
    }

  private:
    static SharedOperand<A_ELEMENT, true> ones()
    {
        return {Gemm::output_area() + GEOMETRY.output_bytes - ONES_BYTES};
    }

    float sums[SLABS][4] = {};
};

// As many as the registers allow. What ptxas needs for addresses and early loads was found by
// trial.
template <class Prepared>
constexpr int held_panels()
{
    constexpr int PREPARED = SLABS * sizeof(Prepared) / 4;
    constexpr bool HAS_TWO_TERMS = B_BLOCKING == PER_ROW && (BIAS || ADDEND);
    constexpr int ADDRESSES = 36 + 6 * ROW_SUMS + 44 * ADDEND + 12 * HAS_TWO_TERMS;
    constexpr int SPARE =
        CONSUMER_REGISTERS - accumulator_registers(GEOMETRY, false) - PREPARED - ADDRESSES;
    if (!STAGED_OUTPUT || ACCUMULATE || PROMOTE || SPLIT > 1 || SPARE < 0)
        return 0;
    return SPARE / (PANEL_WIDTH / 4) < PANELS ? SPARE / (PANEL_WIDTH / 4) : PANELS;
}

template <class Finished, class Base>
struct Extras : Base {
    Finished &previous;

    void in_shadow(int step) { previous.write_if_due(step); }
};

// Each element has one writer; the atomic addition only spares waiting for the old value.
inline void store(const view &c, const Fragment &fragment)
{
    if (ACCUMULATE)
        put_fragment<float>(c, fragment, [](float *to, float value) { add_to_global(to, value); });
    else
        put_fragment<uint16_t>(c, fragment,
                               [](uint16_t *to, float value) { *to = pack_bf16(value, 0); });
}

template <class Epilogue>
void consume(Gemm &gemm, const Epilogue &epilogue, const TensorMap &c_map, const view &c,
             uint16_t *row_sums)
{
    using Prepared = decltype(epilogue.template prepare<TILE_N>(0, {}));
    using Finished = FinishedTile<held_panels<Prepared>()>;
    Output output(c_map, Gemm::output_area(), gemm.warp);
    Finished finished(output, gemm.sizes.steps);

    for_each_tile(gemm.sizes, [&](int tile_row, TileColumns columns) {
        const int row = tile_row + gemm.warp_row;
        const Prepared apply[] = {
            epilogue.template prepare<TILE_N>(row, columns),
            epilogue.template prepare<TILE_N>(row + 64, columns)};  // if SLABS > 1

        Sums sums;
        if (ROW_SUMS && columns.first == 0) {
            Extras<Finished, RowSums> extras{RowSums(), finished};
            gemm.multiply(sums, row, columns, extras);
            extras.store(row_sums, row, gemm.sizes.m);
        } else {
            gemm.multiply(sums, row, columns, Extras<Finished, NoExtras>{{}, finished});
        }
        if (!gemm.gather(sums))
            return;

        finished.write_held();
        finished.move_to(row, columns.first);
#pragma unroll
        for (int i = 0; i < SLABS * TILE_N / 8; ++i) {
            const int slab = i / (TILE_N / 8);
            Fragment fragment =
                fragment_of(sums[slab], i % (TILE_N / 8), row + 64 * slab, columns.first);
            apply[slab](fragment);
            if (!STAGED_OUTPUT)
                store(c, fragment);
            else if (ACCUMULATE)
                output.add(fragment);
            else
                finished.set(slab, fragment);
        }
    });
    finished.write_held();
    output.finish();
}

inline auto add_addend(const view &addend)
{
    if constexpr (ADDEND)
        return AddMatrix<STAGED_OUTPUT>{addend};
    else
        return Unchanged{};
}

extern "C" __global__ void __launch_bounds__(THREADS, 1)
    gemm_hopper(GEMM_PARAMETERS, const __grid_constant__ TensorMap c_map, view c, view addend,
                uint16_t *row_sums)
{
    Gemm gemm(GEMM_ARGUMENTS);
    if (STAGED_OUTPUT && threadIdx.x == 0)
        c_map.prefetch();
    if (ROW_SUMS)
        RowSums::fill_ones();
    publish_barriers<CLUSTER>();

    if (warp_index() < 4) {
        shrink_registers<PRODUCER_REGISTERS>();
        if (warp_index() == 0 && elect_one())
            gemm.produce();
    } else {
        grow_registers<CONSUMER_REGISTERS>();
        consume(gemm, chain(gemm.epilogue(), add_addend(addend)), c_map, c, row_sums);
    }
}
