/* Which of the embedded files hold the references' passes. One takes seconds to compile, and a
 * reference would meet them one after another. */
#pragma once

#include "core/step.h"

#define PRIMITIVES_SOURCE "reference/passes.cu"

enum { MAX_PASS_SOURCES = 64 };

/* Lists those that are likely to judge the `launched` kernels, and returns their number: any in the
 * same folder as one of those, or as the primitives. A build without the CUDA toolkit has none. */
int list_pass_sources(const struct kernel *const *launched, size_t count,
                      struct kernel passes[MAX_PASS_SOURCES]);
