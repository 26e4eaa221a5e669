/* A comparison for programs, with a line for each candidate. */
#include "compare/formats.h"
#include "report/escape.h"

enum { COMPARISON_VERSION = 1, CHANGE_DIGITS = 5, BYTES_DIGITS = 15 };

/* Each writes the JSON that leads up to a value, and then the value. */
static void put_text(const char *lead, const char *text, FILE *stream)
{
    fputs(lead, stream);
    if (text)
        write_json_string(text, stream);
    else
        fputs("null", stream);
}

static void put_number(const char *lead, double value, int digits, FILE *stream)
{
    fputs(lead, stream);
    write_json_number(value, digits, stream);
}

static void put_words(const char *lead, const char *const *words, unsigned bits, FILE *stream)
{
    fprintf(stream, "%s[", lead);
    for (int i = 0; words[i]; ++i)
        if (bits >> i & 1)
            put_text(bits & ((1U << i) - 1) ? ", " : "", words[i], stream);
    fputc(']', stream);
}

static void put_run(const char *lead, const struct stored_run *run, FILE *stream)
{
    fputs(lead, stream);
    put_text("{\"path\": ", run->path, stream);
    put_text(", \"commit\": ", run_version(run, "commit"), stream);
    put_text(", \"started\": ", run_started(run), stream);
    fprintf(stream, ", \"rows\": %zu, \"incomplete\": %s}", run->end_row - run->first_row,
            run_is_incomplete(run) ? "true" : "false");
}

static void put_differences(const char *lead, const struct difference *differences, size_t count,
                            FILE *stream)
{
    fprintf(stream, "%s{", lead);
    const char *comma = "";
    for (size_t i = 0; i < count; ++i) {
        if (!differences[i].name)
            continue;
        put_text(comma, differences[i].name, stream);
        put_text(": {\"base\": ", differences[i].base, stream);
        put_text(", \"new\": ", differences[i].new, stream);
        fputc('}', stream);
        comma = ", ";
    }
    fputc('}', stream);
}

static void put_row(const char *lead, const struct row *row, FILE *stream)
{
    fputs(lead, stream);
    if (!row) {
        fputs("null", stream);
        return;
    }
    put_text("{\"status\": ", row->status, stream);
    put_text(", \"math\": ", row->math, stream);
    put_text(", \"verified\": ", row->verified, stream);
    put_number(", \"time_us\": ", row->time_us, REAL_DIGITS, stream);
    put_number(", \"error\": ", row->error, REAL_DIGITS, stream);
    put_number(", \"peak_bytes\": ", row->peak_bytes, BYTES_DIGITS, stream);
    fputc('}', stream);
}

static void put_match(const struct comparison *comparison, const struct matchup *match,
                      FILE *stream)
{
    put_text("{\"name\": ", match->name, stream);
    put_text(", \"verdict\": ", verdict_names[match->time.verdict], stream);
    put_number(", \"change\": ", match->time.fraction, CHANGE_DIGITS, stream);
    put_number(", \"change_low\": ", match->time.low, CHANGE_DIGITS, stream);
    put_number(", \"change_high\": ", match->time.high, CHANGE_DIGITS, stream);
    put_text(", \"error_verdict\": ", verdict_names[match->error.verdict], stream);
    put_number(", \"error_change\": ", match->error.fraction, CHANGE_DIGITS, stream);
    put_text(", \"memory_verdict\": ", verdict_names[match->memory.verdict], stream);
    put_number(", \"memory_change\": ", match->memory.fraction, CHANGE_DIGITS, stream);
    fputs(match_fails(comparison, match) ? ", \"fails\": true" : ", \"fails\": false", stream);
    put_text(", \"note\": ", match_note(comparison->pool, match), stream);
    put_row(", \"base\": ", match->base, stream);
    put_row(", \"new\": ", match->new, stream);
    fputc('}', stream);
}

static void put_summary(const struct comparison *comparison, FILE *stream)
{
    const struct gate *gate = &comparison->gate;
    put_text(",\n  \"result\": ", conclusion_name(comparison), stream);
    put_text(",\n  \"message\": ", comparison->conclusion.message, stream);
    put_number(",\n  \"threshold\": ", gate->threshold, REAL_DIGITS, stream);
    put_words(",\n  \"fail_on\": ", verdict_names, gate->fail_on, stream);
    put_words(",\n  \"allow\": ", condition_names, gate->allowed, stream);
    put_run(",\n  \"base\": ", comparison->base, stream);
    put_run(",\n  \"new\": ", comparison->new, stream);
    put_differences(",\n  \"changed_conditions\": ", comparison->conditions, CONDITION_COUNT,
                    stream);
    put_differences(",\n  \"changed_versions\": ", comparison->versions, comparison->version_count,
                    stream);
    fputs(",\n  \"notes\": [", stream);
    for (size_t i = 0; i < comparison->notice_count; ++i)
        put_text(i ? ", " : "", comparison->notices[i], stream);
    fputs("],\n  \"counts\": {", stream);
    for (int i = 0; i < VERDICT_COUNT; ++i)
        fprintf(stream, "%s\"%s\": %zu", i ? ", " : "", verdict_names[i], comparison->counts[i]);
    put_number("},\n  \"mean_change\": ", comparison->mean_change, CHANGE_DIGITS, stream);
}

void write_comparison_json(const struct comparison *comparison, FILE *stream)
{
    fprintf(stream, "{\n  \"" FORMAT_VERSION_NAME "\": %d", COMPARISON_VERSION);
    put_summary(comparison, stream);
    fputs(",\n  \"rows\": [", stream);
    for (size_t i = 0; i < comparison->match_count; ++i) {
        fputs(i ? ",\n    " : "\n    ", stream);
        put_match(comparison, &comparison->matches[i], stream);
    }
    fputs("\n  ]\n}\n", stream);
}
