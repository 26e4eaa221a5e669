#include <stdlib.h>

#include "bench.h"
#include "ops/optimizer/parts.h"

enum { PARAMETERS, GRADIENTS, ROWS = 19, COUNT = ROWS * FLAT_COLS };

static double learning_rate;

static bool emit_optimizer(struct plan *plan, const struct part *part, struct error *error)
{
    return add_optimizer(plan, part->buffers[PARAMETERS], part->buffers[GRADIENTS], learning_rate,
                         error);
}

/* The weights are about 0.03. */
static struct problem optimizer_problem(int64_t rows, double rate)
{
    const struct tensor flat = plain_tensor(BF16, rows, FLAT_COLS);
    const struct operand operands[] = {
        {.name = "parameters", STATE, SETUP, flat, WEIGHT, .fan_in = 1000, .accumulates = true},
        {.name = "gradients", INPUT, FORWARD, flat, GRADIENT},
    };
    learning_rate = rate;
    return toy_problem(emit_optimizer, operands, COUNT_OF(operands));
}

static void open_optimizer(struct rig *rig, double rate)
{
    const struct problem problem = optimizer_problem(ROWS, rate);
    rig_open_native(rig, tested_machine, &problem, "normal");
}

static struct values state_of(const struct rig *rig, int operand)
{
    return values_of_buffer(rig, rig->plan->parts[rig->plan->part_count - 1]->buffers[operand]);
}

static void run_phase(struct rig *rig, enum phase phase)
{
    struct error error;
    const int *starts = rig->plan->phase_start;
    struct program *program = program_load(rig->plan, tested_machine, &error);
    assert_done(program &&
                    program_run(program, starts[phase], starts[phase + 1], rig->addresses,
                                tested_machine->stream, &error) &&
                    machine_wait(tested_machine, &error),
                error);
    program_unload(program);
}

static void upload(const struct rig *rig, int operand, const uint16_t codes[COUNT])
{
    struct error error;
    assert_done(machine_upload(tested_machine, rig->views[operand].data, codes,
                               COUNT * sizeof *codes, &error),
                error);
}

struct weight {
    double value, exp_avg, exp_avg_sq;
};

/* clip_grad_norm_ with a largest norm of 1, and then AdamW as PyTorch documents it. */
static void take_step(struct weight weights[COUNT], const uint16_t gradients[COUNT], int step)
{
    double squares = 0;
    for (int i = 0; i < COUNT; ++i)
        squares += pow(bf16_value(gradients[i]), 2);
    const double coefficient = fmin(1 / (sqrt(squares) + 1e-6), 1);
    for (int i = 0; i < COUNT; ++i) {
        struct weight *weight = &weights[i];
        const double gradient = coefficient * bf16_value(gradients[i]);
        weight->value *= 1 - learning_rate * 0.01;
        weight->exp_avg = 0.9 * weight->exp_avg + 0.1 * gradient;
        weight->exp_avg_sq = 0.999 * weight->exp_avg_sq + 0.001 * gradient * gradient;
        weight->value -= learning_rate * weight->exp_avg / (1 - pow(0.9, step)) /
                         (sqrt(weight->exp_avg_sq) / sqrt(1 - pow(0.999, step)) + 1e-8);
    }
}

static void assert_weights(const struct rig *rig, const struct weight weights[COUNT])
{
    const struct values parameters = values_of(rig, PARAMETERS);
    const struct values master = state_of(rig, ADAMW_MASTER);
    const struct values first = state_of(rig, ADAMW_FIRST_MOMENT);
    const struct values second = state_of(rig, ADAMW_SECOND_MOMENT);
    for (int i = 0; i < COUNT; ++i) {
        assert_near(master.all[i], weights[i].value, 1e-7);
        assert_near(first.all[i], weights[i].exp_avg, 1e-5 * sqrt(weights[i].exp_avg_sq));
        assert_near(second.all[i], weights[i].exp_avg_sq, 1e-5 * weights[i].exp_avg_sq);
        assert_near(parameters.all[i], bf16_value(bf16_code(master.all[i])), 0);
    }
    free(parameters.all);
    free(master.all);
    free(first.all);
    free(second.all);
}

