/* Showing a comparison. Every format has the conclusion and the notices. */
#pragma once

#include <stdio.h>

#include "compare/comparison.h"

void write_comparison_table(const struct comparison *comparison, FILE *stream);

/* Short enough for a comment on a pull request, however many rows there are. */
void write_comparison_markdown(const struct comparison *comparison, FILE *stream);

void write_comparison_json(const struct comparison *comparison, FILE *stream);

/* A test case a candidate, which fails if the gate fails on it. */
void write_comparison_junit(const struct comparison *comparison, FILE *stream);
