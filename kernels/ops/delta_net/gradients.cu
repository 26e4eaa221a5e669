// Once both scans have run, a block for each chunk and value head finds the gradients of q, k and
// the gates. With S the state that enters the chunk and dS the gradient of the one that leaves it:
//
//     dP = lower(do u^T D)          dA = -strictly_lower(dv u^T D)
//     dq = 2^G do S^T + dP k
//     dk = (dA k - 2^G dv S^T) + (dP^T q + dA^T k) + 2^(G_last - G) u dS^T
//     db = exp(-b) dv.u
//
// The terms of dk are k's as it reads, as it is read within the chunk, and as it is carried out of
// it. A token's log alpha weighs whatever passes over it:
//
//     dlog_alpha_t = 2^G_last S.dS + sum_{j < t} k_j.carried_j
//                    + sum_{i >= t} (q_i.dq_i + k_i.reading_i - k_i.read_i)
//
// The diagonal of dP passes over no token. It joins dq and dk last: in these sums it would cancel,
// and under strong decay leave more rounding than gradient.
#include "device/reduce.cuh"
#include "ops/delta_net/chunk.cuh"

constexpr int THREADS = GRADIENT_THREADS, WARPS = THREADS / 32, STAGES = ST_STAGES;
constexpr int SLICES = WIDTH / SLICE, HALF = KEY_SQUARES / 2;

// SLICE value channels.
struct Stage {
    SquareStorage<CHUNK, SLICE> doutputs, dvalues, updates;
    SquareStorage<SLICE, WIDTH> state, dstate;  // transposed
};

enum Pairs { DP, DA };

struct ByToken {
    float diagonals[2][CHUNK];                   // of do u^T and dv u^T
    float passing[2][CHUNK], carried[2][CHUNK];  // each half of the key channels' share
};

// Sums over the block.
struct ByWarp {
    float overlap[WARPS], da_log[WARPS], ddt_bias[WARPS];
};

struct Shared {
    HeadStorage q, k;
    union {
        Stage stages[STAGES];
        TriangleStorage pairs[2];  // once those are read; strictly lower
    };
    gates of_chunk;
    ByToken by_token;
    ByWarp by_warp;
};
static_assert(sizeof(Shared) == gradient_shared_bytes(WIDTH, STAGES));

// A warp has one band of 16 tokens, and one half of the key channels. Half 0 also finds its band of
// dP, and half 1 that of dA.
struct Share {
    Shared &shared;
    const int band = warp_index() % TOKEN_SQUARES, half = warp_index() / TOKEN_SQUARES;
    SquareSums dq[HALF], reading[HALF], dk[HALF], pairs[TOKEN_SQUARES];
    float overlap = 0;  // the thread's share of S.dS

    void add_slice(const Stage &stage)
    {
#pragma unroll
        for (int depth = 0; depth < SLICE / SIDE; ++depth) {
            const Square doutput = stage.doutputs().left(band, depth);
            const Square dv = stage.dvalues().left(band, depth);
            const Square u = stage.updates().left(band, depth);
#pragma unroll
            for (int i = 0; i < HALF; ++i) {
                const Square state = stage.state().transposed().right(HALF * half + i, depth);
                dq[i].add(doutput, state);
                reading[i].add(dv, state);
                dk[i].add(u, stage.dstate().transposed().right(HALF * half + i, depth));
            }
            const Square of_pairs =
                (half == DP ? stage.doutputs : stage.dvalues)().left(band, depth);
#pragma unroll
            for (int j = 0; j < TOKEN_SQUARES; ++j)
                if (j <= band)
                    pairs[j].add(of_pairs, stage.updates().right(j, depth));
        }
#pragma unroll
        for (int first = 0; first < SLICE * WIDTH / 8; first += THREADS) {
            float state[8], dstate[8];
            unpack_bf16(stage.state.eights[first + threadIdx.x], state);
            unpack_bf16(stage.dstate.eights[first + threadIdx.x], dstate);
#pragma unroll
            for (int i = 0; i < 8; ++i)
                overlap = fmaf(state[i], dstate[i], overlap);
        }
    }

