/* The narrow GEMM's arithmetic on NVFP4, and its plans. */
#include "../core/unit.h"

#include "core/scales.h"
#include "ops/gemm/narrow.h"

static const float code_values[] = {0, 0.5f, 1, 1.5f, 2, 3, 4, 6};

/* Every code in every place, among neighbours whose bits must not leak in. */
static void codes_decode_exactly_under_the_extreme_scales(void **state)
{
    (void)state;
    const float scales[] = {0, 0x1p-9f, 0x7p-9f, 1.875f, 448};
    for (uint32_t code = 0; code < 16; ++code)
        for (int place = 0; place < 8; ++place)
            for (size_t i = 0; i < COUNT_OF(scales); ++i) {
                const uint32_t word = ~((code ^ 15) << 4 * place);
                const uint32_t bits = spread_codes(word, place % 4) >> place / 4 * 16 << 16;
                const float decoded = float_from(bits) * (scales[i] * SCALE_BOOST);
                const float value = (code & 8 ? -1.0f : 1.0f) * code_values[code & 7];
                assert_int_equal(bits_of(decoded * DECODED_UNIT), bits_of(value * scales[i]));
                assert_int_equal(bits_of(decoded) & 0xFFFF, 0);
            }
}

/* A thread reads 16-byte chunks 2 * thread and the next, and fills its registers in order. Its
 * register `high` of a slice holds columns 8 * high + 2 * thread and the next. */
static void the_narrow_operand_has_the_order_of_the_registers(void **state)
{
    (void)state;
    for (int panel = 0; panel < 3; ++panel)
        for (int thread = 0; thread < 4; ++thread)
            for (int turn = 0; turn < 32; ++turn) {
                const int slice = turn / 2, high = turn % 2, chunk = 2 * thread + turn / 16;
                const int column = PANEL_CODES * panel + 16 * slice + 8 * high + 2 * thread;
                const struct pair_origin origin = pair_origin_of(column / 2);
                assert_int_equal(origin.word, 32 * panel + 4 * chunk + turn % 16 / 4);
                assert_int_equal(origin.pair, turn % 4);
            }
}

static void a_window_has_its_rows_scales_and_none_after_them(void **state)
{
    (void)state;
    for (int skew = 0; skew <= 2; skew += 2)
        for (int left = -PANEL_SCALES; left <= 2 * PANEL_SCALES; left += 2)
            for (int scale = 0; scale < PANEL_SCALES; ++scale) {
                const int byte = skew + scale;
                assert_in_range(byte, 0, SCALE_WINDOW_BYTES - 1);
                assert_int_equal(byte % 4 < window_word_bytes(byte / 4, skew, left), scale < left);
            }
}

static struct plan *plan_on_h100(const struct problem *problem, struct gemm_tuning tuning,
                                 struct error *error)
{
    struct device device;
    require(device_describe("h100", &device, error));
    struct choice choice = {.variant = &gemm_hopper};
    memcpy(&choice.tuning, &tuning, sizeof tuning);
    return plan_create(problem, &choice, &device, NULL, error);
}

static struct plan *plan_for(enum precision precision, struct gemm_shape shape,
                             struct gemm_tuning tuning)
{
    const struct problem problem =
        gemm_problem(precision, shape, (struct gemm_recipe){.b_role = WEIGHT});
    struct error error = {0};
    struct plan *plan = plan_on_h100(&problem, tuning, &error);
    require(plan);
    return plan;
}

static const struct launch *last_launch(const struct plan *plan)
{
    return &plan->steps[plan->step_count - 1].launch;
}

static void check_default(enum precision precision, struct gemm_shape shape)
{
    struct plan *plan = plan_for(precision, shape, (struct gemm_tuning){0});
    const struct launch *launch = last_launch(plan);
    assert_string_equal(launch->kernel.entry, "gemm_narrow");
    assert_int_equal(plan->emulated, precision == PRECISION_NVFP4);
    assert_in_range(launch->cluster, 1, MAX_SPLIT);

    const int64_t resident = (plan->device.shared_bytes + 1024) / (launch->shared_bytes + 1024);
    assert_true(resident >= 2 || launch->blocks <= plan->device.multiprocessors);
    if (launch->cluster > 1)
        assert_true(launch->blocks <= resident * plan->device.multiprocessors);
    /* Splits are powers of two, so 128 blocks count as filling the 132 SMs. */
    if (shape.k >= 4096 && shape.m * shape.n >= 4096)
        assert_true(launch->blocks >= 128);
    plan_destroy(plan);
}

