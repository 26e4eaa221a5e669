/* The reference, one element at a time. Compiled by C and by NVRTC. */
#pragma once

#include "ops/rope/arithmetic.h"
#include "reference/passes.h"

struct rope_inputs {
    struct rope_geometry geometry;
    struct rope_stretch stretch;
    struct view x, gamma, table, dy; /* gamma has no data without the norm */
};

struct rope_head {
    const struct rope_inputs *inputs;
    int token, index;
};

PORTABLE float x_at(struct rope_head head, int channel)
{
    const struct rope_geometry *geometry = &head.inputs->geometry;
    return read_element(&head.inputs->x, head.token,
                        geometry->offset + head.index * geometry->head_stride + channel);
}

PORTABLE float dy_at(struct rope_head head, int channel)
{
    return read_element(&head.inputs->dy, head.token,
                        head.index * head.inputs->geometry.head_dim + channel);
}

PORTABLE float gain_at(struct rope_head head, int channel)
{
    const struct view *gamma = &head.inputs->gamma;
    return gamma->data ? read_element(gamma, 0, channel) + head.inputs->geometry.gain_offset : 1.0f;
}

/* What a channel takes from itself and from its partner. */
struct rotation {
    float cosine, sine;
    int partner;
};

PORTABLE struct rotation rotation_at(struct rope_head head, int channel)
{
    const int half = head.inputs->geometry.half, pair = channel % half;
    const int position = head.token % head.inputs->geometry.seq;
    const float sine = read_element(&head.inputs->table, position, half + pair);
    const struct rotation rotation = {read_element(&head.inputs->table, position, pair),
                                      channel == pair ? -sine : sine,
                                      channel == pair ? pair + half : pair};
    return rotation;
}

/* y, but for the norm's division. */
PORTABLE float rotated_at(struct rope_head head, int channel)
{
    if (channel >= 2 * head.inputs->geometry.half)
        return x_at(head, channel) * gain_at(head, channel);
    const struct rotation by = rotation_at(head, channel);
    return turned(x_at(head, channel), by.cosine * gain_at(head, channel), x_at(head, by.partner),
                  by.sine * gain_at(head, by.partner));
}

/* The gradient of what was rotated. */
PORTABLE float unrotated_at(struct rope_head head, int channel)
{
    if (channel >= 2 * head.inputs->geometry.half)
        return dy_at(head, channel);
    const struct rotation by = rotation_at(head, channel);
    return turned(dy_at(head, channel), by.cosine, dy_at(head, by.partner), -by.sine);
}

/* What the norm multiplies a head by. */
PORTABLE float scale_of(struct rope_head head)
{
    if (!head.inputs->gamma.data)
        return 1.0f;
    float sums[ROPE_SUMS] = {0};
    for (int channel = 0; channel < head.inputs->geometry.head_dim; ++channel) {
        float *sum = &sums[channel / ROPE_PIECE % ROPE_SUMS];
        *sum = fmaf(x_at(head, channel), x_at(head, channel), *sum);
    }
    for (int distance = 1; distance < ROPE_SUMS; distance *= 2)
        for (int i = 0; i < ROPE_SUMS; i += 2 * distance)
            sums[i] += sums[i + distance];
    return inverse_rms(&head.inputs->geometry, sums[0]);
}

/* How much of x a head's dx loses, because x is in the norm's divisor too. */
PORTABLE double pull_of(struct rope_head head, double scale)
{
    const int head_dim = head.inputs->geometry.head_dim;
    double sum = 0;
    for (int channel = 0; channel < head_dim; ++channel)
        sum += (double)unrotated_at(head, channel) * gain_at(head, channel) * x_at(head, channel);
    return sum / head_dim * scale * scale * scale;
}

enum rope_result { RESULT_TABLE, RESULT_Y, RESULT_DX };

struct rope_values_pass {
    struct rope_inputs inputs;
    enum rope_result result;
    struct region region;
    struct slab values, floors; /* the floors are optional, and dx's alone */
};

PORTABLE float table_entry(const struct rope_inputs *inputs, int position, int col)
{
    const struct rope_geometry *geometry = &inputs->geometry;
    const double angle = rope_angle(geometry, &inputs->stretch, position, col % geometry->half);
    return (float)(col < geometry->half ? cos(angle) : sin(angle));
}

PORTABLE void rope_values_cell(const struct rope_values_pass *pass, int y, int x)
{
    const struct rope_geometry *geometry = &pass->inputs.geometry;
    const int row = pass->region.row + y, first = pass->region.col + x * STRIP;
    const int count = (int)smaller(STRIP, pass->region.cols - x * STRIP);
    const bool pulls = pass->result == RESULT_DX && pass->inputs.gamma.data;
    struct strip values = {{0}}, floors = {{0}};
    float scale = 1;
    double pull = 0;
    for (int i = 0; i < count; ++i) {
        if (pass->result == RESULT_TABLE) {
            values.values[i] = table_entry(&pass->inputs, row, first + i);
            continue;
        }
        const struct rope_head head = {&pass->inputs, row, (first + i) / geometry->head_dim};
        const int channel = (first + i) % geometry->head_dim;
        if (i == 0 || channel == 0) {
            scale = scale_of(head);
            pull = pulls ? pull_of(head, scale) : 0;
        }
        if (pass->result == RESULT_Y) {
            values.values[i] = rotated_at(head, channel) * scale;
        } else {
            const double direct =
                (double)unrotated_at(head, channel) * gain_at(head, channel) * scale;
            values.values[i] = (float)(pulls ? direct - pull * x_at(head, channel) : direct);
            floors.values[i] = fabsf((float)direct);
        }
    }
    *strip_at(pass->values, y, x) = values;
    if (pass->floors.strips)
        *strip_at(pass->floors, y, x) = floors;
}
OP_PASS(rope_values, "ops/rope/reference_passes.h")

/* Each token's share of dgamma: f32 [tokens, head_dim]. */
struct rope_shares_pass {
    struct rope_inputs inputs;
    struct view shares;
};

PORTABLE void rope_shares_cell(const struct rope_shares_pass *pass, int y, int x)
{
    const int first = x * STRIP;
    const int count = (int)smaller(STRIP, pass->inputs.geometry.head_dim - first);
    struct strip sums = {{0}};
    for (int index = 0; index < pass->inputs.geometry.heads; ++index) {
        const struct rope_head head = {&pass->inputs, y, index};
        const float scale = scale_of(head);
        for (int i = 0; i < count; ++i)
            sums.values[i] += unrotated_at(head, first + i) * (x_at(head, first + i) * scale);
    }
    write_strip(&pass->shares, y, first, &sums);
}
OP_PASS(rope_shares, "ops/rope/reference_passes.h")
