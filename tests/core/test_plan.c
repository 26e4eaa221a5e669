#include "unit.h"

#include "core/placement.h"
#include "toy.h"

static const struct mix_shape small = {.a = 4, .b = 4, .out = 4, .scratch = 4, .stateful = true};
static const struct device cpu = {.name = "cpu"};
static struct error error;

static struct part_request request_on_inputs(const struct part *whole, const char *label,
                                             enum pass pass)
{
    return (struct part_request){
        .label = label,
        .problem = mix_problem(small, pass),
        .buffers = {whole->buffers[MIX_A], whole->buffers[MIX_B]},
    };
}

static bool add_early(struct plan *plan, const struct part *whole, struct error *failure)
{
    const struct part_request request = request_on_inputs(whole, "early", PASS_FWD);
    return plan_add_part(plan, &request, failure);
}

static bool add_middle(struct plan *plan, const struct part *whole, struct error *failure)
{
    const struct part_request request = request_on_inputs(whole, "middle", PASS_TRAIN);
    return plan_add_part(plan, &request, failure);
}

static bool add_late(struct plan *plan, const struct part *whole, struct error *failure)
{
    const struct part_request request = request_on_inputs(whole, "late", PASS_FWD);
    return plan_add_backward(plan, "middle", failure) && plan_add_part(plan, &request, failure);
}

static void parts_write_into_the_right_phases(void **state)
{
    (void)state;
    const struct problem problem = mix_problem(small, PASS_TRAIN);
    struct plan *plan = plan_with(&problem, "cpu", add_early, add_middle, add_late, &error);
    require(plan);
    static const struct {
        enum phase phase;
        const char *path;
        enum phase part_phase;
    } wanted[] = {
        {SETUP, "early", SETUP},      {SETUP, "early", FORWARD},      {SETUP, "early", FORWARD},
        {SETUP, "middle", SETUP},     {SETUP, "late", SETUP},         {FORWARD, "middle", FORWARD},
        {FORWARD, "middle", FORWARD}, {BACKWARD, "middle", BACKWARD}, {BACKWARD, "late", FORWARD},
        {BACKWARD, "late", FORWARD},
    };
    assert_int_equal(plan->step_count, COUNT_OF(wanted));
    for (int index = 0; index < plan->step_count; ++index) {
        const struct step *step = &plan->steps[index];
        assert_int_equal(step->phase, wanted[index].phase);
        assert_string_equal(plan->parts[step->part]->path, wanted[index].path);
        assert_int_equal(step->part_phase, wanted[index].part_phase);
    }
    assert_memory_equal(plan->phase_start, ((int[]){0, 5, 7, 10}), sizeof plan->phase_start);

    assert_int_equal(plan->buffers[buffer_named(plan, "out")].kind, OUTPUT);
    assert_int_equal(plan->buffers[buffer_named(plan, "late.state")].kind, STATE);
    const struct buffer *late_out = &plan->buffers[buffer_named(plan, "late.out")];
    assert_int_equal(late_out->kind, SCRATCH);
    assert_int_equal(late_out->first_step, 8); /* not from its part's setup */
    assert_int_equal(late_out->phases, 1u << BACKWARD);
    assert_int_not_equal(plan->parts[1]->identity, plan->parts[2]->identity);
    plan_destroy(plan);
}

static void a_forward_pass_has_nothing_of_backward(void **state)
{
    (void)state;
    const struct problem problem = mix_problem(small, PASS_FWD);
    struct plan *plan = plan_create(&problem, NULL, &cpu, NULL, &error);
    require(plan);
    assert_int_equal(buffer_named(plan, "gradient"), 0);
    assert_int_equal(plan->phase_start[BACKWARD], plan->step_count);
    assert_int_equal(plan_footprint(plan).saved, 0);
    plan_destroy(plan);
}

static void the_footprint_counts_what_backward_reads(void **state)
{
    (void)state;
    const struct mix_shape shape = {.a = 10, .b = 20, .out = 30, .scratch = 64};
    const struct problem problem = mix_problem(shape, PASS_TRAIN);
    struct plan *plan = plan_create(&problem, NULL, &cpu, NULL, &error);
    require(plan);
    const struct footprint footprint = plan_footprint(plan);
    assert_int_equal(footprint.saved, 8 * 10);
    assert_int_equal(footprint.workspace, 8 * 64);
    assert_int_equal(footprint.peak, 8 * (10 + 20 + 30 + 1 + 64));
    plan_destroy(plan);
}

static int64_t inner_offset;

