/* A results.csv, a rows.jsonl or a run.json is refused by name, or its rows go through every
 * report, `compare` and `pick`, and come back the same from the CSV that is written of them. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "compare/formats.h"
#include "report/picks.h"
#include "report/report.h"
#include "results/export.h"
#include "results/files.h"
#include "results/manifest.h"
#include "target.h"

struct output {
    FILE *stream;
    char *text;
    size_t size;
};

static FILE *open_output(struct output *output)
{
    output->stream = must_have(open_memstream(&output->text, &output->size));
    return output->stream;
}

/* The text lives in the pool. */
static const char *close_output(struct output *output, struct pool *pool)
{
    expect(fclose(output->stream) == 0 && strlen(output->text) == output->size,
           "a NUL was written");
    const char *text = pool_copy(pool, output->text);
    free(output->text);
    return text;
}

static const char *written_by(void (*write)(const struct results *results, FILE *stream),
                              struct results *results)
{
    struct output output;
    write(results, open_output(&output));
    return close_output(&output, &results->pool);
}

static void expect_json(const char *format, const char *text)
{
    json_error_t problem;
    json_t *json = json_loads(text, JSON_REJECT_DUPLICATES | JSON_DECODE_INT_AS_REAL, &problem);
    expect(json, "%s is not JSON (%s):\n%s", format, problem.text, text);
    json_decref(json);
}

/* The page's data ends where a browser would end it. */
static void expect_page_data(struct pool *pool, const char *page)
{
    const char *element = strstr(page, "application/json");
    expect(element, "the page has no data");
    char *data = pool_copy(pool, strchr(element, '>') + 1);
    data[strcspn(data, "<")] = '\0';
    expect_json("the page's data", data);
}

static void try_reports(struct results *results)
{
    for (const struct report_format *format = report_formats(); format->name; ++format) {
        const char *text = written_by(format->write, results);
        if (*text == '{' || *text == '[')
            expect_json(format->name, text);
        if (strcmp(format->name, "html") == 0)
            expect_page_data(&results->pool, text);
    }
    written_by(write_remarks, results);
    written_by(write_comparison_csv, results);
}

/* Reading tidies the blanks at a cell's ends, and unusual spaces and control characters. */
static bool is_kept_exactly(const char *text)
{
    for (const char *at = text; *at; ++at)
        if (*at < ' ' || *at > '~' || (*at == ' ' && (at == text || !at[1])))
            return false;
    return true;
}

static void expect_same_cell(const struct column *column, const struct row *row,
                             const struct row *again)
{
    if (column->type == COLUMN_TEXT) {
        const char *before = row_text(row, column->field), *after = row_text(again, column->field);
        const bool is_same = column->keyword ? same_word(before, after) : !strcmp(before, after);
        expect(is_same || !is_kept_exactly(before), "%s \"%s\" became \"%s\"", column->name, before,
               after);
        return;
    }
    const double before = row_figure(row, column->field), after = row_figure(again, column->field);
    expect(before == after || (isnan(before) && isnan(after)) ||
               fabs(before - after) <= pow(10, 1 - REAL_DIGITS) * fabs(before),
           "%s %.17g became %.17g", column->name, before, after);
}

static void expect_rows_to_read_back(struct results *results)
{
    static const char path[] = "written.csv";
    const char *text = written_by(write_results_csv, results);
    save_file(path, text, strlen(text));
    struct results again = {0};
    struct error error = {0};
    expect(load_results(path, &again, &error), "what was written is refused: %s", error.message);
    expect(again.count == results->count, "%zu rows became %zu", results->count, again.count);
    for (size_t i = 0; i < again.count; ++i)
        for (const struct column *column = columns; column < columns + ROW_COLUMNS; ++column)
            if (column->field != ROW(id)) /* a damaged one is worked out anew */
                expect_same_cell(column, results->rows[i], again.rows[i]);
    results_free(&again);
}

