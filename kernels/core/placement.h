/* The one allocator: where a plan's buffers lie in a block of memory, and what that adds up to. */
#pragma once

#include "core/plan.h"

enum { BUFFER_ALIGNMENT = 256 };

/* Places the buffers whose kind is in `kinds` (a set of 1 << kind), with `guard` bytes kept free on
 * both sides of each. Scratch buffers whose lifetimes do not meet share memory. Sets `offsets[id]`
 * for those buffers alone, windows included, unless `offsets` is NULL, and returns the size of the
 * block. */
int64_t plan_place(const struct plan *plan, unsigned kinds, int64_t guard, int64_t *offsets);

struct footprint {
    /* SAVED buffers, and the input or `reread` activations that backward reads. In a plan that
     * trains in forward, the scratch that is held when its first part's backward begins. */
    int64_t saved;
    int64_t workspace; /* scratch */
    int64_t peak;      /* everything at once */
};

struct footprint plan_footprint(const struct plan *plan);
