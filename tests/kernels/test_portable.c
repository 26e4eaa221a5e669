/* What the portable GEMM plans on each card, and where it is preferred. */
#include "../core/planned.h"

#include "ops/gemm/portable_launch.h"

#define SQUARE "gemm m=4096 n=4096 k=4096 "
#define LINEAR "linear tokens=4096 in_features=4096 out_features=4096 "
#define MLP "ln_mlp tokens=4096 hidden=4096 ffn=8192 normalization=rmsnorm activation=swiglu "

static const char *const cards[] = {"a100", "rtx3090", "rtx4090", "h100", "b200", "rtx5090"};
static struct error error;

static void only_what_the_card_cannot_multiply_is_decoded(void **state)
{
    (void)state;
    const char *fp8 = SQUARE "precision=fp8 scaling=block variant=portable";
    const char *mx = SQUARE "precision=fp8 scaling=mx variant=portable";
    const char *nvfp4 = SQUARE "precision=nvfp4 variant=portable";
    assert_kernels("a100", fp8, "dequantize dequantize gemm_portable", true);
    assert_kernels("rtx4090", fp8, "gemm_portable", false);
    assert_kernels("rtx5090", mx, "gemm_decode gemm_portable", true);
    assert_kernels("rtx4090", nvfp4, "gemm_decode gemm_portable", true);
    assert_kernels("b200", nvfp4, "gemm_decode gemm_portable", true);
    assert_kernels("rtx5090", nvfp4, "gemm_portable", false);
}

static void it_is_preferred_where_mma_sync_is_the_fastest_instruction(void **state)
{
    (void)state;
    const char *linear = LINEAR "precision=bf16";
    assert_kernels("a100", linear, "gemm_portable gemm_portable gemm_portable", false);
    assert_kernels("rtx5090", linear, "gemm_portable gemm_portable gemm_portable", false);
    assert_kernels("h100", linear, "gemm_hopper gemm_hopper gemm_hopper", false);
    assert_kernels("b200", linear, "library library library", false);
    assert_kernels("h100", "gemm m=64 n=64 k=100 precision=bf16", "library", false);
    assert_kernels("b200", SQUARE "precision=fp8", "library", false);
    assert_kernels("rtx4090", MLP "precision=bf16 pass=fwd",
                   "norm_forward activation_portable gemm_portable", false);
}

static void odd_rows_are_copied_and_thin_products_are_split(void **state)
{
    (void)state;
    assert_kernels("a100", "gemm m=512 n=511 k=512 layout=nn precision=bf16",
                   "gemm_align gemm_portable", false);
    assert_kernels("a100", "gemm m=16 n=4096 k=8192 layout=tn precision=bf16",
                   "gemm_portable gemm_sum_shares", false);
    assert_kernels("a100", "gemm m=64 n=96 k=64 sections=3 precision=bf16",
                   "gemm_portable gemm_portable gemm_portable", false);
}

static void every_default_fits_every_card(void **state)
{
    (void)state;
    const char *const shapes[] = {
        "gemm m=1 n=1 k=1 variant=portable",
        "gemm m=8192 n=24576 k=4128 variant=portable",
        "gemm m=16 n=4096 k=65536 variant=portable",
        "gemm m=65664 n=24 k=32768 variant=portable",
        (MLP "lora_rank=16 lora_groups=2 variant=fused"),
        "ln_mlp tokens=33 hidden=51 ffn=37 activation=geglu lora_rank=3 variant=fused",
    };
    const char *const recipes[] = {"bf16", "fp8 scaling=row fast_accum=true", "fp8 scaling=block",
                                   "nvfp4"};
    for (size_t card = 0; card < COUNT_OF(cards); ++card) {
        for (size_t i = 0; i < COUNT_OF(shapes) * COUNT_OF(recipes); ++i) {
            char name[NAME_CAPACITY] = "";
            text_append(name, sizeof name, "%s precision=%s", shapes[i / COUNT_OF(recipes)],
                        recipes[i % COUNT_OF(recipes)]);
            plan_destroy(plan_on(cards[card], name));
        }
    }
}

static void assert_declined(const char *name, const char *reason)
{
    assert_null(try_plan_on("rtx4090", name, &error));
    assert_int_equal(error.status, UNSUPPORTED);
    assert_non_null(strstr(error.message, reason));
}

static void a_tuning_that_cannot_be_says_why(void **state)
{
    (void)state;
    assert_declined(SQUARE "precision=bf16 variant=portable tile_m=256 tile_n=256", "registers");
    assert_declined(SQUARE "precision=bf16 variant=portable step_bytes=128 stages=8",
                    "shared memory");
    assert_declined(SQUARE "precision=fp8 variant=portable step_bytes=64", "step_bytes=128");
    assert_declined(SQUARE "precision=bf16 layout=tn row_sums=true variant=portable split_k=2",
                    "not split");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_what_the_card_cannot_multiply_is_decoded),
        cmocka_unit_test(it_is_preferred_where_mma_sync_is_the_fastest_instruction),
        cmocka_unit_test(odd_rows_are_copied_and_thin_products_are_split),
        cmocka_unit_test(every_default_fits_every_card),
        cmocka_unit_test(a_tuning_that_cannot_be_says_why),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
