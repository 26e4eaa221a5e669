/* What bf16 results cannot show: the norm's last bits. */
#include "../core/unit.h"
#include "ops/rope/arithmetic.h"

static void the_inverse_root_is_as_good_as_f32(void **state)
{
    (void)state;
    const struct rope_geometry geometry = {.per_channel = 1};
    for (uint32_t bits = bits_of(1e-20f); bits <= bits_of(FLT_MAX); bits += 1009) {
        const float mean = float_from(bits);
        assert_true(fabs(inverse_rms(&geometry, mean) * sqrt((double)mean) - 1) < 2e-7);
    }
    assert_true(isnan(inverse_rms(&geometry, NAN)));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_inverse_root_is_as_good_as_f32),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
