/* The check of a fused activation, on a model of its kernel that is right but rounds otherwise than
 * the reference does, and on that model with faults planted. */
#include <stdlib.h>

#include "ops/activation/activation.h"
#include "ops/activation/reference.h"
#include "ops/quantize/reference.h"
#include "reference/variant.h"
#include "rig.h"

enum fault {
    NO_FAULT,
    SWAPPED_HALVES,
    CODES_ONE_UP,
    TRUNCATED_CODES,
    STALE_TRANSPOSED_COPY,
    WIDER_SCALE,
    DIRTY_PADDING,
    NAN_SCALE,
    OTHER_RANDOM_BITS,
    WRONG_HISTORY,
    WRONG_AMAX,
    WRONG_SUM,
};

static enum fault planted;

static float *at(struct source matrix, int64_t row, int64_t col)
{
    return (float *)row_at(&matrix.matrix.view, (int)row) + col;
}

/* An accumulator that loses a little towards zero, and a little at random. The fast one is as far
 * off as an H100's at k = 16384. */
static void disturb(struct source c, const struct problem *problem)
{
    const float error = !in_fp8(problem) ? 1e-6f : gemm_accumulates_fast(problem) ? 4e-3f : 3e-4f;
    const int cols = source_cols(&c);
    for (int row = 0; row < source_rows(&c); ++row) {
        double squares = 0;
        for (int col = 0; col < cols; ++col)
            squares += pow(*at(c, row, col), 2);
        for (int col = 0; col < cols; ++col)
            *at(c, row, col) += error * (draw_value(UNIFORM, (uint64_t)row, (uint64_t)col) *
                                             (float)sqrt(squares / cols) -
                                         *at(c, row, col));
    }
}

static void swap_halves(struct source c)
{
    const int half = source_cols(&c) / 2;
    for (int row = 0; row < source_rows(&c); ++row) {
        for (int col = 0; col < half; ++col) {
            const float u = *at(c, row, col);
            *at(c, row, col) = *at(c, row, half + col);
            *at(c, row, half + col) = u;
        }
    }
}

/* Hardware exponentials: a little off, and zero where a sigmoid would be subnormal. */
static void approximate(struct source result)
{
    for (int i = 0; i < source_rows(&result) * source_cols(&result); ++i) {
        float *value = at(result, 0, i);
        *value *= fabsf(*value) < FLT_MIN ? 0 : 1 + 2e-6f * draw_value(UNIFORM, 1, (uint64_t)i);
    }
}

static bool make_band(struct reference *reference, struct annex annex, int64_t first,
                      struct source band)
{
    const struct problem *problem = &reference->part->problem;
    const struct activation_shape *shape = activation_shape_of(problem);
    const int rows = source_rows(&band);
    const struct source c = take_temporary(&annex, rows, shape->product.n);
    const struct source z = row_window(operand_source(reference, ACTIVATION_Z), first, rows);
    assert_true(set_product_rows(reference, c, gemm_product(reference), first));
    disturb(c, problem);
    assert_true(round_to_bf16(reference, c));
    assert_true(!shape->keeps_product || put_rows(reference, GEMM_C, first, c));
    if (planted == SWAPPED_HALVES)
        swap_halves(c);
    assert_true(shape->derivative
                    ? set_activation_gradient(reference, band, shape->activation, z, c)
                    : set_activated(reference, band, shape->activation, c));
    approximate(band);
    return true;
}

/* In the first 16 x 16 block, as far as there is a code above. */
static void step_codes_up(const struct view *view)
{
    const struct matrix packed = matrix_of(*view);
    const enum element element = view->tensor.format.element;
    for (int row = 0; row < STRIP; ++row) {
        struct coded_strip coded = read_codes(&packed, row, 0);
        for (int i = 0; i < STRIP; ++i)
            coded.codes[i] += fabsf(code_value(element, coded.codes[i])) < largest_code(element);
        write_codes(&packed, row, 0, &coded);
    }
}

