/* What the keys that only a step sets do to a layer's problem, operands and plan. */
#include "../core/compiled.h"
#include "../core/planned.h"
#include "../verify/rig.h"
#include "ops/linear/linear.h"
#include "ops/ln_mlp/ln_mlp.h"

#define LINEAR "linear tokens=8192 in_features=4096 out_features=6144 bias=false "
#define FROZEN LINEAR "frozen=true "
#define LORA FROZEN "lora_rank=16 "
#define QKV "member0=4096 member1=1024 member2=1024 "
#define MLP                                                                                        \
    "ln_mlp tokens=8192 hidden=4096 ffn=14336 activation=swiglu normalization=rmsnorm "            \
    "residual=true bias=false frozen=true frozen_vectors=true lora_rank=16 "
#define HALVES "member0=14336 member1=14336 "
#define ROPE "rope seq=64 heads=2 head_dim=64 "

static struct problem parsed(const char *name)
{
    struct error error;
    struct problem problem;
    if (!problem_parse(name, &problem, NULL, &error))
        give_up("%s: %s", name, error.message);
    return problem;
}

static void equal_problems_are_equal_bytes(void **state)
{
    (void)state;
    const char *const pairs[][2] = {
        {FROZEN QKV "unadapted=2", FROZEN},
        {LORA QKV "unadapted=7 lora_alpha=3 accumulate=true", FROZEN},
        {LORA QKV "unadapted=24 lora_groups=5", LORA QKV},
        {LORA QKV "unadapted=6", LORA "member0=4096 member1=2048 unadapted=2"},
        {LORA "member0=6144 member2=8", LORA},
        {LORA "member0=2048 member1=2048 member2=2048", LORA "lora_groups=3"},
        {LORA "frozen_vectors=true base_mode=hp pass=fwd packed_elsewhere=true", LORA "pass=fwd"},
        {LINEAR "precision=fp8 base_mode=storage packed_elsewhere=true", LINEAR "precision=fp8"},
        {FROZEN "precision=fp8 base_mode=hp packed_elsewhere=true",
         FROZEN "precision=fp8 base_mode=hp"},
        {MLP HALVES, MLP "lora_groups=2"},
        {MLP HALVES "unadapted=3", MLP "member0=28672 unadapted=1"},
        {MLP "precision=fp8 scaling=row bf16_fc1=true bf16_fc2=true", MLP},
        {ROPE "frozen=true stretch.factor=1 stretch.original_length=9", ROPE},
        {ROPE "stretch.factor=2 stretch.low_frequency_factor=1", ROPE "stretch.factor=2"},
    };
    for (size_t i = 0; i < COUNT_OF(pairs); ++i) {
        const struct problem first = parsed(pairs[i][0]), second = parsed(pairs[i][1]);
        assert_true(same_problem(&first, &second));
        assert_memory_equal(&first.shape, &second.shape, sizeof first.shape);
    }
}

static void contradictions_are_refused(void **state)
{
    (void)state;
    const char *const cases[][2] = {
        {LORA "member0=4096 member1=1024", "the members have 5120 features, and w has 6144"},
        {FROZEN "precision=fp8 packed_elsewhere=true", "packed_elsewhere needs pass=fwd"},
        {MLP "omits_y=true pass=fwd", "omits_y needs a backward"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); ++i) {
        struct error error;
        struct problem problem;
        assert_false(problem_parse(cases[i][0], &problem, NULL, &error));
        assert_error(&error, BAD_INPUT, cases[i][1]);
    }
}

static void only_what_an_adapter_or_a_norm_reads_is_kept(void **state)
{
    (void)state;
    const int64_t tokens = 8192, x = tokens * 4096 * 2, h = tokens * 14336 * 2, t = tokens * 16 * 2;
    const int64_t least = x + 2 * h + tokens * 8;
    const char *const devices[] = {"h100", "cpu"};
    for (const char *const *on = devices; on < devices + COUNT_OF(devices); ++on) {
        assert_int_equal(footprint_of(plan_on(*on, MLP HALVES)).saved, least + x + h + 3 * t);
        assert_int_equal(footprint_of(plan_on(*on, MLP HALVES "unadapted=3")).saved, least + h + t);
        assert_int_equal(footprint_of(plan_on(*on, MLP HALVES "unadapted=17")).saved,
                         least + x + t);
        assert_int_equal(footprint_of(plan_on(*on, MLP HALVES "unadapted=19")).saved, least);
        assert_int_equal(footprint_of(plan_on(*on, FROZEN "precision=fp8 base_mode=hp")).saved, 0);
        assert_int_equal(footprint_of(plan_on(*on, ROPE)).saved, 0);
        assert_int_equal(footprint_of(plan_on(*on, ROPE "qk_norm=true")).saved, 64 * 128 * 2);
    }
}

#define ADAPTER_GRADIENTS "reduction_tiles reduction_sums gemm_narrow "

static void an_adapted_layer_has_these_kernels(void **state)
{
    (void)state;
    assert_kernels("h100", LORA QKV,
                   "regroup gemm_narrow gemm_hopper "
                   "reduction_tiles reduction_sums gemm_hopper gemm_narrow",
                   false);
    assert_kernels(
        "h100", MLP HALVES "omits_y=true",
        "norm_forward regroup gemm_narrow activation_hopper gemm_narrow " ADAPTER_GRADIENTS
        "activation_hopper " ADAPTER_GRADIENTS "gemm_hopper norm_backward",
        false);
    assert_kernels("h100", ROPE "qk_norm=true frozen=true", "rope_rotate rope_backward_normed",
                   false);
}

