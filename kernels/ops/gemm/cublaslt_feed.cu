// The kernels before and after a call to cuBLASLt.
#include "ops/gemm/coefficients.h"
#include "ops/gemm/cublaslt_tiles.h"
#include "ops/minor/octet.cuh"

inline void retile(const view &packed, uint4 *tiles, int64_t block)
{
    scale_line line;
    const int64_t place = make_scale_line(&packed, block, threadIdx.x, &line);
    if (place >= 0)
        tiles[place] = {line.words[0], line.words[1], line.words[2], line.words[3]};
}

// The first `a_blocks` blocks take a, and the rest b.
extern "C" __global__ void __launch_bounds__(RETILE_THREADS)
    retile_scales(view a, view b, uint4 *a_tiles, uint4 *b_tiles, int a_blocks, float *coefficients)
{
    if (blockIdx.x < a_blocks)
        retile(a, a_tiles, blockIdx.x);
    else
        retile(b, b_tiles, blockIdx.x - a_blocks);
    if (blockIdx.x == 0 && threadIdx.x == 0)
        write_coefficients(&a, &b, a.tensor.format.element, coefficients);
}

// Under one scale, every row has that.
inline float row_scale(const view &packed, int row)
{
    const float *scales = reinterpret_cast<const float *>(packed.data + packed.layout.scales);
    const int last =
        packed.tensor.format.blocking == PER_ROW ? static_cast<int>(packed.tensor.rows) - 1 : 0;
    return __ldg(scales + min(row, last));
}

inline void add_bf16(float (&values)[OCTET], uint4 eight)
{
    float terms[OCTET];
    unpack_bf16(eight, terms);
#pragma unroll
    for (int i = 0; i < OCTET; ++i)
        values[i] += terms[i];
}

// c = sums times the scales of a's and b's rows, plus any bias and addend. An f32 c is added to.
extern "C" __global__ void __launch_bounds__(OCTET_THREADS)
    scale_sums(view sums, view a, view b, view bias, view addend, view c)
{
    const Octet octet(c);
    if (octet.is_outside())
        return;
    float values[OCTET];
    octet.load_f32(sums, values);
    const int cols = static_cast<int>(c.tensor.cols);
    int row = static_cast<int>(octet.first / cols), col = static_cast<int>(octet.first % cols);
#pragma unroll
    for (float &value : values) {
        value = value * row_scale(a, row) * row_scale(b, col);
        if (++col == cols)
            ++row, col = 0;
    }

    if (bias.data)
        add_bf16(values, octet.gather([&](int, int from) { return Rows(bias).from(0, from); }));
    if (addend.data)
        add_bf16(values, octet.load(addend));
    if (c.tensor.format.element == BF16) {
        octet.store(c, pack_bf16(values));
        return;
    }
    float before[OCTET];
    octet.load_f32(c, before);
#pragma unroll
    for (int i = 0; i < OCTET; ++i)
        values[i] += before[i];
    octet.store_f32(c, values);
}
