/* What a reader should know beside the verdicts. */
#include <assert.h>
#include <string.h>

#include "compare/comparison.h"
#include "results/files.h"

__attribute__((format(printf, 2, 3))) static void notice(struct comparison *comparison,
                                                         const char *format, ...)
{
    assert(comparison->notice_count < MOST_NOTICES);
    va_list arguments;
    va_start(arguments, format);
    comparison->notices[comparison->notice_count++] =
        pool_format_list(comparison->pool, format, arguments);
    va_end(arguments);
}

static void notice_difference(struct comparison *comparison, const struct difference *difference)
{
    notice(comparison, "%s changed from %s to %s", difference->name, difference->base,
           difference->new);
}

static double device_figure(const struct stored_run *run, const char *name)
{
    return json_number_value(json_object_get(json_object_get(run->manifest, "device"), name));
}

static bool looks_rounded(struct group rows)
{
    size_t without_width = 0;
    for (size_t i = 0; i < rows.count; ++i)
        without_width += rows.rows[i]->time_low_us == rows.rows[i]->time_high_us;
    return 4 * without_width > rows.count;
}

static void notice_run(struct comparison *comparison, const struct results *results,
                       const char *side, const struct stored_run *run)
{
    const size_t rows = run->end_row - run->first_row;
    if (run->absent_rows > 0)
        notice(comparison, "%s is unfinished or cut off: it has %zu of %zu rows", side, rows,
               rows + run->absent_rows);
    else if (run->torn)
        notice(comparison, "%s is cut off in its last line", side);
    else if (rows == 0)
        notice(comparison, "%s has no rows", side);
    if (looks_rounded(rows_of_run(results, run)))
        notice(comparison, "many intervals of %s have no width; were its times saved rounded?",
               side);
    if (!run->manifest)
        notice(comparison, "%s has no " MANIFEST_FILE ", so its versions are unknown", side);
    if (device_figure(run, "other_processes") > 0)
        notice(comparison, "%s shared its GPU with other processes", side);
}

static void compare_version(struct comparison *comparison, const char *name)
{
    const char *base = run_version(comparison->base, name);
    const char *new = run_version(comparison->new, name);
    const struct difference version = {name, base ? base : "none", new ? new : "none"};
    if (strcmp(name, "commit") == 0 || strcmp(version.base, version.new) == 0 ||
        comparison->version_count == MOST_VERSIONS)
        return;
    comparison->versions[comparison->version_count++] = version;
    notice_difference(comparison, &version);
}

static void compare_manifests(struct comparison *comparison)
{
    json_t *base = comparison->base->manifest, *new = comparison->new->manifest;
    json_t *base_versions = json_object_get(base, "versions"), *value;
    const char *name;
    json_object_foreach(base_versions, name, value) compare_version(comparison, name);
    json_object_foreach(json_object_get(new, "versions"), name, value)
    {
        if (!json_object_get(base_versions, name))
            compare_version(comparison, name);
    }

    const double before = device_figure(comparison->base, "power_limit_w");
    const double after = device_figure(comparison->new, "power_limit_w");
    if (before > 0 && after > 0 && before != after)
        notice(comparison, "the power limit changed from %g W to %g W", before, after);

    json_object_foreach(json_object_get(base, "data_files"), name, value)
    {
        const json_t *hash = json_object_get(json_object_get(new, "data_files"), name);
        if (hash && !json_equal(hash, value)) {
            notice(comparison, "the contents of %s changed", name);
            break;
        }
    }
}

static bool shares_a_name(const struct comparison *comparison)
{
    for (size_t i = 0; i < comparison->match_count; ++i)
        if (comparison->matches[i].base && comparison->matches[i].new)
            return true;
    return false;
}

void gather_notices(struct comparison *comparison, const struct results *results)
{
    notice_run(comparison, results, "BASE", comparison->base);
    notice_run(comparison, results, "NEW", comparison->new);
    if (!shares_a_name(comparison))
        notice(comparison, "the runs have no candidate in common");
    for (int i = 0; i < CONDITION_COUNT; ++i)
        if (comparison->conditions[i].name && !comparison->conditions_conflict)
            notice_difference(comparison, &comparison->conditions[i]);
    if (comparison->base->manifest && comparison->new->manifest)
        compare_manifests(comparison);
    if (comparison->repeated_rows > 0)
        notice(comparison, "rows that repeat a candidate of their run were folded into it: %zu",
               comparison->repeated_rows);
}
