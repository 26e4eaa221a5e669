/* Which of the embedded files hold the references' passes. One takes seconds to compile, and a
 * reference would meet them one after another. */
#pragma once

#include "core/step.h"

#define PRIMITIVES_SOURCE "reference/passes.cu"

enum { MAX_PASS_SOURCES = 64 };

struct pass_sources {
    struct kernel kernels[MAX_PASS_SOURCES];
    int count;
};

bool has_pass_source(const struct pass_sources *sources, const char *name);

/* Appends those that it lacks, of the ones likely to judge the `launched` kernels: any in the same
 * folder as one of those, or as the primitives. A build without the CUDA toolkit has none. */
void add_pass_sources(struct pass_sources *sources, const struct kernel *const *launched,
                      size_t count);
