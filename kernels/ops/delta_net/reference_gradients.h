/* The passes of the backward of delta_net's reference, in their order. reference_passes.h has the
 * formulas. Compiled by C and by NVRTC. */
#pragma once

#include "ops/delta_net/reference_passes.h"

#define GRADIENT_PASS(name) SHEET_PASS_IN(name, "ops/delta_net/reference_gradients.h")

/* The gradient of gamma rmsnorm(o). */
PORTABLE float dungated_at(const struct delta_sheet *sheet, int token, int col)
{
    const float z = x_at(sheet, token, first_col_of_z(sheet->geometry) + col);
    return read_element(&sheet->dy, sheet->first_token + token, col) * z * logistic(z);
}

PORTABLE void delta_dresult_at(const struct delta_sheet *sheet, int token, int head)
{
    const int size = sheet->geometry.head_dim, first = head * size;
    struct delta_channel *channels = channels_at(sheet, token, head);
    const float scale = normalize_head(sheet, token, head);
    float along = 0;
    for (int i = 0; i < size; ++i) {
        const float normed = channels[i].normed, gamma = read_element(&sheet->gamma, 0, i);
        const int z_col = first_col_of_z(sheet->geometry) + first + i;
        put_value(sheet, token, z_col,
                  read_element(&sheet->dy, sheet->first_token + token, first + i) * gamma * normed *
                      silu_slope(x_at(sheet, token, z_col)));
        channels[i].doutput = dungated_at(sheet, token, first + i) * gamma;
        along += channels[i].doutput * normed / (float)size;
    }
    for (int i = 0; i < size; ++i)
        channels[i].doutput = scale * (channels[i].doutput - along * channels[i].normed);
}
GRADIENT_PASS(delta_dresult)

/* What f64 loses of a term in the running sum of dlog_alpha, with a wide margin. */
#define RUNNING_NOISE 1e-10

PORTABLE void delta_dcolumns_at(const struct delta_sheet *sheet, int row, int channel)
{
    const int size = sheet->geometry.head_dim, col = channel % size;
    double gradient[MOST_DELTA_HEAD_DIM] = {0}, dlog_alpha = 0, noise = 0;
    for (int token = (row + 1) * sheet->seq - 1; token >= row * sheet->seq; --token) {
        const struct delta_token now = token_at(sheet, token, channel / size);
        struct delta_channel *own = &now.channels[col];
        const double doutput = own->doutput;
        double du = 0;
        for (int i = 0; i < size; ++i) {
            gradient[i] += now.q[i] * doutput;
            du += gradient[i] * now.k[i];
        }
        const double dv = now.beta * du;
        for (int i = 0; i < size; ++i)
            gradient[i] = now.alpha * (gradient[i] - now.k[i] * dv);

        dlog_alpha += own->o * doutput - now.v[col] * dv;
        noise += (RUNNING_NOISE * now.v[col] * dv) * (RUNNING_NOISE * now.v[col] * dv);
        if (now.alpha == 0)
            dlog_alpha = noise = 0;
        own->du = (float)du;
        own->dlog_alpha.value = (float)dlog_alpha;
        own->dlog_alpha.squares = (float)(dlog_alpha * dlog_alpha + noise);
    }
}
GRADIENT_PASS(delta_dcolumns)

PORTABLE void delta_drows_at(const struct delta_sheet *sheet, int row, int channel)
{
    const int size = sheet->geometry.head_dim, own = channel % size;
    float state[MOST_DELTA_HEAD_DIM] = {0}, gradient[MOST_DELTA_HEAD_DIM] = {0};
    for (int token = row * sheet->seq; token < (row + 1) * sheet->seq; ++token) {
        const struct delta_token now = token_at(sheet, token, channel / size);
        struct total dq = {0, 0}, dk = {0, 0};
        for (int i = 0; i < size; ++i) {
            add_term(&dk, -now.alpha * state[i] * now.beta * now.channels[i].du);
            state[i] = now.alpha * state[i] + now.k[own] * now.beta * now.channels[i].residual;
            add_term(&dq, state[i] * now.channels[i].doutput);
        }
        now.channels[own].dq = dq;
        now.channels[own].dk = dk;
    }
    for (int token = (row + 1) * sheet->seq - 1; token >= row * sheet->seq; --token) {
        const struct delta_token now = token_at(sheet, token, channel / size);
        struct total dk = now.channels[own].dk;
        for (int i = 0; i < size; ++i) {
            gradient[i] += now.q[own] * now.channels[i].doutput;
            add_term(&dk, gradient[i] * now.beta * now.channels[i].residual);
            gradient[i] = now.alpha * (gradient[i] - now.k[own] * now.beta * now.channels[i].du);
        }
        now.channels[own].dk = dk;
    }
}
GRADIENT_PASS(delta_drows)

