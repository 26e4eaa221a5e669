// The state's way through a sample's chunks, and its gradient's way back. See chunk.cuh.
//
// Value channels never meet here. So a warp takes 16 of them and works on transposes, with a row
// for each channel: S^T then stays in its registers, and each product is the left factor of the
// next. Warps share only what they read, which is copied a chunk ahead.
//
// Backward, with dS the gradient of the state that leaves the chunk:
//
//     dv = beta T^T (P^T do + 2^(G_last - G) k dS)
//     dS = 2^G_last dS + (2^G q)^T do - (2^G k)^T dv
#include "ops/delta_net/chunk.cuh"

constexpr int WARPS = ST_WARPS, THREADS = 32 * WARPS, CHANNELS = SIDE * WARPS;

struct Stage {
    HeadStorage q, k;
    TriangleStorage triangles;
    SquareStorage<CHUNK, CHANNELS> values;  // v, or do
    gates of_chunk;
};
static_assert(2 * sizeof(Stage) == scan_shared_bytes(WIDTH, WARPS));

struct Sources {
    delta_geometry geometry;
    const int32_t *cu_seqlens;
    const view &heads, &triangles;
    const gates *all_gates;
    const view &values;
    int first_value_head;  // among the columns of `values`
};

// A warp's 16 rows of something that has a column for each key channel, or for each token.
template <int SQUARES>
struct Band {
    SquareSums squares[SQUARES];

    SquareSums &operator[](int index) { return squares[index]; }

    void round_into(Square (&rounded)[SQUARES]) const
    {
#pragma unroll
        for (int i = 0; i < SQUARES; ++i)
            rounded[i] = squares[i].rounded();
    }

    void scale_cols(const float *factors)
    {
#pragma unroll
        for (int i = 0; i < SQUARES; ++i)
            squares[i] = squares[i].times_cols(factors + SIDE * i);
    }

    // Adds a b^T.
    template <int DEPTH, class Tile>
    void add(const Square (&a)[DEPTH], Tile b)
    {
#pragma unroll
        for (int depth = 0; depth < DEPTH; ++depth)
#pragma unroll
            for (int i = 0; i < SQUARES; ++i)
                squares[i].add(a[depth], b.right(i, depth));
    }

    // The same for the triangle of b where keeps(row, col).
    template <class Tile, class Mask>
    void add(const Square (&a)[SQUARES], Tile b, Mask keeps)
    {
#pragma unroll
        for (int depth = 0; depth < SQUARES; ++depth)
#pragma unroll
            for (int i = 0; i < SQUARES; ++i)
                if (i == depth)
                    squares[i].add(a[depth], b.right(i, depth).where(keeps));
                else if (keeps(i, depth))
                    squares[i].add(a[depth], b.right(i, depth));
    }
};

using State = Band<KEY_SQUARES>;
using ByToken = Band<TOKEN_SQUARES>;

// A warp's share of one chunk.
struct Turn {
    const Stage &stage;
    const Unit &unit;
    int channel;  // the first of its 16

    ByToken values() const
    {
        ByToken band;
#pragma unroll
        for (int i = 0; i < TOKEN_SQUARES; ++i)
            band[i] = SquareSums(stage.values().transposed().left(warp_index(), i));
        return band;
    }

    void store(const ByToken &band, const view &by_token) const
    {
#pragma unroll
        for (int i = 0; i < TOKEN_SQUARES; ++i)
            band.squares[i].rounded().transposed().store(by_token, unit.tokens.start + SIDE * i,
                                                         unit.head * WIDTH + channel,
                                                         unit.tokens.count - SIDE * i);
    }

    void store(const Square (&state)[KEY_SQUARES], const view &states) const
    {
#pragma unroll
        for (int i = 0; i < KEY_SQUARES; ++i)
            state[i].store(states, unit.index * WIDTH + channel, SIDE * i);
    }

    void decay(State &state) const
    {
#pragma unroll
        for (int i = 0; i < KEY_SQUARES; ++i)
            state[i] = state[i].times(stage.of_chunk.since_start[CHUNK - 1]);
    }

    // Adds band diag(weights) heads to the state.
    void write(State &state, ByToken band, const float *weights, const HeadStorage &heads) const
    {
        Square rounded[TOKEN_SQUARES];
        band.scale_cols(weights);
        band.round_into(rounded);
        state.add(rounded, heads().transposed());
    }
};

