/* A step's blueprint: which ops it has, in which order, and what passes between them. Its cost, its
 * parameters and its plan are all read from this.
 *
 * Block 0 is the embedding, the last block is the head, and those between are the layers. A block
 * gets the residual stream as two terms, which its first norm adds, so they have one gradient. */
#pragma once

#include "ops/step/step.h"

enum wire {
    UNWIRED, /* a weight, or something that only its own part uses */

    /* The same for all blocks. */
    TOKENS,
    LABELS,
    CU_SEQLENS,
    LOSS,
    ZEROS,
    ROTATIONS,
    EMBEDDINGS,
    D_EMBEDDINGS,

    BRANCH,
    FIRST_WIRE_OF_BLOCK = BRANCH,
    STREAM,
    D_INPUT,
    NEXT_BRANCH,
    NEXT_STREAM,
    D_OUTPUT,

    SUM, /* of the branch and the stream */
    NORMED,
    PROJECTED,
    QUERIES,
    KEYS,
    VALUES,
    UNGATED,
    MIXED, /* what attention or the delta rule gives its output projection */
    MIXER_BRANCH,

    D_SUM, /* that of MIXER_BRANCH too */
    D_MIXED,
    D_UNGATED,
    D_GATES,
    D_QUERIES,
    D_KEYS,
    D_VALUES,
    D_UNROTATED_QUERIES,
    D_UNROTATED_KEYS,
    D_PROJECTED,
    D_NORMED,

    WIRE_COUNT,
};

/* One part. */
struct station {
    const char *label;
    struct problem problem;
    enum wire wires[MAX_OPERANDS];
    bool is_late;           /* its forward runs only in the step's backward */
    int closing_projection; /* the first operand of one that ends a residual branch, or 0 */
};

enum { MAX_STATIONS = 12 };

struct block {
    char name[32];
    struct station stations[MAX_STATIONS];
    int count;
};

/* Under checkpointing a layer runs twice. Both times it has the same stations in the same places.
 */
enum visit {
    VISIT_ONCE,
    VISIT_AHEAD, /* forward alone, with the packs of frozen weights given */
    VISIT_AGAIN, /* forward as far as backward needs it, and backward */
};

static inline int64_t block_count(const struct problem *step)
{
    return step_shape_of(step)->layers + 2;
}

struct block block_at(const struct problem *step, int64_t index, enum visit visit);

/* The tokens that this rank's share of the vocabulary has. */
int64_t step_classes(const struct step_shape *shape);
