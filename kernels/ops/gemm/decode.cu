// Decodes both of a GEMM's operands in one launch.
#include "ops/gemm/coefficients.h"
#include "ops/quantize/decode.cuh"

constexpr element ELEMENT = element(ST_ELEMENT);

// The first `b_blocks` blocks decode b, and the rest a.
extern "C" __global__ void __launch_bounds__(DECODE_THREADS)
    gemm_decode(view a, view b, uint4 *a_decoded, uint4 *b_decoded, int b_blocks,
                float *coefficients)
{
    if (blockIdx.x < b_blocks)
        decode<ELEMENT>(b, b_decoded, blockIdx.x);
    else
        decode<ELEMENT>(a, a_decoded, gridDim.x - 1 - blockIdx.x);
    if (blockIdx.x == 0 && threadIdx.x == 0)
        write_coefficients(&a, &b, ELEMENT, coefficients);
}