    void publish_pairs()
    {
        const float sign = half == DP ? 1 : -1;
#pragma unroll
        for (int square = 0; square < TOKEN_SQUARES; ++square) {
            if (square > band)
                break;
            pairs[square].for_each([&](float &value, int row, int col) {
                const int i = SIDE * band + row, j = SIDE * square + col;
                if (i == j)
                    shared.by_token.diagonals[half][i] = value;
                value = j < i ? sign * value * decay_between(shared.of_chunk, i, j) : 0;
            });
            shared.pairs[half]().put(band, square, pairs[square].rounded());
        }
    }

    SquareSums own(const HeadStorage &heads, int index) const
    {
        return SquareSums(heads().left(band, HALF * half + index));
    }

    // Adds to each of the lane's two rows its share of that row's dot product.
    void add_dots(float (&dots)[2], const SquareSums (&sums)[HALF], const HeadStorage &heads,
                  float sign = 1) const
    {
#pragma unroll
        for (int index = 0; index < HALF; ++index) {
            const SquareSums other = own(heads, index);
#pragma unroll
            for (int i = 0; i < 8; ++i)
                dots[i / 2 % 2] += sign * sums[index].values[i] * other.values[i];
        }
    }

    void publish_dots(const float (&dots)[2], float (&by_token)[2][CHUNK]) const
    {
#pragma unroll
        for (int i = 0; i < 2; ++i)
            by_token[half][SIDE * band + quarter_row(i)] = sum_across_lanes<4>(dots[i]);
    }

    void add_product(SquareSums (&sums)[HALF], const Square &a, const HeadStorage &heads,
                     int square) const
    {
#pragma unroll
        for (int i = 0; i < HALF; ++i)
            sums[i].add(a, heads().transposed().right(HALF * half + i, square));
    }

    void add_pairs()
    {
        const gates &of_chunk = shared.of_chunk;
#pragma unroll
        for (int i = 0; i < HALF; ++i) {
            dq[i] = dq[i].times_rows(of_chunk.since_start + SIDE * band);
            reading[i] = reading[i].times_rows(of_chunk.since_start + SIDE * band).times(-1);
            dk[i] = dk[i].times_rows(of_chunk.until_end + SIDE * band);
        }
        float carried[2] = {}, passing[2] = {};
        add_dots(carried, dk, shared.k);
        publish_dots(carried, shared.by_token.carried);

        for (int j = 0; j <= band; ++j) {
            add_product(dq, shared.pairs[DP]().left(band, j), shared.k, j);
            add_product(reading, shared.pairs[DA]().left(band, j), shared.k, j);
        }
        add_dots(passing, dq, shared.q);
        add_dots(passing, reading, shared.k);
#pragma unroll
        for (int i = 0; i < HALF; ++i)
            dk[i].add(reading[i]);

        SquareSums read[HALF];
        for (int i = band; i < TOKEN_SQUARES; ++i) {
            add_product(read, shared.pairs[DP]().transposed().left(band, i), shared.q, i);
            add_product(read, shared.pairs[DA]().transposed().left(band, i), shared.k, i);
        }
        add_dots(passing, read, shared.k, -1);
        publish_dots(passing, shared.by_token.passing);

        const float *diagonal = shared.by_token.diagonals[DP] + SIDE * band;
#pragma unroll
        for (int i = 0; i < HALF; ++i) {
            dq[i].add(own(shared.k, i).times_rows(diagonal));
            dk[i].add(own(shared.q, i).times_rows(diagonal));
            dk[i].add(read[i]);
        }
    }

    void store(const SquareSums (&sums)[HALF], const Unit &unit, const view &matrix) const
    {
#pragma unroll
        for (int i = 0; i < HALF; ++i)
            sums[i].rounded().store(matrix, unit.tokens.start + SIDE * band,
                                    unit.head * WIDTH + SIDE * (HALF * half + i),
                                    unit.tokens.count - SIDE * band);
    }
};

inline void publish_sum(float (&by_warp)[WARPS], float value)
{
    by_warp[warp_index()] = sum_across_lanes<32>(value);
}

inline float dlog_alpha_of(const Shared &shared, int token)
{
    const ByToken &by_token = shared.by_token;
    float sum = shared.of_chunk.since_start[CHUNK - 1] * sum_of(shared.by_warp.overlap);
#pragma unroll
    for (int i = 0; i < CHUNK; ++i)
        sum += i < token ? by_token.carried[0][i] + by_token.carried[1][i]
                         : by_token.passing[0][i] + by_token.passing[1][i];
    return sum;
}

