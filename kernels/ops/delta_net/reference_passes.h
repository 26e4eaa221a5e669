/* The passes of delta_net's reference: the recurrence token by token, with no chunks. Compiled by C
 * and by NVRTC.
 *
 * A column of the state needs no other, and given u neither does a row. So a cell follows one of
 * them through a whole row of the batch. With D the gradient of the state that a token leaves:
 *
 *     D = q do^T + alpha' (D' - k' dv'^T)     where ' marks the next token
 *     du = D^T k      dv = beta du      dq = S do      dk = D u - alpha S_before dv
 *     dlog_alpha = dlog_alpha' + o.do - v.dv
 *
 * The last cancels almost wholly under strong decay, so the columns are followed in f64. */
#pragma once

#include "ops/delta_net/geometry.h"
#include "reference/passes.h"

/* A sum, and the sum of its terms' squares, whose root is its floor. */
struct total {
    float value, squares;
};

/* Of a token, in one channel of a value head: as a column of the state, and as a row. */
struct delta_channel {
    double o;
    float residual; /* v - alpha S^T k */
    float normed, doutput, du;
    struct total dlog_alpha, dq, dk;
};

struct delta_gates {
    float log_alpha, alpha, beta;
    struct total dlog_alpha, da;
};

/* Some whole rows of the batch, and what is worked out for each of their tokens. */
struct delta_sheet {
    struct delta_geometry geometry;
    int seq, first_token, tokens;
    bool rounds; /* q, k and v to bf16, and takes o as it is stored */
    struct view x, conv, a_log, dt_bias, gamma, dy, o;
    const int32_t *cu_seqlens;

    int *positions; /* within the sample */
    struct delta_gates *gates;
    float *heads;
    struct delta_channel *channels;
    struct total *dconvolved;
    struct source result; /* a temporary: o, y, dx, or a parameter's gradient */
};

#define SHEET_PASS_IN(name, source)                                                                \
    struct name##_pass {                                                                           \
        struct delta_sheet sheet;                                                                  \
    };                                                                                             \
    PORTABLE void name##_cell(const struct name##_pass *pass, int y, int x)                        \
    {                                                                                              \
        name##_at(&pass->sheet, y, x);                                                             \
    }                                                                                              \
    OP_PASS(name, source)
#define SHEET_PASS(name) SHEET_PASS_IN(name, "ops/delta_net/reference_passes.h")

PORTABLE void add_term(struct total *total, float term)
{
    total->value += term;
    total->squares += term * term;
}

PORTABLE void add_multiple(struct total *total, float factor, struct total term)
{
    total->value += factor * term.value;
    total->squares += factor * factor * term.squares;
}

PORTABLE float logistic(float u)
{
    return 1 / (1 + expf(-u));
}

PORTABLE float silu_slope(float u)
{
    return logistic(u) * (1 + u * logistic(-u));
}

PORTABLE float x_at(const struct delta_sheet *sheet, int token, int col)
{
    return read_element(&sheet->x, sheet->first_token + token, col);
}

PORTABLE void put_total(const struct delta_sheet *sheet, int row, int col, struct total total)
{
    float *place = (float *)row_at(&sheet->result.matrix.view, row) + col;
    *place = total.value;
    if (sheet->result.floors)
        *(float *)((uint8_t *)place + sheet->result.floors) = sqrtf(total.squares);
}

PORTABLE void put_value(const struct delta_sheet *sheet, int row, int col, float value)
{
    const struct total total = {value, 0};
    put_total(sheet, row, col, total);
}

PORTABLE struct delta_gates *gates_at(const struct delta_sheet *sheet, int token, int head)
{
    return sheet->gates + (int64_t)token * sheet->geometry.value_heads + head;
}

PORTABLE struct delta_channel *channels_at(const struct delta_sheet *sheet, int token, int head)
{
    const struct delta_geometry geometry = sheet->geometry;
    return sheet->channels + ((int64_t)token * geometry.value_heads + head) * geometry.head_dim;
}

/* What one token gives one value head. */
struct delta_token {
    const float *q, *k, *v;
    float alpha, beta; /* alpha is zero where a sample starts */
    struct delta_channel *channels;
};

PORTABLE struct delta_token token_at(const struct delta_sheet *sheet, int token, int head)
{
    const struct delta_geometry geometry = sheet->geometry;
    const float *row = sheet->heads + (int64_t)token * first_col_of_z(geometry);
    const int key_head = head / (geometry.value_heads / geometry.key_heads);
    const struct delta_token found = {
        row + key_head * geometry.head_dim,
        row + (geometry.key_heads + key_head) * geometry.head_dim,
        row + (2 * geometry.key_heads + head) * geometry.head_dim,
        sheet->positions[token] > 0 ? gates_at(sheet, token, head)->alpha : 0,
        gates_at(sheet, token, head)->beta,
        channels_at(sheet, token, head),
    };
    return found;
}

PORTABLE float step_at(const struct delta_sheet *sheet, int token, int head)
{
    return x_at(sheet, token, first_col_of_a(sheet->geometry) + head) +
           read_element(&sheet->dt_bias, 0, head);
}

