#include "report/dashboards.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/problem.h"
#include "report/escape.h"
#include "results/runs.h"

enum { LONGEST_NAME = 1024 }; /* Bencher's limit */
enum { WHOLE_DIGITS = 15 };

static const char *start_of_character(const char *at)
{
    while ((*at & 0xC0) == 0x80)
        ++at;
    return at;
}

/* A hash of the whole name takes the place of its middle. */
static const char *shorten(struct pool *pool, const char *name)
{
    enum { KEPT = LONGEST_NAME / 2 - 32 };
    return pool_format(pool, "%.*s...%016" PRIx64 "...%s",
                       (int)(start_of_character(name + KEPT) - name), name, hash_text(name),
                       start_of_character(name + strlen(name) - KEPT));
}

static const char *benchmark_name(struct pool *pool, const struct row *row)
{
    const char *name =
        pool_format(pool, "%s (%s, %s, %s, %s%s%s)", row->name, row->device, row->regime,
                    row->timer, row->cache, row_is_emulated(row) ? ", emulated" : "",
                    row_is_unverified(row) ? ", unverified" : "");
    return strlen(name) <= LONGEST_NAME ? name : shorten(pool, name);
}

/* Copies of the rows that have a time, each with the name of its benchmark. */
static struct group name_timed_rows(struct pool *pool, const struct results *results)
{
    struct row *copies = pool_allocate(pool, results->count, sizeof *copies);
    struct group timed = {pool_allocate(pool, results->count, sizeof(struct row *)), 0};
    for (size_t i = 0; i < results->count; ++i) {
        if (!row_is_ok(results->rows[i]))
            continue;
        copies[i] = *results->rows[i];
        copies[i].name = benchmark_name(pool, &copies[i]);
        timed.rows[timed.count++] = &copies[i];
    }
    return timed;
}

static int by_time(const void *first, const void *second)
{
    const struct row *a = *(struct row *const *)first, *b = *(struct row *const *)second;
    return (a->time_us > b->time_us) - (a->time_us < b->time_us);
}

typedef void entry_writer(const struct row *row, FILE *stream);

/* A line each, with commas between. */
static void write_entries(const struct results *results, entry_writer *write, FILE *stream)
{
    struct pool pool = {0};
    const struct groups benchmarks = GROUP_BY(&pool, name_timed_rows(&pool, results), ROW(name));
    for (size_t i = 0; i < benchmarks.count; ++i) {
        const struct group repeats = benchmarks.each[i];
        qsort(repeats.rows, repeats.count, sizeof(struct row *), by_time);
        fputs(i ? ",\n  " : "\n  ", stream);
        write(repeats.rows[repeats.count / 2], stream);
    }
    fputc('\n', stream);
    pool_free(&pool);
}

/* A further member of an object, unless the value is unknown. */
static void add_number(const char *name, double value, int digits, FILE *stream)
{
    if (!isfinite(value))
        return;
    fprintf(stream, ", \"%s\": ", name);
    write_json_number(value, digits, stream);
}

static void add_text(const char *name, const char *text, FILE *stream)
{
    if (!text || !*text)
        return;
    fprintf(stream, ", \"%s\": ", name);
    write_json_string(text, stream);
}

/* Readers want a CPU time too, and a GPU's work has none of its own. */
static void write_gbench_entry(const struct row *row, FILE *stream)
{
    fputs("{\"name\": ", stream);
    write_json_string(row->name, stream);
    add_text("run_name", row->name, stream);
    fputs(", \"run_type\": \"iteration\", \"repetitions\": 1, \"repetition_index\": 0"
          ", \"threads\": 1",
          stream);
    add_number("iterations", fmax(rint(row->samples), 1), WHOLE_DIGITS, stream);
    add_number("real_time", row->time_us, REAL_DIGITS, stream);
    add_number("cpu_time", row->time_us, REAL_DIGITS, stream);
    fputs(", \"time_unit\": \"us\"", stream);
    add_number("tflops", row->tflops, REAL_DIGITS, stream);
    add_number("bytes_per_second", row->gbps * 1e9, REAL_DIGITS, stream);
    add_number("relative_error", row->error, REAL_DIGITS, stream);
    add_number("peak_bytes", row->peak_bytes, WHOLE_DIGITS, stream);
    fputc('}', stream);
}

