/* Which parts linear and ln_mlp have on an H100, and what they keep in memory. */
#include "../core/planned.h"
#include "ops/ln_mlp/ln_mlp.h"

#define LINEAR "linear tokens=8192 in_features=4096 out_features=4096 "
#define GATED "ln_mlp tokens=8192 normalization=rmsnorm activation=swiglu "
#define MLP GATED "hidden=4096 ffn=12288 "
#define UNGATED "ln_mlp tokens=8192 hidden=4096 ffn=16384 "

static const char *const recipes[] = {
    "precision=bf16",
    "precision=fp8 scaling=tensor",
    "precision=fp8 scaling=delayed",
    "precision=fp8 scaling=row",
    "precision=fp8 scaling=block",
    "precision=fp8 scaling=mx",
    "precision=nvfp4",
};

static struct plan *plan_problem(const struct problem *problem, const struct choice *choice,
                                 const char *device_name)
{
    struct error error;
    struct device device;
    require(device_describe(device_name, &device, &error));
    struct plan *plan = plan_create(problem, choice, &device, NULL, &error);
    if (!plan)
        print_error("%s\n", error.message);
    require(plan);
    return plan;
}

static struct plan *plan_layer(const char *device, const char *layer, const char *recipe,
                               const char *variant)
{
    char name[NAME_CAPACITY] = "";
    text_append(name, sizeof name, "%s %s %s", layer, recipe, variant);
    return plan_on(device, name);
}

static struct plan *fused(const char *layer, const char *recipe)
{
    return plan_layer("h100", layer, recipe, "variant=fused");
}

static struct plan *unfused(const char *layer, const char *recipe)
{
    return plan_layer("h100", layer, recipe, "variant=unfused");
}

/* These take the plan over. */
static void list_parts(struct plan *plan, char paths[NAME_CAPACITY])
{
    *paths = '\0';
    for (int i = 1; i < plan->part_count; ++i)
        if (plan->parts[i]->parent == 0)
            text_append(paths, NAME_CAPACITY, "%s%s", *paths ? " " : "", plan->parts[i]->path);
    plan_destroy(plan);
}

static void assert_parts(struct plan *plan, const char *wanted)
{
    char paths[NAME_CAPACITY];
    list_parts(plan, paths);
    assert_string_equal(paths, wanted);
}

static void fused_has_no_pass_between_its_products(void **state)
{
    (void)state;
    assert_parts(fused(LINEAR, "precision=bf16"), "forward dgrad wgrad_and_bias");
    assert_parts(fused(LINEAR, "precision=fp8"),
                 "quantize_x quantize_w forward quantize_dy dgrad wgrad");
    assert_parts(fused(MLP, "precision=bf16"),
                 "norm fc1.forward_and_activation fc2.forward fc2.wgrad_and_bias "
                 "fc2.dgrad_and_derivative fc1.wgrad_and_bias fc1.dgrad");
    assert_parts(fused(MLP, "precision=fp8 scaling=delayed bias=false"),
                 "norm fc1.quantize_w fc1.forward_and_activation fc2.quantize_w fc2.forward "
                 "fc2.quantize_dy fc2.wgrad fc2.dgrad_and_derivative fc1.wgrad fc1.dgrad");
}

/* Counts the quantizers that must find the amax of something that the layer itself made. */
static int count_amax_passes(struct plan *plan)
{
    int count = 0;
    for (int i = 1; i < plan->part_count; ++i) {
        const struct part *part = plan->parts[i];
        assert_null(strstr(part->path, "bias_gradient"));
        assert_string_not_equal(part->choice.variant->name, "cublaslt");
        count += part->problem.op == &quantize_op && quantize_needs_amax_pass(&part->problem) &&
                 plan->buffers[part->buffers[QUANTIZE_X]].kind != INPUT;
    }
    plan_destroy(plan);
    return count;
}

