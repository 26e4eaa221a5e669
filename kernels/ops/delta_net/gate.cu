// What comes after the delta rule: y = gamma rmsnorm(o) silu(z), over each head.
#include "ops/delta_net/walk.cuh"

struct GatedNorm {
    const Strip<true> outputs;
    const Strip<ALIGNED> z;
    const float per_channel, eps;
    Eight gamma;

    // Of one token.
    Eight normed, gates, slopes;
    float scale;

    GatedNorm(const delta_geometry &geometry, const Walker &walker, const view &outputs,
              const view &x, const uint16_t *all_gamma)
        : outputs(walker.of_scratch(outputs, walker.head, walker.end())),
          z(walker.of_operand(x, first_col_of_z(geometry), walker.end())),
          per_channel(1.0f / geometry.head_dim), eps(geometry.eps)
    {
#pragma unroll
        for (int i = 0; i < 8; ++i)
            gamma[i] = walker.has_channel(i) ? low_bf16(all_gamma[walker.channel + i]) : 0;
    }

    void take(uint4 o, uint4 gate)
    {
        unpack_bf16(o, normed);
        unpack_bf16(gate, gates);
        scale = rsqrtf(fmaf(dot_over_head(normed, normed), per_channel, eps));
#pragma unroll
        for (int i = 0; i < 8; ++i) {
            const CurvePoint point = curve_at<CURVE_SILU>(gates[i]);
            normed[i] *= scale;
            gates[i] = point.value;
            slopes[i] = point.slope;
        }
    }
};

extern "C" __global__ void __launch_bounds__(WALK_THREADS, 4)
    delta_gate(delta_geometry geometry, const int32_t *cu_seqlens, view x, const uint16_t *gamma,
               view outputs, view y)
{
    const Walker walker(geometry, cu_seqlens, geometry.value_heads);
    GatedNorm norm(geometry, walker, outputs, x, gamma);
    const Strip<ALIGNED> results = walker.of_operand(y, 0, walker.end());
#pragma unroll 1
    for (int first = walker.tokens.start; first < walker.end(); first += BATCH) {
        uint4 o[BATCH], z[BATCH];
#pragma unroll
        for (int i = 0; i < BATCH; ++i) {
            o[i] = norm.outputs.load(first + i);
            z[i] = norm.z.load(first + i);
        }
#pragma unroll
        for (int index = 0; index < BATCH; ++index) {
            norm.take(o[index], z[index]);
            Eight result;
#pragma unroll
            for (int i = 0; i < 8; ++i)
                result[i] = norm.gamma[i] * norm.normed[i] * norm.gates[i];
            results.store(first + index, result);
        }
    }
}

// Sums over the block's heads, into its row of `bands`.
inline void write_band(const Eight &shares, int head_dim, const view &bands)
{
    __shared__ float of_head[HEADS_OF_BLOCK][WIDTH];
#pragma unroll
    for (int i = 0; i < 8; ++i)
        of_head[threadIdx.x / HEAD_LANES][threadIdx.x % HEAD_LANES * 8 + i] = shares[i];
    __syncthreads();
    if (threadIdx.x >= head_dim)
        return;
    float sum = 0;
    for (const float *channels : of_head)
        sum += channels[threadIdx.x];
    row_of<float>(bands, blockIdx.x)[threadIdx.x] = sum;
}

extern "C" __global__ void __launch_bounds__(WALK_THREADS, ALIGNED ? 4 : 2)
    delta_gate_back(delta_geometry geometry, const int32_t *cu_seqlens, view x,
                    const uint16_t *gamma, view outputs, view dy, view doutputs, view dx,
                    view dgamma_bands)
{
    const Walker walker(geometry, cu_seqlens, geometry.value_heads);
    GatedNorm norm(geometry, walker, outputs, x, gamma);
    const Strip<ALIGNED> gradients = walker.of_operand(dy, 0, walker.end());
    const Strip<ALIGNED> dz_results = walker.of_operand(dx, first_col_of_z(geometry), walker.end());
    const Strip<true> do_results = walker.of_scratch(doutputs, walker.head, walker.end());

    Eight dgamma = {};
#pragma unroll 1
    for (int first = walker.tokens.start; first < walker.end(); first += BATCH) {
        uint4 o[BATCH], z[BATCH], dresults[BATCH];
#pragma unroll
        for (int i = 0; i < BATCH; ++i) {
            o[i] = norm.outputs.load(first + i);
            z[i] = norm.z.load(first + i);
            dresults[i] = gradients.load(first + i);
        }
#pragma unroll
        for (int index = 0; index < BATCH; ++index) {
            norm.take(o[index], z[index]);
            Eight dresult, dz, dnormed;
            unpack_bf16(dresults[index], dresult);
#pragma unroll
            for (int i = 0; i < 8; ++i) {
                dgamma[i] = fmaf(dresult[i] * norm.gates[i], norm.normed[i], dgamma[i]);
                dz[i] = dresult[i] * norm.gamma[i] * norm.normed[i] * norm.slopes[i];
                dnormed[i] = dresult[i] * norm.gamma[i] * norm.gates[i];
            }
            const float along = dot_over_head(dnormed, norm.normed) * norm.per_channel;
#pragma unroll
            for (int i = 0; i < 8; ++i)
                dnormed[i] = norm.scale * fmaf(-along, norm.normed[i], dnormed[i]);
            dz_results.store(first + index, dz);
            do_results.store(first + index, dnormed);
        }
    }
    if (ST_TRAINS)
        write_band(dgamma, geometry.head_dim, dgamma_bands);
}
