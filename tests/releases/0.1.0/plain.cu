// A user's kernel for the stored runs: a thread for each element of c, in bf16.

__global__ void plain(const unsigned short *a, const unsigned short *b, unsigned short *c, int n,
                      int k)
{
    const long long row = blockIdx.y;
    const long long column = static_cast<long long>(blockIdx.x) * blockDim.x + threadIdx.x;
    if (column >= n)
        return;
    float sum = 0;
    for (int i = 0; i < k; ++i)
        sum +=
            __uint_as_float(a[row * k + i] * 65536U) * __uint_as_float(b[column * k + i] * 65536U);
    c[row * n + column] = static_cast<unsigned short>((__float_as_uint(sum) + 0x8000U) >> 16U);
}