/* Steps back each code that was rounded up, in a straight copy. */
static void truncate_codes(const struct view *view, struct source values)
{
    const struct matrix packed = matrix_of(*view);
    for (int row = 0; row < view->tensor.rows; ++row) {
        for (int col = 0; col < view->tensor.cols; col += STRIP) {
            struct coded_strip coded = read_codes(&packed, row, col);
            const struct strip got = decode(view->tensor.format, &coded);
            const struct strip wanted = read_strip(&values, row, col);
            for (int i = 0; i < STRIP; ++i)
                coded.codes[i] -= fabsf(got.values[i]) > fabsf(wanted.values[i]);
            write_codes(&packed, row, col, &coded);
        }
    }
}

/* Twice the scale and half the codes: much the same values, but not the recipe. */
static void widen_first_scale(const struct view *view)
{
    const struct matrix packed = matrix_of(*view);
    const struct format format = view->tensor.format;
    for (int col = 0; col < smaller(packed.block_cols, view->tensor.cols); col += STRIP) {
        struct coded_strip coded = read_codes(&packed, 0, col);
        for (int i = 0; i < STRIP; ++i)
            coded.codes[i] = (uint8_t)nearest_code(format.element,
                                                   code_value(format.element, coded.codes[i]) / 2);
        coded.scale += format.blocking == PER_1X32 ? 1 : format.blocking == PER_1X16 ? 8 : 1 << 23;
        write_codes(&packed, 0, col, &coded);
    }
}

static void tamper(const struct view own[QUANTIZE_OPERAND_COUNT], struct source values)
{
    const struct view *q = &own[QUANTIZE_Q], *q_t = &own[QUANTIZE_Q_T];
    if (planted == CODES_ONE_UP)
        step_codes_up(q);
    else if (planted == TRUNCATED_CODES)
        truncate_codes(q, values);
    else if (planted == STALE_TRANSPOSED_COPY)
        memcpy(row_at(q_t, 20), row_at(q_t, 4), (size_t)q_t->layout.pitch);
    else if (planted == WIDER_SCALE)
        widen_first_scale(q);
    else if (planted == DIRTY_PADDING)
        row_at(q, 1)[-1] = 1;
    else if (planted == NAN_SCALE)
        memset(q->data + q->layout.scales, 0xFF, 4);
    else if (planted == WRONG_HISTORY)
        ((float *)own[QUANTIZE_AMAX_HISTORY].data)[1] *= 1.1f;
    else if (planted == WRONG_AMAX)
        ++((uint32_t *)own[QUANTIZE_AMAXES].data)[1];
    else if (planted == WRONG_SUM)
        ((uint16_t *)own[QUANTIZE_SUMS].data)[5] = 0;
}

static bool run_model(const struct part *part, enum phase phase, struct machine *machine,
                      void *handle, const struct view views[MAX_OPERANDS], void *stream,
                      struct error *error)
{
    (void)handle;
    (void)stream;
    struct part model = *part;
    model.identity += planted == OTHER_RANDOM_BITS;
    struct workspace workspace = {machine, slab_size_for(&machine->device), NULL};
    slab_size_admit_reference(&workspace.size, part);
    workspace.memory = machine_allocate(machine, workspace_bytes(workspace.size), error);
    struct reference reference = {&model, views, .workspace = &workspace, .sink = &storing_sink,
                                  .error = error};
    const struct outlet outlet = activation_outlet(&part->problem);
    assert_done(workspace.memory && put_outlet(&reference, phase, &outlet, make_band), *error);

    struct annex annex = annex_of(&reference);
    tamper(views + ACTIVATION_OUTLET, take_outlet_temporary(&annex, &outlet, workspace.size.side));
    machine_release(machine, workspace.memory);
    return true;
}

struct format_choice {
    enum precision precision;
    struct recipe recipe;
};

#define FP8_RECIPE(...)                                                                            \
    {                                                                                              \
        PRECISION_FP8,                                                                             \
        {                                                                                          \
            .amax_history = 4, __VA_ARGS__                                                         \
        }                                                                                          \
    }

enum { DELAYED, FAST, ROW, BLOCK, MX, NVFP4, TENSOR, BF16_FORMAT, FORMAT_COUNT };

