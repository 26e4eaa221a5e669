/* What the cublaslt variants ask of the library is what the reference computes. */
#include "../core/unit.h"

#include <math.h>

#include "bench.h"
#include "ops/activation/activation.h"
#include "ops/gemm/cublaslt_algorithm.h"
#include "ops/gemm/cublaslt_call.h"
#include "stand_in.h"

enum { M = 16, N = 24, K = 32 };

static const struct gemm_recipe recipe = {.a_role = ACTIVATION, .b_role = WEIGHT};
static struct error error;

static struct plan *plan_for(const struct problem *problem, const struct variant *variant)
{
    struct device device;
    require(device_describe(variant->runs_on == on_cpu ? "cpu" : "h100", &device, &error));
    return plan_create(problem, &(struct choice){.variant = variant}, &device, NULL, &error);
}

/* Quarters, whose products and sums are exact. What is not an input starts as NaN. */
static void fill(const struct run *run, int slot)
{
    const struct operand *operand = &run->plan->parts[0]->operands[slot];
    const struct tensor tensor = operand->tensor;
    uint32_t bits = slot + 1;
    for (int64_t i = 0; i < tensor.rows * tensor.cols; ++i) {
        bits = bits * 1664525 + 1013904223;
        set_element(run->addresses[run->plan->parts[0]->buffers[slot]],
                    tensor.format.element == F32, i,
                    operand->kind == OUTPUT ? NAN : (float)((bits >> 16) % 5) / 4 - 0.5f);
    }
}

static struct run run_on_host(const struct problem *problem, const struct variant *variant)
{
    const struct run run = run_open(plan_for(problem, variant));
    for (int slot = 0; slot < MAX_OPERANDS; ++slot)
        if (run.plan->parts[0]->buffers[slot])
            fill(&run, slot);
    run_steps(&run);
    return run;
}

static void assert_agreement(struct problem problem, int calls)
{
    need_the_library();
    const bool is_gemm = problem.op == &gemm_op;
    stand_in_calls = 0;
    struct run got = run_on_host(&problem, is_gemm ? &gemm_cublaslt : &activation_cublaslt);
    struct run wanted = run_on_host(&problem, is_gemm ? &gemm_on_cpu : &activation_on_cpu);
    assert_int_equal(stand_in_calls, calls);

    for (int slot = 0; slot < MAX_OPERANDS; ++slot) {
        const buffer_id id = got.plan->parts[0]->buffers[slot];
        const struct tensor tensor = got.plan->buffers[id].tensor;
        const bool is_f32 = tensor.format.element == F32;
        for (int64_t i = 0; i < tensor.rows * tensor.cols; ++i) {
            const float value = element_at(wanted.addresses[id], is_f32, i);
            const float off = fabsf(element_at(got.addresses[id], is_f32, i) - value);
            assert_true(off <= fabsf(value) / 128 + 1e-5f);
        }
    }
    run_close(&got);
    run_close(&wanted);
}

static void assert_declined(struct problem problem, const char *words)
{
    assert_null(plan_for(&problem, problem.op == &gemm_op ? &gemm_cublaslt : &activation_cublaslt));
    assert_error(&error, UNSUPPORTED, words);
}

#define GEMM(...)                                                                                  \
    gemm_problem(PRECISION_BF16, (struct gemm_shape){.n = N, .k = K, __VA_ARGS__}, recipe)
#define ACTIVATED(...)                                                                             \
    activation_problem(PRECISION_BF16,                                                             \
                       (struct activation_shape){.product.n = N, .product.k = K, __VA_ARGS__},     \
                       recipe)

static void every_term_reaches_the_product(void **state)
{
    (void)state;
    for (enum gemm_layout layout = LAYOUT_NT; layout <= LAYOUT_TN; ++layout) {
        assert_agreement(GEMM(.m = 5, .layout = layout, .alpha = -2, .bias = true, .addend = true),
                         1);
        assert_agreement(GEMM(.m = 5, .layout = layout, .adapter_k = 8, .alpha = 2), 2);
        assert_agreement(
            GEMM(.m = 5, .layout = layout, .adapter_k = 8, .bias = true, .addend = true), 2);
        assert_agreement(GEMM(.m = 5, .layout = layout, .adapter_k = 8, .accumulate = true), 2);
    }
    assert_agreement(GEMM(.m = 5, .sections = 3, .alpha = 0.5), 3);
    assert_agreement(GEMM(.m = M, .layout = LAYOUT_TN, .row_sums = true), 1);
}

