/* The formulas of embedding's reference. Compiled by C and by NVRTC. */
#pragma once

#include "reference/formula.h"

struct lookup_formula {
    struct view w, p;
    const int32_t *tokens, *positions;
};

PORTABLE float table_element(const struct view *table, int row, int col)
{
    return row >= 0 && row < table->tensor.rows ? read_element(table, row, col) : not_a_number();
}

PORTABLE struct estimate lookup_at(const struct lookup_formula *formula, int row, int col)
{
    const float word = table_element(&formula->w, formula->tokens[row], col);
    if (!formula->p.data)
        return estimate_of(word, 0);
    return estimate_of(word + table_element(&formula->p, formula->positions[row], col), 0);
}

OP_FORMULA(lookup, "ops/embedding/reference_passes.h")

enum { END_OF_CHAIN = -1 };

/* The places that use a row of the table are a chain: its head, that one's link, and so on. */
struct chained_formula {
    struct view dy, start; /* the sums start at zero if `start` has no data */
    const int32_t *heads, *links;
};

PORTABLE struct estimate chained_at(const struct chained_formula *formula, int row, int col)
{
    double sum = formula->start.data ? read_element(&formula->start, row, col) : 0;
    float magnitudes = fabsf((float)sum), terms = 1;
    for (int place = formula->heads[row]; place != END_OF_CHAIN; place = formula->links[place]) {
        const float term = read_element(&formula->dy, place, col);
        sum += term;
        magnitudes += fabsf(term);
        terms += 1;
    }
    return estimate_of(sum, magnitudes / sqrtf(terms));
}

OP_FORMULA(chained, "ops/embedding/reference_passes.h")
