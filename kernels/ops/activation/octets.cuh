// An activation and its derivative on eight bf16 values at a time.
#pragma once

#include "device/activation.cuh"
#include "device/formats.cuh"
#include "device/memory.cuh"

// z's two halves, or its gradient's. Without a gate, `v` means nothing.
struct Halves {
    uint4 u, v;
};

// Half 0 is u and half 1 is v. Without a gate, u is all there is.
template <activation ACTIVATION>
view half_of(view z, int half)
{
    if (is_gated(ACTIVATION)) {
        z.tensor.cols /= 2;
        z.data += half * z.tensor.cols * sizeof(uint16_t);
    }
    return z;
}

// As `load_eight` and `store_eight`, at that place in each half.
template <activation ACTIVATION, bool ALIGNED>
Halves load_halves(const view &z, int row, int col)
{
    const uint4 u = load_eight<ALIGNED>(half_of<ACTIVATION>(z, 0), row, col);
    return {u, is_gated(ACTIVATION) ? load_eight<ALIGNED>(half_of<ACTIVATION>(z, 1), row, col) : u};
}

template <activation ACTIVATION, bool ALIGNED>
void store_halves(const view &z, int row, int col, const Halves &values)
{
    store_eight<ALIGNED>(half_of<ACTIVATION>(z, 0), row, col, values.u);
    if (is_gated(ACTIVATION))
        store_eight<ALIGNED>(half_of<ACTIVATION>(z, 1), row, col, values.v);
}

template <activation ACTIVATION>
uint4 activate(const Halves &z)
{
    float u[8], v[8], h[8];
    unpack_bf16(z.u, u);
    unpack_bf16(z.v, v);
#pragma unroll
    for (int i = 0; i < 8; ++i)
        h[i] = curve_at<curve_of(ACTIVATION)>(u[i]).value * (is_gated(ACTIVATION) ? v[i] : 1);
    return pack_bf16(h);
}

template <activation ACTIVATION>
Halves differentiate(const Halves &z, uint4 gradient)
{
    float u[8], v[8], dh[8], du[8], dv[8];
    unpack_bf16(z.u, u);
    unpack_bf16(z.v, v);
    unpack_bf16(gradient, dh);
#pragma unroll
    for (int i = 0; i < 8; ++i) {
        const CurvePoint point = curve_at<curve_of(ACTIVATION)>(u[i]);
        du[i] = dh[i] * (is_gated(ACTIVATION) ? v[i] : 1) * point.slope;
        dv[i] = dh[i] * point.value;
    }
    return {pack_bf16(du), pack_bf16(dv)};
}