static void activations_ride_in_the_librarys_epilogues(void **state)
{
    (void)state;
    for (int bias = 0; bias < 2; ++bias) {
        assert_agreement(ACTIVATED(.product.m = M, .product.bias = bias, .activation = RELU), 1);
        assert_agreement(ACTIVATED(.product.m = M, .product.bias = bias, .activation = GELU), 1);
        assert_agreement(ACTIVATED(.product.m = M, .product.bias = bias, .keeps_product = true), 1);
    }
    assert_agreement(ACTIVATED(.product.m = M, .product.layout = LAYOUT_NN, .derivative = true), 1);
}

static void what_the_library_may_lack_is_declined_in_the_plan(void **state)
{
    (void)state;
    assert_declined(GEMM(.m = 5, .layout = LAYOUT_TN, .row_sums = true), "multiples of 8");
    assert_declined(GEMM(.m = M, .layout = LAYOUT_TN, .row_sums = true, .accumulate = true),
                    "bf16");
    assert_declined(GEMM(.m = M, .bias = true, .accumulate = true), "f32 c");
    assert_declined(ACTIVATED(.product.m = 5), "multiples of 8");
    assert_declined(ACTIVATED(.product.m = M, .activation = GEGLU), "ungated");
    assert_declined(ACTIVATED(.product.m = M, .activation = RELU, .keeps_product = true), "mask");
    assert_declined(ACTIVATED(.product.m = M, .product.adapter_k = 8), "adapter");
}

/* Opens the algorithm for a product with that k, and runs it on zeros. */
static bool multiply_by(const char *algorithm, int64_t k)
{
    const struct gemm_shape shape = {.m = M, .n = N, .k = k};
    const struct matmul matmul = {.problem = gemm_problem(PRECISION_BF16, shape, recipe)};
    union settings tuning = {0};
    require(key_set(cublaslt_tuning_keys, &tuning, algorithm, &error));
    void *handle;
    if (!matmul_open(&matmul, &tuning, &handle, &error))
        return false;
    static uint16_t zeros[N * K];
    struct view views[MAX_OPERANDS] = {0};
    views[CALL_A].data = views[CALL_B].data = views[CALL_C].data = (uint8_t *)zeros;
    const bool ran = matmul_run(NULL, FORWARD, NULL, handle, views, NULL, &error);
    matmul_close(handle);
    return ran;
}

static void an_algorithm_is_built_from_its_name_alone(void **state)
{
    (void)state;
    need_the_library();
    static const char *const names[] = {"0/23/35/4/2/1/3/2/5", "0/1/0/-2/0/0/0/0/0"};
    for (size_t i = 0; i < COUNT_OF(names); ++i) {
        assert_true(multiply_by(names[i], K));
        char used[96];
        algorithm_name(&stand_in_algorithm, used, sizeof used);
        assert_string_equal(used, names[i]);
    }

    static const char *const refusals[][2] = {
        {"7/1/0/1/0/0/0/0/0", "cublasLtMatmulAlgoInit"},
        {"0/100/0/1/0/0/0/0/0", "cublasLtMatmulAlgoCheck"},
        {"0/1/0/33/2/0/0/0/0", "workspace"},
        {"0/1/0/4/1/0/0/0/0", "f32"},
        {"0/1/0/1/0/0/0/0", "9 whole numbers"},
        {"0/1/0/1/0/0/0/0/0/0", "9 whole numbers"},
        {"0/1/0/1/0/0/0/0/65536", "9 whole numbers"},
    };
    for (size_t i = 0; i < COUNT_OF(refusals); ++i) {
        assert_false(multiply_by(refusals[i][0], K));
        assert_error(&error, UNSUPPORTED, refusals[i][1]);
    }
    assert_false(multiply_by(names[0], K - 1));
    assert_error(&error, UNSUPPORTED, "multiples of 16 bytes");
    assert_true(multiply_by("0/0/0/0/0/0/0/0/0", K - 1));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_term_reaches_the_product),
        cmocka_unit_test(activations_ride_in_the_librarys_epilogues),
        cmocka_unit_test(what_the_library_may_lack_is_declined_in_the_plan),
        cmocka_unit_test(an_algorithm_is_built_from_its_name_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
