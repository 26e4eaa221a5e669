/* Poison inside a buffer, and guard bands around it. */
#pragma once

#include "verify/verify.h"

/* Poisons the buffer and paints its guard bands, of which a window has none. */
bool arm_buffer(const struct subject *subject, buffer_id id, struct error *error);

/* Fails with WRONG if either band has been written to: for a window, those of its whole. */
bool check_guards(const struct subject *subject, buffer_id id, struct error *error);
