/* A step's weights: where they lie, and how setup draws them. A weight is any input of a station
 * that has a weight's or a bias's role and no wire. It is trained if the station has its gradient.
 */
#pragma once

#include "ops/step/blueprint.h"

/* By station and operand: weights, their gradients, and the packs of those that are frozen. */
struct weights {
    buffer_id of[MAX_STATIONS][MAX_OPERANDS];
};

/* Of the step's `parameters` and `gradients`. */
struct tensor flat_tensor(const struct problem *step);

/* Makes the buffers of a block. `flat_used` counts the elements of `parameters` given out so far.
 */
void weights_make(struct plan *plan, const struct part *step, const struct block *block,
                  struct weights *weights, int64_t *flat_used);

/* Adds the parts that draw one station's. To come just before the station itself, so that a weight
 * which is kept only packed is soon gone again. */
bool weights_draw(struct plan *plan, const struct part *step, const struct block *block,
                  int station, const struct weights *weights, struct error *error);

enum { LABEL_CAPACITY = sizeof((struct part *)0)->path };
