/* What of lm_loss no config reaches: labels that a data file may not hold, and the internal keys.
 * And its default chunks. */
#include <stdlib.h>

#include "../core/gpu.h"
#include "../core/planned.h"
#include "../verify/rig.h"
#include "core/program.h"
#include "ops/lm_loss/lm_loss.h"

enum { TOKENS = 5 };

static void open_head(struct rig *rig, struct machine *machine, const char *keys)
{
    char name[NAME_CAPACITY] = "";
    text_append(name, sizeof name, "lm_loss tokens=%d hidden=32 %s", TOKENS, keys);
    struct error error;
    struct problem problem;
    assert_done(problem_parse(name, &problem, NULL, &error), error);
    rig_open_native(rig, machine, &problem, "normal");
}

static void run_with_labels(const struct rig *rig, const int32_t labels[TOKENS])
{
    struct error error;
    struct machine *machine = rig->subject.machine;
    struct program *program = program_load(rig->plan, machine, &error);
    assert_done(program &&
                    machine_upload(machine, rig->views[LM_LOSS_LABELS].data, labels,
                                   TOKENS * sizeof *labels, &error) &&
                    program_run(program, 0, rig->plan->step_count, rig->addresses, machine->stream,
                                &error) &&
                    machine_wait(machine, &error),
                error);
    program_unload(program);
}

static float result_at(const struct rig *rig, int operand, int row)
{
    void *copy = rig_download(rig, operand);
    const struct view view = tensor_view(rig->views[operand].tensor, copy);
    const float value = read_element(&view, row, 0);
    free(copy);
    return value;
}

static void a_label_that_is_no_class_gives_nan(void **state)
{
    const int32_t strays[] = {-1, 37, 40, INT32_MAX, INT32_MIN};
    struct rig rig;
    open_head(&rig, *state, "vocab=40 padding=3");
    for (size_t i = 0; i < COUNT_OF(strays); ++i) {
        run_with_labels(&rig, (const int32_t[TOKENS]){36, strays[i], IGNORED_LABEL, 0, 1});
        assert_true(isnan(result_at(&rig, LM_LOSS_LOSS, 0)));
        assert_true(isnan(result_at(&rig, LM_LOSS_DX, 1)));
        assert_true(fabsf(result_at(&rig, LM_LOSS_DX, 0)) > 0);
        assert_true(result_at(&rig, LM_LOSS_DX, 2) == 0);
    }
    rig_close(&rig);
}

static void assert_verified(struct rig *rig, struct verdict *verdict)
{
    struct error error;
    assert_done(rig_verify(rig, verdict, &error), error);
}

/* The first rows of a larger w are drawn as a smaller one is. */
static void padding_changes_nothing_and_has_no_gradient(void **state)
{
    struct rig padded, plain;
    struct verdict verdict;
    open_head(&padded, *state, "vocab=304 padding=51 frozen=false");
    open_head(&plain, *state, "vocab=253 frozen=false");
    assert_verified(&padded, &verdict);
    assert_verified(&plain, &verdict);
    assert_near(result_at(&padded, LM_LOSS_LOSS, 0), result_at(&plain, LM_LOSS_LOSS, 0), 1e-3);
    assert_true(fabsf(result_at(&padded, LM_LOSS_DW, 252)) > 0);
    for (int row = 253; row < 304; ++row)
        assert_true(result_at(&padded, LM_LOSS_DW, row) == 0);
    rig_close(&padded);
    rig_close(&plain);
}

static int parts_of(const struct plan *plan, const char *op, enum precision precision)
{
    int count = 0;
    for (int i = 0; i < plan->part_count; ++i) {
        const struct problem *problem = &plan->parts[i]->problem;
        count += strcmp(problem->op->name, op) == 0 && problem->precision == precision;
    }
    return count;
}

static void each_base_mode_is_right_and_multiplies_as_it_says(void **state)
{
    for (enum base_mode mode = BASE_COMPUTE; base_mode_names[mode]; ++mode) {
        char keys[NAME_CAPACITY] = "";
        text_append(keys, sizeof keys, "vocab=64 precision=nvfp4 base_mode=%s",
                    base_mode_names[mode]);
        struct rig rig;
        struct verdict verdict;
        open_head(&rig, *state, keys);
        assert_verified(&rig, &verdict);
        assert_near(verdict.error, 0.16, 0.1);
        assert_int_equal(parts_of(rig.plan, "gemm", PRECISION_BF16), mode == BASE_STORAGE ? 2 : 0);
        assert_int_equal(rig.plan->parts[0]->operands[LM_LOSS_W].phase,
                         mode == BASE_HP ? FORWARD : SETUP);
        rig_close(&rig);
    }
}

static void a_gpu_does_the_same(void **state)
{
    (void)state;
    void *gpu = open_gpu_or_skip();
    a_label_that_is_no_class_gives_nan(&gpu);
    padding_changes_nothing_and_has_no_gradient(&gpu);
    each_base_mode_is_right_and_multiplies_as_it_says(&gpu);
    machine_close(gpu);
}

static void default_chunks_fill_their_waves_in_little_memory(void **state)
{
    (void)state;
    const struct {
        const char *name;
        int chunks;
        double gibibytes;
    } cases[] = {
        {"lm_loss tokens=8192 hidden=4096 vocab=248320", 4, 0.95},
        {"lm_loss tokens=8192 hidden=4096 vocab=128256", 4, 0.49},
        {"lm_loss tokens=8192 hidden=2560 vocab=248320", 6, 0.71},
    };
    for (size_t i = 0; i < COUNT_OF(cases); ++i) {
        struct plan *plan = plan_on("h100", cases[i].name);
        assert_int_equal(parts_of(plan, "cross_entropy", PRECISION_BF16), cases[i].chunks);
        assert_near((double)plan_footprint(plan).workspace / (1 << 30), cases[i].gibibytes, 0.01);
        plan_destroy(plan);
    }
}

static void the_weight_is_packed_once_for_all_chunks(void **state)
{
    (void)state;
    struct plan *plan =
        plan_on("h100", "lm_loss tokens=8192 hidden=4096 vocab=248320 frozen=false precision=fp8");
    assert_int_equal(parts_of(plan, "quantize", PRECISION_FP8), 1 + 4 * 2);
    plan_destroy(plan);
}

static void a_million_chunks_are_refused(void **state)
{
    (void)state;
    struct error refusal;
    assert_null(try_plan_on(
        "h100", "lm_loss tokens=2147482624 hidden=4096 vocab=248320 precision=bf16", &refusal));
    assert_error(&refusal, OUT_OF_MEMORY, "more than 131072 parts");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_label_that_is_no_class_gives_nan),
        cmocka_unit_test(padding_changes_nothing_and_has_no_gradient),
        cmocka_unit_test(each_base_mode_is_right_and_multiplies_as_it_says),
        cmocka_unit_test(a_gpu_does_the_same),
        cmocka_unit_test(default_chunks_fill_their_waves_in_little_memory),
        cmocka_unit_test(the_weight_is_packed_once_for_all_chunks),
        cmocka_unit_test(a_million_chunks_are_refused),
    };
    return cmocka_run_group_tests(tests, open_cpu, close_machine);
}
