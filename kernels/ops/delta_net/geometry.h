/* delta_net's sizes, and where things lie in a row of x. Compiled by C and by NVRTC. */
#pragma once

#include "ops/attention/samples.h"

enum { TAPS = 4, MOST_DELTA_HEAD_DIM = 256 };

#define UNIT_LENGTH_EPS 1e-6f

struct delta_geometry {
    struct samples samples;
    int key_heads, value_heads, head_dim;
    float eps;
};

/* Between kernels, a head has this many channels: its own, and then zeros. */
PORTABLE int padded_head_dim(struct delta_geometry geometry)
{
    return (int)round_up(geometry.head_dim, 64);
}

/* Those of q, k and v, which come first. */
PORTABLE int convolved_heads(struct delta_geometry geometry)
{
    return 2 * geometry.key_heads + geometry.value_heads;
}

PORTABLE int first_col_of_z(struct delta_geometry geometry)
{
    return convolved_heads(geometry) * geometry.head_dim;
}

PORTABLE int first_col_of_b(struct delta_geometry geometry)
{
    return first_col_of_z(geometry) + geometry.value_heads * geometry.head_dim;
}

PORTABLE int first_col_of_a(struct delta_geometry geometry)
{
    return first_col_of_b(geometry) + geometry.value_heads;
}

PORTABLE int row_width(struct delta_geometry geometry)
{
    return first_col_of_a(geometry) + geometry.value_heads;
}
