/* The ops that are only ever parts of lm_loss. */
#pragma once

#include "core/plan.h"

/* What they and lm_loss take as labels, and what they pass on as the number that are not ignored.
 */
static inline struct operand labels_operand(int64_t tokens)
{
    return (struct operand){
        .name = "labels", INPUT, FORWARD, plain_tensor(I32, 1, tokens), .vector = true};
}

static inline struct operand count_operand(enum buffer_kind kind)
{
    return (struct operand){
        .name = "count", kind, FORWARD, plain_tensor(I32, 1, 1), .vector = true};
}

/* cross_entropy: gives each row of bf16 logits its loss, and turns it in place into the gradient of
 * the mean loss, (softmax - one_hot(label)) / count. Both are zero in a row whose label is ignored,
 * and NaN in one whose label is no class. Columns past the classes become zero. */
struct cross_entropy_shape {
    int64_t rows, cols, classes;
};

enum cross_entropy_operand {
    CROSS_ENTROPY_LOGITS,
    CROSS_ENTROPY_LABELS,
    CROSS_ENTROPY_COUNT,
    CROSS_ENTROPY_LOSSES, /* f32 [1,rows] */
};

static inline const struct cross_entropy_shape *
cross_entropy_shape_of(const struct problem *problem)
{
    return (const struct cross_entropy_shape *)&problem->shape;
}

struct problem cross_entropy_problem(struct cross_entropy_shape shape);

/* Each chore reads SOURCE and writes RESULT. */
enum chore {
    COUNT_LABELS, /* labels to their count */
    AVERAGE,      /* f32 losses to their sum, in a fixed order, over CHORE_COUNT; or to zero */
    CLEAR_SUMS,   /* nothing to an f32 matrix of zeros */
    ROUND_SUMS,   /* an f32 matrix to bf16 */
};

enum chore_operand { CHORE_SOURCE, CHORE_RESULT, CHORE_COUNT };

struct chore_shape {
    enum chore chore;
    int64_t rows, cols; /* of the larger operand */
};

static inline const struct chore_shape *chore_shape_of(const struct problem *problem)
{
    return (const struct chore_shape *)&problem->shape;
}

struct problem loss_chore_problem(struct chore_shape shape);

bool cross_entropy_reference(struct reference *reference, enum phase phase);
int64_t cross_entropy_reference_bytes(const struct problem *problem, int slab_side);
bool loss_chore_reference(struct reference *reference, enum phase phase);
