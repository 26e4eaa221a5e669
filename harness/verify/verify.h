/* Deciding whether a candidate is right, and what its precision costs. */
#pragma once

#include "config/candidate.h"
#include "core/program.h"

/* What placement must keep free on both sides of every buffer that is verified. */
enum { GUARD_BYTES = 4096 };

/* What a baseline left in the operands marked `is_compared`. */
struct baseline {
    struct machine *host;
    struct view views[MAX_OPERANDS]; /* in host memory; the other operands have no data */
};

/* A loaded candidate with all its buffers in place. */
struct subject {
    const struct candidate *candidate;
    const struct plan *plan;
    const struct program *program;
    struct machine *machine;
    void *const *addresses; /* by buffer_id */
    uint64_t seed;
    const char *part;                /* NULL, or the path of the only part that `verify` judges */
    const struct baseline *baseline; /* optional: that of the candidate's case */
};

/* After the baseline's whole plan has run once. Fails with WRONG where its results are not finite,
 * and with OUT_OF_MEMORY. */
struct baseline *baseline_keep(const struct subject *subject, struct error *error);
void baseline_free(struct baseline *baseline); /* which may be NULL */

/* Fills the inputs and accumulators from the candidate's `data`. The values depend on the case and
 * the seed alone: every candidate of a case gets the same, on the CPU and on a GPU. */
bool fill_inputs(const struct subject *subject, struct error *error);

/* Fails with BAD_INPUT unless the candidate's data, a file or a distribution, suits its inputs. */
bool check_data(const struct candidate *candidate, struct error *error);

enum verified { VERIFIED_NO, VERIFIED_PARTS, VERIFIED_FULL };

/* A figure that was not reached is NaN. */
struct verdict {
    double check, error, cosine;
    double loss; /* the operand that is marked `is_loss`, after the first step */
    enum verified verified;
    char figures[FIGURES_CAPACITY]; /* the op's own, or empty */
};

/* Fills the inputs, runs the whole plan once from setup, with outputs and scratch poisoned and
 * guard bands painted, and judges it. Fails with WRONG and what was wrong where, or with what
 * stopped it. On success the buffers are ready for the timed phases to run again. */
bool verify(const struct subject *subject, struct verdict *verdict, struct error *error);

/* The memory that `verify` takes on the machine beyond the plan's buffers, and a rough count of
 * its arithmetic. */
int64_t verification_bytes(const struct plan *plan);
double verification_flops(const struct plan *plan);

/* The flops of a product that takes as long as the problem's reference. */
double reference_flops(const struct problem *problem);

/* Drawing, quantizing or comparing an element takes about as long as this much of a product. */
enum { VERIFICATION_FLOPS_PER_ELEMENT = 500 };

/* After the whole plan has run once: writes its inputs, outputs and published buffers, and the
 * state of an op without a reference, as a .safetensors file. Fails with BAD_ENVIRONMENT. */
bool dump_tensors(const struct subject *subject, const char *path, struct error *error);
