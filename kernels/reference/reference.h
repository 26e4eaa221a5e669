/* What an op's reference is written with. It describes each output in terms of the inputs; the
 * output is then computed slab by slab and handed to a sink, which stores it or compares it. */
#pragma once

#include "core/plan.h"
#include "reference/slabs.h"

/* The ends of a range of results that are all right. */
enum bound { LOWER, UPPER, BOUND_COUNT };

/* Each receives (a region of) one operand, as the phase should leave it. */
struct sink {
    bool (*values)(struct reference *reference, int operand, struct region region,
                   struct slab values, struct slab floors);
    /* `reader` is prepared for the region. */
    bool (*codes)(struct reference *reference, int operand, struct region region,
                  struct reader *reader);
    /* All of a small operand, in host memory. */
    bool (*state)(struct reference *reference, int operand, const void *bytes);

    /* The same for a range. Only a sink that judges has these. */
    bool (*codes_between)(struct reference *reference, int operand, struct region region,
                          const struct reader readers[BOUND_COUNT]);
    bool (*state_between)(struct reference *reference, int operand, const void *lower,
                          const void *upper);
};

struct reference {
    const struct part *part;
    /* By operand, as they were when the phase began; one that is absent has no data. */
    const struct view *views;
    bool exact; /* the quantizers are off, and so is whatever else the recipe approximates */
    /* Optional, a slab's worth: where sums also work out how large a result their terms would give
     * if none cancelled more than by chance, sum |term| / sqrt(terms). */
    struct strip *floors;
    const struct workspace *workspace;
    const struct sink *sink;
    void *context; /* the sink's */
    struct error *error;
};

bool has_operand(const struct reference *reference, int operand);

/* Whether results are held against a candidate's, which the views of outputs then show. */
bool is_judging(const struct reference *reference);

/* Sources cost nothing until they are read. That of an absent operand has no data. */
struct source operand_source(const struct reference *reference, int operand);
struct source transposed(struct source source);

/* Windows of a plain source as it is read. One without data stays so. */
struct source row_window(struct source source, int64_t first, int64_t count);
struct source col_window(struct source source, int64_t first, int64_t count);

/* result = alpha a b^T + adapter_a adapter_b^T + bias + addend, for a[m,k] and b[n,k]. All but a
 * and b may be left out. */
struct product {
    struct source a, b;
    struct quantizer a_quantizer, b_quantizer;
    float alpha; /* zero stands for one */
    struct source adapter_a, adapter_b;
    struct source bias;   /* one row, added to each */
    struct source addend; /* may be the result's own old value */
};

/* The one row that is the sum of the matrix's rows. */
struct product sum_of_rows(struct source matrix);

/* These give an operand its value. */
bool put_product(struct reference *reference, int operand, struct product product);
bool put_quantized(struct reference *reference, int operand, struct source source,
                   struct quantizer quantizer);
bool put_zeros(struct reference *reference, int operand, int rows, int cols);
bool put_state(struct reference *reference, int operand, const void *bytes);

/* These give a plain operand a band of its rows, from row `first` on: a multiple of STRIP. */
bool put_rows(struct reference *reference, int operand, int64_t first, struct source source);
bool put_sum_rows(struct reference *reference, int operand, int64_t first, struct source source,
                  struct source addend);

/* Hands the sink only so many rows of the product, from a multiple of SLAB_SIDE_MULTIPLE on. */
bool put_product_rows(struct reference *reference, int operand, struct product product,
                      int64_t first, int64_t count);

/* These bring a small result to the host. */
bool get_state(struct reference *reference, int operand, void *bytes);
bool get_amax(struct reference *reference, struct source source, float *amax);
bool get_row_amaxes(struct reference *reference, struct source source, float *amaxes);