/* The first part writes a window of a window, and the third reads the outer one. */
static bool add_windows(struct plan *plan, const struct part *whole, struct error *failure)
{
    const buffer_id room = plan_scratch(plan, "room", words(256));
    const buffer_id outer = plan_window(plan, "outer", room, 512, words(64));
    struct part_request writer = request_on_inputs(whole, "writer", PASS_FWD);
    writer.buffers[MIX_OUT] = plan_window(plan, "inner", outer, inner_offset, words(4));
    const struct part_request reader = {
        "reader", mix_problem((struct mix_shape){64, 4, 4, .scratch = 4}, PASS_FWD),
        .buffers = {outer, whole->buffers[MIX_B]}};
    return plan_add_part(plan, &writer, failure) && add_early(plan, whole, failure) &&
           plan_add_part(plan, &reader, failure);
}

static struct plan *plan_with_windows(int64_t offset)
{
    inner_offset = offset;
    const struct problem problem = mix_problem(small, PASS_FWD);
    return plan_with(&problem, "cpu", NULL, add_windows, NULL, &error);
}

static void windows_lie_in_their_whole_and_keep_it_alive(void **state)
{
    (void)state;
    struct plan *plan = plan_with_windows(256);
    require(plan && plan->buffer_count <= 32);
    const buffer_id room = buffer_named(plan, "room");
    assert_int_equal(plan->buffers[room].first_step, plan->phase_start[FORWARD]);
    assert_int_equal(plan->buffers[room].last_step, plan->step_count - 1);
    int64_t offsets[32];
    assert_int_equal(plan_place(plan, 1u << SCRATCH, 0, offsets), 8 * 256 + 2 * BUFFER_ALIGNMENT);
    assert_int_equal(offsets[buffer_named(plan, "outer")], offsets[room] + 512);
    assert_int_equal(offsets[buffer_named(plan, "inner")], offsets[room] + 768);
    plan_destroy(plan);

    assert_null(plan_with_windows(8));
    assert_string_equal(error.message, "the window inner starts at byte 8, no multiple of 256");
    assert_null(plan_with_windows(512));
    assert_string_equal(error.message, "the window inner does not lie within outer");
}

static bool read_what_setup_made(struct plan *plan, const struct part *whole, struct error *failure)
{
    struct part_request request = request_on_inputs(whole, "reader", PASS_FWD);
    request.buffers[MIX_A] = plan_find_part(plan, "early")->buffers[MIX_OUT];
    return plan_add_part(plan, &request, failure);
}

static void a_whole_step_cannot_keep_scratch_from_its_setup(void **state)
{
    (void)state;
    struct op op = mix_op;
    op.passes[PASS_TRAIN] = true;
    struct problem problem = mix_problem(small, PASS_TRAIN);
    problem.op = &op;
    assert_null(plan_with(&problem, "cpu", add_early, read_what_setup_made, NULL, &error));
    assert_string_equal(error.message, "early.out is scratch, but both setup and forward use it");
}

static bool give_up_late(struct plan *plan, const struct part *whole, struct error *failure)
{
    plan->emulated = true;
    return add_middle(plan, whole, failure) && fail(failure, UNSUPPORTED, "too odd");
}

static const struct variant quitter = {"quitter", .runs_on = on_cpu,
                                       .emit[BACKWARD] = give_up_late};
static const struct variant elsewhere = {"elsewhere", .runs_on = on_hopper};

static struct plan *plan_among(const struct variant *const *variants)
{
    static struct op op;
    op = mix_op;
    op.variants = variants;
    struct problem problem = mix_problem(small, PASS_TRAIN);
    problem.op = &op;
    return plan_create(&problem, NULL, &cpu, NULL, &error);
}

static void a_variant_that_declines_leaves_no_trace(void **state)
{
    (void)state;
    struct plan *plan =
        plan_among((const struct variant *[]){&elsewhere, &quitter, &mix_in_two_steps, NULL});
    require(plan);
    assert_ptr_equal(plan->parts[0]->choice.variant, &mix_in_two_steps);
    assert_int_equal(plan->part_count, 1);
    assert_int_equal(plan->step_count, 4);
    assert_int_equal(plan->buffer_count, 7);
    assert_false(plan->emulated);
    plan_destroy(plan);
}

