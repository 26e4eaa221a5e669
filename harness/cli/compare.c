#include <math.h>
#include <string.h>

#include "cli/inputs.h"
#include "compare/formats.h"
#include "core/text.h"
#include "results/files.h"

#define DEFAULT_THRESHOLD "3"
#define DEFAULT_FAILURES "slower,missing,broken"

struct comparison_format {
    const char *name, *extension;
    void (*write)(const struct comparison *comparison, FILE *stream);
};

static const struct comparison_format formats[] = {
    {"table", ".txt", write_comparison_table},
    {"markdown", ".md", write_comparison_markdown},
    {"json", ".json", write_comparison_json},
    {"junit", ".xml", write_comparison_junit},
    {0},
};

/* A browser or a spreadsheet would take the names in a table for its own markup or formulas. */
static bool check_holds_table(const char *path, struct error *error)
{
    static const char *const extensions[] = {".html", ".htm", ".csv", NULL};
    for (const char *const *extension = extensions; path && *extension; ++extension)
        if (ends_with_word(path, *extension))
            return fail(error, BAD_INPUT,
                        "compare writes .txt, .md, .json or .xml; report writes %s", *extension);
    return true;
}

/* Unless it is given, the one that the output's extension names, or else the table. */
static const struct comparison_format *choose_format(const struct arguments *arguments,
                                                     struct error *error)
{
    struct suggestion suggestion = {.typed = arguments->format};
    for (const struct comparison_format *format = formats; format->name; ++format) {
        if (arguments->format
                ? same_word(format->name, arguments->format)
                : arguments->output && ends_with_word(arguments->output, format->extension))
            return format;
        if (arguments->format)
            suggest(&suggestion, format->name);
    }
    if (!arguments->format)
        return check_holds_table(arguments->output, error) ? formats : NULL;
    fail_unknown(error, "format", &suggestion);
    return NULL;
}

static bool read_threshold(struct pool *pool, const char *text, double *fraction,
                           struct error *error)
{
    char *number = pool_copy(pool, text);
    if (ends_with_word(number, "%"))
        number[strlen(number) - 1] = '\0';
    double percent;
    if (!parse_real(number, &percent) || !(percent >= 0 && isfinite(percent)))
        return fail(error, BAD_INPUT,
                    "--threshold must be a percentage such as 3 or 2.5%%, not \"%.80s\"", text);
    *fraction = percent / 100;
    return true;
}

/* Sets bit I for each mention of `words[I]` in a list with commas. "none" is the empty list. */
static bool read_set(struct pool *pool, const char *option, const char *list,
                     const char *const *words, unsigned *bits, struct error *error)
{
    if (same_word(list, "none"))
        return true;
    char *rest;
    for (char *word = strtok_r(pool_copy(pool, list), ", ", &rest); word;
         word = strtok_r(NULL, ", ", &rest)) {
        const int index = word_find(words, word, "word", error);
        if (index < 0)
            return fail_within(error, "%s", option);
        *bits |= 1U << index;
    }
    return *bits || fail(error, BAD_INPUT, "%s names nothing; write none if that is meant", option);
}

static bool read_gate(const struct arguments *arguments, struct pool *pool, struct gate *gate,
                      struct error *error)
{
    const char *threshold = arguments->threshold ? arguments->threshold : DEFAULT_THRESHOLD;
    const char *failures = arguments->fail_on ? arguments->fail_on : DEFAULT_FAILURES;
    const char *allowed = arguments->allow ? arguments->allow : "none";
    return read_threshold(pool, threshold, &gate->threshold, error) &&
           read_set(pool, "--fail-on", failures, verdict_names, &gate->fail_on, error) &&
           read_set(pool, "--allow", allowed, condition_names, &gate->allowed, error);
}

static bool write_comparison(const char *path, const struct comparison_format *format,
                             const struct comparison *comparison, struct error *error)
{
    if (!path) {
        format->write(comparison, stdout);
        return (fflush(stdout) == 0 && !ferror(stdout)) ||
               fail_with_errno("write", "the output", error);
    }
    struct draft draft;
    if (!draft_open(&draft, path, error))
        return false;
    format->write(comparison, draft.stream);
    return draft_publish(&draft, error);
}

static bool conclude(const struct arguments *arguments, const struct comparison_format *format,
                     const struct comparison *comparison, struct error *error)
{
    const char *path = output_file(arguments);
    if (!write_comparison(path, format, comparison, error))
        return false;
    if (comparison->conclusion.status != OK) {
        *error = comparison->conclusion;
        return false;
    }
    if (path)
        fprintf(stderr, "%s: %s\n", conclusion_name(comparison), comparison->conclusion.message);
    return true;
}

static bool compare(const struct arguments *arguments, struct error *error)
{
    const struct comparison_format *format = choose_format(arguments, error);
    struct results results = {0};
    struct gate gate = {0};
    const bool ok = format && read_gate(arguments, &results.pool, &gate, error) &&
                    load_input(arguments->words[0], &results, error) &&
                    load_input(arguments->words[1], &results, error) &&
                    prepare_output(arguments, &results.pool, error) &&
                    conclude(arguments, format, compare_runs(&results, gate), error);
    results_free(&results);
    return ok;
}

static const char *verdict_at(size_t index)
{
    return verdict_names[index];
}

const struct command compare_command = {
    .name = "compare",
    .words = "BASE NEW",
    .summary = "judge a run against an earlier one, as a gate in CI",
    .details =
        "Calls each candidate faster, slower, same, unclear, new, missing or broken. Its error "
        "may\n"
        "be less_accurate or more_accurate, and its memory larger or smaller. BASE and NEW are "
        "each\n"
        "a run's folder or a results.csv. The exit code is 1 for a verdict of --fail-on, and 3 if\n"
        "the runs cannot be compared or most times are unclear.\n",
    .fewest_words = 2,
    .most_words = 2,
    .options =
        (const struct option[]){
            OPTION("--threshold", threshold, "PERCENT",
                   .help =
                       "the largest change that does not matter (default: " DEFAULT_THRESHOLD ")"),
            OPTION("--fail-on", fail_on, "VERDICTS",
                   .help = "a list, or none (default: " DEFAULT_FAILURES ")",
                   .value_at = verdict_at),
            OPTION("--allow", allow, "device,regime,timer,cache",
                   .help = "compare although these differ"),
            OPTION("--format", format, "table|markdown|json|junit",
                   .help = "default: by FILE's extension, or else the table"),
            OUTPUT_FILE_OPTION,
            {0},
        },
    .examples = {"results/main results/branch", "results/main results/branch -o comment.md",
                 "base.csv new.csv --threshold 5 --fail-on slower,broken,less_accurate,larger"},
    .run = compare,
};
