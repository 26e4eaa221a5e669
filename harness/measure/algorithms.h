/* A library is judged by its best algorithm, which only timing them all can find. */
#pragma once

#include "measure/bench.h"

/* Plans the entrant anew with the fastest algorithm for each timed part whose variant lists some
 * and whose tuning the user has left open. Equal parts share one race, and a job for
 * one part has no other's. A training step's parts race in their outermost parts, alone. Uses the
 * arena. */
bool choose_algorithms(struct bench *bench, struct entrant *entrant);
