/* The JSON that benchmark dashboards take in. Each format has one entry for each candidate with a
 * time, under a name that depends on no other row. Of repeated rows the middle one counts. */
#pragma once

#include <stdio.h>

#include "results/row.h"

/* Google Benchmark's output. */
void write_gbench(const struct results *results, FILE *stream);

/* The customSmallerIsBetter input of github-action-benchmark. */
void write_github(const struct results *results, FILE *stream);

/* Bencher Metric Format. */
void write_bencher(const struct results *results, FILE *stream);