// A block has some channels of one value head of one sample. Calls take(turn, state) for each of
// its chunks, with a state that starts at zero.
template <bool BACKWARDS, class Taker>
void scan(const Sources &sources, Taker take)
{
    extern __shared__ Stage stages[];
    const delta_geometry &geometry = sources.geometry;
    const int first_channel = blockIdx.x % (WIDTH / CHANNELS) * CHANNELS;
    const int task = blockIdx.x / (WIDTH / CHANNELS), head = task % geometry.value_heads;
    const sample whole =
        aligned_sample_at(geometry.samples, sources.cu_seqlens, task / geometry.value_heads, CHUNK);
    const int turns = (whole.length + CHUNK - 1) / CHUNK;

    const auto unit_of = [&](int turn) {
        const int before = CHUNK * (BACKWARDS ? turns - 1 - turn : turn);
        const chunk tokens = {whole.start + before, min(whole.length - before, CHUNK)};
        return Unit(geometry, tokens, (whole.padded_start + before) / CHUNK, head);
    };
    const auto request = [&](int turn) {
        if (turn >= turns)
            return;
        const Unit unit = unit_of(turn);
        Stage &stage = stages[turn % 2];
        unit.start_copy_of<THREADS>(stage.q, sources.heads, unit.q_col);
        unit.start_copy_of<THREADS>(stage.k, sources.heads, unit.k_col);
        unit.start_copy_of<THREADS>(stage.values, sources.values,
                                    (sources.first_value_head + head) * WIDTH + first_channel);
        unit.start_copy_of<THREADS>(stage.of_chunk, sources.all_gates);
        stage.triangles().start_copy_from<THREADS>(sources.triangles, unit.index * CHUNK, 0);
        commit_copies();
    };

    State state;
    request(0);
#pragma unroll 1
    for (int turn = 0; turn < turns; ++turn) {
        wait_for_copies<0>();
        __syncthreads();  // this turn's has arrived, and no warp still reads the last one's
        request(turn + 1);
        take(Turn{stages[turn % 2], unit_of(turn), first_channel + SIDE * warp_index()}, state);
    }
}

// Where there is a place for them, it also keeps u, and the state that enters each chunk.
extern "C" __global__ void __launch_bounds__(THREADS, 1)
    delta_scan(delta_geometry geometry, const int32_t *cu_seqlens, view heads, view triangles,
               const gates *all_gates, view outputs, view updates, view states)
{
    const Sources sources = {
        geometry, cu_seqlens, heads, triangles, all_gates, heads, 2 * geometry.key_heads};
    scan<false>(sources, [&](const Turn &turn, State &state) {
        const Stage &stage = turn.stage;
        const gates &of_chunk = stage.of_chunk;
        Square entering[KEY_SQUARES], rounded[TOKEN_SQUARES];
        state.round_into(entering);
        if (states.data)
            turn.store(entering, states);

        ByToken recalled, o;
        recalled.add(entering, stage.k());
        o.add(entering, stage.q());
        recalled.scale_cols(of_chunk.since_start);
        o.scale_cols(of_chunk.since_start);

        ByToken u = turn.values();
#pragma unroll
        for (int i = 0; i < TOKEN_SQUARES; ++i)
            u[i].add(recalled[i].times(-1));
        u.scale_cols(of_chunk.beta);
        u.round_into(rounded);
        u.add(rounded, stage.triangles().transposed(), [](int i, int j) { return j < i; });

        u.round_into(rounded);
        o.add(rounded, stage.triangles(), [](int i, int j) { return j <= i; });
        turn.store(o, outputs);
        if (updates.data)
            turn.store(u, updates);

        turn.decay(state);
        turn.write(state, u, of_chunk.until_end, stage.k);
    });
}

extern "C" __global__ void __launch_bounds__(THREADS, 1)
    delta_scan_back(delta_geometry geometry, const int32_t *cu_seqlens, view heads, view triangles,
                    const gates *all_gates, view doutputs, view dvalues, view dstates)
{
    const Sources sources = {geometry, cu_seqlens, heads, triangles, all_gates, doutputs, 0};
    scan<true>(sources, [&](const Turn &turn, State &dstate) {
        const Stage &stage = turn.stage;
        const gates &of_chunk = stage.of_chunk;
        Square leaving[KEY_SQUARES], rounded[TOKEN_SQUARES];
        dstate.round_into(leaving);
        turn.store(leaving, dstates);

        ByToken dv;
        dv.add(leaving, stage.k());
        dv.scale_cols(of_chunk.until_end);
        const ByToken doutput = turn.values();
        doutput.round_into(rounded);
        dv.add(rounded, stage.triangles().transposed(), [](int j, int i) { return j <= i; });
        turn.decay(dstate);
        turn.write(dstate, doutput, of_chunk.since_start, stage.q);

        dv.round_into(rounded);
        dv.add(rounded, stage.triangles(), [](int j, int i) { return j < i; });
        dv.scale_cols(of_chunk.beta);
        turn.store(dv, dvalues);
#pragma unroll
        for (int i = 0; i < TOKEN_SQUARES; ++i)
            dv[i] = dv[i].times(-1);
        turn.write(dstate, dv, of_chunk.since_start, stage.k);
    });
}
