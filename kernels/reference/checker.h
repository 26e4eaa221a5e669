/* Holding results against a reference, on the machine where they lie. */
#pragma once

#include "reference/reference.h"

struct checker {
    struct workspace workspace;
    struct strip *floors;
    struct tally *tallies; /* TALLIES for each operand */
    shared_word *sum;
};

/* What `checker_open` allocates. */
int64_t checker_bytes(struct slab_size size);

bool checker_open(struct checker *checker, struct machine *machine, struct slab_size size,
                  struct error *error);
void checker_close(struct checker *checker);

/* How one operand differs from the reference. All distances are relative, in the L2 norm; equal
 * infinities count as no difference, and a NaN on either side makes them NaN. */
struct finding {
    int64_t elements;     /* zero if the reference gave no values for it */
    double worst, whole;  /* of the worst block and of the tensor, with a floor under the norm */
    struct region block;  /* the worst */
    double error, cosine; /* of the tensor, with no floor */
    int64_t nans;         /* in the result */
    bool overflows;       /* the reference is not finite, where the result differs */
    char mismatch[160];   /* the first difference in codes, scales or state; or empty */
};

struct comparison {
    const struct part *part;
    enum phase phase;
    const struct view *before, *after; /* by operand */
    bool exact;
    bool floors; /* from the magnitudes summed, which doubles the cost of a product */
    /* Optional: takes the place of the op's reference. */
    bool (*stand_in)(struct reference *reference, enum phase phase);
};

bool checker_compare(const struct checker *checker, const struct comparison *comparison,
                     struct finding findings[MAX_OPERANDS], struct error *error);

/* A hash of all the view's bytes. */
bool checker_checksum(const struct checker *checker, const struct view *view, uint64_t *sum,
                      struct error *error);
