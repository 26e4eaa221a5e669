// An activation and its derivative, in pieces of eight columns that are counted along the rows of
// h. A thread starts the loads of all its pieces before it works on any.
#include "ops/activation/octets.cuh"

constexpr int THREADS = ST_THREADS, PIECES = ST_PIECES;
constexpr activation ACTIVATION = activation(ST_ACTIVATION);
constexpr bool ALIGNED = ST_ALIGNED;

// Left to aim for more, ptxas saves registers by putting off loads.
constexpr int RESIDENT_BLOCKS = 4;

// A piece beyond the last lies in a row beyond the last, where loads and stores do nothing.
struct Place {
    int row, col;
};

inline Place place_of(const view &h, int piece)
{
    const uint32_t across = ceil_div(h.tensor.cols, 8);
    const uint64_t first = uint64_t{blockIdx.x} * THREADS * PIECES;
    const uint32_t offset = static_cast<uint32_t>(first % across) + piece * THREADS + threadIdx.x;
    return {static_cast<int>(first / across + offset / across),
            static_cast<int>(offset % across * 8)};
}

extern "C" __global__ void __launch_bounds__(THREADS, RESIDENT_BLOCKS)
    activation_forward(view h, view z)
{
    Halves pieces[PIECES];
#pragma unroll
    for (int i = 0; i < PIECES; ++i) {
        const Place at = place_of(h, i);
        pieces[i] = load_halves<ACTIVATION, ALIGNED>(z, at.row, at.col);
    }

#pragma unroll
    for (int i = 0; i < PIECES; ++i) {
        const Place at = place_of(h, i);
        store_eight<ALIGNED>(h, at.row, at.col, activate<ACTIVATION>(pieces[i]));
    }
}

extern "C" __global__ void __launch_bounds__(THREADS, RESIDENT_BLOCKS)
    activation_derivative(view dz, view dh, view z)
{
    Halves pieces[PIECES];
    uint4 gradients[PIECES];
#pragma unroll
    for (int i = 0; i < PIECES; ++i) {
        const Place at = place_of(dh, i);
        pieces[i] = load_halves<ACTIVATION, ALIGNED>(z, at.row, at.col);
        gradients[i] = load_eight<ALIGNED>(dh, at.row, at.col);
    }

#pragma unroll
    for (int i = 0; i < PIECES; ++i) {
        const Halves result = differentiate<ACTIVATION>(pieces[i], gradients[i]);
        const Place at = place_of(dh, i);
        store_halves<ACTIVATION, ALIGNED>(dz, at.row, at.col, result);
    }
}
