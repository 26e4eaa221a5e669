/* Every format on every card, through the plans that the card would get, and the kernels around
 * the library. The last tests do the same with those kernels on a GPU, which may be any. */
#include "../core/gpu.h"

#include "bench.h"
#include "core/text.h"
#include "ops/gemm/coefficients.h"
#include "ops/gemm/gemm.h"
#include "reference/formats.h"
#include "reference/instruction.h"
#include "stand_in.h"
#include "stand_in_factors.h"

static struct error error;

enum { NVFP4 = SCALING_MX + 1, FORMAT_COUNT };

static const struct card {
    const char *name, *pose;
    bool is_native[FORMAT_COUNT]; /* tensor, delayed, row, block, mx, NVFP4 */
} cards[] = {
    {"sm_80", NULL, {false}},
    {"sm_89", NULL, {true, true, true}},
    {"sm_90", NULL, {true, true, true, true}},
    {"sm_100", NULL, {true, true, true, true, true, true}},
    {"sm_120", NULL, {true, true, true, true, true, true}},
    {"sm_90", "sm_80", {false}},
    {"sm_90", "sm_120", {true, true, true}},
};

static const struct card *const hopper = &cards[2], *const blackwell = &cards[4];

/* The layout gives the roles, as in a layer. */
static struct problem problem_in(int format, struct gemm_shape shape)
{
    const struct gemm_recipe recipe = {
        .common.scaling = format == NVFP4 ? SCALING_TENSOR : format,
        .a_role = shape.layout == LAYOUT_NT ? ACTIVATION : GRADIENT,
        .b_role = shape.layout == LAYOUT_TN ? ACTIVATION : WEIGHT,
    };
    return gemm_problem(format == NVFP4 ? PRECISION_NVFP4 : PRECISION_FP8, shape, recipe);
}

static struct device device_of(const struct card *card)
{
    struct device device;
    require(device_describe(card->name, &device, &error));
    require(!card->pose || device_pose(&device, card->pose, &error));
    return device;
}

static struct plan *plan_on(const struct card *card, const struct problem *problem)
{
    const struct device device = device_of(card);
    const struct choice choice = {.variant = is_gpu(&device) ? &gemm_cublaslt : &gemm_on_cpu};
    return plan_create(problem, &choice, &device, NULL, &error);
}

/* Sizes differ from row to row and from block to block, so that a scale out of place shows. */
static void fill(const struct run *run)
{
    for (int slot = 0; slot < GEMM_OPERAND_COUNT; ++slot) {
        const struct view view = run_operand(run, slot);
        if (is_packed(view.tensor.format) || run->plan->parts[0]->operands[slot].kind == OUTPUT)
            continue;
        const int64_t cols = view.tensor.cols;
        for (int64_t i = 0; i < view.tensor.rows * cols; ++i) {
            const uint64_t row = i / cols, col = i % cols;
            const uint64_t exponent = mix64(row << 20 | col / 32) % 3 + row / 128 + col / 128 % 2;
            set_element(view.data, view.tensor.format.element == F32, i,
                        ldexpf((int8_t)mix64((i + 1) * MAX_OPERANDS + slot), (int)exponent - 10));
        }
    }
}

static struct run run_reference(int format, struct gemm_shape shape)
{
    shape.packed = false;
    const struct problem problem = problem_in(format, shape);
    const struct run run = run_open(plan_on(&(struct card){.name = "cpu"}, &problem));
    fill(&run);
    run_steps(&run);
    return run;
}

/* The quantizers are not under test, so their work is taken from the reference. */
static struct run run_beside(const struct run *reference, struct plan *plan)
{
    const struct run run = run_open(plan);
    fill(&run);
    for (int slot = GEMM_A_PACKED; slot <= GEMM_B_PACKED; ++slot) {
        const struct view packed = run_operand(reference, slot);
        memcpy(run_operand(&run, slot).data, packed.data, packed.layout.bytes);
    }
    run_steps(&run);
    return run;
}

static void assert_same_c(const struct run *got, const struct run *wanted)
{
    const struct view c = run_operand(got, GEMM_C);
    const bool is_f32 = c.tensor.format.element == F32;
    const int64_t count = c.tensor.rows * c.tensor.cols;
    const void *right = run_operand(wanted, GEMM_C).data;
    double typical = 0;
    for (int64_t i = 0; i < count; ++i)
        typical += fabsf(element_at(right, is_f32, i)) / (double)count;
    for (int64_t i = 0; i < count; ++i) {
        const double value = element_at(c.data, is_f32, i), exact = element_at(right, is_f32, i);
        if (fabs(value - exact) <= (fabs(exact) + typical) / (is_f32 ? 16384 : 128))
            continue;
        char name[NAME_CAPACITY];
        problem_name(&got->plan->parts[0]->problem, NULL, name);
        give_up("%s on %s: element %d is %g, not %g", name, got->plan->device.arch, (int)i, value,
                exact);
    }
}

