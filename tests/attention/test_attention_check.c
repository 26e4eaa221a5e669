/* `check` passes a kernel that differs from the reference only as hardware does, and fails one with
 * a fault. */
#include <stdlib.h>

#include "../core/gpu.h"
#include "flash_model.h"
#include "ops/attention/attention.h"
#include "rig.h"
#include "verify/trial.h"

static const char *const precisions[] = {"bf16", "fp8", "nvfp4"};

struct experiment {
    const char *keys, *precision, *data;
    uint64_t seed;
    float logit_scale, gradient_scale; /* of q and of do, if not 0 */
    enum fault fault;
    enum phase faulty_phase;
};

static void scale_operand(const struct view *view, float scale)
{
    for (int y = 0; scale != 0 && y < view->tensor.rows; ++y)
        for (int x = 0; x < view->tensor.cols; ++x)
            ((uint16_t *)row_at(view, y))[x] = bf16_code(read_element(view, y, x) * scale);
}

/* The worst block of the phase's outputs, with floors, as a share of the limit. */
static double judge(const struct rig *rig, enum phase phase)
{
    const struct problem *problem = &rig->candidate.problem;
    const struct comparison comparison = {
        rig->plan->parts[0], phase, rig->views, rig->views, .exact = !has_own_recipe(problem),
        .floors = true};
    struct finding findings[MAX_OPERANDS];
    struct error error;
    assert_done(checker_compare(&rig->checker, &comparison, findings, &error), error);
    double worst = 0;
    for (int i = 0; i < MAX_OPERANDS; ++i) {
        assert_false(isnan(findings[i].worst));
        worst = fmax(worst, findings[i].worst);
    }
    return worst / problem->op->check_limit(problem);
}

static double run_experiment(struct machine *cpu, struct experiment experiment)
{
    char name[NAME_CAPACITY] = "";
    text_append(name, sizeof name, "attention %s precision=%s", experiment.keys,
                experiment.precision);
    struct rig rig;
    struct error error;
    rig_open(&rig, cpu, name, experiment.data, 1024);
    rig.subject.seed = experiment.seed;
    assert_done(fill_inputs(&rig.subject, &error), error);
    scale_operand(&rig.views[ATTENTION_Q], experiment.logit_scale);
    scale_operand(&rig.views[ATTENTION_DO], experiment.gradient_scale);

    double worst = 0;
    for (enum phase phase = FORWARD; phase <= BACKWARD; ++phase) {
        const bool faulty = phase == experiment.faulty_phase;
        flash_model(&rig.candidate.problem, phase, faulty ? experiment.fault : NO_FAULT, rig.views);
        if (faulty || experiment.fault == NO_FAULT)
            worst = fmax(worst, judge(&rig, phase));
        if (faulty)
            break;
    }
    rig_close(&rig);
    return worst;
}

/* Short rows are where one weight decides most. $ATTENTION_TRIALS asks for a longer search. */
static void a_right_kernel_never_fails_by_chance(void **state)
{
    const char *const data[] = {"normal", "uniform", "outliers"};
    const char *const recipes[] = {"", "", "", "exp=quadratic", "exp=cubic", "grad_matmuls=bf16"};
    const int lengths[] = {1, 2, 3, 17, 40, 70, 140}, dims[] = {16, 64, 128, 256};
    const float logit_scales[] = {1, 1, 1, 4, 30, 4000}, gradient_scales[] = {1, 1e-6f, 1e6f};
    const char *asked = getenv("ATTENTION_TRIALS");
    double worst[COUNT_OF(precisions)] = {0};
    for (uint64_t seed = 0; seed < (asked ? strtoull(asked, NULL, 10) : 240); ++seed) {
        uint64_t bits = mix64(seed + 1);
#define ANY(choices) (choices)[(bits = mix64(bits)) % COUNT_OF(choices)]
        const int seq = ANY(lengths), other = ANY(lengths), dim = ANY(dims);
        const char *recipe = ANY(recipes);
        char keys[NAME_CAPACITY] = "";
        text_append(keys, sizeof keys,
                    "seq=%d seq_kv=%d heads=2 kv_heads=1 head_dim=%d causal=%s %s", seq,
                    seed % 2 ? seq : other, dim, seed % 5 ? "true" : "false", recipe);
        struct experiment experiment = {keys, precisions[seed % 3], .seed = seed};
        experiment.data = ANY(data);
        experiment.logit_scale = ANY(logit_scales);
        experiment.gradient_scale = ANY(gradient_scales);
        const double share = run_experiment(*state, experiment);
        if (share > 0.8)
            print_message("%.2f of the limit: %s %s %s, q times %g, seed %d\n", share, keys,
                          experiment.precision, experiment.data, experiment.logit_scale, (int)seed);
        worst[seed % 3] = fmax(worst[seed % 3], share);
    }
    for (size_t i = 0; i < COUNT_OF(precisions); ++i)
        print_message("%s comes to %.2f of its limit\n", precisions[i], worst[i]);
    for (size_t i = 0; i < COUNT_OF(precisions); ++i)
        assert_true(worst[i] < 1);
}

