#include <stdlib.h>

#include "bench.h"
#include "ops/fill/fill.h"
#include "ops/fill/normal.h"

enum { WIDE, NARROW, ONE, STRIPED, WINDOW_START = 256, WINDOW_COLS = 13 };

static bool emit_fills(struct plan *plan, const struct part *part, struct error *error)
{
    const buffer_id *buffers = part->buffers;
    const buffer_id window =
        plan_window(plan, "window", buffers[STRIPED], (int64_t)2 * WINDOW_START,
                    plain_tensor(BF16, 1, WINDOW_COLS));
    const buffer_id scratch = plan_scratch(plan, "scratch", part->operands[NARROW].tensor);
    return add_fill(plan, "wide", buffers[WIDE], 3, 2, error) &&
           add_fill(plan, "narrow", buffers[NARROW], -0.0, 1, error) &&
           add_fill(plan, "scratch", scratch, 0, 1, error) &&
           add_fill(plan, "one", buffers[ONE], 5, 0, error) &&
           add_fill(plan, "background", buffers[STRIPED], 1, 0, error) &&
           add_fill(plan, "stripe", window, -2, 0, error);
}

static int fill_all(void **state)
{
    static struct rig rig;
    const struct operand operands[] = {
        [WIDE] = {.name = "wide", STATE, SETUP, plain_tensor(F32, 333, 1001)},
        [NARROW] = {.name = "narrow", STATE, SETUP, plain_tensor(BF16, 37, 2051)},
        [ONE] = {.name = "one", STATE, SETUP, plain_tensor(F32, 1, 1)},
        [STRIPED] = {.name = "striped", STATE, SETUP, plain_tensor(BF16, 1, 500)},
    };
    const struct problem problem = toy_problem(emit_fills, operands, COUNT_OF(operands));
    rig_open_native(&rig, tested_machine, &problem, "normal");
    assert_verified(&rig);
    *state = &rig;
    return 0;
}

static int close_rig(void **state)
{
    if (*state)
        rig_close(*state);
    return 0;
}

/* Each bound is about four standard errors. */
static void the_values_are_normal_and_independent(void **state)
{
    const struct values wide = values_of(*state, WIDE), narrow = values_of(*state, NARROW);
    const int64_t count = wide.rows * wide.cols, shared = narrow.rows * narrow.cols;
    const double error = 4 / sqrt((double)count);
    for (int quarters = -16; quarters <= 16; ++quarters) {
        const double limit = quarters / 4.0, share = erfc(-limit / sqrt(2)) / 2;
        double below = 0;
        for (int64_t i = 0; i < count; ++i)
            below += wide.all[i] < 3 + 2 * limit;
        assert_near(below / (double)count, share, error * sqrt(share * (1 - share)));
    }

    double neighbours = 0, their_squares = 0, strangers = 0;
    for (int64_t i = 1; i < count; ++i) {
        const double product = (wide.all[i - 1] - 3) * (wide.all[i] - 3) / 4;
        neighbours += product;
        their_squares += product * product;
        strangers += i < shared ? (wide.all[i] - 3) / 2 * narrow.all[i] : 0;
    }
    assert_near(neighbours / (double)count, 0, error);
    assert_near(their_squares / (double)count, 1, 4 * error);
    assert_near(strangers / (double)shared, 0, 4 / sqrt((double)shared));
    free(wide.all);
    free(narrow.all);
}

static void the_values_are_the_same_on_any_machine(void **state)
{
    const uint64_t key = random_key((struct step_counter){.seed = 7}, hash_text("wide"), 0);
    const struct values wide = values_of(*state, WIDE);
    for (int64_t i = 0; i < wide.rows * wide.cols; ++i) {
        const struct normal_pair pair =
            normal_pair_at((struct normal_source){key, 3, 2}, (uint64_t)i / 2);
        assert_near(wide.all[i], i % 2 ? pair.odd : pair.even, 0);
    }
    free(wide.all);
}

static void a_constant_fills_its_window_alone(void **state)
{
    const struct values striped = values_of(*state, STRIPED), one = values_of(*state, ONE);
    for (int i = 0; i < striped.cols; ++i)
        assert_near(striped.all[i], i >= WINDOW_START && i < WINDOW_START + WINDOW_COLS ? -2 : 1,
                    0);
    assert_near(one.all[0], 5, 0);
    free(striped.all);
    free(one.all);
}

static void equal_fills_are_equal_problems(void **state)
{
    const struct plan *plan = ((const struct rig *)*state)->plan;
    assert_string_equal(plan->parts[3]->path, "scratch");
    assert_true(same_problem(&plan->parts[2]->problem, &plan->parts[3]->problem));
    assert_int_equal(plan->phase_start[FORWARD], plan->step_count);
}

int test_fill(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_values_are_normal_and_independent),
        cmocka_unit_test(the_values_are_the_same_on_any_machine),
        cmocka_unit_test(a_constant_fills_its_window_alone),
        cmocka_unit_test(equal_fills_are_equal_problems),
    };
    return cmocka_run_group_tests(tests, fill_all, close_rig);
}
