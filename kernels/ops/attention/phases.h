/* What attention's GPU variants share: all that goes around their main kernels. */
#pragma once

#include "ops/attention/attention.h"
#include "ops/attention/work.h"

/* A main kernel's work, in tasks of so many resident tokens. */
struct tasks {
    struct workload work;
    int rows;
    bool by_keys;
};

/* packs.c: an input in the forms in which the kernels multiply it. */

struct factor {
    buffer_id buffer;
    struct tensor tensor;
    bool transposed;
};

struct forms {
    struct factor for_scores, for_sums; /* the input itself where no quantized copy is used */
    struct argument scale;              /* points at the decoding scale; null in bf16 */
    int64_t heads;
};

enum input { INPUT_Q, INPUT_K, INPUT_V, INPUT_DO, INPUT_COUNT };

/* Quantizes, or finds what forward saved. Sets `*means` where it smooths k. */
bool add_forms(struct plan *plan, const struct part *part, enum phase phase, enum input input,
               struct forms *forms, buffer_id *means, struct error *error);

/* chores.c: the launches of chores.cu. */

/* Of the queries, with a task for each head. */
struct workload query_workload(const struct problem *problem);

buffer_id add_schedule(struct plan *plan, const struct part *part, const struct tasks *tasks);
int64_t most_scheduled(struct samples samples, int rows);
buffer_id add_means(struct plan *plan, const struct part *part);
buffer_id add_aligned(struct plan *plan, const struct part *part, buffer_id x, bool of_keys,
                      buffer_id means);
buffer_id add_decoded(struct plan *plan, const struct part *part, buffer_id packed);
void add_unsmoothing(struct plan *plan, const struct part *part, buffer_id means);
buffer_id add_statistics(struct plan *plan, const struct part *part, buffer_id dq_sums);
void add_dq_finish(struct plan *plan, const struct part *part, buffer_id dq_sums);
void add_group_sum(struct plan *plan, const struct part *part, buffer_id shares,
                   buffer_id gradient);
void add_resizing(struct plan *plan, const struct part *part, const struct part *to,
                  enum attention_operand operand);

/* padding.c: runs `emit` on the part, or on a stand-in with wider heads between copies. */
bool emit_on_whole_heads(struct plan *plan, const struct part *part, enum phase phase,
                         emitter *emit, struct error *error);

/* phases.c: the start and the end of each phase. */

#define SECTION_KEY(owner)                                                                         \
    KEY_RANGE(owner, section, "key heads that are worked on at a time", 1, 65536)

/* 64, 128 or 256. */
int padded_head_dim(const struct problem *problem);

/* Fails with UNSUPPORTED above that. */
bool check_head_dim(const struct problem *problem, struct error *error);

/* `section` may be zero, for what suits L2. `adds_dq` is whether f32 sums of dq pass through it
 * too. */
struct tasks tasks_for(const struct problem *problem, const struct device *device, int rows,
                       bool by_keys, int64_t section, bool adds_dq);

static inline int64_t most_tasks(const struct tasks *tasks)
{
    return most_scheduled(tasks->work.own, tasks->rows) * tasks->work.heads;
}

/* Gives a main kernel the macros of task.cuh, scores.cuh and gradient_terms.cuh. */
struct kernel_role {
    bool forward, by_keys, makes_ds, makes_dv;
    int tile;
    enum element output;
};
void add_recipe_macros(struct kernel *kernel, const struct problem *problem,
                       struct kernel_role role);

/* What the tensor cores are given for a format: itself, or bf16. task.cuh has the same rule. */
enum element multiplied_as(const struct device *device, enum element format);

/* The recipe's format for the products that contract tokens. */
enum element format_of_sums(const struct problem *problem, bool forward);

/* What a phase's main kernels read and write. */
struct materials {
    struct forms forms[INPUT_COUNT];
    buffer_id means, lse;          /* forward */
    buffer_id statistics, dq_sums; /* backward; the caller makes any dq_sums */
    buffer_id dk, dv;              /* the gradients themselves, or each query head's share */
};

bool open_forward(struct plan *plan, const struct part *part, struct materials *materials,
                  struct error *error);
void close_forward(struct plan *plan, const struct part *part, const struct materials *materials);

bool open_backward(struct plan *plan, const struct part *part, struct materials *materials,
                   struct error *error);
/* For ATTENTION_DK or ATTENTION_DV, once a kernel has made it or its shares. */
void close_gradient(struct plan *plan, const struct part *part, const struct materials *materials,
                    enum attention_operand gradient);
