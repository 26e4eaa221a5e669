/* A trial: one phase of one part, watched from before its first step until after its last. */
#pragma once

#include "reference/checker.h"
#include "verify/docket.h"
#include "verify/guards.h"

/* What the trials of one candidate share. */
struct court {
    const struct subject *subject;
    struct docket docket;
    struct checker checker;
    struct guards guards;
    uint8_t *kept;          /* the copies that the docket asks for */
    struct verdict verdict; /* so far */
};

/* For scratch whose last step has run: copies it, if a later trial needs it. */
bool court_keep(struct court *court, buffer_id id, struct error *error);

/* Takes findings against the exact result into `error` and `cosine`. */
void court_note_errors(struct court *court, const struct finding findings[MAX_OPERANDS]);

struct trial {
    const struct part *part;
    enum phase phase;
    /* As they lie, but in `before` the state that the phase may change is a copy. */
    struct view before[MAX_OPERANDS], after[MAX_OPERANDS];
    bool is_kept[MAX_OPERANDS]; /* the view is of the court's copy */
    uint64_t checksums[MAX_OPERANDS];
};

/* Whether `check` holds the problem to another result than the exact one. */
bool has_own_recipe(const struct problem *problem);

/* The most that a trial of the part allocates on the machine. */
int64_t trial_bytes(const struct part *part);

/* Comes before the span's first step. Whether or not it succeeds, the trial is to be closed. */
bool trial_open(struct court *court, struct trial *trial, const struct part_span *span,
                struct error *error);

/* Adds to the verdict, or fails with WRONG. The whole op's trial also finds `error`, `cosine` and
 * the op's own figures. An op without a reference answers only for its guards and inputs. */
bool trial_judge(struct court *court, const struct trial *trial, struct error *error);

void trial_close(struct court *court, struct trial *trial);
