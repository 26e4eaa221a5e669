#include "unit.h"

#include "core/tuning.h"

#define LINEAR "linear tokens=512 in_features=1024 out_features=2048 variant=fused"
#define STACK "ffn_fusion tokens=512 hidden=1024 ffn=4096 layers=32 variant=fused"

static struct error error;

static struct plan *plan_of(const char *name, const char *tuning)
{
    struct problem problem;
    struct choice choice;
    struct device device;
    require(problem_parse(name, &problem, &choice, &error));
    require(device_describe("h100", &device, &error));
    return tuning_plan(&problem, &choice, tuning, &device, 0, &error);
}

static void write_tuning(const char *name, const char *tuning, char text[TUNING_CAPACITY])
{
    struct plan *plan = plan_of(name, tuning);
    require(plan && tuning_format(plan, text, &error));
    plan_destroy(plan);
}

static void a_written_tuning_makes_the_same_plan(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"gemm m=512 n=512 k=512 variant=hopper", "stages=3"},
        {"gemm m=512 n=512 k=512 variant=cublaslt", "algorithm=1/2/3/4/5/6/7/8/9"},
        {LINEAR, "dgrad.variant=cublaslt"},
        {LINEAR " precision=fp8", "wgrad.stages=3"},
        {"ln_mlp tokens=512 hidden=1024 ffn=4096 lora_rank=16", "fc2.forward.stages=3"},
    };
    static char first[TUNING_CAPACITY], second[TUNING_CAPACITY];
    for (size_t i = 0; i < COUNT_OF(cases); ++i) {
        write_tuning(cases[i][0], cases[i][1], first);
        assert_non_null(strstr(first, cases[i][1]));
        write_tuning(cases[i][0], first, second);
        assert_string_equal(first, second);
    }
}

static void equal_parts_are_written_once(void **state)
{
    (void)state;
    static char text[TUNING_CAPACITY];
    write_tuning(STACK, "layer0.fc2.forward.band=3", text);
    assert_non_null(strstr(text, "layer0.fc2.forward.band=3"));
    assert_null(strstr(text, "layer1."));

    write_tuning(STACK, "layer0.fc2.forward.band=3 layer7.fc2.forward.band=5", text);
    assert_non_null(strstr(text, "layer7.fc2.forward.band=5"));
    assert_null(strstr(text, "layer8."));
}

static void pairs_that_a_plan_cannot_take_are_refused(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        {LINEAR, "nowhere.stages=3", "no part nowhere"},
        {LINEAR, "dgrad.variant=gone", "dgrad: unknown variant"},
        {LINEAR, "dgrad.variant=hopper dgrad.gone=1", "no tuning key gone"},
        {LINEAR, "dgrad.stages=999", "stages must be"},
        {LINEAR, "stages", "expected key=value"},
        {LINEAR, "dgrad.order=\"rows", "expected key=value"},
        {"linear tokens=8 in_features=8 out_features=8 variant=unfused", "dgrad.variant=hopper",
         "has to be cublaslt"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); ++i) {
        assert_null(plan_of(cases[i][0], cases[i][1]));
        assert_error(&error, UNSUPPORTED, cases[i][2]);
    }
}

static void a_text_without_room_fails(void **state)
{
    (void)state;
    static char text[TUNING_CAPACITY];
    while (tuning_add_under(text, "layer", "norm.threads=256", &error))
        assert_true(ends_with_word(text, "layer.norm.threads=256"));
    assert_error(&error, UNSUPPORTED, "more than 32767 characters");
}

static void a_full_text_leaves_out_repeated_paths(void **state)
{
    (void)state;
    static char text[TUNING_CAPACITY], full[TUNING_CAPACITY], written[TUNING_CAPACITY];
    static const char pairs[] = "variant=hopper stages=3 band=5";
    while (!strstr(text, " ."))
        require(tuning_add_under(text, "layer0.fc2.forward", pairs, &error) &&
                tuning_add_under(text, "layer3.fc2.forward", "variant=hopper band=2", &error));
    assert_true(starts_with_word(text, "layer0.fc2.forward.variant=hopper .stages=3 .band=5 "
                                       "layer3.fc2.forward.variant=hopper .band=2 layer0."));

    write_tuning(STACK, text, written);
    write_tuning(STACK,
                 "layer0.fc2.forward.stages=3 layer0.fc2.forward.band=5 layer3.fc2.forward.band=2",
                 full);
    assert_string_equal(written, full);
}

/* With layers of every kind, each visited twice. */
#define STEP                                                                                       \
    "step model=qwen3.5-9b batch=4 seq=2048 packed=random:500 lora_rank=16 checkpointing=true "    \
    "bf16_first_layers=4 "

static void a_steps_tuning_fits_and_its_parts_stand_alone(void **state)
{
    (void)state;
    static const char *const names[] = {STEP "precision=fp8 scaling=delayed",
                                        STEP "precision=nvfp4"};
    static char first[TUNING_CAPACITY], second[TUNING_CAPACITY];
    for (size_t i = 0; i < COUNT_OF(names); ++i) {
        write_tuning(names[i], NULL, first);
        struct plan *plan = plan_of(names[i], first);
        require(plan && tuning_format(plan, second, &error));
        assert_string_equal(first, second);

        for (int index = 1; index < plan->part_count; ++index) {
            const struct part *part = plan->parts[index];
            if (part->parent != 0 || part_twin(plan, part) != part ||
                !op_find(part->problem.op->name, &error))
                continue;
            struct problem alone = part_alone(part), read;
            char name[NAME_CAPACITY];
            problem_name(&alone, NULL, name);
            require(problem_parse(name, &read, NULL, &error));
            assert_true(same_problem(&alone, &read));
            assert_null(strstr(name, "packed_elsewhere"));
        }
        plan_destroy(plan);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_written_tuning_makes_the_same_plan),
        cmocka_unit_test(equal_parts_are_written_once),
        cmocka_unit_test(pairs_that_a_plan_cannot_take_are_refused),
        cmocka_unit_test(a_text_without_room_fails),
        cmocka_unit_test(a_steps_tuning_fits_and_its_parts_stand_alone),
        cmocka_unit_test(a_full_text_leaves_out_repeated_paths),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
