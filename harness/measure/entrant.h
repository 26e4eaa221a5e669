/* A candidate inside the worker, from its plan to its outcome. */
#pragma once

#include "measure/outcome.h"
#include "reference/sources.h"

/* The algorithm chosen for one part of a plan, and for the later parts with its problem. */
struct pick {
    char path[sizeof((struct part *)0)->path];
    struct choice choice;
};

/* The three stretches of an arena in which a plan's buffers lie. */
enum region {
    REGION_INPUTS,   /* the same for a whole group */
    REGION_OVERLAID, /* outputs and scratch, which each candidate overwrites */
    REGION_KEPT,     /* saved and state, which stay a candidate's own */
    REGION_COUNT,
};

enum { ARENA_ALIGNMENT = 1024 };

/* What fails on an entrant does so into `outcome.result`. */
struct entrant {
    int index; /* in the job */
    const struct candidate *candidate;
    uint64_t seed;
    struct pick *picks;
    size_t pick_count;

    struct plan *plan;
    int64_t region_bytes[REGION_COUNT];
    int64_t *offsets; /* by buffer_id, within the buffer's region */
    void **addresses; /* by buffer_id, once it is placed in an arena */
    struct program *program;
    int64_t free_before; /* on the machine before it was placed, or 0 if that is of no interest */

    struct outcome outcome;
    bool reported;
};

static inline bool is_ok(const struct entrant *entrant)
{
    return entrant->outcome.result.status == OK;
}

enum region region_of(enum buffer_kind kind);

/* The chooser of an entrant, which is `context`: its candidate's `parts`, then its picks. */
void entrant_choose(const void *context, const struct plan *plan, const struct part *part,
                    struct choice *choice);

/* Plans the candidate with its picks, replacing any earlier plan, and describes it in the outcome.
 */
bool entrant_plan(struct entrant *entrant, const struct device *device);

/* Takes effect with the next plan. */
bool entrant_pick(struct entrant *entrant, const struct pick *pick);

/* What a plan needs of a machine beside its buffers. */
int64_t bytes_beside(const struct plan *plan, bool verifying);

/* What one process may expect to find free. */
int64_t usable_bytes(const struct device *device);

/* The first step of those that the candidate's pass times; they run to the plan's end. */
int first_timed_step(const struct plan *plan);

/* Fills the cache with the plans' kernels, on all cores. The plans are for one device; any may be
 * NULL. Given `passes`, it also compiles and adds those that judge them and are not there yet. */
void compile_plans(struct plan *const *plans, int count, struct pass_sources *passes);

struct subject entrant_subject(const struct entrant *entrant, struct machine *machine);

/* Frees all but the outcome. */
void entrant_release(struct entrant *entrant);
