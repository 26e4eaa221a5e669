/* What is valid, but may not do what the user had in mind. */
#pragma once

#include "config/grid.h"
#include "config/roster.h"

/* Whole lines, none of them twice. */
struct warnings {
    char text[16384];
};

enum { LONGEST_WARNING = 2048 };

/* Adds a line, which the format does not end. */
void warnings_add(struct warnings *warnings, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* The op has none of the values that an override gives to the dimension. */
void warn_of_left_out(struct warnings *warnings, const struct op *op,
                      const struct dimension *dimension);

/* Finds the shape, recipe and tuning keys among `overrides` that apply to no candidate. */
void warn_of_idle_overrides(struct warnings *warnings, const struct node *overrides,
                            const struct roster *roster);
