#include "stand_in_factors.h"

#include "../core/unit.h"
#include "reference/formats.h"
#include "stand_in.h"

#define MODE(name) CUBLASLT_MATMUL_MATRIX_SCALE_##name

static enum element element_of(const struct given_factor *factor)
{
    switch (factor->type) {
    case CUDA_R_8F_E4M3:
        return E4M3;
    case CUDA_R_8F_E5M2:
        return E5M2;
    case CUDA_R_4F_E2M1:
        return E2M1;
    default:
        require(factor->type == CUDA_R_16BF);
        return BF16;
    }
}

int64_t tiled_offset(int64_t row, int64_t block, int64_t blocks)
{
    return (row / 128 * ((blocks + 3) / 4) + block / 4) * 512 + row % 32 * 16 + row % 128 / 32 * 4 +
           block % 4;
}

/* Or zero where the scales are not tiled. */
static int block_length(const struct given_factor *factor)
{
    return factor->scale_mode == MODE(VEC16_UE4M3)   ? 16
           : factor->scale_mode == MODE(VEC32_UE8M0) ? 32
                                                     : 0;
}

static void check_padding(const struct given_factor *factor)
{
    const int64_t blocks = factor->inner / block_length(factor);
    for (int64_t row = 0; row < round_up(factor->outer, 128); ++row)
        for (int64_t block = row < factor->outer ? blocks : 0; block < round_up(blocks, 4); ++block)
            require(((const uint8_t *)factor->scales)[tiled_offset(row, block, blocks)] == 0);
}

static void check_factor(const struct given_factor *factor, int capability)
{
    const enum element element = element_of(factor);
    if (element == BF16) {
        require(!factor->scales && factor->scale_mode == MODE(SCALAR_32F));
        return;
    }
    require(factor->inner_stride == 1 && (uintptr_t)factor->data % 16 == 0);
    require(factor->inner * element_bits(element) % 128 == 0);
    require((element == E2M1) == (factor->scale_mode == MODE(VEC16_UE4M3)));
    if (factor->scale_mode == MODE(SCALAR_32F)) {
        require(capability >= 89);
        return;
    }
    require(factor->scales && (uintptr_t)factor->scales % 16 == 0);
    require(block_length(factor) ? capability >= 100 : capability == 90);
    if (block_length(factor))
        check_padding(factor);
}

static bool is_of_128(const struct given_factor *factor)
{
    return factor->scale_mode == MODE(VEC128_32F) || factor->scale_mode == MODE(BLK128x128_32F);
}

void check_factors(const struct given_factor *a, const struct given_factor *b, int capability)
{
    check_factor(a, capability);
    check_factor(b, capability);
    require(element_bits(element_of(a)) == element_bits(element_of(b)));
    require(element_of(a) != E5M2 || element_of(b) != E5M2);
    require(element_of(a) == BF16 || a->outer % 8 == 0);
    if (is_of_128(a) && is_of_128(b))
        require(b->outer % 4 == 0 &&
                (a->scale_mode == MODE(VEC128_32F) || b->scale_mode == MODE(VEC128_32F)));
    else
        require(a->scale_mode == b->scale_mode);
}

static float scale_at(const struct given_factor *factor, int64_t i, int64_t k)
{
    const float *floats = factor->scales;
    const uint8_t *bytes = factor->scales;
    if (!factor->scales)
        return 1;
    switch (factor->scale_mode) {
    case MODE(VEC16_UE4M3):
        return code_value(E4M3, bytes[tiled_offset(i, k / 16, factor->inner / 16)] & 0x7F);
    case MODE(VEC32_UE8M0):
        return e8m0_value(bytes[tiled_offset(i, k / 32, factor->inner / 32)]);
    case MODE(OUTER_VEC_32F):
        return floats[i];
    case MODE(VEC128_32F):
        return floats[k / 128 * factor->outer + i];
    case MODE(BLK128x128_32F):
        return floats[i / 128 * round_up(ceil_div(factor->inner, 128), 4) + k / 128];
    default:
        return *floats;
    }
}

float *read_factor(const struct given_factor *factor)
{
    float *values = calloc(factor->outer * factor->inner, sizeof *values);
    require(values);
    const enum element element = element_of(factor);
    for (int64_t i = 0; i < factor->outer; ++i)
        for (int64_t k = 0; k < factor->inner; ++k)
            values[i * factor->inner + k] =
                code_at(factor->data, element,
                        i * factor->outer_stride + k * factor->inner_stride) *
                scale_at(factor, i, k);
    return values;
}