static const struct format_choice formats[FORMAT_COUNT] = {
    [DELAYED] = FP8_RECIPE(.scaling = SCALING_DELAYED),
    [FAST] = FP8_RECIPE(.scaling = SCALING_DELAYED, .margin = 1, .fast_accum = FAST_ACCUM_TRUE),
    [ROW] = FP8_RECIPE(.scaling = SCALING_ROW),
    [BLOCK] = FP8_RECIPE(.scaling = SCALING_BLOCK),
    [MX] = FP8_RECIPE(.scaling = SCALING_MX),
    [NVFP4] = {PRECISION_NVFP4, {.stochastic_rounding = true, .hadamard = true}},
    [TENSOR] = FP8_RECIPE(.scaling = SCALING_TENSOR),
    [BF16_FORMAT] = {.precision = PRECISION_BF16},
};

static struct problem activation_for(int format, struct activation_shape shape)
{
    shape.outlet.straight = shape.outlet.transposed = true;
    shape.outlet.sums = shape.derivative;
    return activation_problem(formats[format].precision, shape,
                              (struct gemm_recipe){formats[format].recipe, ACTIVATION, WEIGHT});
}

/* The verdict on the model, or without one on the reference variant. */
static bool passes(struct machine *cpu, const struct problem *problem, const char *data,
                   const struct library *model, double *check, struct error *error)
{
    struct rig rig;
    struct verdict verdict;
    rig_open_problem(&rig, cpu, problem, data, SLAB_SIDE_MULTIPLE);
    if (model)
        rig.plan->steps[rig.plan->step_count - 1].call.library = model;
    const bool right = rig_verify(&rig, &verdict, error);
    *check = verdict.check / problem->op->check_limit(problem);
    rig_close(&rig);
    return right;
}

static const struct library model_library = {.name = "model", .run = run_model};

static int64_t pick(uint64_t *bits, int64_t count)
{
    *bits = mix64(*bits + 1);
    return (int64_t)(*bits % (uint64_t)count);
}

static struct problem random_problem(uint64_t bits)
{
    const int64_t sizes[] = {1, 1, 2, 3, 17, 33, 129}, count = COUNT_OF(sizes);
    const enum delivery deliveries[] = {DELIVER_PLAIN,  DELIVER_MEASURED, DELIVER_BOTH,
                                        DELIVER_PACKED, DELIVER_PACKED,   DELIVER_PACKED};
    struct activation_shape shape = {.activation = (enum activation)pick(&bits, GLU + 1)};
    shape.derivative = pick(&bits, 2);
    shape.keeps_product = pick(&bits, 2);
    shape.outlet.delivery = deliveries[pick(&bits, COUNT_OF(deliveries))];
    shape.product.m = sizes[pick(&bits, count)];
    shape.product.n = sizes[pick(&bits, count)];
    shape.product.n *= is_gated(shape.activation) && !shape.derivative ? 2 : 1;
    shape.product.k = 32;
    shape.product.bias = pick(&bits, 2);
    shape.product.adapter_k = 8 * pick(&bits, 2);
    return activation_for((int)pick(&bits, FORMAT_COUNT), shape);
}

static void assert_passes(struct machine *cpu, const struct problem *problem, const char *data,
                          const struct library *model, double *worst)
{
    char name[NAME_CAPACITY];
    struct error error;
    double check;
    problem_name(problem, NULL, name);
    const bool right = passes(cpu, problem, data, model, &check, &error);
    if (!right)
        print_error("%s data=%s\n", name, data);
    assert_done(right, error);
    *worst = fmax(*worst, check);
}

static void right_results_pass(void **state)
{
    const char *const data[] = {"normal", "outliers", "large", "uniform", "large", "zeros"};
    const char *trials = getenv("OUTLET_TRIALS");
    double worst = 0;
    planted = NO_FAULT;
    for (long i = 0; i < (trials ? strtol(trials, NULL, 10) : 300); ++i) {
        const struct problem problem = random_problem((uint64_t)i << 32);
        assert_passes(*state, &problem, data[i % COUNT_OF(data)], i % 5 ? &model_library : NULL,
                      &worst);
    }
    print_message("the worst check is %.3f of its limit\n", worst);
}