static void default_blocks_fill_the_card_and_split_only_to_do_so(void **state)
{
    (void)state;
    const int64_t thin[] = {1, 16, 17, 40, 64, 128}, wide[] = {8, 4096, 8448}, k[] = {8, 200000};
    for (enum precision precision = 0; precision < PRECISION_COUNT; ++precision)
        for (size_t i = 0; i < COUNT_OF(thin) * COUNT_OF(wide) * COUNT_OF(k); ++i) {
            /* Beside 128, a side longer than 16 for each SM goes to the main kernel. */
            const int64_t a = thin[i % 6], b = smaller(wide[i / 6 % 3], a > 64 ? 2112 : INT32_MAX);
            check_default(precision, (struct gemm_shape){.m = a, .n = b, .k = k[i / 18]});
            /* In bf16 so does one beside 64 columns. */
            const int64_t rows = precision == PRECISION_BF16 && a == 64 ? smaller(b, 2112) : b;
            check_default(precision, (struct gemm_shape){.m = rows, .n = a, .k = k[i / 18]});
        }
}

static void assert_kernel(struct gemm_shape shape, struct gemm_tuning tuning, const char *entry)
{
    struct plan *plan = plan_for(PRECISION_BF16, shape, tuning);
    assert_string_equal(last_launch(plan)->kernel.entry, entry);
    plan_destroy(plan);
}

static void a_tuning_overrules_the_shape(void **state)
{
    (void)state;
    const struct gemm_shape thin = {.m = 16, .n = 4096, .k = 4096},
                            square = {.m = 4096, .n = 4096, .k = 4096};
    const struct gemm_shape summed = {
        .m = 16, .n = 4096, .k = 4096, .layout = LAYOUT_TN, .row_sums = true};
    assert_kernel(square, (struct gemm_tuning){0}, "gemm_hopper");
    assert_kernel((struct gemm_shape){.m = 8192, .n = 64, .k = 4096}, (struct gemm_tuning){0},
                  "gemm_hopper");
    assert_kernel(summed, (struct gemm_tuning){0}, "gemm_hopper");
    assert_kernel(thin, (struct gemm_tuning){.loop.tile_m = 128}, "gemm_hopper");
    assert_kernel(square, (struct gemm_tuning){.loop.tile_n = 32}, "gemm_narrow");
    assert_kernel(square, (struct gemm_tuning){.loop.split_k = 3}, "gemm_narrow");
}

static void assert_declined(enum precision precision, struct gemm_shape shape,
                            struct gemm_tuning tuning, const char *words)
{
    const struct problem problem = gemm_problem(precision, shape, (struct gemm_recipe){0});
    struct error error = {0};
    assert_null(plan_on_h100(&problem, tuning, &error));
    assert_error(&error, UNSUPPORTED, words);
}

static void what_cannot_run_says_why(void **state)
{
    (void)state;
    const struct gemm_shape thin = {.m = 16, .n = 4096, .k = 4096};
    assert_declined(PRECISION_BF16, (struct gemm_shape){.m = 16, .n = 4096, .k = 100},
                    (struct gemm_tuning){0}, "k=100 is not a multiple of 8");
    assert_declined(PRECISION_BF16, thin,
                    (struct gemm_tuning){.loop = {.tile_m = 16, .tile_n = 32}}, "not 32");
    assert_declined(PRECISION_BF16, thin, (struct gemm_tuning){.loop.band = 2, .step_bytes = 128},
                    "no cluster, order or band");
    assert_declined(PRECISION_FP8, thin,
                    (struct gemm_tuning){.loop = {.tile_m = 128, .tile_n = 128, .split_k = 1}},
                    "registers");
    assert_declined(PRECISION_NVFP4, thin,
                    (struct gemm_tuning){.loop.stages = 8, .step_bytes = 512}, "shared memory");
}

static void each_section_has_its_rows_of_b_and_its_columns_of_c(void **state)
{
    (void)state;
    enum { B_MAP = 1, C_POINTER = 8 };
    struct plan *plan =
        plan_for(PRECISION_BF16, (struct gemm_shape){.m = 1000, .n = 72, .k = 512, .sections = 3},
                 (struct gemm_tuning){0});
    assert_int_equal(plan->step_count, 3);
    for (int section = 0; section < 3; ++section) {
        const struct argument *arguments = plan->steps[section].launch.arguments;
        assert_int_equal(arguments[B_MAP].map.rows, 24);
        assert_int_equal(arguments[B_MAP].offset, section * 24 * 512 * 2);
        assert_int_equal(arguments[C_POINTER].offset, section * 24 * 2);
    }
    plan_destroy(plan);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(codes_decode_exactly_under_the_extreme_scales),
        cmocka_unit_test(the_narrow_operand_has_the_order_of_the_registers),
        cmocka_unit_test(a_window_has_its_rows_scales_and_none_after_them),
        cmocka_unit_test(default_blocks_fill_the_card_and_split_only_to_do_so),
        cmocka_unit_test(a_tuning_overrules_the_shape),
        cmocka_unit_test(what_cannot_run_says_why),
        cmocka_unit_test(each_section_has_its_rows_of_b_and_its_columns_of_c),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
