// The software number formats, the reference's and those of cards without the instructions, against
// an independent oracle: the CUDA toolkit's host conversions.
#include <cstdio>

#include <cuda_bf16.h>
#include <cuda_fp4.h>
#include <cuda_fp8.h>

#include "device/conversions.h"
#include "reference/formats.h"

namespace
{

int failures;

void expect(bool agrees, const char *what, uint32_t input)
{
    if (!agrees && ++failures <= 20)
        std::printf("%s differs for 0x%08x\n", what, input);
}

bool same(float a, float b)
{
    return bits_of(a) == bits_of(b) || (a != a && b != b);
}

void check_rounding(uint32_t bits)
{
    const float value = float_from(bits);
    expect(nearest_code(E4M3, value) == __nv_cvt_float_to_fp8(value, __NV_SATFINITE, __NV_E4M3),
           "rounding to E4M3", bits);
    expect(nearest_code(E5M2, value) == __nv_cvt_float_to_fp8(value, __NV_SATFINITE, __NV_E5M2),
           "rounding to E5M2", bits);
    expect(nearest_code(E2M1, value) == __nv_cvt_float_to_fp4(value, __NV_E2M1, cudaRoundNearest),
           "rounding to E2M1", bits);
    expect(same(bf16_value(bf16_code(value)), __bfloat162float(__float2bfloat16_rn(value))),
           "rounding to bf16", bits);
    if (bits >> 31 == 0 && is_finite(value))
        expect(mx_scale_byte(value) ==
                   __nv_cvt_float_to_e8m0(value / 448, __NV_SATFINITE, cudaRoundPosInf),
               "the MX scale", bits);
}

// The toolkit hands a pair's y to the instruction first, and its x second.
void check_instruction(uint32_t bits)
{
    const float2 pair = {float_from(bits), float_from(bits * 0x9E3779B1)};
    expect(converted_pair(E4M3, pair.y, pair.x) ==
               __nv_cvt_float2_to_fp8x2(pair, __NV_SATFINITE, __NV_E4M3),
           "converting to E4M3", bits);
    expect(converted_pair(E5M2, pair.y, pair.x) ==
               __nv_cvt_float2_to_fp8x2(pair, __NV_SATFINITE, __NV_E5M2),
           "converting to E5M2", bits);
    expect(converted_pair(E2M1, pair.y, pair.x) ==
               __nv_cvt_float2_to_fp4x2(pair, __NV_E2M1, cudaRoundNearest),
           "converting to E2M1", bits);
}

void check_decoding(uint8_t code)
{
    expect(same(e4m3_value(0xA500 | code), __half2float(__nv_cvt_fp8_to_halfraw(code, __NV_E4M3))),
           "converting from E4M3", code);
    expect(same(code_value(E4M3, code), __half2float(__nv_cvt_fp8_to_halfraw(code, __NV_E4M3))),
           "decoding E4M3", code);
    expect(same(code_value(E5M2, code), __half2float(__nv_cvt_fp8_to_halfraw(code, __NV_E5M2))),
           "decoding E5M2", code);
    expect(same(e8m0_value(code), __bfloat162float(__nv_cvt_e8m0_to_bf16raw(code))),
           "decoding E8M0", code);
    if (code < 16)
        expect(same(code_value(E2M1, code), __half2float(__nv_cvt_fp4_to_halfraw(code, __NV_E2M1))),
               "decoding E2M1", code);
}

}  // namespace

int main()
{
    // Every bf16, which includes every tie of the small formats; the f32s next to each, since
    // scaled values are f32; and the ties of bf16 itself with their neighbours.
    const uint32_t lower_halves[] = {0x0000, 0x0001, 0x7FFF, 0x8000, 0x8001, 0xFFFF};
    for (uint32_t upper = 0; upper <= 0xFFFF; ++upper)
        for (const uint32_t lower : lower_halves) {
            check_rounding(upper << 16 | lower);
            check_instruction(upper << 16 | lower);
        }
    for (int code = 0; code < 256; ++code)
        check_decoding(static_cast<uint8_t>(code));
    return failures != 0;
}
