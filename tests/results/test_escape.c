#include <float.h>
#include <jansson.h>
#include <math.h>

#include "../core/unit.h"
#include "report/escape.h"
#include "report/grid.h"

#define REPLACED "\xEF\xBF\xBD"

typedef void text_writer(const char *text, FILE *stream);

static char *written(text_writer *write, const char *text)
{
    char *output;
    size_t size;
    FILE *stream = open_memstream(&output, &size);
    write(text, stream);
    fclose(stream);
    return output;
}

static void assert_written(text_writer *write, const char *text, const char *wanted)
{
    char *output = written(write, text);
    assert_string_equal(output, wanted);
    free(output);
}

static void markdown_stays_text(void **state)
{
    (void)state;
    static const char *const pairs[][2] = {
        {"ln_mlp save_packs=true -3.5% 1.25x", "ln_mlp save_packs=true -3.5% 1.25x"},
        {"-3.5%", "-3.5%"},
        {"a|b\\|c\r\n<b>", "a\\|b\\\\\\|c  \\<b\\>"},
        {"_a_ *b* `c` ![d](e)", "\\_a\\_ \\*b\\* \\`c\\` !\\[d\\](e)"},
        {"https://a www.b", "https\\://a www\\.b"},
        {"@all #1", "@&#8288;all \\#&#8288;1"},
        {"\n    - item", "\\- item"},
        {"12. item", "12\\. item"},
        {"/merge", "\\/merge"},
    };
    for (size_t i = 0; i < sizeof pairs / sizeof *pairs; ++i)
        assert_written(write_markdown_text, pairs[i][0], pairs[i][1]);
}

static void xml_stays_text(void **state)
{
    (void)state;
    assert_written(write_xml_text, "<a b=\"'\">&]]>\n\x1B\xEF\xBF\xBF\xC3\xA9",
                   "&lt;a b=&quot;&#39;&quot;&gt;&amp;]]&gt;&#10;  \xC3\xA9");
}

static void json_cannot_end_a_script(void **state)
{
    (void)state;
    assert_written(write_json_string, "</script>\"\\\n\x01\xE2\x80\xA8",
                   "\"\\u003c/script\\u003e\\\"\\\\\\n\\u0001\\u2028\"");
}

static void invalid_utf8_is_replaced(void **state)
{
    (void)state;
    assert_written(write_xml_text, "caf\xE9", "caf" REPLACED);
    assert_written(write_xml_text, "\xC0\xBC", REPLACED REPLACED); /* an overlong < */
    assert_written(write_xml_text, "\xED\xA0\x80", REPLACED REPLACED REPLACED);
    assert_written(write_xml_text, "\xF4\x90\x80\x80", REPLACED REPLACED REPLACED REPLACED);
    assert_written(write_xml_text, "\xF0\x9F\x98\x80", "\xF0\x9F\x98\x80");
}

static void any_bytes_make_json_and_valid_text_reads_back(void **state)
{
    (void)state;
    static const char bytes[] = "a\"\\<\n\x01\x7F\x80\x9F\xA0\xBF\xC2\xE0\xE2\xED\xF0\xF4\xFF";
    unsigned seed = 1;
    for (int trial = 0; trial < 20000; ++trial) {
        char text[8] = {0};
        for (int i = 0; i < trial % 8; ++i)
            text[i] = bytes[rand_r(&seed) % (sizeof bytes - 1)];
        char *output = written(write_json_string, text);
        json_t *read = json_loads(output, JSON_DECODE_ANY, NULL), *valid = json_string(text);
        require(read);
        assert_true(!valid || json_equal(read, valid));
        json_decref(read);
        json_decref(valid);
        free(output);
    }
}

static void write_numbers(const char *between, FILE *stream)
{
    write_json_number(1234.5678, 6, stream);
    fputs(between, stream);
    write_json_number(NAN, 6, stream);
}

static void a_missing_number_is_null(void **state)
{
    (void)state;
    assert_written(write_numbers, ",", "1234.57,null");
}

static void write_largest(const char *unused, FILE *stream)
{
    (void)unused;
    write_json_number(-DBL_MAX, 5, stream);
}

static void no_number_is_rounded_out_of_range(void **state)
{
    (void)state;
    assert_written(write_largest, "", "-1.7976931348623157e+308");
}

static void write_grid(const char *cell, FILE *stream)
{
    struct grid grid = {0};
    grid_left(&grid, "name");
    grid_left(&grid, "unused");
    grid_right(&grid, "us");
    grid_text(&grid, cell);
    grid_text(&grid, "");
    grid_text(&grid, "1.5*");
    grid_write_markdown(&grid, stream);
}

static void a_grid_becomes_a_markdown_table(void **state)
{
    (void)state;
    assert_written(write_grid, "a|b", "| name | us |\n|---|--:|\n| a\\|b | 1.5\\* |\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(markdown_stays_text),
        cmocka_unit_test(xml_stays_text),
        cmocka_unit_test(json_cannot_end_a_script),
        cmocka_unit_test(invalid_utf8_is_replaced),
        cmocka_unit_test(any_bytes_make_json_and_valid_text_reads_back),
        cmocka_unit_test(a_missing_number_is_null),
        cmocka_unit_test(no_number_is_rounded_out_of_range),
        cmocka_unit_test(a_grid_becomes_a_markdown_table),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
