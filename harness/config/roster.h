/* A list of distinct candidates, kept small: each case and each way to compute one is stored once,
 * and a candidate is a pair of their numbers. */
#pragma once

#include "config/candidate.h"

struct roster;

/* NULL without memory. */
struct roster *roster_create(void);
void roster_free(struct roster *roster);

/* Does nothing if an equal candidate is there. It must be normalized, and equal data must be at
 * equal addresses. */
bool roster_add(struct roster *roster, const struct candidate *candidate, struct error *error);

/* Brings each case's candidates together, otherwise keeping their order. No more can be added. */
void roster_group(struct roster *roster);

/* Once it is grouped: drops each candidate whose entry is false. */
void roster_keep(struct roster *roster, const bool *is_kept);

size_t roster_size(const struct roster *roster);
struct candidate roster_at(const struct roster *roster, size_t index);