static void a_stored_base_is_decoded_for_each_product_and_not_emulated(void **state)
{
    (void)state;
    const char *name = FROZEN "precision=nvfp4 base_mode=storage";
    assert_kernels("h100", name, "dequantize gemm_hopper dequantize gemm_hopper", false);
    assert_int_equal(footprint_of(plan_on("h100", name)).workspace, 6144 * 4096 * 2);
}

static void w_is_of_setup_where_nothing_else_reads_it(void **state)
{
    (void)state;
    const struct {
        const char *name;
        enum phase phase;
        int packs;
    } cases[] = {
        {FROZEN "precision=fp8 scaling=delayed", SETUP, 2},
        {FROZEN "precision=fp8 scaling=delayed base_mode=storage", SETUP, 1},
        {FROZEN "precision=fp8 scaling=delayed base_mode=hp", FORWARD, 0},
    };
    for (size_t i = 0; i < COUNT_OF(cases); ++i) {
        struct plan *plan = plan_on("h100", cases[i].name);
        const struct operand *operands = plan->parts[0]->operands + LINEAR_PROJECTION;
        const buffer_id *buffers = plan->parts[0]->buffers + LINEAR_PROJECTION;
        assert_int_equal(operands[PROJECTION_W].phase, cases[i].phase);
        assert_int_equal(plan->buffers[buffers[PROJECTION_W]].phases,
                         cases[i].phase == SETUP ? 1 << SETUP : 1 << FORWARD | 1 << BACKWARD);
        assert_int_equal(!!buffers[PROJECTION_W_PACKED] + !!buffers[PROJECTION_W_T_PACKED],
                         cases[i].packs);
        plan_destroy(plan);
    }
}

static void given_packs_are_those_of_training(void **state)
{
    (void)state;
    struct plan *train = plan_on("h100", MLP "precision=nvfp4");
    struct plan *ahead = plan_on("h100", MLP "precision=nvfp4 pass=fwd packed_elsewhere=true");
    const int firsts[] = {LN_MLP_FC1, LN_MLP_FC2};
    for (size_t i = 0; i < COUNT_OF(firsts); ++i) {
        const struct operand *given = ahead->parts[0]->operands + firsts[i];
        assert_null(given[PROJECTION_W].name);
        assert_int_equal(given[PROJECTION_W_PACKED].kind, INPUT);
        assert_true(same_tensor(given[PROJECTION_W_PACKED].tensor,
                                train->parts[0]->operands[firsts[i] + PROJECTION_W_PACKED].tensor));
    }
    assert_int_equal(ahead->phase_start[FORWARD], 0);
    plan_destroy(train);
    plan_destroy(ahead);
}

/* A stored base's y is that of its pack, but for rounding to bf16. */
static void the_reference_takes_a_given_pack(void **state)
{
#define STORED                                                                                     \
    "linear tokens=4 in_features=40 out_features=8 frozen=true pass=fwd precision=nvfp4 "          \
    "base_mode=storage "
    struct rig rig;
    struct error error;
    struct verdict verdict;
    rig_open(&rig, *state, STORED, "normal", SLAB_SIDE_MULTIPLE);
    assert_done(rig_verify(&rig, &verdict, &error), error);
    uint16_t *stored = rig_download(&rig, LINEAR_Y);

    struct plan *given = plan_on("cpu", STORED "packed_elsewhere=true"), *own = rig.plan;
    rig.plan = given;
    rig.views[LINEAR_PROJECTION + PROJECTION_W] = (struct view){0};
    rig_compute(&rig, FORWARD);
    uint16_t *computed = rig_download(&rig, LINEAR_Y);
    for (int i = 0; i < 4 * 8; ++i)
        assert_near(bf16_value(computed[i]), bf16_value(stored[i]), 0.02);
    assert_true(verdict.error > 0.05);
    free(stored);
    free(computed);
    plan_destroy(own);
    rig_close(&rig);
}

static void the_kernels_that_no_sweep_reaches_compile(void **state)
{
    (void)state;
    const char *const cases[][2] = {
        {FROZEN "precision=nvfp4 base_mode=storage pass=fwd", "dequantize"},
        {FROZEN "precision=fp8 base_mode=storage pass=fwd", "dequantize"},
        {"norm tokens=8192 hidden=4096 residual=true frozen=true", "norm_backward"},
        {ROPE "qk_norm=true frozen=true", "rope_backward_normed"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); ++i) {
        struct plan *plan = plan_on("h100", cases[i][0]);
        const struct step *step = plan->steps, *last = step + plan->step_count - 1;
        while (step < last && strcmp(step->launch.kernel.entry, cases[i][1]) != 0)
            ++step;
        struct binary binary = compile_or_skip(&step->launch.kernel);
        const struct kernel_resources resources = binary_resources(&binary, cases[i][1]);
        assert_true(resources.registers > 0 && resources.spill_bytes == 0);
        binary_free(&binary);
        plan_destroy(plan);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(equal_problems_are_equal_bytes),
        cmocka_unit_test(contradictions_are_refused),
        cmocka_unit_test(only_what_an_adapter_or_a_norm_reads_is_kept),
        cmocka_unit_test(an_adapted_layer_has_these_kernels),
        cmocka_unit_test(a_stored_base_is_decoded_for_each_product_and_not_emulated),
        cmocka_unit_test(w_is_of_setup_where_nothing_else_reads_it),
        cmocka_unit_test(given_packs_are_those_of_training),
        cmocka_unit_test(the_reference_takes_a_given_pack),
        cmocka_unit_test(the_kernels_that_no_sweep_reaches_compile),
    };
    return cmocka_run_group_tests(tests, open_cpu, close_machine);
}
