// What NVRTC provides without a header, so that clang-tidy can read device code as plain C++.
// A kernel that uses a new built-in adds its declaration here.
#pragma once
#pragma clang system_header

#define __CUDACC_RTC__ 1
#define __CUDA_ARCH__ 900
#define __device__
#define __global__
#define __grid_constant__
#define __launch_bounds__(...)
#define __forceinline__ inline
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __shared__ static

#define DEFINE_VECTORS(name, type)                                                                 \
    struct alignas(2 * sizeof(type)) name##2                                                       \
    {                                                                                              \
        type x, y;                                                                                 \
    };                                                                                             \
    struct alignas(4 * sizeof(type)) name##4                                                       \
    {                                                                                              \
        type x, y, z, w;                                                                           \
    };
DEFINE_VECTORS(int, int)
DEFINE_VECTORS(uint, unsigned)
DEFINE_VECTORS(float, float)
#undef DEFINE_VECTORS

struct uint3 {
    unsigned x, y, z;
};
extern const uint3 threadIdx, blockIdx, blockDim, gridDim;

using size_t = decltype(sizeof 0);

void __syncthreads();
void __syncwarp(unsigned lanes = ~0u);
void __threadfence();
long long clock64();
size_t __cvta_generic_to_shared(const void *);

// clang-format off
template <class T> T __ldg(const T *);
template <class T> T __ldcg(const T *);
template <class T> T __shfl_sync(unsigned lanes, T value, int source, int width = 32);
template <class T> T __shfl_xor_sync(unsigned lanes, T value, int mask, int width = 32);
template <class T, class Value> T atomicAdd(T *, Value);
template <class T, class Value> T atomicMax(T *, Value);
template <class A, class B> auto min(A a, B b) { return a < b ? a : b; }
template <class A, class B> auto max(A a, B b) { return a > b ? a : b; }
// clang-format on

unsigned __byte_perm(unsigned, unsigned, unsigned), __funnelshift_l(unsigned, unsigned, unsigned);
unsigned __funnelshift_r(unsigned, unsigned, unsigned);
unsigned __float_as_uint(float);
int __float_as_int(float);
float __uint_as_float(unsigned), __int_as_float(int);
int __any_sync(unsigned lanes, int predicate), __reduce_add_sync(unsigned lanes, int value);
unsigned __ballot_sync(unsigned lanes, int predicate);
int __ffs(int);
float __fdividef(float, float);
float __saturatef(float), __fadd_ru(float, float), __fmaf_ru(float, float, float);

extern "C" {
float fabsf(float), sqrtf(float), expf(float), exp2f(float), logf(float), log2f(float);
float fminf(float, float), fmaxf(float, float), copysignf(float, float), fmaf(float, float, float);
float rsqrtf(float), expm1f(float), log1pf(float), ceilf(float), floorf(float), rintf(float);
float tanhf(float), erff(float), powf(float, float), cosf(float), sinf(float);
double sqrt(double), pow(double, double), cos(double), sin(double);
double exp(double), log(double), tanh(double), cosh(double), erf(double), fabs(double);
}
