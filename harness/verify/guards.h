/* Poison inside a buffer, and guard bands around it. */
#pragma once

#include "verify/verify.h"

/* Poisons the buffer and paints its guard bands, of which a window has none. */
bool arm_buffer(const struct subject *subject, buffer_id id, struct error *error);
bool arm_lasting_buffers(const struct subject *subject, struct error *error);

enum { MOST_COLLECTED = 256, GUARDS_BYTES = MOST_COLLECTED * 2 * GUARD_BYTES };

/* Copies of guard bands, gathered on the machine so that one download brings many. */
struct guards {
    const struct subject *subject;
    uint8_t *copies, *host; /* GUARDS_BYTES each */
    buffer_id collected[MOST_COLLECTED];
    int count;
};

/* They are to be closed even if this fails. */
bool guards_open(struct guards *guards, const struct subject *subject, struct error *error);
void guards_close(struct guards *guards);

/* Copies the buffer's bands as they are now: for a window, those of its whole. Inspects the earlier
 * ones first if there is no room. */
bool guards_collect(struct guards *guards, buffer_id id, struct error *error);

/* Fails with WRONG if any band collected since the last inspection had been written to. */
bool guards_inspect(struct guards *guards, struct error *error);
