/* A line of rows.jsonl: a candidate, where it ran, and all of its outcome. */
#pragma once

#include "measure/outcome.h"
#include "results/row.h"

/* The least time in which the device could do the work, or NaN where its peaks are unknown. */
double roofline_seconds(struct cost cost, const struct device *device, enum precision units);

/* BAD_INPUT, for a line that is no JSON object. */
bool fail_as_damaged(struct error *error);

/* Returns a new object. */
json_t *record_create(const struct candidate *candidate, const struct device *device,
                      const struct outcome *outcome);

/* Adds the row that a record stands for, with its figures rounded as results.csv has them, so that
 * a report is the same from either file. Fails with BAD_INPUT. */
bool record_read(const char *text, struct results *results, struct error *error);
bool record_add_row(const json_t *record, struct results *results, struct error *error);

/* As `record_read`, but the row has only its name and its kernels. */
bool record_read_kernels(const char *text, struct results *results, struct error *error);

/* These take the reference to `value`, and end the program as `must_have` does. */
void must_set(json_t *object, const char *name, json_t *value);
void must_append(json_t *array, json_t *value);
