/* Runs a card's plan of one product in host memory. Its calls go to the stand-in library. Its own
 * kernels run on `bench_gpu` if that is set, and are otherwise worked out on the host. */
#pragma once

#include "core/machine.h"
#include "core/plan.h"

enum { MOST_BUFFERS = 32 };

extern struct machine *bench_gpu;

struct run {
    struct plan *plan;
    void *addresses[MOST_BUFFERS];
};

/* Takes the plan. Every byte starts as 0xFF, which is NaN in each format. */
struct run run_open(struct plan *plan);

/* Also checks that nothing was written past a buffer's end. */
void run_close(struct run *run);

/* The steps of part 0, or on the CPU all of them. */
void run_steps(const struct run *run);

struct view run_view(const struct run *run, buffer_id id);
struct view run_operand(const struct run *run, int slot);
