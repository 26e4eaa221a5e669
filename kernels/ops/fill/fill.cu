#include "ops/fill/normal.h"
#include "ops/minor/octet.cuh"

extern "C" __global__ __launch_bounds__(OCTET_THREADS) void fill(view result, normal_source source)
{
    const Octet octet(result);
    if (octet.is_outside())
        return;
    float values[OCTET];
#pragma unroll
    for (int i = 0; i < OCTET; i += 2) {
        const normal_pair pair = normal_pair_at(source, static_cast<uint64_t>(octet.first + i) / 2);
        values[i] = pair.even;
        values[i + 1] = pair.odd;
    }
    if (result.tensor.format.element == F32)
        octet.store_f32(result, values);
    else
        octet.store(result, pack_bf16(values));
}
