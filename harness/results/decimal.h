/* Between doubles and decimal text. Each gives exactly what the C library gives, and calls it for
 * all but the common cases, which the library takes most of a large report's time over. */
#pragma once

#include <stdio.h>

/* As strtod. */
double read_decimal(const char *text, const char **end);

/* The same, then rounded to at most 15 significant digits as "%.*g" would round it. */
double read_rounded(const char *text, int digits);

/* As "%.*g". */
void write_decimal(double value, int digits, FILE *stream);