/* Of those that say when they started; or NULL. */
static const struct stored_run *newest_run(const struct results *results)
{
    const struct stored_run *newest = NULL;
    for (size_t i = 0; i < results->run_count; ++i) {
        const char *started = run_started(&results->runs[i]);
        if (started && (!newest || strcmp(started, run_started(newest)) >= 0))
            newest = &results->runs[i];
    }
    return newest;
}

static void add_context(const struct stored_run *run, FILE *stream)
{
    add_text("date", run_started(run), stream);
    const char *component;
    json_t *version;
    json_object_foreach(json_object_get(run->manifest, "versions"), component, version)
    {
        char name[NAME_CAPACITY];
        snprintf(name, sizeof name, "%s_version", component);
        if (!json_is_string(version))
            continue;
        fputs(", ", stream);
        write_json_string(strcmp(component, "commit") == 0 ? "steptune_commit" : name, stream);
        fputs(": ", stream);
        write_json_string(json_string_value(version), stream);
    }
}

void write_gbench(const struct results *results, FILE *stream)
{
    fputs("{\"context\": {\"executable\": \"steptune\", \"json_schema_version\": 1, \"caches\": []",
          stream);
    const struct stored_run *run = newest_run(results);
    if (run)
        add_context(run, stream);
    fputs("},\n\"benchmarks\": [", stream);
    write_entries(results, write_gbench_entry, stream);
    fputs("]}\n", stream);
}

static void add_note(char notes[NAME_CAPACITY], const char *column, double value)
{
    if (isfinite(value))
        text_append(notes, NAME_CAPACITY, "%s%s: %.*g", *notes ? "\n" : "", column,
                    value == rint(value) ? WHOLE_DIGITS : 4, value);
}

static void write_github_entry(const struct row *row, FILE *stream)
{
    fputs("{\"name\": ", stream);
    write_json_string(row->name, stream);
    fputs(", \"unit\": \"us\"", stream);
    add_number("value", row->time_us, REAL_DIGITS, stream);
    const double reach = fmax(row->time_high_us - row->time_us, row->time_us - row->time_low_us);
    if (isfinite(reach))
        fprintf(stream, ", \"range\": \"\xC2\xB1 %.3g\"", reach);

    char notes[NAME_CAPACITY] = "";
    add_note(notes, "tflops", row->tflops);
    add_note(notes, "gbps", row->gbps);
    add_note(notes, "error", row->error);
    add_note(notes, "peak_bytes", row->peak_bytes);
    if (*row->tuning)
        text_append(notes, sizeof notes, "%stuning: %s", *notes ? "\n" : "", row->tuning);
    add_text("extra", notes, stream);
    fputc('}', stream);
}

void write_github(const struct results *results, FILE *stream)
{
    fputc('[', stream);
    write_entries(results, write_github_entry, stream);
    fputs("]\n", stream);
}

static void write_bencher_entry(const struct row *row, FILE *stream)
{
    write_json_string(row->name, stream);
    fputs(": {\"latency\": {\"value\": ", stream);
    write_json_number(row->time_us * 1e3, REAL_DIGITS, stream);
    add_number("lower_value", row->time_low_us * 1e3, REAL_DIGITS, stream);
    add_number("upper_value", row->time_high_us * 1e3, REAL_DIGITS, stream);
    fputs("}}", stream);
}

void write_bencher(const struct results *results, FILE *stream)
{
    fputc('{', stream);
    write_entries(results, write_bencher_entry, stream);
    fputs("}\n", stream);
}
