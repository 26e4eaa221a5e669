/* The parts of a projection's adapters, for projector.c. */
#pragma once

#include "ops/linear/projector.h"

/* These give the product its adapter term, if the projection has one. */
bool adapters_join_forward(struct projector *projector, struct multiplication *forward);
bool adapters_join_dgrad(struct projector *projector, struct multiplication *dgrad);

bool adapters_add_saved(struct projector *projector);
bool adapters_add_gradients(struct projector *projector);