static void check_on_card(const struct card *card, int format, struct gemm_shape shape,
                          const struct run *wanted)
{
    const struct problem problem = problem_in(format, shape);
    struct plan *plan = plan_on(card, &problem);
    const bool is_ragged = shape.n % 8 != 0;
    if (card == hopper && card->is_native[format] && is_ragged) {
        assert_null(plan);
        assert_error(&error, UNSUPPORTED, "multiple of 8");
        return;
    }
    if (!plan)
        give_up("%s", error.message);
    if (shape.packed) /* quantizers have their own say */
        assert_int_equal(plan->emulated, !card->is_native[format] || is_ragged);
    struct run got = run_beside(wanted, plan);
    assert_same_c(&got, wanted);
    run_close(&got);
}

static void every_format_gives_the_references_product_on_every_card(void **state)
{
    (void)state;
    need_the_library();
    static const struct gemm_shape shapes[] = {
        {132, 136, 200, .layout = LAYOUT_NT},
        {36, 24, 72, .packed = true, .bias = true, .addend = true},
        {36, 24, 72, LAYOUT_NN, .packed = true, .adapter_k = 8, .bias = true, .addend = true},
        {36, 24, 161, LAYOUT_TN, .packed = true, .accumulate = true},
        {4, 8, 1, LAYOUT_TN, .packed = true, .accumulate = true, .adapter_k = 8},
        {37, 13, 40, .packed = true, .bias = true},
        {37, 3, 40, .packed = true, .bias = true, .addend = true},
        {5, 13, 40, LAYOUT_TN, .packed = true, .accumulate = true},
    };
    for (int format = 0; format < FORMAT_COUNT; ++format) {
        for (size_t i = 0; i < COUNT_OF(shapes); ++i) {
            struct run wanted = run_reference(format, shapes[i]);
            for (size_t card = 0; card < COUNT_OF(cards); ++card)
                check_on_card(&cards[card], format, shapes[i], &wanted);
            run_close(&wanted);
        }
    }
}

static struct view view_named(const struct run *run, const char *name)
{
    buffer_id id = 1;
    while (strcmp(run->plan->buffers[id].name, name) != 0)
        require(++id < run->plan->buffer_count);
    return run_view(run, id);
}

static uint8_t wanted_scale(const struct view *packed, int64_t row, int64_t col)
{
    const struct layout layout = packed->layout;
    const uint8_t *scale = packed->data + layout.scales +
                           row / block_rows(packed->tensor) * layout.scale_row_stride +
                           col / block_cols(packed->tensor) * layout.scale_col_stride;
    return block_cols(packed->tensor) == 128 ? 127 + ilogbf(*(const float *)scale) : *scale;
}

static void assert_tiled(struct view packed, struct view tiles)
{
    const int length = packed.tensor.format.element == E2M1 ? 16 : 32;
    const int64_t rows = packed.tensor.rows, blocks = round_up(packed.tensor.cols, 32) / length;
    assert_int_equal(tiles.layout.bytes, ceil_div(rows, 128) * ceil_div(blocks, 4) * 512);
    uint8_t *wanted = calloc(1, tiles.layout.bytes);
    require(wanted);
    for (int64_t row = 0; row < rows; ++row)
        for (int64_t block = 0; block < blocks; ++block)
            wanted[tiled_offset(row, block, blocks)] = wanted_scale(&packed, row, block * length);
    assert_memory_equal(tiles.data, wanted, tiles.layout.bytes);
    free(wanted);
}

static float amax_of(struct view plain)
{
    float amax = 0;
    for (int64_t i = 0; i < plain.tensor.rows * plain.tensor.cols; ++i)
        amax = fmaxf(amax, fabsf(element_at(plain.data, false, i)));
    return amax;
}

static void scales_and_alpha_follow_their_formulas(void **state)
{
    (void)state;
    need_the_library();
    static const struct gemm_shape shapes[] = {
        {1, 8, .k = 1}, {128, 256, .k = 128}, {129, 8, .k = 1100}, {3, 392, .k = 545}};
    for (int format = SCALING_BLOCK; format <= NVFP4; ++format) {
        for (size_t i = 0; i < COUNT_OF(shapes); ++i) {
            const struct problem problem = problem_in(format, shapes[i]);
            struct run wanted = run_reference(format, shapes[i]);
            struct run got = run_beside(&wanted, plan_on(blackwell, &problem));
            assert_tiled(run_operand(&got, GEMM_A_PACKED), view_named(&got, "a_scale_tiles"));
            assert_tiled(run_operand(&got, GEMM_B_PACKED), view_named(&got, "b_scale_tiles"));
            const float amaxes =
                amax_of(run_operand(&got, GEMM_A)) * amax_of(run_operand(&got, GEMM_B));
            const float alpha = element_at(view_named(&got, "coefficients").data, true, ALPHA);
            assert_true(fabsf(alpha / (format == NVFP4 ? amaxes / 2688 / 2688 : 1) - 1) < 1e-6f);
            assert_same_c(&got, &wanted);
            run_close(&got);
            run_close(&wanted);
        }
    }
}

