#include "device/activation.cuh"
#include "ops/minor/octet.cuh"

extern "C" __global__ __launch_bounds__(OCTET_THREADS) void soft_cap_forward(view x, float cap,
                                                                             view y)
{
    const Octet octet(x);
    if (octet.is_outside())
        return;
    float values[OCTET];
    unpack_bf16(octet.load(x), values);
#pragma unroll
    for (int i = 0; i < OCTET; ++i)
        values[i] = cap * tanhf(values[i] / cap);
    octet.store(y, pack_bf16(values));
}

extern "C" __global__ __launch_bounds__(OCTET_THREADS) void soft_cap_backward(view x, float cap,
                                                                              view dy, view dx)
{
    const Octet octet(x);
    if (octet.is_outside())
        return;
    float values[OCTET], gradients[OCTET];
    unpack_bf16(octet.load(x), values);
    unpack_bf16(octet.load(dy), gradients);
    // tanh(t) is 2 sigmoid(2t) - 1. The slope as 1 - tanh(t)^2 would cancel in the tails.
#pragma unroll
    for (int i = 0; i < OCTET; ++i)
        gradients[i] *= 4 * curve_at<CURVE_SIGMOID>(2 * values[i] / cap).slope;
    octet.store(dx, pack_bf16(gradients));
}
