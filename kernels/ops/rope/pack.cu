// The forward straight into a pack. The rotation is worked out twice, once for the tensor's amax,
// so an element costs 4 bytes read, and 1 (FP8) or 9/16 (NVFP4) written.
#include "device/packed.cuh"
#include "ops/rope/forward.cuh"

constexpr element ELEMENT = ST_NVFP4 ? E2M1 : E4M3;
constexpr blocking BLOCKING = ST_NVFP4 ? PER_1X16 : PER_TENSOR;
static_assert(STRIP == 2 * PIECE && LANES % 2 == 0 && HEADS % 2 == 0);

extern "C" __global__ void rope_clear(float *amax)
{
    *amax = 0;
}

extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS)
    rope_amax(const rope_geometry geometry, view x, uint16_t *gamma, view table, float *total)
{
    float amax = 0;
    for_each_result(
        Place(geometry, {geometry, blockIdx.x}), x, gamma, table,
        [&](int, const Piece &values) { amax = larger_magnitude(amax, amax_of(values)); });
    amax = amax_across_block<THREADS>(amax);
    // Rounding keeps the order of values, so only the largest needs it.
    if (threadIdx.x == 0)
        record_amax(total, low_bf16(pack_bf16(amax, 0)));
}

// Two neighbouring lanes hold a strip of each of two heads. The even lane gets the first head's.
inline void trade_for_strip(uint4 first, uint4 second, bool odd, Strip &values)
{
    const uint4 sent = odd ? first : second;
    const auto trade = [](uint32_t word) { return __shfl_xor_sync(ALL_LANES, word, 1); };
    const uint4 got = {trade(sent.x), trade(sent.y), trade(sent.z), trade(sent.w)};
    unpack_bf16(odd ? got : first, values);
    unpack_bf16(odd ? second : got, values + PIECE);
}

extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS)
    rope_pack(const rope_geometry geometry, view x, uint16_t *gamma, view table, const float *amax,
              view y)
{
    // From the end, which is the part of x that the amax pass left in L2.
    const Place place(geometry, {geometry, gridDim.x - 1 - blockIdx.x});
    const float tensor_amax = *amax;
    uint4 rounded[HEADS];
    for_each_result(place, x, gamma, table,
                    [&](int head, const Piece &values) { rounded[head] = pack_bf16(values); });

    const PackedWriter<ELEMENT, BLOCKING> writer(y, tensor_amax);
    if (blockIdx.x == 0 && threadIdx.x == 0)
        writer.write_tensor_scale();
    const bool odd = threadIdx.x % 2;
#pragma unroll
    for (int head = 0; head < HEADS; head += 2) {
        Strip values;
        trade_for_strip(rounded[head], rounded[head + 1], odd, values);
        if (place.has(head + odd))
            writer.write(place.token,
                         (place.first_head + head + odd) * geometry.head_dim + place.channel -
                             odd * PIECE,
                         values, amax_of(values));
    }
    // A row's padding is one strip, or none.
    if (place.first_head == 0 && place.channel == 0)
        writer.write(place.token, geometry.heads * geometry.head_dim, Strip{}, 0);
}
