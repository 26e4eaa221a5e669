// What the kernels of the delta rule share. For one chunk and value head, with rows for tokens, G
// as in `struct gates`, and D_ij = 2^(G_i - G_j) taken element by element:
//
//     T = (I + strictly_lower(beta k k^T D))^-1      P = lower(q k^T D)         solve.cu
//     u = T beta (v - 2^G k S)                                                  scan.cu
//     o = 2^G q S + P u
//     S = 2^G_last S + (2^(G_last - G) k)^T u
//
// Only differences of G that are at most zero are raised, so no decay is too strong.
#pragma once

#include "device/activation.cuh"
#include "device/square.cuh"
#include "ops/delta_net/chunks.h"

// Between the kernels every head has this many channels: head_dim, and then zeros.
constexpr int WIDTH = ST_WIDTH;
constexpr int KEY_SQUARES = WIDTH / SIDE, TOKEN_SQUARES = CHUNK / SIDE;

using HeadStorage = SquareStorage<CHUNK, WIDTH>;

// P in the lower triangle and on the diagonal, and above it T^T, whose own diagonal is ones.
using TriangleStorage = SquareStorage<CHUNK, CHUNK>;

// A chunk of one value head, and where its data lies.
struct Unit {
    chunk tokens;
    int head;
    int64_t index;  // among the triangles, gates and states
    int q_col, k_col, v_col;

    Unit(const delta_geometry &geometry, chunk tokens, int slot, int head)
        : tokens(tokens), head(head), index(int64_t{slot} * geometry.value_heads + head),
          q_col(head / (geometry.value_heads / geometry.key_heads) * WIDTH),
          k_col(q_col + geometry.key_heads * WIDTH), v_col((2 * geometry.key_heads + head) * WIDTH)
    {
    }

    // In a grid with a block for each.
    static Unit of_block(const delta_geometry &geometry, const int32_t *cu_seqlens)
    {
        const int slot = blockIdx.x / geometry.value_heads;
        return {geometry, chunk_in_slot(geometry.samples, cu_seqlens, slot), slot,
                static_cast<int>(blockIdx.x % geometry.value_heads)};
    }

    template <int THREADS, int COLS>
    void start_copy_of(const SquareStorage<CHUNK, COLS> &to, const view &matrix, int col) const
    {
        to().template start_copy_from<THREADS>(matrix, tokens.start, col, tokens.count);
    }

    template <int THREADS>
    void start_copy_of(gates &to, const gates *all) const
    {
#pragma unroll
        for (int byte = 0; byte < sizeof(gates); byte += 16 * THREADS)
            if (byte + 16 * threadIdx.x < sizeof(gates))
                start_copy(shared_address(&to) + byte + 16 * threadIdx.x,
                           reinterpret_cast<const uint8_t *>(all + index) + byte + 16 * threadIdx.x,
                           true);
    }
};

// D_ij, for j <= i.
inline float decay_between(const gates &of_chunk, int i, int j)
{
    return exp2_hardware(of_chunk.log_decay[i] - of_chunk.log_decay[j]);
}

// A token's gates, before their curves.
struct RawGates {
    float rate, step, b;  // exp(a_log), a + dt_bias, and b

    RawGates(const delta_geometry &geometry, const view &x, const uint16_t *a_log,
             const uint16_t *dt_bias, int token, int head)
    {
        const uint16_t *row = row_of<uint16_t>(x, token);
        rate = expf(low_bf16(a_log[head]));
        step = low_bf16(row[first_col_of_a(geometry) + head]) + low_bf16(dt_bias[head]);
        b = low_bf16(row[first_col_of_b(geometry) + head]);
    }

    float log_alpha() const { return -rate * (fmaxf(step, 0) + log1pf(expf(-fabsf(step)))); }
};
