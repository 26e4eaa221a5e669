/* Where a training step's time goes: to which op, and to which part of any layer. */
#pragma once

#include "core/plan.h"
#include "measure/outcome.h"

enum { MAX_OPS = 32 };

/* What a part's time is booked under. */
struct heading {
    char part[sizeof((struct part *)0)->path]; /* with all layers as one: "layer*.qkv.forward" */
    int op;                                    /* among `ops`: that of its outermost part */
};

struct breakdown {
    const char *ops[MAX_OPS];
    int op_count;
    struct heading headings[]; /* by part */
};

/* One block for `free`, or NULL for lack of memory. */
struct breakdown *breakdown_create(const struct plan *plan);

/* "ln_mlp=301234.5 linear=120012.3": `time_us` shared out in proportion to `weights`, the longest
 * first. Empty if they are all zero. */
void breakdown_format(const struct breakdown *breakdown, const double weights[MAX_OPS],
                      double time_us, char text[TIME_BY_OP_CAPACITY]);

/* The entry with that name and part, which is added if it is new. The last that there is room for
 * stands for all further kernels. */
struct kernel_time *kernel_entry(struct kernel_time kernels[MAX_KERNEL_TIMES], int *count,
                                 const char *name, const char *part);
