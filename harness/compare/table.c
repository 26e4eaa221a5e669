/* A comparison for people: in a terminal, and as Markdown. */
#include <math.h>
#include <string.h>

#include "compare/formats.h"
#include "report/block.h"

enum {
    NOTE_BYTES = 160,
    MOST_IDLE_LINES = 10, /* in a terminal */
    /* For each of the two tables. GitHub refuses a comment of over 65,536 characters. */
    MARKDOWN_TEXT_BYTES = 12000,
    FIGURES_BYTES = 80,
};

static const char *describe_run(struct pool *pool, const char *side, const struct stored_run *run)
{
    const char *commit = run_version(run, "commit"), *started = run_started(run);
    if (!commit || !started)
        return pool_format(pool, "%s is %s", side, run->path);
    return pool_format(pool, "%s is %s (commit %s, started %s)", side, run->path, commit, started);
}

static const char *describe_counts(const struct comparison *comparison)
{
    const char *counts = count_verdicts(comparison, ~0U);
    const char *text = pool_format(comparison->pool, "%s at a threshold of %g%%",
                                   *counts ? counts : "no rows", 100 * comparison->gate.threshold);
    if (comparison->timed_count == 0)
        return text;
    return pool_format(comparison->pool, "%s; the geometric mean of the times changed by %+.1f%%",
                       text, 100 * comparison->mean_change);
}

static void add_time(struct grid *grid, const struct row *row)
{
    if (has_time(row))
        grid_format(grid, "%.*f%s", row->time_us < 100 ? 2 : 1, row->time_us, time_marks(row));
    else
        grid_text(grid, "");
}

static void add_time_change(struct grid *grid, const struct change *time)
{
    if (isnan(time->fraction))
        grid_text(grid, "");
    else
        grid_format(grid, "%+.1f%%", 100 * time->fraction);
    if (isnan(time->low))
        grid_text(grid, "");
    else
        grid_format(grid, "%+.1f to %+.1f", 100 * time->low, 100 * time->high);
}

/* Empty unless the figure has a verdict of its own. */
static void add_figure_change(struct grid *grid, const struct matchup *match,
                              const struct change *change)
{
    const char *verdict = verdict_names[change->verdict];
    if (change->verdict == VERDICT_SAME || change->verdict == match->time.verdict)
        grid_text(grid, "");
    else if (isfinite(change->fraction))
        grid_format(grid, "%s %+.1f%%", verdict, 100 * change->fraction);
    else
        grid_text(grid, verdict);
}

/* The start of its first line, in whole characters. */
static const char *brief_note(struct pool *pool, const struct matchup *match)
{
    const char *note = match_note(pool, match);
    size_t length = strcspn(note, "\n");
    length = length < NOTE_BYTES ? length : NOTE_BYTES;
    while (length > 0 && (note[length] & 0xC0) == 0x80)
        --length;
    return note[length] ? pool_format(pool, "%.*s...", (int)length, note) : note;
}

static struct grid match_grid(struct pool *pool)
{
    struct grid grid = {.pool = pool};
    grid_left(&grid, "verdict");
    grid_right(&grid, "base us ");
    grid_right(&grid, "new us ");
    grid_right(&grid, "change");
    grid_right(&grid, "95% interval");
    grid_left(&grid, "error");
    grid_left(&grid, "memory");
    grid_left(&grid, "candidate");
    return grid;
}

/* Returns about how many bytes the line takes. */
static size_t add_match(struct grid *grid, const struct matchup *match)
{
    grid_text(grid, verdict_names[match->time.verdict]);
    add_time(grid, match->base);
    add_time(grid, match->new);
    add_time_change(grid, &match->time);
    add_figure_change(grid, match, &match->error);
    add_figure_change(grid, match, &match->memory);
    const char *note = brief_note(grid->pool, match);
    const char *label = *note ? pool_format(grid->pool, "%s (%s)", match->name, note) : match->name;
    grid_text(grid, label);
    return FIGURES_BYTES + strlen(label);
}

static struct group matched_rows(const struct comparison *comparison)
{
    struct group rows = {
        pool_allocate(comparison->pool, 2 * comparison->match_count, sizeof(struct row *)), 0};
    for (size_t i = 0; i < comparison->match_count; ++i) {
        const struct matchup *match = &comparison->matches[i];
        if (match->base)
            rows.rows[rows.count++] = (struct row *)match->base;
        if (match->new)
            rows.rows[rows.count++] = (struct row *)match->new;
    }
    return rows;
}