/* Some are clipped and some not; the first are as small as AdamW's epsilon. */
static void several_steps_follow_pytorch(void **state)
{
    (void)state;
    const float sizes[] = {1e-8f, 1e-3f, 1, 0, 0.0072f, 1e4f, 1e-4f};
    static struct weight weights[COUNT];
    static uint16_t gradients[COUNT];
    struct rig rig;
    open_optimizer(&rig, 1e-3);
    const struct values start = values_of(&rig, PARAMETERS);
    for (int i = 0; i < COUNT; ++i)
        weights[i] = (struct weight){.value = start.all[i]};
    run_phase(&rig, SETUP);
    for (int step = 1; step <= (int)COUNT_OF(sizes); ++step) {
        for (int i = 0; i < COUNT; ++i)
            gradients[i] = bf16_code(sizes[step - 1] * draw_value(NORMAL, step, i));
        upload(&rig, GRADIENTS, gradients);
        run_phase(&rig, FORWARD);
        take_step(weights, gradients, step);
        assert_weights(&rig, weights);
    }
    free(start.all);
    rig_close(&rig);
}

static void the_check_passes_at_any_rate(void **state)
{
    (void)state;
    const double rates[] = {0, 1e-7, 1e-4, 0.03, 10};
    const int64_t rows[] = {1, 16, 33, 5, 2};
    const char *const data[] = {"normal", "outliers", "normal", "large", "zeros"};
    for (size_t i = 0; i < COUNT_OF(rates) * COUNT_OF(data); ++i) {
        struct rig rig;
        const struct problem problem =
            optimizer_problem(rows[i % COUNT_OF(rows)], rates[i / COUNT_OF(data)]);
        rig_open_native(&rig, tested_machine, &problem, data[i % COUNT_OF(data)]);
        assert_verified(&rig);
        rig_close(&rig);
    }
}

/* Negative zeros and subnormal weights among them. */
static void a_rate_of_zero_changes_no_bit(void **state)
{
    (void)state;
    static uint16_t codes[COUNT];
    for (int i = 0; i < COUNT; ++i)
        codes[i] = i % 2 ? 0x8000 : (uint16_t)(i * 7 % 0x7F80);
    struct rig rig;
    open_optimizer(&rig, 0);
    upload(&rig, PARAMETERS, codes);
    run_phase(&rig, SETUP);
    run_phase(&rig, FORWARD);
    run_phase(&rig, FORWARD);
    void *after = rig_download(&rig, PARAMETERS);
    assert_memory_equal(after, codes, sizeof codes);
    free(after);
    rig_close(&rig);
}

static void a_norm_that_is_not_finite_spoils_every_weight(void **state)
{
    (void)state;
    const float culprits[] = {NAN, -INFINITY, 1e30f};
    for (size_t which = 0; which < COUNT_OF(culprits); ++which) {
        static uint16_t gradients[COUNT];
        struct rig rig;
        open_optimizer(&rig, 1e-4);
        gradients[COUNT - 1] = bf16_code(culprits[which]);
        upload(&rig, GRADIENTS, gradients);
        run_phase(&rig, SETUP);
        run_phase(&rig, FORWARD);
        const struct values parameters = values_of(&rig, PARAMETERS);
        for (int i = 0; i < COUNT; ++i)
            assert_true(isnan(parameters.all[i]));
        free(parameters.all);
        rig_close(&rig);
    }
}