static void what_is_not_finite_stays_so(void **state)
{
    (void)state;
    need_the_library();
    for (int format = 0; format < FORMAT_COUNT; ++format) {
        const struct problem problem = problem_in(format, (struct gemm_shape){4, 8, .k = 200});
        struct run wanted = run_open(plan_on(&(struct card){.name = "cpu"}, &problem));
        fill(&wanted);
        set_element(run_operand(&wanted, GEMM_A).data, false, 199, INFINITY);
        run_steps(&wanted);
        struct run got = run_beside(&wanted, plan_on(blackwell, &problem));
        assert_true(isnan(element_at(run_operand(&got, GEMM_C).data, false, 0)));
        run_close(&got);
        run_close(&wanted);
    }
}

static void retiling_is_timed_only_for_packed_inputs(void **state)
{
    (void)state;
    for (int packed = 0; packed < 2; ++packed) {
        const struct problem problem =
            problem_in(NVFP4, (struct gemm_shape){64, 64, 64, .packed = packed});
        struct plan *plan = plan_on(blackwell, &problem);
        require(plan);
        const struct step *retiling = &plan->steps[plan->step_count - 2];
        assert_string_equal(retiling->launch.kernel.entry, "retile_scales");
        assert_int_equal(retiling->phase, packed ? FORWARD : SETUP);
        assert_int_equal(plan->buffers[retiling->launch.arguments[2].buffer].kind,
                         packed ? SCRATCH : STATE);
        assert_false(plan->emulated);
        plan_destroy(plan);
    }
}

static void unfused_layers_take_every_format_on_every_card(void **state)
{
    (void)state;
    static const char *const layers[] = {
        "linear tokens=36 in_features=72 out_features=40 accumulate=true",
        "ln_mlp tokens=36 hidden=72 ffn=40 activation=swiglu lora_rank=8",
    };
    for (size_t i = 0; i < COUNT_OF(layers) * COUNT_OF(cards) * FORMAT_COUNT; ++i) {
        const struct card *card = &cards[i / FORMAT_COUNT % COUNT_OF(cards)];
        const size_t format = i % FORMAT_COUNT;
        char name[NAME_CAPACITY] = "";
        text_append(name, sizeof name, "%s variant=unfused precision=%s%s",
                    layers[i / FORMAT_COUNT / COUNT_OF(cards)],
                    format == NVFP4 ? "nvfp4" : "fp8 scaling=",
                    format == NVFP4 ? "" : scaling_names[format]);
        struct problem problem;
        struct choice choice;
        const struct device device = device_of(card);
        require(problem_parse(name, &problem, &choice, &error));
        struct plan *plan = plan_create(&problem, &choice, &device, NULL, &error);
        if (!plan)
            give_up("%s on %s: %s", name, device.arch, error.message);
        assert_int_equal(plan->emulated, !card->is_native[format]);
        plan_destroy(plan);
    }
}

static void need_a_gpu(void)
{
    if (!bench_gpu)
        bench_gpu = open_gpu_or_skip();
}

static void on_a_gpu_the_block_scaled_instruction_follows_the_isa(void **state)
{
    (void)state;
    need_a_gpu();
    if (!check_block_scaled_instruction(bench_gpu, &error))
        give_up("%s", error.message);
}

static void on_a_gpu_scales_and_alpha_follow_their_formulas(void **state)
{
    need_a_gpu();
    scales_and_alpha_follow_their_formulas(state);
    what_is_not_finite_stays_so(state);
}

static void on_a_gpu_every_format_gives_the_references_product(void **state)
{
    need_a_gpu();
    every_format_gives_the_references_product_on_every_card(state);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_format_gives_the_references_product_on_every_card),
        cmocka_unit_test(scales_and_alpha_follow_their_formulas),
        cmocka_unit_test(what_is_not_finite_stays_so),
        cmocka_unit_test(retiling_is_timed_only_for_packed_inputs),
        cmocka_unit_test(unfused_layers_take_every_format_on_every_card),
        cmocka_unit_test(on_a_gpu_the_block_scaled_instruction_follows_the_isa),
        cmocka_unit_test(on_a_gpu_scales_and_alpha_follow_their_formulas),
        cmocka_unit_test(on_a_gpu_every_format_gives_the_references_product),
    };
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    machine_close(bench_gpu);
    return failures;
}