static bool lists_matches(const struct comparison *comparison)
{
    return comparison->match_count > 0 && !comparison->conditions_conflict;
}

static void write_runs(const struct comparison *comparison, enum markup markup, FILE *stream)
{
    struct pool *pool = comparison->pool;
    write_text_line(markup, "- ", describe_run(pool, "BASE", comparison->base), stream);
    write_text_line(markup, "- ", describe_run(pool, "NEW", comparison->new), stream);
}

static void write_findings(const struct comparison *comparison, enum markup markup, FILE *stream)
{
    if (lists_matches(comparison))
        write_text_line(markup, "- ", describe_counts(comparison), stream);
    for (size_t i = 0; i < comparison->notice_count; ++i)
        write_text_line(markup, "- ",
                        pool_format(comparison->pool, "note: %s", comparison->notices[i]), stream);
}

/* Whether it belongs where a reviewer sees it without a click. */
static bool stands_out(const struct comparison *comparison, const struct matchup *match)
{
    const unsigned quiet = 1U << VERDICT_SAME | 1U << VERDICT_UNCLEAR;
    const bool changed_math = has_time(match->base) && has_time(match->new) &&
                              row_is_emulated(match->base) != row_is_emulated(match->new);
    return (verdicts_of(match) & ~quiet) || match_fails(comparison, match) || changed_math;
}

static bool is_idle(const struct comparison *comparison, const struct matchup *match)
{
    return match->time.verdict == VERDICT_SAME && !stands_out(comparison, match) &&
           !row_is_bad(match->new);
}

/* A long run of unchanged candidates would push the others off the screen. */
static void write_plain_matches(const struct comparison *comparison, FILE *stream)
{
    struct grid grid = match_grid(comparison->pool);
    size_t idle = 0;
    for (size_t i = 0; i < comparison->match_count; ++i)
        if (!is_idle(comparison, &comparison->matches[i]) || ++idle <= MOST_IDLE_LINES)
            add_match(&grid, &comparison->matches[i]);
    grid_write(&grid, stream);
    if (idle > MOST_IDLE_LINES)
        fprintf(stream, "and %zu more the same, which JSON and JUnit list\n",
                idle - MOST_IDLE_LINES);
}

void write_comparison_table(const struct comparison *comparison, FILE *stream)
{
    fprintf(stream, "%s: ", conclusion_name(comparison));
    write_text_line(MARKUP_NONE, "", comparison->conclusion.message, stream);
    write_runs(comparison, MARKUP_NONE, stream);
    if (lists_matches(comparison)) {
        fputc('\n', stream);
        write_plain_matches(comparison, stream);
        explain_marks(matched_rows(comparison), MARKUP_NONE, stream);
        fputc('\n', stream);
    }
    write_findings(comparison, MARKUP_NONE, stream);
}

static void write_markdown_matches(const struct comparison *comparison, bool outstanding,
                                   FILE *stream)
{
    struct grid grid = match_grid(comparison->pool);
    size_t count = 0, shown = 0, bytes = 0;
    for (size_t i = 0; i < comparison->match_count; ++i) {
        if (stands_out(comparison, &comparison->matches[i]) != outstanding)
            continue;
        ++count;
        if (bytes < MARKDOWN_TEXT_BYTES) {
            bytes += add_match(&grid, &comparison->matches[i]);
            ++shown;
        }
    }
    if (count == 0)
        return;
    if (!outstanding)
        fprintf(stream, "\n<details><summary>%zu without a clear change</summary>\n", count);
    fputc('\n', stream);
    grid_write_markdown(&grid, stream);
    if (shown < count)
        fprintf(stream, "\nAnd %zu more, which JSON and JUnit list.\n", count - shown);
    if (!outstanding)
        fputs("\n</details>\n", stream);
}

void write_comparison_markdown(const struct comparison *comparison, FILE *stream)
{
    fprintf(stream, "### steptune compare: %s\n\n", conclusion_name(comparison));
    if (comparison->conclusion.status != OK) {
        write_text_line(MARKUP_MARKDOWN, "", comparison->conclusion.message, stream);
        fputc('\n', stream);
    }
    write_runs(comparison, MARKUP_MARKDOWN, stream);
    write_findings(comparison, MARKUP_MARKDOWN, stream);
    if (!lists_matches(comparison))
        return;
    write_markdown_matches(comparison, true, stream);
    write_markdown_matches(comparison, false, stream);
    explain_marks(matched_rows(comparison), MARKUP_MARKDOWN, stream);
}
