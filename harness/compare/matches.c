/* Joining two runs on the names of their rows. */
#include <math.h>
#include <string.h>

#include "compare/comparison.h"
#include "measure/statistics.h"

/* Grouping keeps the order of loading, so BASE's rows come first in every group. */
static struct group side_of(struct group rows, bool new)
{
    size_t split = 0;
    while (split < rows.count && rows.rows[split]->run == 0)
        ++split;
    return new ? (struct group){rows.rows + split, rows.count - split}
               : (struct group){rows.rows, split};
}

static int trouble(const struct row *row)
{
    return row_is_bad(row) ? 3 : !row_is_ok(row) ? 2 : row_is_unverified(row);
}

static bool is_worse(const struct row *a, const struct row *b)
{
    if (trouble(a) != trouble(b))
        return trouble(a) > trouble(b);
    static const size_t fields[] = {ROW(math), ROW(status), ROW(message), ROW(tuning)};
    for (size_t i = 0; i < sizeof fields / sizeof *fields; ++i) {
        const int order = strcmp(row_text(a, fields[i]), row_text(b, fields[i]));
        if (order != 0)
            return order < 0;
    }
    return false;
}

/* One row for the repeats of a candidate: the worst, with the median of their times, an interval
 * that holds all of theirs, and the highest error and memory. */
static const struct row *fold_repeats(struct comparison *comparison, struct group repeats)
{
    if (repeats.count <= 1)
        return repeats.count ? repeats.rows[0] : NULL;
    comparison->repeated_rows += repeats.count - 1;
    const struct row *worst = repeats.rows[0];
    for (size_t i = 1; i < repeats.count; ++i)
        if (is_worse(repeats.rows[i], worst))
            worst = repeats.rows[i];
    if (!row_is_ok(worst))
        return worst;

    struct row *folded = pool_allocate(comparison->pool, 1, sizeof *folded);
    double *times = pool_allocate(comparison->pool, repeats.count, sizeof *times);
    *folded = *worst;
    for (size_t i = 0; i < repeats.count; ++i) {
        const struct row *row = repeats.rows[i];
        times[i] = row->time_us;
        folded->time_low_us = fmin(folded->time_low_us, row->time_low_us);
        folded->time_high_us = fmax(folded->time_high_us, row->time_high_us);
        folded->error = fmax(folded->error, row->error);
        folded->peak_bytes = fmax(folded->peak_bytes, row->peak_bytes);
    }
    folded->time_us = median_of(times, (int)repeats.count);
    return folded;
}

static void add_match(struct comparison *comparison, const char *name, struct group rows)
{
    comparison->matches[comparison->match_count++] = (struct matchup){
        .name = name,
        .base = fold_repeats(comparison, side_of(rows, false)),
        .new = fold_repeats(comparison, side_of(rows, true)),
    };
}

/* A row that failed early may not know its conditions. */
static bool varies(struct group rows, size_t field)
{
    const char *seen = "";
    for (size_t i = 0; i < rows.count; ++i) {
        const char *text = row_text(rows.rows[i], field);
        if (*seen && *text && strcmp(seen, text) != 0)
            return true;
        seen = *text ? text : seen;
    }
    return false;
}

/* A file may hold a candidate under several conditions, which then become part of its name. */
static void match_namesakes(struct comparison *comparison, struct group rows)
{
    size_t fields[CONDITION_COUNT], count = 0;
    const char *keys[CONDITION_COUNT];
    for (int i = 0; i < CONDITION_COUNT; ++i) {
        const size_t field = condition_fields[i];
        if (varies(side_of(rows, false), field) || varies(side_of(rows, true), field)) {
            keys[count] = condition_names[i];
            fields[count++] = field;
        }
    }
    if (count == 0) {
        add_match(comparison, rows.rows[0]->name, rows);
        return;
    }

    const struct groups alike = group_by(comparison->pool, rows, fields, count);
    for (size_t i = 0; i < alike.count; ++i) {
        const struct row *row = alike.each[i].rows[0];
        const char *name = row->name;
        for (size_t j = 0; j < count; ++j)
            name = pool_format(comparison->pool, "%s (%s=%s)", name, keys[j],
                               row_text(row, fields[j]));
        add_match(comparison, name, alike.each[i]);
    }
}

void match_rows(struct comparison *comparison, const struct results *results)
{
    comparison->matches = pool_allocate(comparison->pool, results->count, sizeof(struct matchup));
    const struct groups namesakes = GROUP_BY(comparison->pool, all_rows(results), ROW(name));
    for (size_t i = 0; i < namesakes.count; ++i)
        match_namesakes(comparison, namesakes.each[i]);
}