static void many_weights_are_equal_parts_that_leave_no_gap(void **state)
{
    (void)state;
    struct error error;
    const struct problem problem = optimizer_problem(3 * 65536 + 5, 1e-4);
    struct plan *plan = plan_create(&problem, NULL, &tested_machine->device, NULL, &error);
    assert_done(plan, error);
    struct part *const *updates = plan->parts + plan->part_count - 4;
    int64_t covered = 0;
    for (int i = 0; i < 4; ++i) {
        const buffer_id *buffers = updates[i]->buffers;
        assert_int_equal(same_problem(&updates[i]->problem, &updates[0]->problem), i < 3);
        assert_int_equal(plan->buffers[buffers[ADAMW_PARAMETERS]].offset, covered);
        assert_int_equal(plan->buffers[buffers[ADAMW_GRADIENTS]].offset, covered);
        covered += plan->buffers[buffers[ADAMW_PARAMETERS]].bytes;
    }
    assert_int_equal(covered, plan->buffers[plan->parts[0]->buffers[PARAMETERS]].bytes);
    for (int i = 1; i < plan->part_count; ++i)
        assert_memory_equal(plan->parts[i]->path, "optimizer.", strlen("optimizer."));
    plan_destroy(plan);
}

enum fault { LAST_PLACE, LONG_STRIDE, STALE_PARAMETERS, HEAVY_MOMENT };

static enum fault planted;
static const struct library *right_update;

static bool run_with_fault(const struct part *part, enum phase phase, struct machine *machine,
                           void *handle, const struct view views[MAX_OPERANDS], void *stream,
                           struct error *error)
{
    static float old[COUNT];
    float *master = (float *)views[ADAMW_MASTER].data;
    memcpy(old, master, sizeof old);
    const bool done = right_update->run(part, phase, machine, handle, views, stream, error);
    for (int i = 0; i < COUNT; ++i) {
        if (planted == LAST_PLACE)
            master[i] = nextafterf(master[i], i % 2 ? 1 : -1);
        else if (planted == LONG_STRIDE)
            master[i] += 0.01f * (master[i] - old[i]);
        else if (planted == HEAVY_MOMENT)
            ((float *)views[ADAMW_SECOND_MOMENT].data)[i] *= 1.0001f;
        ((uint16_t *)views[ADAMW_PARAMETERS].data)[i] =
            bf16_code(planted == STALE_PARAMETERS ? old[i] : master[i]);
    }
    return done;
}

/* `words` is what the verdict says, or NULL where it is right. */
static void assert_verdict(enum fault fault, const char *words)
{
    static const struct library faulty = {.name = "faulty", .run = run_with_fault};
    struct rig rig;
    struct error error = {0};
    struct verdict verdict;
    open_optimizer(&rig, 3e-6);
    struct call *update = &rig.plan->steps[rig.plan->step_count - 1].call;
    right_update = update->library;
    update->library = &faulty;
    planted = fault;
    const bool right = rig_verify(&rig, &verdict, &error);
    if (!words)
        assert_done(right, error);
    else if (right || !strstr(error.message, words))
        assert_string_equal(error.message, words);
    rig_close(&rig);
}

/* The update is 1e-4 of the weights. */
static void the_check_sees_a_slightly_wrong_update(void **state)
{
    (void)state;
    assert_verdict(LAST_PLACE, NULL);
    assert_verdict(LONG_STRIDE, "master is");
    assert_verdict(STALE_PARAMETERS, "parameters is");
    assert_verdict(HEAVY_MOMENT, "second_moment is");
}

int test_optimizer(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(several_steps_follow_pytorch),
        cmocka_unit_test(the_check_passes_at_any_rate),
        cmocka_unit_test(a_rate_of_zero_changes_no_bit),
        cmocka_unit_test(a_norm_that_is_not_finite_spoils_every_weight),
        cmocka_unit_test(many_weights_are_equal_parts_that_leave_no_gap),
    };
    const struct CMUnitTest on_the_cpu[] = {
        cmocka_unit_test(the_check_sees_a_slightly_wrong_update),
    };
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    return failures +
           (is_gpu(&tested_machine->device) ? 0 : cmocka_run_group_tests(on_the_cpu, NULL, NULL));
}