PORTABLE void delta_gates_at(const struct delta_sheet *sheet, int token, int head)
{
    const float step = step_at(sheet, token, head);
    const float softplus = step > 20 ? step : log1pf(expf(step));
    struct delta_gates *gates = gates_at(sheet, token, head);
    gates->log_alpha = -expf(read_element(&sheet->a_log, 0, head)) * softplus;
    gates->alpha = expf(gates->log_alpha);
    gates->beta = logistic(x_at(sheet, token, first_col_of_b(sheet->geometry) + head));
    if (head > 0)
        return;

    const int place = sheet->first_token + token;
    int start = place / sheet->seq * sheet->seq;
    for (int i = 0; sheet->cu_seqlens && sheet->cu_seqlens[i] <= place; ++i)
        start = sheet->cu_seqlens[i];
    sheet->positions[token] = place - start;
}
SHEET_PASS(delta_gates)

PORTABLE float convolved_at(const struct delta_sheet *sheet, int token, int col)
{
    float sum = 0;
    for (int back = 0; back < TAPS && back <= sheet->positions[token]; ++back)
        sum += read_element(&sheet->conv, col, TAPS - 1 - back) * x_at(sheet, token - back, col);
    return sum;
}

PORTABLE float activated_at(const struct delta_sheet *sheet, int token, int col)
{
    const float sum = convolved_at(sheet, token, col);
    return sum * logistic(sum);
}

/* Of a head of q, k or v, which is divided by `length` and multiplied by `gain`. */
struct head_scale {
    float length, gain;
};

PORTABLE struct head_scale head_scale_at(const struct delta_sheet *sheet, int token, int head)
{
    const struct delta_geometry geometry = sheet->geometry;
    struct head_scale scale = {1,
                               head < geometry.key_heads ? 1 / sqrtf((float)geometry.head_dim) : 1};
    if (head >= 2 * geometry.key_heads)
        return scale;
    float squares = 0;
    for (int i = 0; i < geometry.head_dim; ++i) {
        const float value = activated_at(sheet, token, head * geometry.head_dim + i);
        squares += value * value;
    }
    scale.length = sqrtf(squares + UNIT_LENGTH_EPS);
    return scale;
}

PORTABLE void delta_heads_at(const struct delta_sheet *sheet, int token, int head)
{
    const int head_dim = sheet->geometry.head_dim;
    const struct head_scale scale = head_scale_at(sheet, token, head);
    for (int col = head * head_dim; col < (head + 1) * head_dim; ++col) {
        const float value = activated_at(sheet, token, col) / scale.length * scale.gain;
        sheet->heads[(int64_t)token * first_col_of_z(sheet->geometry) + col] =
            sheet->rounds ? bf16_value(bf16_code(value)) : value;
    }
}
SHEET_PASS(delta_heads)

/* The cells of a walk are the batch's rows by the channels of all value heads. */

PORTABLE void delta_columns_at(const struct delta_sheet *sheet, int row, int channel)
{
    const int size = sheet->geometry.head_dim, col = channel % size;
    double state[MOST_DELTA_HEAD_DIM] = {0};
    for (int token = row * sheet->seq; token < (row + 1) * sheet->seq; ++token) {
        const struct delta_token now = token_at(sheet, token, channel / size);
        double residual = now.v[col], o = 0;
        for (int i = 0; i < size; ++i)
            residual -= now.alpha * state[i] * now.k[i];
        for (int i = 0; i < size; ++i) {
            state[i] = now.alpha * state[i] + now.k[i] * (now.beta * residual);
            o += state[i] * now.q[i];
        }
        now.channels[col].o = o;
        now.channels[col].residual = (float)residual;
    }
}
SHEET_PASS(delta_columns)

PORTABLE void delta_outputs_at(const struct delta_sheet *sheet, int token, int col)
{
    const int width = padded_head_dim(sheet->geometry), channel = col % width;
    const struct delta_channel *channels = channels_at(sheet, token, col / width);
    put_value(sheet, token, col,
              channel < sheet->geometry.head_dim ? (float)channels[channel].o : 0);
}
SHEET_PASS(delta_outputs)

/* Gives a head's channels their `normed`, and returns what o was multiplied by. */
PORTABLE float normalize_head(const struct delta_sheet *sheet, int token, int head)
{
    const struct delta_geometry geometry = sheet->geometry;
    struct delta_channel *channels = channels_at(sheet, token, head);
    float squares = 0;
    for (int i = 0; i < geometry.head_dim; ++i) {
        channels[i].normed = sheet->rounds ? read_element(&sheet->o, sheet->first_token + token,
                                                          head * padded_head_dim(geometry) + i)
                                           : (float)channels[i].o;
        squares += channels[i].normed * channels[i].normed;
    }
    const float scale = 1 / sqrtf(squares / (float)geometry.head_dim + geometry.eps);
    for (int i = 0; i < geometry.head_dim; ++i)
        channels[i].normed *= scale;
    return scale;
}

PORTABLE void delta_result_at(const struct delta_sheet *sheet, int token, int head)
{
    const struct delta_channel *channels = channels_at(sheet, token, head);
    normalize_head(sheet, token, head);
    for (int i = 0; i < sheet->geometry.head_dim; ++i) {
        const int col = head * sheet->geometry.head_dim + i;
        const float z = x_at(sheet, token, first_col_of_z(sheet->geometry) + col);
        const float factor = read_element(&sheet->gamma, 0, i) * z * logistic(z);

        put_value(sheet, token, col, factor * channels[i].normed);
    }
}
SHEET_PASS(delta_result)