// dq and dk are each value head's own. The bands, a row for each slot, may be absent.
extern "C" __global__ void __launch_bounds__(THREADS, 1)
    delta_gradients(delta_geometry geometry, const int32_t *cu_seqlens, view x,
                    const uint16_t *a_log, const uint16_t *dt_bias, view heads,
                    const gates *all_gates, view doutputs, view dvalues, view updates, view states,
                    view dstates, view dqueries, view dkeys, view dx, float *da_log_bands,
                    float *ddt_bias_bands)
{
    extern __shared__ Shared all_shared[];
    Shared &shared = *all_shared;
    const Unit unit = Unit::of_block(geometry, cu_seqlens);
    const bool writes_bands = da_log_bands && threadIdx.x == 0;
    if (unit.tokens.count <= 0) {
        if (writes_bands)
            da_log_bands[unit.index] = ddt_bias_bands[unit.index] = 0;
        return;
    }

    // Past the last slice a group is empty, so that counting groups still counts slices.
    const auto request = [&](int slice) {
        if (slice < SLICES) {
            const Stage &stage = shared.stages[slice % STAGES];
            const int col = unit.head * WIDTH + SLICE * slice;
            const int64_t row = unit.index * WIDTH + SLICE * slice;
            unit.start_copy_of<THREADS>(stage.doutputs, doutputs, col);
            unit.start_copy_of<THREADS>(stage.dvalues, dvalues, col);
            unit.start_copy_of<THREADS>(stage.updates, updates, col);
            stage.state().start_copy_from<THREADS>(states, row, 0);
            stage.dstate().start_copy_from<THREADS>(dstates, row, 0);
        }
        if (slice == SLICES - 1) {
            unit.start_copy_of<THREADS>(shared.q, heads, unit.q_col);
            unit.start_copy_of<THREADS>(shared.k, heads, unit.k_col);
            unit.start_copy_of<THREADS>(shared.of_chunk, all_gates);
        }
        commit_copies();
    };
#pragma unroll
    for (int slice = 0; slice < STAGES; ++slice)
        request(slice);
    const int token = threadIdx.x, row = unit.tokens.start + min(token, unit.tokens.count - 1);
    const RawGates raw(geometry, x, a_log, dt_bias, row, unit.head);

    // Unrolled, the later requests would keep the addresses of the first ones, and spill.
    Share share{shared};
#pragma unroll(STAGES < SLICES ? 1 : SLICES)
    for (int slice = 0; slice < SLICES; ++slice) {
        wait_for_copies<STAGES - 1>();
        __syncthreads();
        share.add_slice(shared.stages[slice % STAGES]);
        __syncthreads();
        request(slice + STAGES);
    }
    share.publish_pairs();
    publish_sum(shared.by_warp.overlap, share.overlap);
    __syncthreads();
    share.add_pairs();
    share.store(share.dq, unit, dqueries);
    share.store(share.dk, unit, dkeys);
    __syncthreads();

    float da_log = 0, da = 0;
    if (token < unit.tokens.count) {
        const float dlog_alpha = dlog_alpha_of(shared, token);
        da_log = dlog_alpha * raw.log_alpha();
        da = dlog_alpha * -raw.rate * curve_at<CURVE_SIGMOID>(raw.step).value;
        // Where exp(-b) would overflow, dv.u, which has beta in it twice, is zero.
        const float db = expf(fminf(-raw.b, 80)) * shared.by_token.diagonals[DA][token];
        row_of<uint16_t>(dx, row)[first_col_of_a(geometry) + unit.head] = pack_bf16(da, 0);
        row_of<uint16_t>(dx, row)[first_col_of_b(geometry) + unit.head] = pack_bf16(db, 0);
    }
    publish_sum(shared.by_warp.da_log, da_log);
    publish_sum(shared.by_warp.ddt_bias, da);
    __syncthreads();
    if (writes_bands) {
        da_log_bands[unit.index] = sum_of(shared.by_warp.da_log);
        ddt_bias_bands[unit.index] = sum_of(shared.by_warp.ddt_bias);
    }
}
