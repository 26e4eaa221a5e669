/* Seeded changes to an input. */
#pragma once

#include "target.h"

struct specimen {
    char *bytes;
    size_t size, capacity;
};

size_t random_below(uint64_t *state, size_t bound);

/* Puts `piece` in place of up to `cut` bytes, unless there is no room. */
void splice(struct specimen *specimen, size_t at, size_t cut, struct input piece);

/* Puts a number at some limit in place of one of the specimen's. The syntax stays whole, so the
 * input reaches the arithmetic behind the reader, as changes of single bytes seldom do. */
void change_number(struct specimen *specimen, uint64_t *state);
