#include "report/escape.h"
#include "report/grid.h"
#include "report/report.h"
#include "results/group.h"

enum { MOST_REASONS = 20, MOST_NAMES = 3 };

/* How the list is written: what stands before a reason and before a name. */
struct manner {
    const char *reason_marker, *name_marker;
    void (*write_text)(const char *text, FILE *stream);
};

static void write_reason(struct group rows, const struct manner *manner, FILE *stream)
{
    const struct row *first = rows.rows[0];
    fprintf(stream, "%s%s: ", manner->reason_marker, row_is_ok(first) ? "warning" : first->status);
    manner->write_text(*first->message ? first->message : "no reason was recorded", stream);
    fputc('\n', stream);
    for (size_t i = 0; i < rows.count && i < MOST_NAMES; ++i) {
        fputs(manner->name_marker, stream);
        manner->write_text(rows.rows[i]->name, stream);
        fputc('\n', stream);
    }
    if (rows.count > MOST_NAMES)
        fprintf(stream, "%sand %zu more\n", manner->name_marker, rows.count - MOST_NAMES);
}

static bool deserves_remark(const struct row *row)
{
    return !row_is_ok(row) || *row->message;
}

static void write_reasons(struct groups reasons, bool bad, const struct manner *manner,
                          FILE *stream)
{
    size_t written = 0, left_out = 0;
    for (size_t i = 0; i < reasons.count; ++i) {
        const struct row *first = reasons.each[i].rows[0];
        if (row_is_bad(first) != bad || !deserves_remark(first))
            continue;
        if (written++ < MOST_REASONS)
            write_reason(reasons.each[i], manner, stream);
        else
            left_out += reasons.each[i].count;
    }
    if (left_out)
        fprintf(stream, "%sand %zu more %s; results.csv has every reason\n", manner->reason_marker,
                left_out, bad ? "bad rows" : "rows with a warning");
}

static void write_list(const struct results *results, const struct manner *manner, FILE *stream)
{
    struct pool pool = {0};
    const struct groups reasons = GROUP_BY(&pool, all_rows(results), ROW(status), ROW(message));
    write_reasons(reasons, false, manner, stream);
    write_reasons(reasons, true, manner, stream);
    pool_free(&pool);
}

void write_remarks(const struct results *results, FILE *stream)
{
    write_list(results, &(struct manner){"", "    ", write_plain}, stream);
}

void write_markdown_remarks(const struct results *results, FILE *stream)
{
    size_t first = 0;
    while (first < results->count && !deserves_remark(results->rows[first]))
        ++first;
    if (first < results->count)
        fputs("\n## Warnings and failures\n\n", stream);
    write_list(results, &(struct manner){"- ", "  - ", write_markdown_text}, stream);
}