static void fused_reads_nothing_of_its_own_for_an_amax_or_a_bias(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(recipes); ++i) {
        /* A gated derivative finds no amaxes of rows, or of a rotated copy. */
        const bool leaves_dz = strstr(recipes[i], "row") || strstr(recipes[i], "nvfp4");
        assert_int_equal(count_amax_passes(fused(MLP, recipes[i])), leaves_dz);
        assert_int_equal(count_amax_passes(fused(UNGATED, recipes[i])), 0);
    }
}

static void unfused_has_a_part_for_each_stage_that_the_library_lacks(void **state)
{
    (void)state;
    assert_parts(unfused(MLP, "precision=fp8"),
                 "norm fc1.quantize_x fc1.quantize_w fc1.forward fc1.activation fc2.quantize_x "
                 "fc2.quantize_w fc2.forward fc2.quantize_dy fc2.bias_gradient fc2.wgrad fc2.dgrad "
                 "fc2.derivative fc1.quantize_dy fc1.bias_gradient fc1.wgrad fc1.dgrad");
    assert_parts(unfused(UNGATED, "precision=bf16"),
                 "norm fc1.forward_and_activation fc2.forward fc2.wgrad_and_bias "
                 "fc2.dgrad_and_derivative fc1.wgrad_and_bias fc1.dgrad");
}

static void adapters_are_copied_only_where_they_must_be(void **state)
{
    (void)state;
    const char *layer = LINEAR "frozen=true bias=false precision=bf16";
    assert_parts(fused(layer, "lora_rank=16"),
                 "reduce_x forward reduce_dy_and_wgrad_b dgrad wgrad_a");
    assert_parts(fused(layer, "lora_rank=32"), "reduce_x forward reduce_dy dgrad wgrad_b wgrad_a");
    assert_parts(fused(layer, "lora_rank=16 lora_gradients=separate"),
                 "reduce_x forward reduce_dy dgrad wgrad_b wgrad_a");
    assert_parts(fused(layer, "lora_rank=16 lora_groups=3 pass=fwd"), "spread_b reduce_x forward");
    assert_parts(fused(layer, "lora_rank=4 pass=fwd"), "pad_a spread_b reduce_x forward");
}

static void odd_sizes_can_be_planned(void **state)
{
    (void)state;
    const char *layer =
        "ln_mlp tokens=33 hidden=51 ffn=37 activation=geglu lora_rank=3 lora_groups=2";
    plan_destroy(plan_layer("a100", layer, "precision=bf16", "variant=unfused"));
    for (size_t recipe = 0; recipe < COUNT_OF(recipes); ++recipe)
        plan_destroy(fused(layer, recipes[recipe]));
}

static const char *const layers[] = {
    LINEAR,
    LINEAR "frozen=true lora_rank=4",
    MLP,
    MLP "frozen=true",
    MLP "residual=true lora_rank=8 lora_groups=2",
    MLP "recompute=true",
    MLP "recompute=true frozen=true",
};

static void the_cpu_has_the_parts_that_an_h100_has(void **state)
{
    (void)state;
    for (size_t layer = 0; layer < COUNT_OF(layers); ++layer) {
        for (size_t recipe = 0; recipe < COUNT_OF(recipes); ++recipe) {
            char paths[NAME_CAPACITY];
            list_parts(fused(layers[layer], recipes[recipe]), paths);
            assert_parts(plan_layer("cpu", layers[layer], recipes[recipe], "variant=reference"),
                         paths);
        }
    }
}

static void what_is_saved_does_not_depend_on_the_variant(void **state)
{
    (void)state;
    for (size_t layer = 0; layer < COUNT_OF(layers); ++layer) {
        for (size_t recipe = 0; recipe < COUNT_OF(recipes); ++recipe) {
            const char *name = layers[layer], *keys = recipes[recipe];
            const int64_t saved = footprint_of(fused(name, keys)).saved;
            assert_int_equal(footprint_of(unfused(name, keys)).saved, saved);
            assert_int_equal(footprint_of(plan_layer("cpu", name, keys, "")).saved, saved);
        }
    }
}

