/* The fast readers and writers against the libraries that they stand in for. */
#include "../core/unit.h"

#include <math.h>
#include <stdlib.h>

#include "core/encoding.h"
#include "core/text.h"
#include "results/decimal.h"
#include "results/record.h"
#include "results/scanner.h"

static uint64_t draw(uint64_t below)
{
    static uint64_t state;
    ++state;
    return hash_bytes(0, &state, sizeof state) % below;
}

/* Many lie on a tie between two roundings, or beside a power of ten. */
static double draw_number(void)
{
    const double power = pow(10, (double)draw(40) - 24), sign = draw(4) ? 1 : -1;
    switch (draw(4)) {
    case 0:
        return sign * ((double)draw(10000000) + 0.5) * power;
    case 1:
        return sign * (double)draw(100000000) / 64;
    case 2:
        return sign * power * (1 + ((double)draw(21) - 10) * pow(10, -(double)draw(17)));
    default:
        return sign * (double)draw(UINT64_C(1) << 53) * 0x1p-53 * power;
    }
}

static void check_reading(const char *text)
{
    char *wanted_end, rounded[32];
    const char *end;
    const double wanted = strtod(text, &wanted_end), value = read_decimal(text, &end);
    assert_memory_equal(&value, &wanted, sizeof value);
    assert_ptr_equal(end, wanted_end);
    snprintf(rounded, sizeof rounded, "%.*g", REAL_DIGITS, wanted);
    assert_true(read_rounded(text, REAL_DIGITS) == strtod(rounded, NULL));
}

static void numbers_are_read_as_the_library_reads_them(void **state)
{
    (void)state;
    static const char *const odd[] = {"",
                                      "-",
                                      "-0",
                                      "0x10",
                                      "1e",
                                      "1e+",
                                      "1e 5",
                                      "1.",
                                      ".5",
                                      "+1.5",
                                      "1e999",
                                      "1e-999",
                                      "007.50",
                                      "inf",
                                      "1,5",
                                      "123456789012345678901234567890",
                                      "1e99999999999999999999",
                                      "0.00000000000000000000000000001"};
    for (size_t i = 0; i < sizeof odd / sizeof *odd; ++i)
        check_reading(odd[i]);
    for (int i = 0; i < 100000; ++i) {
        char text[64];
        snprintf(text, sizeof text, "%.*g", draw(2) ? 17 : 1 + (int)draw(22), draw_number());
        check_reading(text);
    }
}

static void numbers_are_written_as_the_library_writes_them(void **state)
{
    (void)state;
    char text[64], wanted[64];
    FILE *stream = fmemopen(text, sizeof text, "w");
    for (int i = 0; i < 100000; ++i) {
        const int digits = draw(2) ? REAL_DIGITS : 1 + (int)draw(17);
        const double value = draw_number();
        rewind(stream);
        write_decimal(value, digits, stream);
        fputc('\0', stream);
        fflush(stream);
        snprintf(wanted, sizeof wanted, "%.*g", digits, value);
        assert_string_equal(text, wanted);
    }
    fclose(stream);
}

static void plain_text_ends_at_any_other_byte(void **state)
{
    (void)state;
    for (int byte = 0; byte < 256; ++byte) {
        for (size_t at = 0; at < 19; ++at) {
            char text[] = "a !#[]~0123456789 ~";
            text[at] = (char)byte;
            const bool is_plain = byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\';
            assert_int_equal(count_plain_bytes(text, 19), is_plain ? 19 : at);
        }
    }
}

static const char RECORD[] =
    "{\"format_version\":1,\"name\":\"a \\\"b\\\" \\\\\",\"op\":\"gemm\", \"pass\" : \"fwd\","
    "\"precision\":\"bf16\",\"status\":\"ok\",\"verified\":\"full\",\"planned\":true,"
    "\"emulated\":false,\"message\":\"caf\xC3\xA9\\n\\u00e9\\ud83d\\ude00\",\"error\":\"inf\","
    "\"time_us\":1.23456789e2,\"cosine\":-0.5,\"check\":null,\"later\":[{},[],{\"op\":[7]}],"
    "\"samples_us\":[1,2.5,3],\"kernels\":[{\"name\":\"k\",\"part\":\"a.b\",\"time_us\":4.5}]}";

static void a_record_gives_its_row(void **state)
{
    (void)state;
    struct results results = {.wants_kernels = true};
    struct error error;
    assert_true(record_read(RECORD, &results, &error));
    const struct row *row = results.rows[0];
    assert_string_equal(row->name, "a \"b\" \\");
    assert_string_equal(row->op, "gemm");
    assert_string_equal(row->math, "native");
    assert_string_equal(row->message, "caf\xC3\xA9\n\xC3\xA9\xF0\x9F\x98\x80");
    assert_true(row->time_us == 123.4568 && row->cosine == -0.5 && row->samples == 3);
    assert_true(isinf(row->error) && isnan(row->check));
    assert_int_equal(row->kernel_count, 1);
    assert_string_equal(row->kernels[0].part, "a.b");
    assert_true(row->kernels[0].time_us == 4.5);
    results_free(&results);
}

static void the_scanner_accepts_what_jansson_accepts(void **state)
{
    (void)state;
    static const char bytes[] = "{}[]\":,\\ \t\n-+.0u1ent\x7F\x80\xC3";
    for (int i = 0; i < 20000; ++i) {
        char text[sizeof RECORD];
        memcpy(text, RECORD, sizeof text);
        for (uint64_t changes = 1 + draw(2); changes > 0; --changes)
            text[draw(sizeof text - 1)] = bytes[draw(sizeof bytes)];
        struct scanner scanner = {.at = text, .end = text + strlen(text)};
        scan_past_value(&scanner);
        json_error_t problem;
        json_t *tree = json_loads(text, JSON_DECODE_ANY, &problem);
        if (tree || json_error_code(&problem) != json_error_numeric_overflow)
            assert_int_equal(scan_end(&scanner), tree != NULL);
        json_decref(tree);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_are_read_as_the_library_reads_them),
        cmocka_unit_test(numbers_are_written_as_the_library_writes_them),
        cmocka_unit_test(plain_text_ends_at_any_other_byte),
        cmocka_unit_test(a_record_gives_its_row),
        cmocka_unit_test(the_scanner_accepts_what_jansson_accepts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
