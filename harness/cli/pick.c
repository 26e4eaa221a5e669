#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cli/inputs.h"
#include "core/text.h"
#include "report/grid.h"
#include "report/picks.h"
#include "results/files.h"

struct unit {
    const char *suffix;
    double factor;
};

/* `units` ends with the one that has no suffix. A limit that is not given is infinite. */
static bool read_limit(const char *text, const struct unit *units, double *limit)
{
    *limit = INFINITY;
    if (!text)
        return true;
    while (!ends_with_word(text, units->suffix))
        ++units;
    char number[64] = "";
    size_t length = strlen(text) - strlen(units->suffix);
    while (length > 0 && text[length - 1] == ' ')
        --length;
    text_append(number, sizeof number, "%.*s", (int)length, text);
    if (length >= sizeof number || !parse_real(number, limit))
        return false;
    *limit *= units->factor;
    return *limit >= 0 && *limit < 0x1p62;
}

static bool read_limits(const struct arguments *arguments, struct limits *limits,
                        struct error *error)
{
    static const struct unit fractions[] = {{"%", 0.01}, {"", 1}};
    static const struct unit sizes[] = {
        {"KiB", 0x1p10}, {"MiB", 0x1p20}, {"GiB", 0x1p30}, {"TiB", 0x1p40}, {"kB", 1e3},
        {"MB", 1e6},     {"GB", 1e9},     {"TB", 1e12},    {"k", 0x1p10},   {"m", 0x1p20},
        {"g", 0x1p30},   {"t", 0x1p40},   {"B", 1},        {"", 1},
    };
    if (!read_limit(arguments->max_error, fractions, &limits->error))
        return fail(error, BAD_INPUT,
                    "--max-error must be a relative error such as 0.05 or 5%%, not \"%.80s\"",
                    arguments->max_error);
    return read_limit(arguments->max_memory, sizes, &limits->peak_bytes) ||
           fail(error, BAD_INPUT,
                "--max-memory must be a size such as 512MiB or 1.5GiB, not \"%.80s\"",
                arguments->max_memory);
}

static bool load_source(const char *path, struct results *results, struct error *error)
{
    if (!load_input(path, results, error))
        return false;
    if (!results->runs[results->run_count - 1].manifest)
        fprintf(stderr,
                "warning: %s has no " MANIFEST_FILE
                ", so the versions of its libraries are unknown\n",
                path);
    return true;
}

static void warn_of_passed_over(const struct selection *selection, struct pool *pool)
{
    const size_t unverified = selection->unverified.count;
    if (unverified > 0)
        fprintf(stderr, "warning: passed over %zu row%s that went unverified\n", unverified,
                plural(unverified));
    const struct groups unknown = GROUP_BY(pool, selection->unknown, ROW(op), ROW(variant));
    for (size_t i = 0; i < unknown.count; ++i) {
        const struct row *row = unknown.each[i].rows[0];
        write_plain(pool_format(pool,
                                "warning: passed over variant %s of %s, which is neither built in "
                                "nor defined in a " MANIFEST_FILE "\n",
                                row->variant, row->op),
                    stderr);
    }

    size_t unpicked = 0;
    for (size_t i = 0; i < selection->case_count; ++i)
        unpicked += selection->cases[i].recipe_count;
    unpicked -= selection->pick_count;
    if (unpicked > 0)
        fprintf(stderr, "warning: no pick for %zu recipe%s without a usable row\n", unpicked,
                plural(unpicked));
}

/* In ASCII, so that no editor or shell can change a kernel's source on the way. */
static const char *picks_text(const struct selection *selection, struct pool *pool)
{
    json_t *json = selection_to_json(selection);
    char *dump =
        must_have(json_dumps(json, JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15)));
    const char *text = pool_format(pool, "%s\n", dump);
    free(dump);
    json_decref(json);
    return text;
}

static bool write_picks(const struct arguments *arguments, const struct selection *selection,
                        struct pool *pool, struct error *error)
{
    const size_t count = selection->pick_count;
    const char *path = output_file(arguments);
    if (!arguments->output) {
        fprintf(stderr, "%zu pick%s; -o FILE saves %s\n", count, plural(count),
                count == 1 ? "it" : "them");
        return true;
    }
    const char *text = picks_text(selection, pool);
    const bool ok = !path || publish_text(path, text, strlen(text), error);
    if (!path)
        fputs(text, stdout);
    else if (ok)
        fprintf(stderr, "%zu pick%s written to %s\n", count, plural(count), path);
    return ok;
}

static bool conclude(const struct arguments *arguments, const struct selection *selection,
                     struct pool *pool, struct error *error)
{
    FILE *table = arguments->output && !output_file(arguments) ? stderr : stdout;
    write_selection(selection, table);
    fflush(table);
    fputc('\n', stderr);
    warn_of_passed_over(selection, pool);
    if (selection->pick_count == 0)
        return fail(error, SKIPPED,
                    "there is nothing to pick: no known variant has an ok, verified row");
    if (!write_picks(arguments, selection, pool, error))
        return false;
    return selection->misfit_count == 0 ||
           fail(error, SKIPPED, "nothing fits in %zu of %zu case%s", selection->misfit_count,
                selection->case_count, plural(selection->case_count));
}

static bool pick(const struct arguments *arguments, struct error *error)
{
    struct results results = {0};
    struct selection selection = {0};
    bool ok = read_limits(arguments, &selection.limits, error);
    for (int i = 0; ok && i < arguments->word_count; ++i)
        ok = load_source(arguments->words[i], &results, error);
    ok = ok && select_picks(&selection, &results, error) &&
         prepare_output(arguments, &results.pool, error) &&
         conclude(arguments, &selection, &results.pool, error);
    results_free(&results);
    return ok;
}

const struct command pick_command = {
    .name = "pick",
    .words = "RESULTS...",
    .summary = "choose the best variant and tuning, for libsteptune",
    .details =
        "Chooses the fastest verified variant and tuning for each case and recipe, and shows its\n"
        "runner-up and margin. With a limit it also names each case's fastest recipe within it.\n"
        "Each of RESULTS is a run's folder or a results.csv; all must be of one device and "
        "regime.\n",
    .fewest_words = 1,
    .most_words = ANY_NUMBER,
    .options =
        (const struct option[]){
            OPTION("--output", output, "FILE",
                   .help = "write the picks as JSON; - is standard output", .letter = 'o'),
            OPTION("--max-error", max_error, "X",
                   .help = "the largest relative error to accept, as 0.05 or 5%"),
            OPTION("--max-memory", max_memory, "SIZE",
                   .help = "the largest peak_bytes to accept, as 512MiB or 1.5GiB"),
            {0},
        },
    .examples = {"results/today -o picks.json", "results/today --max-error 0.05 --max-memory 2GiB"},
    .run = pick,
};
