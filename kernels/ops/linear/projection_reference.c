#include "ops/linear/projection_reference.h"

struct weights take_weights(struct annex *annex, struct projection projection, int64_t band,
                            bool backward)
{
    const struct layer_keys *keys = &projection.keys;
    const int64_t ranks = adapter_count(keys) * keys->lora_rank;
    struct weights weights = {.projection = projection};
    weights.lora_blocks = take_temporary(annex, projection.out, ranks);
    weights.reduced = take_temporary(annex, band, ranks);
    if (!backward)
        return weights;

    weights.dreduced = take_temporary(annex, band, ranks);
    weights.dlora_b = take_temporary(annex, projection_adapted_width(&projection), keys->lora_rank);
    if (band < projection.tokens) {
        weights.dw = take_temporary(annex, keys->frozen ? 0 : projection.out, projection.in);
        weights.db = take_temporary(annex, 1, projection.out);
        weights.dlora_a = take_temporary(annex, ranks, projection.in);
    }
    return weights;
}

struct source as_tall_as(struct source temporary, struct source other)
{
    return row_window(temporary, 0, source_rows(&other));
}

bool as_stored(struct reference *reference, struct source temporary)
{
    return reference->exact || round_to_bf16(reference, temporary);
}

static bool has_adapters(const struct weights *weights)
{
    return weights->projection.keys.lora_rank > 0;
}

/* The group's rows of a matrix that has one for each column of y. */
static struct source group_rows(const struct weights *weights, struct source matrix, int64_t group)
{
    const struct adapter adapter = projection_adapter(&weights->projection, group);
    return row_window(matrix, adapter.first_col, adapter.width);
}

/* Its rows of one that lies as lora_b does. */
static struct source own_rows(const struct weights *weights, struct source matrix, int64_t group)
{
    const struct adapter adapter = projection_adapter(&weights->projection, group);
    return row_window(matrix, adapter.first_row, adapter.width);
}

/* The group's columns of a matrix that has `rank` for each. */
static struct source group_ranks(const struct weights *weights, struct source matrix, int64_t group)
{
    const int64_t rank = weights->projection.keys.lora_rank;
    return col_window(matrix, group * rank, rank);
}

bool weights_open(struct reference *reference, struct weights *weights)
{
    const int first = weights->projection.first_operand;
    const bool has_w = has_operand(reference, first + PROJECTION_W);
    weights->w = operand_source(reference, first + (has_w ? PROJECTION_W : PROJECTION_W_PACKED));
    weights->b = operand_source(reference, first + PROJECTION_B);
    weights->lora_a = operand_source(reference, first + PROJECTION_LORA_A);
    if (!has_adapters(weights))
        return true;

    const struct source lora_b = operand_source(reference, first + PROJECTION_LORA_B);
    bool done = set_zero(reference, weights->lora_blocks);
    for (int64_t group = 0; done && group < adapter_count(&weights->projection.keys); ++group) {
        const struct source rows = group_rows(weights, weights->lora_blocks, group);
        done = set_sum(reference, group_ranks(weights, rows, group),
                       own_rows(weights, lora_b, group), (struct source){0});
    }
    return done;
}

/* Adds scale * (a down^T) up^T to a product of a, by way of the temporary `middle`. */
static bool add_adapter(struct reference *reference, const struct weights *weights,
                        struct source down, struct source middle, struct source up,
                        struct product *product)
{
    if (!has_adapters(weights))
        return true;
    const float scale = (float)projection_lora_scale(&weights->projection);
    const struct product reduction = {.a = product->a, .b = down, .alpha = scale};
    product->adapter_a = as_tall_as(middle, product->a);
    product->adapter_b = up;
    return set_product(reference, product->adapter_a, reduction) &&
           as_stored(reference, product->adapter_a);
}

bool project(struct reference *reference, const struct weights *weights, struct source x,
             struct product *y)
{
    *y = (struct product){.a = x, .b = weights->w, .bias = weights->b};
    return add_adapter(reference, weights, weights->lora_a, weights->reduced, weights->lora_blocks,
                       y);
}

bool project_back(struct reference *reference, const struct weights *weights, struct source dy,
                  struct product *dx)
{
    *dx = (struct product){.a = dy, .b = transposed(weights->w)};
    return add_adapter(reference, weights, transposed(weights->lora_blocks), weights->dreduced,
                       transposed(weights->lora_a), dx);
}

/* Without data where nothing comes before the band. */
static struct source sum_so_far(const struct reference *reference, int operand, struct source sums,
                                struct band band)
{
    if (band.first > 0)
        return sums;
    return reference->part->operands[operand].accumulates ? operand_source(reference, operand)
                                                          : (struct source){0};
}

bool add_band(struct reference *reference, int operand, struct source sums, struct band band,
              struct product share)
{
    if (!has_operand(reference, operand))
        return true;
    share.addend = sum_so_far(reference, operand, sums, band);
    return band.last ? put_product(reference, operand, share) : set_product(reference, sums, share);
}

static bool add_lora_b_band(struct reference *reference, const struct weights *weights,
                            struct band band, struct source dy)
{
    const int operand = weights->projection.first_operand + PROJECTION_DLORA_B;
    const struct source before = sum_so_far(reference, operand, weights->dlora_b, band);
    const struct source reduced = as_tall_as(weights->reduced, dy);
    for (int64_t group = 0; group < adapter_count(&weights->projection.keys); ++group) {
        const struct product share = {
            .a = group_rows(weights, transposed(dy), group),
            .b = transposed(group_ranks(weights, reduced, group)),
            .addend = own_rows(weights, before, group),
        };
        if (!set_product(reference, own_rows(weights, weights->dlora_b, group), share))
            return false;
    }
    return !band.last || put_rows(reference, operand, 0, weights->dlora_b);
}

bool project_gradients(struct reference *reference, const struct weights *weights, struct band band,
                       struct source x, struct source dy)
{
    const int first = weights->projection.first_operand;
    const struct source dreduced = as_tall_as(weights->dreduced, dy);
    const struct product dw = {.a = transposed(dy), .b = transposed(x)};
    const struct product dlora_a = {.a = transposed(dreduced), .b = transposed(x)};
    return add_band(reference, first + PROJECTION_DW, weights->dw, band, dw) &&
           add_band(reference, first + PROJECTION_DB, weights->db, band, sum_of_rows(dy)) &&
           add_band(reference, first + PROJECTION_DLORA_A, weights->dlora_a, band, dlora_a) &&
           (!has_adapters(weights) || add_lora_b_band(reference, weights, band, dy));
}