static void try_selection(struct results *results, struct limits limits)
{
    struct selection selection = {.limits = limits};
    struct error error = {0};
    if (!select_picks(&selection, results, &error)) {
        expect(*error.message, "pick failed without a reason");
        return;
    }
    struct output output;
    write_selection(&selection, open_output(&output));
    close_output(&output, &results->pool);
    if (selection.pick_count == 0)
        return;
    json_t *file = selection_to_json(&selection);
    expect_picks(file, selection.pick_count);
    json_decref(file);
}

static struct comparison *try_comparison(struct results *results)
{
    static void (*const writers[])(const struct comparison *comparison, FILE *stream) = {
        write_comparison_table, write_comparison_markdown, write_comparison_junit,
        write_comparison_json};
    const struct gate gate = {.threshold = 0.03, .fail_on = 1U << VERDICT_SLOWER};
    struct comparison *comparison = compare_runs(results, gate);
    for (size_t i = 0; i < COUNT_OF(writers); ++i) {
        struct output output;
        writers[i](comparison, open_output(&output));
        const char *text = close_output(&output, &results->pool);
        if (writers[i] == write_comparison_json)
            expect_json("the comparison", text);
    }
    return comparison;
}

/* First with itself, and then with each row under the name of the next and another run.json. */
static void try_comparisons(const char *path)
{
    struct results results = {0};
    struct error error = {0};
    for (int copy = 0; copy < 2; ++copy)
        expect(load_results(path, &results, &error), "%s", error.message);
    const struct comparison *comparison = try_comparison(&results);
    for (enum verdict_kind verdict = 0; verdict < VERDICT_COUNT; ++verdict)
        expect(comparison->counts[verdict] == 0 || verdict == VERDICT_SAME ||
                   verdict == VERDICT_UNCLEAR,
               "a row is %s against itself", verdict_names[verdict]);

    const struct group rows = rows_of_run(&results, &results.runs[1]);
    for (size_t i = 0; i < rows.count; ++i)
        rows.rows[i]->name = i + 1 < rows.count ? rows.rows[i + 1]->name : "another";
    json_decref(results.runs[1].manifest);
    results.runs[1].manifest =
        json_pack("{s{ss} s{si}}", "versions", "driver", "2.0", "device", "power_limit_w", 300);
    try_comparison(&results);
    results_free(&results);
}

static bool try_file(const char *path, const char *loaded, struct input input)
{
    save_file(path, input.bytes, input.size);
    struct results results = {.wants_kernels = true};
    struct error error = {0};
    const bool taken = load_results(loaded, &results, &error) || expect_refusal(&error, path);
    if (taken && results.count > 0) {
        fill_speedups(&results);
        try_reports(&results);
        expect_rows_to_read_back(&results);
        try_comparisons(loaded);
        try_selection(&results, input.size % 2 ? (struct limits){INFINITY, INFINITY}
                                               : (struct limits){0.03, 2e8});
    }
    results_free(&results);
    return taken;
}

bool try_csv(struct input input)
{
    return try_file(RESULTS_FILE, RESULTS_FILE, input);
}

bool try_journal(struct input input)
{
    return try_file(JOURNAL_FILE, JOURNAL_FILE, input);
}

static void try_resuming(const json_t *earlier)
{
    json_t *manifest = must_have(json_deep_copy(earlier));
    struct error error = {0};
    char changes[256] = "";
    if (manifest_continue(manifest, earlier, &error))
        manifest_changed_versions(manifest, changes, sizeof changes);
    else
        expect(*error.message, "resuming failed without a reason");
    json_decref(manifest);
}

bool try_manifest(struct input input)
{
    static const char rows[] =
        "name,op,pass,shape,data,precision,recipe,variant,device,math,regime,timer,cache,status,"
        "time_us,verified\n"
        "a,gemm,fwd,m=8 n=8 k=64,normal,bf16,,mine,H100,native,burst,cupti,cold,ok,2,full\n"
        "b,gemm,fwd,m=8 n=8 k=64,normal,bf16,,hopper,H100,native,burst,cupti,cold,ok,3,full\n";
    save_file(RESULTS_FILE, rows, strlen(rows));
    if (!try_file(MANIFEST_FILE, ".", input))
        return false;
    json_t *earlier = manifest_read(MANIFEST_FILE, &(struct error){0});
    try_resuming(earlier);
    json_decref(earlier);
    return true;
}
