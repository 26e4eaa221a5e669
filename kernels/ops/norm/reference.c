#include "ops/norm/reference.h"

#include "ops/norm/reference_passes.h"
#include "ops/quantize/reference.h"

static int strips_across(const struct norm_rows *rows)
{
    return (int)ceil_div(source_cols(&rows->x), STRIP);
}

/* The rows from `first` on whose sums a slab has room for. */
static struct norm_rows band_of(const struct reference *reference, struct norm_inputs inputs,
                                int64_t first)
{
    const struct workspace *workspace = reference->workspace;
    const int64_t count = smaller(workspace->size.side, source_rows(&inputs.x) - first);
    return (struct norm_rows){
        .x = row_window(inputs.x, first, count),
        .gamma = inputs.gamma,
        .beta = inputs.beta,
        .sums = (struct row_sums *)workspace_slab(workspace, SLOT_LEFT, (struct region){0}).strips,
        .eps = inputs.keys->eps,
        .centers = inputs.keys->normalization == LAYERNORM,
        .gain_offset = inputs.keys->zero_centered_gamma ? 1.0f : 0.0f,
    };
}

static bool find_statistics(struct reference *reference, struct norm_rows rows)
{
    struct machine *machine = reference->workspace->machine;
    struct error *error = reference->error;
    const int down = source_rows(&rows.x), across = strips_across(&rows);
    return machine_fill(machine, rows.sums, 0, down * (int64_t)sizeof *rows.sums, error) &&
           (!rows.centers ||
            run_norm_mean(machine, (struct norm_mean_pass){rows}, down, across, error)) &&
           run_norm_variance(machine, (struct norm_variance_pass){rows}, down, across, error);
}

static bool normalize(struct reference *reference, struct source y, struct source statistics,
                      struct norm_inputs inputs)
{
    for (int64_t first = 0; first < source_rows(&y); first += reference->workspace->size.side) {
        const struct norm_rows rows = band_of(reference, inputs, first);
        const int down = source_rows(&rows.x);
        const struct norm_forward_pass pass = {rows, row_window(y, first, down),
                                               row_window(statistics, first, down)};
        if (!find_statistics(reference, rows) ||
            !run_norm_forward(reference->workspace->machine, pass, down, strips_across(&rows),
                              reference->error))
            return false;
    }
    return true;
}

bool set_normalized(struct reference *reference, struct source y, struct norm_inputs inputs)
{
    return normalize(reference, y, (struct source){0}, inputs);
}

bool set_norm_gradients(struct reference *reference, struct source dx, struct source shares,
                        struct norm_inputs inputs, struct source dy)
{
    struct machine *machine = reference->workspace->machine;
    for (int64_t first = 0; first < source_rows(&dx); first += reference->workspace->size.side) {
        struct norm_rows rows = band_of(reference, inputs, first);
        const int down = source_rows(&rows.x), across = strips_across(&rows);
        rows.dy = row_window(dy, first, down);
        const struct norm_shares_pass gather = {rows, row_window(shares, first, down)};
        const struct norm_backward_pass finish = {rows, row_window(dx, first, down)};
        if (!find_statistics(reference, rows) ||
            !run_norm_shares(machine, gather, down, across, reference->error) ||
            !run_norm_backward(machine, finish, down, across, reference->error))
            return false;
    }
    return true;
}

/* A sum is the candidate's own, rounded as it was normalized. */
static struct norm_inputs inputs_of(const struct reference *reference, int64_t first, int64_t rows)
{
    const struct norm_keys *keys = &norm_shape_of(&reference->part->problem)->keys;
    const struct source x = operand_source(reference, keys->residual ? NORM_SUM : NORM_X);
    return (struct norm_inputs){keys, row_window(x, first, rows),
                                operand_source(reference, NORM_GAMMA),
                                operand_source(reference, NORM_BETA)};
}

static struct source take_statistics(struct annex *annex, int64_t rows)
{
    return take_temporary(annex, rows, 2);
}

static bool make_band(struct reference *reference, struct annex annex, int64_t first,
                      struct source y)
{
    const int rows = source_rows(&y);
    const struct source statistics = take_statistics(&annex, rows);
    return normalize(reference, y, statistics, inputs_of(reference, first, rows)) &&
           put_rows(reference, NORM_STATISTICS, first, statistics);
}

struct gradients {
    struct source dx, shares; /* of one band */
    struct source dgamma;
};

static struct gradients take_gradients(struct annex *annex, const struct norm_keys *keys,
                                       int slab_side)
{
    const int64_t rows = smaller(keys->tokens, slab_side);
    struct gradients gradients = {.dx = take_temporary(annex, rows, keys->hidden)};
    gradients.shares = take_temporary(annex, rows, keys->hidden);
    gradients.dgamma = take_temporary(annex, 1, keys->hidden);
    return gradients;
}

static bool put_gradients(struct reference *reference)
{
    const struct norm_keys *keys = &norm_shape_of(&reference->part->problem)->keys;
    const int side = reference->workspace->size.side;
    const struct source dy = operand_source(reference, NORM_DY);
    const struct source dsum = operand_source(reference, NORM_DSUM);
    struct annex annex = annex_of(reference);
    const struct gradients room = take_gradients(&annex, keys, side);

    for (int64_t first = 0; first < keys->tokens; first += side) {
        const int64_t rows = smaller(side, keys->tokens - first);
        const struct source dx = row_window(room.dx, 0, rows);
        const struct source shares = row_window(room.shares, 0, rows);
        struct product dgamma = sum_of_rows(shares);
        if (first > 0)
            dgamma.addend = room.dgamma;
        if (!set_norm_gradients(reference, dx, shares, inputs_of(reference, first, rows),
                                row_window(dy, first, rows)) ||
            !put_sum_rows(reference, NORM_DX, first, dx, row_window(dsum, first, rows)) ||
            !set_product(reference, room.dgamma, dgamma))
            return false;
    }
    return (!has_operand(reference, NORM_DGAMMA) ||
            put_rows(reference, NORM_DGAMMA, 0, room.dgamma)) &&
           (!has_operand(reference, NORM_DBETA) ||
            put_product(reference, NORM_DBETA, sum_of_rows(dy)));
}

int64_t norm_reference_bytes(const struct problem *problem, int slab_side)
{
    const struct norm_keys *keys = &norm_shape_of(problem)->keys;
    const struct outlet outlet = norm_outlet(problem);
    struct annex forward = {0}, backward = {0};
    take_outlet_temporary(&forward, &outlet, slab_side);
    take_statistics(&forward, smaller(keys->tokens, slab_side));
    if (problem->pass != PASS_FWD)
        take_gradients(&backward, keys, slab_side);
    return larger(forward.used, backward.used);
}

bool norm_reference(struct reference *reference, enum phase phase)
{
    const struct problem *problem = &reference->part->problem;
    const struct outlet outlet = norm_outlet(problem);
    if (phase == BACKWARD)
        return put_gradients(reference);
    if (phase == FORWARD && norm_shape_of(problem)->keys.residual &&
        !put_sum_rows(reference, NORM_SUM, 0, operand_source(reference, NORM_X),
                      operand_source(reference, NORM_RESIDUAL)))
        return false;
    return put_outlet(reference, phase, &outlet, make_band);
}