PORTABLE void delta_dgates_at(const struct delta_sheet *sheet, int token, int head)
{
    const struct delta_geometry geometry = sheet->geometry;
    const struct delta_channel *channels = channels_at(sheet, token, head);
    struct delta_gates *gates = gates_at(sheet, token, head);
    const float b = x_at(sheet, token, first_col_of_b(geometry) + head);
    struct total db = {0, 0}, dlog_alpha = {0, 0}, da = {0, 0};
    for (int i = 0; i < geometry.head_dim; ++i) {
        add_term(&db, channels[i].du * channels[i].residual * logistic(b) * logistic(-b));
        add_multiple(&dlog_alpha, 1, channels[i].dlog_alpha);
    }
    add_multiple(
        &da, -expf(read_element(&sheet->a_log, 0, head)) * logistic(step_at(sheet, token, head)),
        dlog_alpha);
    gates->dlog_alpha = dlog_alpha;
    gates->da = da;
    put_total(sheet, token, first_col_of_b(geometry) + head, db);
    put_total(sheet, token, first_col_of_a(geometry) + head, da);
}
GRADIENT_PASS(delta_dgates)

/* Of one channel of a head of q, k or v, as the recurrence reads it. */
PORTABLE struct total dhead_at(const struct delta_sheet *sheet, int token, int head, int channel)
{
    const int key_heads = sheet->geometry.key_heads;
    const int group = sheet->geometry.value_heads / key_heads;
    struct total total = {0, 0};
    if (head >= 2 * key_heads) {
        const struct delta_token now = token_at(sheet, token, head - 2 * key_heads);
        add_term(&total, now.beta * now.channels[channel].du);
        return total;
    }
    for (int member = 0; member < group; ++member) {
        const struct delta_channel *reader =
            channels_at(sheet, token, head % key_heads * group + member) + channel;
        add_multiple(&total, 1, head < key_heads ? reader->dq : reader->dk);
    }
    return total;
}

PORTABLE void delta_dheads_at(const struct delta_sheet *sheet, int token, int head)
{
    const int size = sheet->geometry.head_dim;
    const struct head_scale scale = head_scale_at(sheet, token, head);
    struct total along = {0, 0};
    for (int i = 0; head < 2 * sheet->geometry.key_heads && i < size; ++i)
        add_multiple(&along, activated_at(sheet, token, head * size + i) / scale.length,
                     dhead_at(sheet, token, head, i));
    for (int i = 0; i < size; ++i) {
        const int col = head * size + i;
        struct total across = dhead_at(sheet, token, head, i), dconvolved = {0, 0};
        add_multiple(&across, -activated_at(sheet, token, col) / scale.length, along);
        add_multiple(&dconvolved,
                     scale.gain / scale.length * silu_slope(convolved_at(sheet, token, col)),
                     across);
        sheet->dconvolved[(int64_t)token * first_col_of_z(sheet->geometry) + col] = dconvolved;
    }
}
GRADIENT_PASS(delta_dheads)

PORTABLE struct total dconvolved_at(const struct delta_sheet *sheet, int token, int col)
{
    return sheet->dconvolved[(int64_t)token * first_col_of_z(sheet->geometry) + col];
}

PORTABLE void delta_dx_at(const struct delta_sheet *sheet, int token, int col)
{
    struct total dx = {0, 0};
    for (int ahead = 0; ahead < TAPS && token + ahead < sheet->tokens; ++ahead)
        if (sheet->positions[token + ahead] >= ahead)
            add_multiple(&dx, read_element(&sheet->conv, col, TAPS - 1 - ahead),
                         dconvolved_at(sheet, token + ahead, col));
    put_total(sheet, token, col, dx);
}
GRADIENT_PASS(delta_dx)

/* The last three add the sheet's tokens to the result, a parameter's gradient. */

PORTABLE struct total total_so_far(const struct delta_sheet *sheet, int row, int col)
{
    const float *place = (const float *)row_at(&sheet->result.matrix.view, row) + col;
    const float floor =
        sheet->result.floors ? *(const float *)((const uint8_t *)place + sheet->result.floors) : 0;
    const struct total none = {0, 0}, total = {*place, floor * floor};
    return sheet->first_token > 0 ? total : none;
}

PORTABLE void delta_dconv_at(const struct delta_sheet *sheet, int col, int tap)
{
    const int back = TAPS - 1 - tap;
    struct total total = total_so_far(sheet, col, tap);
    for (int token = 0; token < sheet->tokens; ++token)
        if (sheet->positions[token] >= back)
            add_multiple(&total, x_at(sheet, token - back, col), dconvolved_at(sheet, token, col));
    put_total(sheet, col, tap, total);
}
GRADIENT_PASS(delta_dconv)

/* Row 0 is a_log's, and row 1 dt_bias's. */
PORTABLE void delta_ddecay_at(const struct delta_sheet *sheet, int row, int head)
{
    struct total total = total_so_far(sheet, row, head);
    for (int token = 0; token < sheet->tokens; ++token) {
        const struct delta_gates *gates = gates_at(sheet, token, head);
        add_multiple(&total, row == 0 ? gates->log_alpha : 1,
                     row == 0 ? gates->dlog_alpha : gates->da);
    }
    put_total(sheet, row, head, total);
}
GRADIENT_PASS(delta_ddecay)

PORTABLE void delta_dgamma_at(const struct delta_sheet *sheet, int row, int channel)
{
    const struct delta_geometry geometry = sheet->geometry;
    struct total total = total_so_far(sheet, row, channel);
    for (int token = 0; token < sheet->tokens; ++token)
        for (int head = 0; head < geometry.value_heads; ++head)
            add_term(&total, dungated_at(sheet, token, head * geometry.head_dim + channel) *
                                 channels_at(sheet, token, head)[channel].normed);
    put_total(sheet, row, channel, total);
}
GRADIENT_PASS(delta_dgamma)
