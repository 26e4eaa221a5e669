#include "report/report.h"

#include <string.h>

#include "cli/inputs.h"
#include "results/files.h"
#include "results/group.h"

static bool load_all(const struct arguments *arguments, struct results *results,
                     struct error *error)
{
    for (int i = 0; i < arguments->word_count; ++i)
        if (!load_input(arguments->words[i], results, error))
            return false;
    if (results->count == 0)
        return fail(error, SKIPPED, "nothing was measured: there are no rows");
    fill_speedups(results);
    return true;
}

static void warn_of_repeats(const struct report_format *format, struct results *results)
{
    const size_t repeats =
        results->count -
        GROUP_BY(&results->pool, all_rows(results), ROW(name), CONDITION_FIELDS).count;
    if (repeats > 0)
        fprintf(stderr, "warning: %zu row%s of a candidate that is already there; %s\n", repeats,
                plural(repeats),
                format->is_for_dashboards ? "the middle time counts" : "all are kept");
}

/* A table that is named report.pdf or report.xlsx would not open. */
static void warn_of_extension(const struct report_format *format, const char *path)
{
    const char *extension = strrchr(path, '.');
    if (extension && !strchr(extension, '/') && !same_word(extension, ".txt") &&
        strcmp(format->name, "table") == 0)
        fprintf(stderr,
                "warning: %s gets the table, as plain text; .csv, .md and .html get others\n",
                path);
}

static bool write_report(const struct arguments *arguments, const struct report_format *format,
                         struct results *results, struct error *error)
{
    const char *path = output_file(arguments);
    if (!path) {
        format->write(results, stdout);
        fflush(stdout);
        return true;
    }
    if (!arguments->format)
        warn_of_extension(format, path);
    return prepare_output(arguments, &results->pool, error) &&
           publish_file(path, format->write, results, error);
}

static bool check_has_times(const struct results *results, struct error *error)
{
    return fastest_row(all_rows(results), NULL) ||
           fail(error, SKIPPED, "nothing was measured: no row has a time");
}

static bool report(const struct arguments *arguments, struct error *error)
{
    const struct report_format *format = arguments->format
                                             ? report_format_find(arguments->format, error)
                                             : report_format_for(arguments->output, error);
    struct results results = {.wants_kernels = format && format->shows_kernels};
    const bool ok = format && load_all(arguments, &results, error) &&
                    (!format->is_for_dashboards || check_has_times(&results, error)) &&
                    write_report(arguments, format, &results, error);
    if (ok) {
        if (!format->shows_history)
            warn_of_repeats(format, &results);
        write_remarks(&results, stderr);
    }
    results_free(&results);
    return ok;
}

const struct command report_command = {
    .name = "report",
    .words = "RESULTS...",
    .summary = "show the results of earlier runs",
    .details =
        "Shows results. Each of RESULTS is a run's folder, finished or not, or a results.csv,\n"
        "which may have been through a spreadsheet.\n\n"
        "table and markdown compare the candidates for people, and csv has every row. html is\n"
        "one page with charts and, given several runs, their history. gbench, github and bencher\n"
        "are JSON for Google Benchmark's tools, github-action-benchmark and Bencher.\n",
    .fewest_words = 1,
    .most_words = ANY_NUMBER,
    .options =
        (const struct option[]){
            OPTION("--format", format, "table|csv|markdown|html|gbench|github|bencher",
                   .help = "default: by FILE's extension"),
            OUTPUT_FILE_OPTION,
            {0},
        },
    .examples = {"results/today", "results/monday results/tuesday --format csv -o both.csv",
                 "results/* -o report.html", "results/today --format bencher -o today.json"},
    .run = report,
};
