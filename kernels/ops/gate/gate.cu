#include "device/activation.cuh"
#include "ops/minor/octet.cuh"

inline uint4 load_gates(const Octet &octet, const view &source, int offset)
{
    return octet.gather([&](int row, int col) { return Rows(source).from(row, offset + col); });
}

extern "C" __global__ __launch_bounds__(OCTET_THREADS) void gate_forward(view x, view source,
                                                                         int offset, view y)
{
    const Octet octet(x);
    if (octet.is_outside())
        return;
    const uint4 x_words = octet.load(x);
    float values[OCTET], g[OCTET];
    unpack_bf16(load_gates(octet, source, offset), g);
    unpack_bf16(x_words, values);
#pragma unroll
    for (int i = 0; i < OCTET; ++i)
        values[i] *= curve_at<CURVE_SIGMOID>(g[i]).value;
    octet.store(y, pack_bf16(values));
}

extern "C" __global__ __launch_bounds__(OCTET_THREADS) void gate_backward(view x, view source,
                                                                          int offset, view dy,
                                                                          view dx, view dg)
{
    const Octet octet(x);
    if (octet.is_outside())
        return;
    const uint4 x_words = octet.load(x), dy_words = octet.load(dy);
    float values[OCTET], gradients[OCTET], g[OCTET];
    unpack_bf16(load_gates(octet, source, offset), g);
    unpack_bf16(x_words, values);
    unpack_bf16(dy_words, gradients);
#pragma unroll
    for (int i = 0; i < OCTET; ++i) {
        const CurvePoint sigmoid = curve_at<CURVE_SIGMOID>(g[i]);
        g[i] = gradients[i] * (values[i] * sigmoid.slope);
        gradients[i] *= sigmoid.value;
    }
    octet.store(dx, pack_bf16(gradients));
    octet.store(dg, pack_bf16(g));
}