static void refusals_give_their_reasons(void **state)
{
    (void)state;
    assert_null(plan_among((const struct variant *[]){&elsewhere, &quitter, NULL}));
    assert_error(&error, UNSUPPORTED, "quitter: too odd");
    assert_null(plan_among((const struct variant *[]){&elsewhere, NULL}));
    assert_error(&error, UNSUPPORTED, "no variant of mix runs on cpu");

    struct problem problem = mix_problem(small, PASS_FWD);
    assert_null(plan_create(&problem, &(struct choice){.variant = &elsewhere}, &cpu, NULL, &error));
    assert_error(&error, UNSUPPORTED, "variant elsewhere does not run on cpu");

    problem = mix_problem((struct mix_shape){.a = MAX_ELEMENTS + 1}, PASS_FWD);
    assert_null(plan_create(&problem, NULL, &cpu, NULL, &error));
    assert_error(&error, OUT_OF_MEMORY, "fits in no memory");
    problem = mix_problem((struct mix_shape){.scratch = INT64_MAX}, PASS_FWD);
    assert_null(plan_create(&problem, NULL, &cpu, NULL, &error));
    assert_error(&error, OUT_OF_MEMORY, "between");
}

static void broken_composites_are_wrong(void **state)
{
    (void)state;
    struct problem problem = mix_problem((struct mix_shape){.a = 5, .b = 4}, PASS_FWD);
    assert_null(plan_with(&problem, "cpu", NULL, add_middle, NULL, &error));
    assert_error(&error, WRONG, "middle: its a has another size or format");

    problem = mix_problem(small, PASS_TRAIN);
    assert_null(plan_with(&problem, "cpu", NULL, add_middle, add_middle, &error));
    assert_error(&error, WRONG, "two parts have the path middle");
    assert_null(plan_with(&problem, "cpu", NULL, NULL, add_late, &error));
    assert_error(&error, WRONG, "no part middle");
}

static struct launch planted_launch;

static bool add_planted_launch(struct plan *plan, const struct part *whole, struct error *failure)
{
    (void)whole, (void)failure;
    planted_launch.kernel.entry = "planted";
    plan_launch(plan, &planted_launch);
    return true;
}

static bool is_accepted(struct launch launch)
{
    const struct problem problem = mix_problem(small, PASS_FWD);
    planted_launch = launch;
    struct plan *plan = plan_with(&problem, "h100", NULL, add_planted_launch, NULL, &error);
    const bool accepted = plan != NULL;
    plan_destroy(plan);
    return accepted;
}

static void launches_keep_to_the_devices_limits(void **state)
{
    (void)state;
    assert_true(is_accepted((struct launch){.blocks = INT32_MAX, .shared_bytes = 232448}));
    assert_false(is_accepted((struct launch){.blocks = 1, .shared_bytes = 232449}));
    assert_error(&error, UNSUPPORTED, "shared memory");
    assert_false(is_accepted((struct launch){.blocks = (int64_t)INT32_MAX + 1}));
    assert_error(&error, UNSUPPORTED, "blocks");
    assert_false(is_accepted((struct launch){.arguments = {INT_ARGUMENT((int64_t)1 << 31)}}));
    assert_error(&error, UNSUPPORTED, "32-bit");
}

static int asked;

static void choose_for_whole(const void *context, const struct plan *plan, const struct part *part,
                             struct choice *choice)
{
    static const struct variant nesting = {"nesting", .runs_on = on_cpu,
                                           .emit[FORWARD] = add_early};
    (void)context, (void)plan;
    ++asked;
    if (!part->path[0])
        choice->variant = &nesting;
}

static void the_chooser_is_asked_about_every_part(void **state)
{
    (void)state;
    const struct problem problem = mix_problem(small, PASS_FWD);
    const struct plan_options options = {.chooser.choose = choose_for_whole};
    struct plan *plan = plan_create(&problem, NULL, &cpu, &options, &error);
    require(plan);
    assert_string_equal(plan->parts[0]->choice.variant->name, "nesting");
    assert_int_equal(asked, 2);
    plan_destroy(plan);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(parts_write_into_the_right_phases),
        cmocka_unit_test(a_forward_pass_has_nothing_of_backward),
        cmocka_unit_test(the_footprint_counts_what_backward_reads),
        cmocka_unit_test(a_whole_step_cannot_keep_scratch_from_its_setup),
        cmocka_unit_test(windows_lie_in_their_whole_and_keep_it_alive),
        cmocka_unit_test(a_variant_that_declines_leaves_no_trace),
        cmocka_unit_test(refusals_give_their_reasons),
        cmocka_unit_test(broken_composites_are_wrong),
        cmocka_unit_test(launches_keep_to_the_devices_limits),
        cmocka_unit_test(the_chooser_is_asked_about_every_part),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
