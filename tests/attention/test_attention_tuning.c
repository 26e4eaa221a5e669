/* The Hopper attention's default tunings follow from the shape. */
#include "../core/planned.h"
#include "core/tuning.h"

static void assert_default(const char *keys, const char *pair)
{
    static char tuning[TUNING_CAPACITY];
    char name[NAME_CAPACITY] = "";
    text_append(name, sizeof name, "attention variant=hopper %s", keys);
    struct plan *plan = plan_on("h100", name);
    struct error error;
    assert_true(tuning_format(plan, tuning, &error));
    plan_destroy(plan);
    if (!strstr(tuning, pair))
        give_up("%s has %s, not %s", keys, tuning, pair);
}

#define LONG "seq=8192 heads=32 head_dim=128 "

static void the_single_pass_is_for_long_samples_in_bf16(void **state)
{
    (void)state;
    static const char *const single[] = {
        LONG "precision=bf16",
        LONG "precision=bf16 kv_heads=8 causal=false",
        "seq=16384 heads=32 kv_heads=8 head_dim=128 precision=bf16",
        "batch=8 seq=2048 heads=32 head_dim=64 precision=bf16",
    };
    static const char *const split[] = {
        LONG "precision=fp8",
        LONG "precision=bf16 deterministic=true",
        LONG "precision=bf16 window=512",
        LONG "precision=bf16 packed=even:512",
        LONG "precision=bf16 kv_heads=8",
        LONG "precision=bf16 dq_tile=64",
        LONG "precision=bf16 dkdv_tile=80",
        "seq=8192 heads=32 head_dim=256 precision=bf16",
        "seq=16384 heads=1 head_dim=128 precision=bf16",
        "batch=4 seq=2048 heads=32 head_dim=128 precision=bf16",
    };
    for (size_t i = 0; i < COUNT_OF(single); ++i)
        assert_default(single[i], "backward=single");
    for (size_t i = 0; i < COUNT_OF(split); ++i)
        assert_default(split[i], "backward=split");
}

static void a_third_warpgroup_is_for_long_samples(void **state)
{
    (void)state;
    assert_default("seq=2048 heads=12 head_dim=64 precision=bf16", "consumers=3");
    assert_default("seq=1024 heads=12 head_dim=64 precision=bf16", "consumers=2");
    assert_default(LONG "precision=fp8", "consumers=3");
    assert_default(LONG "precision=bf16", "consumers=2");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_single_pass_is_for_long_samples_in_bf16),
        cmocka_unit_test(a_third_warpgroup_is_for_long_samples),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