static void assert_caught(struct machine *cpu, const char *keys, enum fault fault)
{
    for (size_t i = 0; i < COUNT_OF(precisions); ++i) {
        struct experiment experiment = {keys, precisions[i], .data = "normal"};
        assert_true(run_experiment(cpu, experiment) < 1);
        experiment.fault = fault;
        for (enum phase phase = FORWARD; phase <= BACKWARD; ++phase) {
            experiment.faulty_phase = phase;
            const double share = run_experiment(cpu, experiment);
            print_message("%s %s, %s: %.1f times the limit\n", keys, precisions[i],
                          phase == FORWARD ? "forward" : "backward", share);
            assert_true(share > 1.5);
        }
    }
}

static void a_mask_off_by_one_is_caught(void **state)
{
    assert_caught(*state, "seq=100 heads=1 head_dim=128", MASK_OFF_BY_ONE);
    /* No row is short here. */
    assert_caught(*state, "seq=64 seq_kv=300 heads=1 head_dim=128", MASK_OFF_BY_ONE);
}

static void a_dropped_key_tile_is_caught(void **state)
{
    assert_caught(*state, "seq=200 heads=1 head_dim=128", DROPPED_KEY_TILE);
    assert_caught(*state, "seq=16 seq_kv=2048 heads=1 head_dim=128 causal=false", DROPPED_KEY_TILE);
}

static void a_wrong_kv_head_is_caught(void **state)
{
    assert_caught(*state, "seq=40 heads=6 kv_heads=2 head_dim=64", WRONG_KV_HEAD);
}

/* Backward's reference starts from the stored lse, so only forward can tell. The bias is half
 * a percent of lse, well within the limit of the other outputs. */
static void a_biased_lse_is_caught(void **state)
{
    for (size_t i = 0; i < COUNT_OF(precisions); ++i) {
        const struct experiment experiment = {"seq=16 seq_kv=300 heads=1 head_dim=128",
                                              precisions[i], .data = "normal", .fault = BIASED_LSE,
                                              .faulty_phase = FORWARD};
        const double share = run_experiment(*state, experiment);
        print_message("%s: %.1f times the limit\n", precisions[i], share);
        assert_true(share > 1);
    }
}

static void copy_results(const struct rig *from, const struct rig *to)
{
    for (int i = 0; i < MAX_OPERANDS; ++i) {
        if (!from->views[i].data || from->plan->parts[0]->operands[i].kind == INPUT)
            continue;
        void *bytes = rig_download(from, i);
        memcpy(to->views[i].data, bytes, (size_t)to->views[i].layout.bytes);
        free(bytes);
    }
}

/* The smallest slabs take the heads one at a time, and the keys in several chunks. */
static void assert_reference_agrees(struct machine *cpu, struct machine *machine, int slab_side)
{
    const char *const problems[] = {
        "seq=300 head_dim=24 precision=bf16",
        "seq=150 seq_kv=700 head_dim=64 window=600 exp=cubic precision=fp8 smooth_k=true",
        "seq=200 seq_kv=70 batch=2 head_dim=144 causal=false window=9 precision=nvfp4",
        "seq=300 packed=1+0+230+69 head_dim=32 precision=nvfp4 stochastic_rounding=true",
    };
    for (size_t i = 0; i < COUNT_OF(problems); ++i) {
        char name[NAME_CAPACITY] = "attention heads=4 kv_heads=2 ";
        text_append(name, sizeof name, "%s", problems[i]);
        struct rig own, other;
        rig_open(&own, cpu, name, "normal", 4096);
        rig_open(&other, machine, name, "normal", slab_side);
        for (enum phase phase = SETUP; phase < PHASE_COUNT; ++phase)
            rig_compute(&other, phase);
        rig_compute(&other, SETUP); /* takes the step counter back */
        copy_results(&other, &own);
        for (enum phase phase = FORWARD; phase <= BACKWARD; ++phase) {
            const double here = judge(&own, phase), there = judge(&other, phase);
            print_message("%s: %.2f and %.2f of the limit\n", name, here, there);
            assert_true(here < 0.8 && there < 0.8 && there > 0);
        }
        rig_close(&own);
        rig_close(&other);
    }
}

static void small_slabs_agree_with_large(void **state)
{
    assert_reference_agrees(*state, *state, SLAB_SIDE_MULTIPLE);
}

static void a_gpu_agrees_with_the_cpu(void **state)
{
    struct machine *gpu = open_gpu_or_skip();
    assert_reference_agrees(*state, gpu, slab_size_for(&gpu->device).side);
    machine_close(gpu);
}

/* An argument chooses tests by a pattern, such as "*gpu*". */
int main(int count, char **arguments)
{
    if (count > 1)
        cmocka_set_test_filter(arguments[1]);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(small_slabs_agree_with_large),
        cmocka_unit_test(a_gpu_agrees_with_the_cpu),
        cmocka_unit_test(a_right_kernel_never_fails_by_chance),
        cmocka_unit_test(a_mask_off_by_one_is_caught),
        cmocka_unit_test(a_dropped_key_tile_is_caught),
        cmocka_unit_test(a_wrong_kv_head_is_caught),
        cmocka_unit_test(a_biased_lse_is_caught),
    };
    return cmocka_run_group_tests(tests, open_cpu, close_machine);
}
