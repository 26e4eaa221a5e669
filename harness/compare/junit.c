/* A comparison as a report of tests. */
#include <math.h>

#include "compare/formats.h"
#include "report/escape.h"

enum test_result { TEST_PASSED, TEST_FAILED, TEST_SKIPPED, TEST_RESULT_COUNT };

static enum test_result test_result(const struct comparison *comparison,
                                    const struct matchup *match)
{
    if (match_fails(comparison, match))
        return TEST_FAILED;
    const bool is_judged = has_time(match->new) && match->time.verdict != VERDICT_UNCLEAR;
    return is_judged ? TEST_PASSED : TEST_SKIPPED;
}

static void write_time(const char *side, const struct row *row, FILE *stream)
{
    if (has_time(row))
        fprintf(stream, "; %s %.7g us%s%s", side, row->time_us,
                row_is_emulated(row) ? " (emulated)" : "",
                row_is_unverified(row) ? " (not verified)" : "");
}

static void write_change(const struct change *change, FILE *stream)
{
    fputs(verdict_names[change->verdict], stream);
    if (isfinite(change->fraction))
        fprintf(stream, " %+.1f%%", 100 * change->fraction);
}

static void write_figure(const char *name, const struct matchup *match, const struct change *change,
                         FILE *stream)
{
    if (change->verdict == VERDICT_SAME || change->verdict == match->time.verdict)
        return;
    fprintf(stream, "; %s: ", name);
    write_change(change, stream);
}

/* slower +5.1%; BASE 100 us; NEW 105.1 us; memory: larger +12.5%; another tuning */
static void write_description(struct pool *pool, const struct matchup *match, FILE *stream)
{
    write_change(&match->time, stream);
    write_time("BASE", match->base, stream);
    write_time("NEW", match->new, stream);
    write_figure("error", match, &match->error, stream);
    write_figure("memory", match, &match->memory, stream);
    const char *note = match_note(pool, match);
    fputs(*note ? "; " : "", stream);
    write_xml_text(note, stream);
}

/* Some readers show only an element's message, and others only its text. */
static void write_case(const struct comparison *comparison, const struct matchup *match,
                       FILE *stream)
{
    static const char *const elements[] = {
        [TEST_PASSED] = "system-out", [TEST_FAILED] = "failure", [TEST_SKIPPED] = "skipped"};
    const enum test_result result = test_result(comparison, match);
    fputs("    <testcase classname=\"steptune.", stream);
    write_xml_text((match->new ? match->new : match->base)->op, stream);
    fputs("\" name=\"", stream);
    write_xml_text(match->name, stream);
    fprintf(stream, "\"><%s", elements[result]);
    if (result != TEST_PASSED) {
        fputs(" message=\"", stream);
        write_description(comparison->pool, match, stream);
        fputc('"', stream);
    }
    fputc('>', stream);
    write_description(comparison->pool, match, stream);
    fprintf(stream, "</%s></testcase>\n", elements[result]);
}

static void write_inconclusive_case(const char *reason, FILE *stream)
{
    fputs("    <testcase classname=\"steptune\" name=\"the runs can be compared\">"
          "<error message=\"",
          stream);
    write_xml_text(reason, stream);
    fputs("\">", stream);
    write_xml_text(reason, stream);
    fputs("</error></testcase>\n", stream);
}

void write_comparison_junit(const struct comparison *comparison, FILE *stream)
{
    const bool inconclusive = comparison->conclusion.status == BAD_ENVIRONMENT;
    size_t counts[TEST_RESULT_COUNT] = {0};
    for (size_t i = 0; i < comparison->match_count; ++i)
        ++counts[test_result(comparison, &comparison->matches[i])];

    fputs("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n", stream);
    fprintf(stream,
            "  <testsuite name=\"steptune compare\" tests=\"%zu\" failures=\"%zu\" errors=\"%d\" "
            "skipped=\"%zu\">\n",
            comparison->match_count + inconclusive, counts[TEST_FAILED], inconclusive,
            counts[TEST_SKIPPED]);
    if (inconclusive)
        write_inconclusive_case(comparison->conclusion.message, stream);
    for (size_t i = 0; i < comparison->match_count; ++i)
        write_case(comparison, &comparison->matches[i], stream);

    fprintf(stream, "    <system-out>%s: ", conclusion_name(comparison));
    write_xml_text(comparison->conclusion.message, stream);
    for (size_t i = 0; i < comparison->notice_count; ++i) {
        fputs("\nnote: ", stream);
        write_xml_text(comparison->notices[i], stream);
    }
    fputs("</system-out>\n  </testsuite>\n</testsuites>\n", stream);
}
