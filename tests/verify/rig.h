/* A problem's buffers on a machine, for tests. Anything that fails fails the test. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
/* The library has a function of this name. */
#undef fail

#include "reference/checker.h"
#include "verify/verify.h"

#define assert_done(call, error)                                                                   \
    do {                                                                                           \
        if (!(call))                                                                               \
            assert_string_equal((error).message, "no failure");                                    \
    } while (0)

void assert_near(double value, double wanted, double tolerance);

struct rig {
    struct candidate candidate;
    struct plan *plan;
    struct subject subject; /* with no program */
    void *memory, *addresses[64];
    struct view views[MAX_OPERANDS]; /* of the whole op */
    struct checker checker;
};

/* Plans `name` for the CPU, places it on `machine` and draws its inputs. */
void rig_open(struct rig *rig, struct machine *machine, const char *name, const char *data,
              int slab_side);
void rig_open_problem(struct rig *rig, struct machine *machine, const struct problem *problem,
                      const char *data, int slab_side);
/* The same, planned for the machine itself. */
void rig_open_native(struct rig *rig, struct machine *machine, const struct problem *problem,
                     const char *data);
void rig_close(struct rig *rig);

/* Runs a phase of the whole op's reference, and stores its results. */
void rig_compute(struct rig *rig, enum phase phase);

/* Runs the whole plan under `verify`. */
bool rig_verify(struct rig *rig, struct verdict *verdict, struct error *error);

/* A copy in host memory, to be freed. */
void *rig_download(const struct rig *rig, int operand);

/* Fixtures: the state is the CPU's machine. */
int open_cpu(void **state);
int close_machine(void **state);
