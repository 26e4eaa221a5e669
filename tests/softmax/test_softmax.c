/* Each approximation's error in f32, before bf16 hides it; and the reference's GPU form. */
#include "../core/unit.h"
#include "ops/softmax/arithmetic.h"

enum { SAMPLES = 200003 };

/* The relative error of a weight, beyond `unit`, for logits down to `depth` below the top. */
static double worst_weight(enum softmax_exp method, double depth, double unit)
{
    double worst = 0;
    for (int i = 0; i < SAMPLES; ++i) {
        const float logit = (float)(-depth * i / SAMPLES);
        const double wanted = exp((double)logit), got = softmax_weight(method, logit, 0);
        assert_true(got >= 0);
        worst = fmax(worst, (fabs(got - wanted) - unit) / wanted);
    }
    return worst;
}

/* The bound holds, and is nearly reached: no better method stands in. */
#define assert_bound(worst, bound) assert_float_equal(worst, 0.9 * (bound), 0.1 * (bound))

static void each_exponential_meets_its_bound(void **state)
{
    (void)state;
    assert_true(worst_weight(BY_HARDWARE, 86, 0) < 1e-5);
    assert_bound(worst_weight(BY_QUADRATIC, 86, 0), 3.2e-3);
    assert_bound(worst_weight(BY_CUBIC, 86, 0), 1e-4);
    assert_bound(worst_weight(BY_TABLE, 86, 0), 1.4e-3);
    assert_bound(worst_weight(BY_INTEGERS, 86, 6.5e-10), 3.2e-3);
}

static void each_entry_of_the_table_is_its_formula(void **state)
{
    (void)state;
    for (int i = 0; i < 256; ++i)
        assert_int_equal(mantissa_table[i], lround((exp2(i / 256.0) - 1) * 65536));
}

static void far_logits_weigh_nothing_and_a_nan_stays(void **state)
{
    (void)state;
    for (enum softmax_exp method = BY_HARDWARE; method <= BY_INTEGERS; ++method) {
        for (int doublings = 7; doublings < 128; ++doublings)
            assert_true(softmax_weight(method, ldexpf(-1, doublings), 0) == 0);
        assert_true(softmax_weight(method, -INFINITY, 0) == 0);
        assert_true(softmax_weight(method, -FLT_MAX, FLT_MAX) == 0);
        assert_true(softmax_weight(method, FLT_MAX, FLT_MAX) == softmax_weight(method, 0, 0));
        assert_true(isnan(softmax_weight(method, NAN, 0)));
        assert_true(isnan(softmax_weight(method, -INFINITY, -INFINITY)));
    }
    assert_true(softmax_weight(BY_INTEGERS, -21.5f, 0) == 0);
}

/* Over weights from 2^-80 to 1, and sums from 1 to 2^31. */
static double worst_share(enum softmax_divide method)
{
    double worst = 0;
    for (uint64_t i = 0; i < SAMPLES; ++i) {
        const float weight = exp2f(-80.0f * (float)(mix64(i) % SAMPLES) / SAMPLES);
        const float sum = exp2f(31.0f * (float)i / SAMPLES);
        const double got = softmax_share(method, weight, denominator_of(method, sum));
        assert_true(got > 0);
        worst = fmax(worst, fabs(got * sum / weight - 1));
    }
    return worst;
}

static void each_division_meets_its_bound(void **state)
{
    (void)state;
    assert_bound(worst_share(DIVIDE_RECIPROCAL), 1.2e-7);
    assert_bound(worst_share(DIVIDE_EXACT), 6e-8);
    assert_bound(worst_share(DIVIDE_NEWTON), 1.3e-5);
    assert_bound(worst_share(DIVIDE_RESTORING), 6.2e-5);
    assert_true(restoring_quotient(1, 3) == 0x5555p-16f);
}

static void each_division_keeps_a_zero_and_a_nan(void **state)
{
    (void)state;
    for (enum softmax_divide method = DIVIDE_RECIPROCAL; method <= DIVIDE_RESTORING; ++method) {
        assert_true(softmax_share(method, 0, denominator_of(method, 3)) == 0);
        assert_true(isnan(softmax_share(method, 0, denominator_of(method, NAN))));
        assert_true(isnan(softmax_share(method, NAN, denominator_of(method, NAN))));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_exponential_meets_its_bound),
        cmocka_unit_test(each_entry_of_the_table_is_its_formula),
        cmocka_unit_test(far_logits_weigh_nothing_and_a_nan_stays),
        cmocka_unit_test(each_division_meets_its_bound),
        cmocka_unit_test(each_division_keeps_a_zero_and_a_nan),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
