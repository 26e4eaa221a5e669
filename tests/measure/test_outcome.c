#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>

#include "measure/outcome.h"

#include <cmocka.h>

static void through_text(const struct outcome *outcome, struct outcome *back)
{
    json_t *written = outcome_to_json(outcome);
    char *text = json_dumps(written, JSON_COMPACT);
    json_t *read = json_loads(text, 0, NULL);
    struct error error;
    assert_true(outcome_from_json(read, back, &error));
    json_decref(read);
    json_decref(written);
    free(text);
}

static void every_figure_survives_exactly(void **state)
{
    (void)state;
    static struct outcome outcome, back;
    outcome_reset(&outcome);
    outcome.result.status = WRONG;
    outcome.planned = true;
    outcome.footprint.peak = ((int64_t)1 << 53) + 1;
    outcome.verdict =
        (struct verdict){INFINITY, DBL_TRUE_MIN, -INFINITY, 11.75, VERIFIED_PARTS, "a=1,2"};
    outcome.time_us = 0.1 + 0.2;
    outcome.sample_count = MAX_SAMPLES;
    for (int i = 0; i < MAX_SAMPLES; ++i)
        outcome.samples_us[i] = 1000.0 / (i + 3);
    outcome.kernels[outcome.kernel_count++] = (struct kernel_time){"gemm", "dgrad", 1.0 / 3};

    through_text(&outcome, &back);
    assert_int_equal(back.result.status, WRONG);
    assert_true(back.planned && !back.emulated && isnan(back.energy_j));
    assert_int_equal(back.footprint.peak, outcome.footprint.peak);
    assert_int_equal(back.verdict.verified, VERIFIED_PARTS);
    assert_true(back.verdict.check == INFINITY && back.verdict.cosine == -INFINITY);
    assert_true(back.verdict.error == DBL_TRUE_MIN && back.time_us == 0.1 + 0.2);
    assert_string_equal(back.verdict.figures, "a=1,2");
    assert_true(back.verdict.loss == 11.75 && isnan(back.measured_bytes));
    assert_memory_equal(back.samples_us, outcome.samples_us, sizeof back.samples_us);
    assert_string_equal(back.kernels[0].part, "dgrad");
    assert_true(back.kernels[0].time_us == 1.0 / 3);
}

static void messages_become_valid_utf8(void **state)
{
    (void)state;
    static struct outcome outcome, back;
    outcome_reset(&outcome);
    /* Valid, then Latin-1, overlong, a surrogate, too large, and cut short. */
    (fail)(&outcome.result, CRASHED,
           "\xc2\xb5 \xf0\x9f\x98\x80 \xb5 \xc0\x80 \xed\xa0\x80 \xf4\x90\x80\x80 \xe2\x82");
    through_text(&outcome, &back);
    assert_string_equal(back.result.message, "\xc2\xb5 \xf0\x9f\x98\x80 ? ?? ??? ???? ??");
}

static void damaged_rows_are_refused(void **state)
{
    (void)state;
    static const char *const texts[] = {
        "[]",
        "{\"verified\": \"no\"}",
        "{\"status\": \"bad_input\", \"verified\": \"no\"}",
        "{\"status\": \"ok\", \"verified\": \"maybe\"}",
        "{\"status\": \"ok\", \"verified\": \"no\", \"time_us\": \"fast\"}",
        "{\"status\": \"ok\", \"verified\": \"no\", \"samples_us\": [true]}",
        "{\"status\": \"ok\", \"verified\": \"no\", \"kernels\": [1]}",
    };
    static struct outcome outcome;
    for (size_t i = 0; i < COUNT_OF(texts); ++i) {
        json_t *json = json_loads(texts[i], 0, NULL);
        struct error error;
        assert_false(outcome_from_json(json, &outcome, &error));
        assert_int_equal(error.status, BAD_INPUT);
        json_decref(json);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_figure_survives_exactly),
        cmocka_unit_test(messages_become_valid_utf8),
        cmocka_unit_test(damaged_rows_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
