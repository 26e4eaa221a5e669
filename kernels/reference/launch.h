/* Running the primitives on a machine: in a loop on the CPU, as a kernel on a GPU. */
#pragma once

#include "core/machine.h"
#include "reference/matmul.h"

/* run_load, run_store, ...: each visits a grid of `down` x `across` cells. */
#define DECLARE_PASS(name)                                                                         \
    bool run_##name(struct machine *machine, struct name##_pass pass, int down, int across,        \
                    struct error *error);
PASSES(DECLARE_PASS)
#undef DECLARE_PASS

/* Fails with BAD_ENVIRONMENT where there is no OpenBLAS, which `run_matmul` needs on the CPU. */
bool blas_open(struct error *error);

bool run_matmul(struct machine *machine, struct matmul matmul, struct error *error);

/* Independent products of at most MATMUL_TILE rows, listed in the machine's memory. One with no
 * rows is skipped. */
bool run_matmuls(struct machine *machine, const struct matmul *list, int count, int most_cols,
                 struct error *error);
