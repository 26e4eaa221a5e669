/* Which parts of a plan are judged, and what must be kept to judge them. */
#pragma once

#include "core/plan.h"

/* One phase of a leaf within the whole op. */
struct hearing {
    const struct part_span *span;
    bool is_judged;
};

enum { NOT_KEPT = -1 };

struct docket {
    struct hearing *hearings; /* in the order in which they begin, the outer one first */
    int count;
    /* By buffer_id: scratch that the plan gives up before a judged reference reads it has a copy
     * at this offset in a block of `kept_bytes`. Any other buffer has NOT_KEPT. */
    int64_t *kept;
    int64_t kept_bytes;
};

/* With a path, the leaves within that part are judged. Without, all are if the op has a reference
 * or if that is cheap, and else one of each set with the same problem and choice. The docket is to
 * be closed even if this fails. */
bool docket_open(struct docket *docket, const struct plan *plan, const char *path,
                 struct error *error);
void docket_close(struct docket *docket);

/* The flops of a product that takes as long as judging these. */
double docket_flops(const struct docket *docket, const struct plan *plan);
double judging_flops(const struct part *part);

/* Whether the buffer keeps its contents through all of the span's steps. */
bool lasts_through(const struct plan *plan, buffer_id id, const struct part_span *span);

/* Whether the span's reference may read the operand, though the plan has given it up by then. */
bool is_missed(const struct plan *plan, const struct part_span *span, int operand);