static void results_of_several_bands_pass(void **state)
{
    double worst = 0;
    planted = NO_FAULT;
    for (enum delivery delivery = DELIVER_PLAIN; delivery <= DELIVER_BOTH; ++delivery) {
        const struct activation_shape shape = {
            {.m = 2100, .n = 6, .k = 32}, SWIGLU, .derivative = true, .outlet.delivery = delivery};
        const struct problem problem = activation_for(ROW, shape);
        assert_passes(*state, &problem, "normal", &model_library, &worst);
    }
}

enum form { UNSEEN, KEPT, DERIVATIVE };

static void assert_caught(struct machine *cpu, enum fault fault, int format, enum form form,
                          enum delivery delivery, const char *words)
{
    const struct activation_shape shape = {
        .product = {.m = 70, .n = 84, .k = 32},
        .activation = SWIGLU,
        .derivative = form == DERIVATIVE,
        .keeps_product = form == KEPT,
        .outlet.delivery = delivery,
    };
    const struct problem problem = activation_for(format, shape);
    struct error error = {0};
    double check;
    planted = fault;
    const bool right = passes(cpu, &problem, "normal", &model_library, &check, &error);
    print_message("fault %d, format %d, form %d: %.3g of the limit\n", fault, format, form, check);
    assert_false(right);
    if (!strstr(error.message, words))
        assert_string_equal(error.message, words);
}

static void wrong_codes_are_caught(void **state)
{
    const char *const far = "from the reference";
    for (int format = 0; format <= TENSOR; ++format) {
        for (enum form form = UNSEEN; form <= DERIVATIVE; ++form) {
            assert_caught(*state, CODES_ONE_UP, format, form, DELIVER_PACKED,
                          "rows 0 to 15, columns 0 to 15");
            assert_caught(*state, STALE_TRANSPOSED_COPY, format, form, DELIVER_PACKED, "_t is");
            /* The fast accumulator's own error can hide truncation, unless c is stored. */
            if (format != FAST || form == KEPT)
                assert_caught(*state, TRUNCATED_CODES, format, form, DELIVER_PACKED, far);
        }
        assert_caught(*state, SWAPPED_HALVES, format, UNSEEN, DELIVER_PACKED, "h_packed");
        assert_caught(*state, DIRTY_PADDING, format, UNSEEN, DELIVER_PACKED,
                      "the padding at row 0");
        assert_caught(*state, NAN_SCALE, format, UNSEEN, DELIVER_PACKED, "h_packed");
    }
    assert_caught(*state, SWAPPED_HALVES, BF16_FORMAT, KEPT, DELIVER_PLAIN, far);
    assert_caught(*state, OTHER_RANDOM_BITS, NVFP4, DERIVATIVE, DELIVER_PACKED, far);
    assert_caught(*state, CODES_ONE_UP, BLOCK, UNSEEN, DELIVER_BOTH, "the code at row 0");
}

static void wrong_scales_and_state_are_caught(void **state)
{
    for (int format = 0; format <= TENSOR; ++format)
        assert_caught(*state, WIDER_SCALE, format, UNSEEN, DELIVER_PACKED,
                      "the scale at row 0, column 0");
    assert_caught(*state, WRONG_HISTORY, DELAYED, UNSEEN, DELIVER_PACKED, "amax_history, entry 1");
    assert_caught(*state, WRONG_AMAX, ROW, UNSEEN, DELIVER_MEASURED, "amaxes, entry 1");
    assert_caught(*state, WRONG_AMAX, NVFP4, KEPT, DELIVER_MEASURED, "amaxes, entry 1");
    assert_caught(*state, WRONG_SUM, BLOCK, DERIVATIVE, DELIVER_PACKED, "sums is");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(right_results_pass),
        cmocka_unit_test(results_of_several_bands_pass),
        cmocka_unit_test(wrong_codes_are_caught),
        cmocka_unit_test(wrong_scales_and_state_are_caught),
    };
    return cmocka_run_group_tests(tests, open_cpu, close_machine);
}
