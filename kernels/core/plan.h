/* A plan is a problem turned into data: buffers, steps, and the record of the parts that they came
 * from. It is made without a GPU, from a description of one. */
#pragma once

#include "core/step.h"

struct buffer {
    /* An operand of the whole op has its own name ("x"), any other its part's path in front
     * ("quantize_dy.step"). */
    char name[96];
    enum buffer_kind kind;
    struct tensor tensor;
    int64_t bytes;
    /* The steps between which it must keep its contents, inclusive; first > last if none uses it.
     * The operands of a leaf, a part that is no composite, live through all of its emitter's steps.
     */
    int first_step, last_step;
    unsigned phases; /* those in which a step uses it: a set of 1 << phase */
    /* Of a window: the buffer that has the memory, whose kind it shares, and where in it it starts.
     * Zero for any other. */
    buffer_id whole;
    int64_t offset;
    bool is_published;
};

static inline bool is_window(const struct buffer *buffer)
{
    return buffer->whole != 0;
}

/* Whether it has memory that is its own for as long as the plan is in use. */
static inline bool is_lasting(const struct buffer *buffer)
{
    return buffer->kind != SCRATCH && !is_window(buffer);
}

/* One use of an op. Part 0 is the whole problem. */
struct part {
    char path[64]; /* the labels from the outermost part down, joined by dots; empty for part 0 */
    int index, parent; /* -1 is part 0's parent */
    struct problem problem;
    struct choice choice;           /* with its tuning complete */
    const struct operand *operands; /* MAX_OPERANDS of them, one table for all with this problem */
    buffer_id buffers[MAX_OPERANDS];
    uint64_t identity; /* a hash of `path`, which sets this part's random bits apart */
    uint64_t seed;     /* the plan's; library calls and references see only their part */
};

static inline bool is_leaf(const struct part *part)
{
    return !part->problem.op->composite;
}

/* Orders the parts of one plan, with zero for those that have the same problem and choice. */
int compare_parts(const struct part *a, const struct part *b);

/* One run of an emitter: its steps from `first` up to `end`, those of its parts included. */
struct part_span {
    int part;
    enum phase part_phase, phase; /* as a step has them */
    int first, end;
};

/* Asked about each part, with `choice` as requested, and free to change it. The plan has the parts
 * so far, of which this is the last; an attempt that a composite gives up is asked about too. */
struct chooser {
    void (*choose)(const void *context, const struct plan *plan, const struct part *part,
                   struct choice *choice);
    const void *context;
};

struct plan_options {
    struct chooser chooser; /* optional */
    uint64_t seed;          /* of stochastic rounding */
};

struct plan {
    struct device device;
    struct plan_options options;
    bool emulated; /* set by any variant whose arithmetic runs on units of another type */

    struct buffer *buffers; /* indexed by buffer_id; entry 0 stands for none */
    struct part **parts;
    struct step *steps;      /* phase P is steps phase_start[P] up to phase_start[P + 1] */
    struct part_span *spans; /* those that have steps; any comes after those within it */
    int buffer_count, part_count, step_count, span_count;
    int phase_start[PHASE_COUNT + 1];

    struct interface *interfaces; /* private: the tables of operands */
    struct emission *emission;    /* private, while the plan is being written */
};

/* Plans setup, forward and, unless the pass is `fwd`, backward; pass `fwd` has no buffers for the
 * operands of backward. Without a variant, takes the first that supports the problem. Fails with
 * UNSUPPORTED, with OUT_OF_MEMORY for a tensor beyond MAX_ELEMENTS, or with WRONG where an emitter
 * breaks the rules below. `choice` and `options` may be NULL. */
struct plan *plan_create(const struct problem *problem, const struct choice *choice,
                         const struct device *device, const struct plan_options *options,
                         struct error *error);
void plan_destroy(struct plan *plan);

/* Whether the op's one pass is `train` and its forward phase does all of it. Nothing then waits for
 * a caller's backward, so what its parts save is scratch. */
bool plan_trains_in_forward(const struct plan *plan);

/* The buffer that has this one's memory: itself, unless it is a window. */
static inline buffer_id buffer_owner(const struct plan *plan, buffer_id id)
{
    return is_window(&plan->buffers[id]) ? plan->buffers[id].whole : id;
}

/* Whether the part, or the step's, is the one with this path or lies within it. A NULL path stands
 * for the whole op. */
bool part_is_within(const struct plan *plan, int part, const char *path);
bool step_is_within(const struct plan *plan, int step, const char *path);

/* For emitters. Those without an `error` return no failure: they note it (no host memory, a launch
 * beyond the device's limits), and it becomes the emitter's. Scratch carries nothing from phase to
 * phase; state keeps what setup writes to it. */

buffer_id plan_scratch(struct plan *plan, const char *name, struct tensor tensor);
buffer_id plan_state(struct plan *plan, const char *name, struct tensor tensor);

/* The one that the part being emitted has added under `name`, in any phase, or none. */
buffer_id plan_find_buffer(const struct plan *plan, const char *name);

/* A buffer that is some of another's bytes, from a multiple of BUFFER_ALIGNMENT on, as a tensor of
 * its own. It takes no memory, and keeps the other alive while it is used. */
buffer_id plan_window(struct plan *plan, const char *name, buffer_id whole, int64_t offset,
                      struct tensor tensor);

/* Has a dump include a plain buffer that is no scratch, under the buffer's name. */
void plan_publish(struct plan *plan, buffer_id id);

void plan_launch(struct plan *plan, const struct launch *launch);
void plan_call(struct plan *plan, const struct call *call);

struct part_request {
    const char *label;
    struct problem problem;
    const struct variant *variant; /* NULL for the first that supports the problem */
    /* Indexed as the part's operands are, whose tensors they must have. Where one is left at zero,
     * a buffer is made: scratch for an output, and for a saved operand where the plan trains in
     * forward; else of the operand's kind. One that is given may be of any kind. */
    buffer_id buffers[MAX_OPERANDS];
    bool shares_identity; /* draws its random bits in the name of the part that adds it */
};

/* Adds the part's setup to the plan's setup, and its forward to the phase being emitted. Returns
 * the part, whose `buffers` are then all there, or NULL. */
const struct part *plan_add_part(struct plan *plan, const struct part_request *request,
                                 struct error *error);

/* The part that the one being emitted has added under `label`, in any phase, or NULL. */
const struct part *plan_find_part(const struct plan *plan, const char *label);

/* Adds the backward of the part that the one being emitted added under `label`. */
bool plan_add_backward(struct plan *plan, const char *label, struct error *error);
