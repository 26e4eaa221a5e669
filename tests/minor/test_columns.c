/* split and gate, which read some columns of a wider matrix. */
#include <stdlib.h>

#include "bench.h"
#include "ops/gate/gate.h"
#include "ops/split/split.h"

static void assert_columns(struct values piece, struct values whole, int64_t first)
{
    for (int64_t row = 0; row < piece.rows; ++row)
        assert_memory_equal(piece.all + row * piece.cols, whole.all + row * whole.cols + first,
                            piece.cols * sizeof(float));
    free(piece.all);
}

static void split_copies_and_joins_any_widths(void **state)
{
    (void)state;
    const struct split_shape shapes[] = {
        {1, {1}, {true}},
        {67, {128, 0, 32, 32}, {true, true, true, true}},
        {67, {24, 24, 8, 8}, {[3] = true}},
        {301, {1, 2, 3, 1}, {true, true, true, true}},
        {33, {0, 21, 0, 16}, {true, true, false, true}},
        {9, {2051, 64, 13, 7}, {true, true, true, false}},
    };
    for (size_t i = 0; i < COUNT_OF(shapes); ++i) {
        struct rig rig;
        const struct problem problem = split_problem(PASS_TRAIN, shapes[i]);
        rig_open_native(&rig, tested_machine, &problem, "normal");
        assert_verified(&rig);
        const struct values x = values_of(&rig, SPLIT_X), dx = values_of(&rig, SPLIT_DX);
        int64_t first = 0;
        for (int piece = 0; piece < MAX_PIECES; first += shapes[i].widths[piece++]) {
            const struct values copy = values_of(&rig, SPLIT_PIECE + piece);
            assert_int_equal(copy.cols, shapes[i].copied[piece] ? shapes[i].widths[piece] : 0);
            assert_columns(copy, x, first);
            assert_columns(values_of(&rig, SPLIT_DPIECE + piece), dx, first);
        }
        assert_int_equal(dx.cols, first);
        free(x.all);
        free(dx.all);
        rig_close(&rig);
    }
}

static unsigned phases_of(const struct plan *plan, int operand)
{
    return plan->buffers[plan->parts[0]->buffers[operand]].phases;
}

static void split_does_and_keeps_no_more_than_it_must(void **state)
{
    (void)state;
    for (int copied = 0; copied < 2; ++copied) {
        struct error error;
        const struct problem problem =
            split_problem(PASS_TRAIN, (struct split_shape){4, {8, 8}, {copied}});
        struct plan *plan = plan_create(&problem, NULL, &tested_machine->device, NULL, &error);
        assert_done(plan, error);
        assert_int_equal(plan->phase_start[BACKWARD], copied);
        assert_int_equal(phases_of(plan, SPLIT_X), copied << FORWARD);
        assert_int_equal(phases_of(plan, SPLIT_PIECE), copied << FORWARD);
        plan_destroy(plan);
    }
}

static void assert_gate(struct gate_shape shape, const char *data)
{
    struct rig rig;
    const struct problem problem = gate_problem(PASS_TRAIN, shape);
    rig_open_native(&rig, tested_machine, &problem, data);
    assert_verified(&rig);
    assert_int_equal(phases_of(rig.plan, GATE_Y), 1 << FORWARD);
    struct values of[GATE_DG + 1];
    for (int operand = 0; operand <= GATE_DG; ++operand)
        of[operand] = values_of(&rig, operand);
    for (int64_t i = 0; i < shape.rows * shape.cols; ++i) {
        const double g = value_at(of[GATE_SOURCE], i / shape.cols, shape.offset + i % shape.cols);
        const double x = of[GATE_X].all[i], dy = of[GATE_DY].all[i];
        const double sigmoid = exp(g / 2) / (2 * cosh(g / 2));
        assert_rounded(of[GATE_Y].all[i], x * sigmoid);
        assert_rounded(of[GATE_DX].all[i], dy * sigmoid);
        assert_rounded(of[GATE_DG].all[i], dy * x / (2 + 2 * cosh(g)));
    }
    for (int operand = 0; operand <= GATE_DG; ++operand)
        free(of[operand].all);
    rig_close(&rig);
}

static void gate_follows_the_sigmoid_at_any_offset(void **state)
{
    (void)state;
    assert_gate((struct gate_shape){1, 1, 1, 0}, "normal");
    assert_gate((struct gate_shape){301, 3, 11, 8}, "normal");
    assert_gate((struct gate_shape){33, 64, 131, 5}, "outliers");
    assert_gate((struct gate_shape){3, 2053, 4200, 2053}, "normal");
    assert_gate((struct gate_shape){67, 128, 320, 128}, "large");
}

int test_columns(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(split_copies_and_joins_any_widths),
        cmocka_unit_test(split_does_and_keeps_no_more_than_it_must),
        cmocka_unit_test(gate_follows_the_sigmoid_at_any_offset),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
