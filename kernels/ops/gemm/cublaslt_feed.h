/* The kernels around a call to cuBLASLt, which make up for the scalings that it lacks on a card. */
#pragma once

#include "ops/gemm/cublaslt_call.h"

/* The problem as this device's library takes it. A card that poses has its own card's library, so
 * a mode is used only if both have it. */
struct matmul matmul_for(const struct problem *problem, const struct device *device);

/* In setup: retiles the scales of operands that setup has packed. */
void matmul_add_setup(struct plan *plan, const struct part *part, const struct matmul *matmul);

/* Adds the call, with the kernels before and after it. It comes with its library, its workspace, c
 * and the terms. */
void matmul_add_call(struct plan *plan, const struct part *part, const struct matmul *matmul,
                     struct call call);