static void only_what_backward_reads_is_saved(void **state)
{
    (void)state;
    const int64_t tokens = 8192, x = tokens * 4096 * 2, h = tokens * 12288 * 2,
                  statistics = tokens * 8;
    const int64_t all = 2 * x + 3 * h + statistics;
    assert_int_equal(footprint_of(fused(MLP, "")).saved, all);
    assert_int_equal(footprint_of(fused(MLP, "residual=true")).saved, all);
    assert_int_equal(footprint_of(fused(MLP, "frozen=true")).saved, x + 2 * h + statistics);
    for (size_t recipe = 0; recipe < COUNT_OF(recipes); ++recipe) {
        assert_int_equal(footprint_of(fused(MLP "recompute=true", recipes[recipe])).saved, x);
        assert_int_equal(
            footprint_of(fused(MLP "recompute=true residual=true", recipes[recipe])).saved, x);
        assert_int_equal(footprint_of(fused(LINEAR "frozen=true", recipes[recipe])).saved, 0);
    }
}

static void a_norms_backward_needs_no_y(void **state)
{
    (void)state;
    const char *const devices[] = {"cpu", "h100"};
    for (size_t i = 0; i < COUNT_OF(devices); ++i) {
        struct plan *plan =
            plan_layer(devices[i], "norm tokens=64 hidden=64", "precision=bf16", "");
        const buffer_id y = plan->parts[0]->buffers[NORM_OUTLET + QUANTIZE_X];
        assert_int_equal(plan->buffers[y].phases, 1 << FORWARD);
        plan_destroy(plan);
    }
}

static void nvfp4_saves_at_most_76_percent_of_what_bf16_does(void **state)
{
    (void)state;
    const char *const shapes[] = {MLP "bias=false", GATED "hidden=2560 ffn=9216 bias=false"};
    for (size_t i = 0; i < COUNT_OF(shapes); ++i)
        assert_true(100 * footprint_of(fused(shapes[i], "precision=nvfp4")).saved <=
                    76 * footprint_of(fused(shapes[i], "precision=bf16")).saved);
}

static void inference_holds_nothing_for_a_backward(void **state)
{
    (void)state;
    const struct ln_mlp_shape shape = {.norm = {8192, 4096, RMSNORM, .eps = 1e-5},
                                       .ffn = 12288,
                                       .activation = SWIGLU,
                                       .skip = true,
                                       .inference = true};
    const struct problem problem =
        ln_mlp_problem(PRECISION_FP8, PASS_FWD, shape, (struct ln_mlp_recipe){.recompute = false});
    struct plan *plan = plan_problem(&problem, NULL, "h100");
    for (buffer_id id = 1; id < plan->buffer_count; ++id) {
        const struct buffer *buffer = &plan->buffers[id];
        assert_null(strstr(buffer->name, "_t"));
        assert_false(same_tensor(buffer->tensor, plain_tensor(BF16, 8192, 2 * shape.ffn)));
    }
    assert_int_equal(footprint_of(plan).saved, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fused_has_no_pass_between_its_products),
        cmocka_unit_test(fused_reads_nothing_of_its_own_for_an_amax_or_a_bias),
        cmocka_unit_test(unfused_has_a_part_for_each_stage_that_the_library_lacks),
        cmocka_unit_test(adapters_are_copied_only_where_they_must_be),
        cmocka_unit_test(odd_sizes_can_be_planned),
        cmocka_unit_test(the_cpu_has_the_parts_that_an_h100_has),
        cmocka_unit_test(what_is_saved_does_not_depend_on_the_variant),
        cmocka_unit_test(only_what_backward_reads_is_saved),
        cmocka_unit_test(a_norms_backward_needs_no_y),
        cmocka_unit_test(nvfp4_saves_at_most_76_percent_of_what_bf16_does),
        cmocka_unit_test(inference_holds_nothing_for_a_backward),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
