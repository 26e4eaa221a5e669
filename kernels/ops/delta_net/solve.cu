// A block for each chunk and value head finds its gates, and the triangles T and P of chunk.cuh.
// None of them depends on the state, which takes them off the scan's chain.
#include "ops/delta_net/chunk.cuh"

// The padding of the rows spreads a square's over the banks.
struct Triangles {
    float coupling[CHUNK][CHUNK + 4];  // [j][i]: beta_i k_i.k_j D_ij, where i > j
    uint32_t p[CHUNK][CHUNK / 2 + 4];  // in pairs
};

struct Shared {
    union {
        struct {
            HeadStorage q, k;
        } heads;
        Triangles triangles;  // once those are read
    };
    gates of_chunk;
    float log_alphas[CHUNK];
};

// Below 2^-128 nothing of the state is left. Stopping there keeps the digits of G for later tokens.
constexpr float STRONGEST_DECAY = -128;

// Each thread adds in the same order, so G never rises.
inline void accumulate_gates(Shared &shared, int token)
{
    float total = 0, own = 0;
#pragma unroll
    for (int i = 0; i < CHUNK; ++i) {
        total += shared.log_alphas[i];
        own = i == token ? total : own;
    }
    shared.of_chunk.log_decay[token] = own;
    shared.of_chunk.since_start[token] = exp2_hardware(own);
    shared.of_chunk.until_end[token] = exp2_hardware(total - own);
}

// A warp takes one band of squares, up to the diagonal.
inline void multiply_pairs(Shared &shared, int band)
{
    SquareSums of_keys[TOKEN_SQUARES], of_queries[TOKEN_SQUARES];
#pragma unroll
    for (int depth = 0; depth < KEY_SQUARES; ++depth) {
        const Square k = shared.heads.k().left(band, depth), q = shared.heads.q().left(band, depth);
#pragma unroll
        for (int j = 0; j < TOKEN_SQUARES; ++j) {
            if (j > band)
                break;
            const Square earlier = shared.heads.k().right(j, depth);
            of_keys[j].add(k, earlier);
            of_queries[j].add(q, earlier);
        }
    }
    __syncthreads();

    const gates &of_chunk = shared.of_chunk;
#pragma unroll
    for (int square = 0; square < TOKEN_SQUARES; ++square) {
        if (square > band)
            break;
        const auto decayed = [&](float value, int i, int j) {
            return j <= i ? value * decay_between(of_chunk, i, j) : 0;
        };
        of_keys[square].for_each([&](float value, int row, int col) {
            const int i = SIDE * band + row, j = SIDE * square + col;
            shared.triangles.coupling[j][i] = of_chunk.beta[i] * decayed(value, i, j);
        });
        of_queries[square].for_each([&](float &value, int row, int col) {
            value = decayed(value, SIDE * band + row, SIDE * square + col);
        });
        const Square p = of_queries[square].rounded();
#pragma unroll
        for (int i = 0; i < 4; ++i)
            shared.triangles.p[SIDE * band + quarter_row(i)][(SIDE * square + quarter_col(i)) / 2] =
                p.pairs[i];
    }
}

// Forward substitution in f32 gives column j of T, which completes row j of the triangles.
inline void solve_column(const Triangles &triangles, int j, uint4 *row)
{
    float column[CHUNK];
#pragma unroll
    for (int i = 0; i < CHUNK; ++i)
        column[i] = i == j;
#pragma unroll
    for (int known = 0; known < CHUNK; ++known)
#pragma unroll
        for (int i = known + 1; i < CHUNK; ++i)
            column[i] = fmaf(-triangles.coupling[known][i], column[known], column[i]);

#pragma unroll
    for (int first = 0; first < CHUNK; first += 8) {
        float eight[8];
        unpack_bf16(reinterpret_cast<const uint4 *>(triangles.p[j])[first / 8], eight);
#pragma unroll
        for (int i = 0; i < 8; ++i)
            eight[i] = first + i > j ? column[first + i] : eight[i];
        row[first / 8] = pack_bf16(eight);
    }
}

extern "C" __global__ void __launch_bounds__(SOLVE_THREADS, 4)
    delta_solve(delta_geometry geometry, const int32_t *cu_seqlens, view x, const uint16_t *a_log,
                const uint16_t *dt_bias, view heads, gates *all_gates, view triangles)
{
    __shared__ Shared shared;
    const Unit unit = Unit::of_block(geometry, cu_seqlens);
    if (unit.tokens.count <= 0)
        return;
    unit.start_copy_of<SOLVE_THREADS>(shared.heads.q, heads, unit.q_col);
    unit.start_copy_of<SOLVE_THREADS>(shared.heads.k, heads, unit.k_col);
    commit_copies();

    const int token = threadIdx.x;
    if (token < unit.tokens.count) {
        const RawGates raw(geometry, x, a_log, dt_bias, unit.tokens.start + token, unit.head);
        const float log_alpha = LOG2_E * raw.log_alpha();
        shared.log_alphas[token] = log_alpha < STRONGEST_DECAY ? STRONGEST_DECAY : log_alpha;
        shared.of_chunk.beta[token] = curve_at<CURVE_SIGMOID>(raw.b).value;
    } else if (token < CHUNK) {
        shared.log_alphas[token] = shared.of_chunk.beta[token] = 0;
    }
    wait_for_copies<0>();
    __syncthreads();
    if (token < CHUNK)
        accumulate_gates(shared, token);

    multiply_pairs(shared, warp_index());
    __syncthreads();
    if (token < CHUNK)
        solve_column(shared.triangles, token, row_of<uint4>(triangles, unit.index * CHUNK + token));
    else
        reinterpret_cast<float4 *>(all_gates + unit.index)[token - CHUNK] =
            reinterpret_cast<const float4 *>(&shared.of_chunk)[token - CHUNK];
}
