/* Every key that a sweep may set, in one form, for editors and shells. Lists live in the pool. */
#pragma once

#include "config/grid.h"
#include "results/pool.h"

/* One name of a key. An alias has a term of its own, and so has a scoped key's short name. */
struct term {
    struct key key; /* its help is complete: it says whose tuning it is, and any default */
    enum target target;
    struct term *next;
};

/* The op's own keys; pass, data, precision and variant; and the tunings of its variants, of which
 * several may have one name. `kernels` may be NULL. */
const struct term *op_terms(struct pool *pool, const struct op *op,
                            const struct user_kernels *kernels);

/* Their target means nothing. */
const struct term *measure_terms(struct pool *pool);

/* The key `op`, which has no target either. */
const struct term *op_term(struct pool *pool);

/* The values that can be listed, which a range's and a text's cannot. Ends with NULL. */
const char *const *term_values(struct pool *pool, const struct term *term);
