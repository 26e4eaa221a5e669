/* Sorting rows into groups, in linear time and in the order in which they first appear. */
#pragma once

#include <stdint.h>

#include "results/row.h"

struct group {
    struct row **rows;
    size_t count;
};

struct groups {
    struct group *each;
    size_t count;
};

static inline struct group all_rows(const struct results *results)
{
    return (struct group){results->rows, results->count};
}

/* Rows share a group when they agree in all these text fields: GROUP_BY(pool, rows, ROW(op)). */
#define GROUP_BY(pool, rows, ...)                                                                  \
    group_by(pool, rows, (const size_t[]){__VA_ARGS__},                                            \
             sizeof((const size_t[]){__VA_ARGS__}) / sizeof(size_t))
struct groups group_by(struct pool *pool, struct group rows, const size_t *fields,
                       size_t field_count);

/* Adds a text to a hash for a table in memory. It is quicker than `hash_text`, which is for
 * what is stored and so must never change. */
uint64_t quick_hash(uint64_t hash, const char *text, size_t length);

/* Times are compared only between rows that agree in all of these. */
#define CONDITION_FIELDS ROW(device), ROW(regime), ROW(timer), ROW(cache)
#define CASE_FIELDS CONDITION_FIELDS, ROW(op), ROW(pass), ROW(shape), ROW(data)

/* The fastest `ok` row of that precision, or of any if it is NULL. NULL if there is none. */
struct row *fastest_row(struct group rows, const char *precision);

/* Sets speedup_vs_bf16 in every case that has an `ok` bf16 row, unless it ran on the CPU. */
void fill_speedups(const struct results *results);
