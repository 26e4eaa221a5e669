/* What cards are said to have, what they can pose as, and what is read from their code. */
#include <math.h>

#include "../core/unit.h"
#include "core/plan.h"
#include "cuda/products.h"

static struct error error;

static struct device card(const char *name, const char *pose)
{
    struct device device;
    require(device_describe(name, &device, &error) &&
            (!pose || device_pose(&device, pose, &error)));
    return device;
}

static void an_unlisted_card_gets_its_peaks_from_its_clock(void **state)
{
    (void)state;
    static const struct {
        const char *like;
        double boost_mhz;
    } cards[] = {{"a100", 1410}, {"rtx3090", 1695}, {"rtx4090", 2520},   {"l40s", 2520},
                 {"h100", 1830}, {"rtx5090", 2407}, {"rtxpro6000", 2617}};
    for (size_t i = 0; i < COUNT_OF(cards); ++i) {
        const struct device listed = card(cards[i].like, NULL);
        struct device unlisted = listed;
        text_append(unlisted.name, sizeof unlisted.name, " Ti");
        device_complete(&unlisted, 1e6 * cards[i].boost_mhz);
        for (int precision = 0; precision < PRECISION_COUNT; ++precision)
            assert_true(fabs(unlisted.peak_flops[precision] - listed.peak_flops[precision]) <=
                        0.015 * listed.peak_flops[precision]);
    }
}

static void a_pose_takes_the_capability_and_the_shared_memory(void **state)
{
    (void)state;
    const struct device device = card("h100", "rtx5090");
    assert_string_equal(device.name, "NVIDIA H100 80GB HBM3 as sm_120a");
    assert_string_equal(device.arch, "sm_90a as sm_120a");
    assert_true(is_posing(&device) && names_posing_device(device.name) && !on_hopper(&device));
    assert_true(device.capability == 120 && real_capability(&device) == 90);
    assert_true(device.shared_bytes == 99 << 10 && device.multiprocessors == 132);
    assert_true(device.peak_flops[PRECISION_BF16] == 0 && device.peak_bytes_per_second == 0);

    const struct device itself = card("h100", "h200");
    assert_false(is_posing(&itself) || names_posing_device(itself.name));
}

static void a_card_cannot_pose_as_what_it_lacks(void **state)
{
    (void)state;
    static const char *const refusals[][3] = {
        {"rtx5090", "a100", "shared memory"}, {"a100", "rtx4090", "FP8"},
        {"rtx4090", "rtx5090", "clusters"},   {"b200", "h100", "wgmma"},
        {"cpu", "a100", "this is the CPU"},
    };
    for (size_t i = 0; i < COUNT_OF(refusals); ++i) {
        struct device device = card(refusals[i][0], NULL);
        assert_false(device_pose(&device, refusals[i][1], &error));
        assert_error(&error, BAD_ENVIRONMENT, refusals[i][2]);
    }
}

static bool is_emulated(const char *name, struct device device)
{
    struct problem problem;
    require(problem_parse(name, &problem, NULL, &error));
    struct plan *plan = plan_create(&problem, NULL, &device, NULL, &error);
    require(plan);
    const bool emulated = plan->emulated;
    plan_destroy(plan);
    return emulated;
}

static void packing_is_emulated_without_its_instruction(void **state)
{
    (void)state;
    static const char *const packers[] = {"quantize rows=64 cols=64", "norm tokens=8 hidden=64",
                                          "rope seq=8 heads=2 head_dim=64"};
    static const struct {
        const char *card, *pose;
        bool fp8, nvfp4;
    } emulates[] = {
        {"sm_80", NULL, true, true},     {"sm_89", NULL, false, true},
        {"sm_100a", NULL, false, false}, {"sm_120a", NULL, false, false},
        {"h100", "sm_80", true, true},   {"h100", "sm_120a", false, true},
    };
    for (size_t i = 0; i < COUNT_OF(packers); ++i) {
        char fp8[NAME_CAPACITY] = "", nvfp4[NAME_CAPACITY] = "";
        text_append(fp8, sizeof fp8, "%s precision=fp8", packers[i]);
        text_append(nvfp4, sizeof nvfp4, "%s precision=nvfp4", packers[i]);
        for (size_t j = 0; j < COUNT_OF(emulates); ++j) {
            const struct device device = card(emulates[j].card, emulates[j].pose);
            assert_int_equal(is_emulated(fp8, device), emulates[j].fp8);
            assert_int_equal(is_emulated(nvfp4, device), emulates[j].nvfp4);
        }
    }
}

static void products_are_those_of_an_entry_and_of_what_it_calls(void **state)
{
    (void)state;
    static const char ptx[] =
        ".extern .func (.param .b32 result) vprintf\n(\n)\n;\n"
        ".func  (.param .b32 result) helper(\n)\n{\n"
        "\tmma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%f1}, {%r1};\n}\n"
        ".visible .entry mixed(\n)\n.maxntid 128, 1, 1\n{\n{\n.reg .b8 x;\n}\n"
        "\tmma.sync.aligned.m16n8k32.row.col.f32.e5m2.e4m3.f32 {%f1}, {%r1};\n"
        "\tmma.sync.aligned.m16n8k32.row.col.f32.e5m2.e4m3.f32 {%f2}, {%r2};\n"
        "\tcall.uni (result),\n\thelper,\n\t();\n}\n"
        ".visible .entry mix(\n)\n{\n\twgmma.fence.sync.aligned;\n}\n"
        ".visible .entry scaled(\n)\n{\n\tmma.sync.aligned.m16n8k64.row.col.kind::mxf4nvf4"
        ".block_scale.scale_vec::4X.f32.e2m1.e2m1.f32.ue4m3 {%f1};\n}\n";
    static const char *const expected[][2] = {
        {"mixed", "mma.e5m2.e4m3,mma.bf16"}, {"mix", ""}, {"scaled", "mma.e2m1.block_scale"}};
    char *log = strdup(""), products[PRODUCTS_CAPACITY];
    require(log && products_note(&log, ptx, &error));
    for (size_t i = 0; i < COUNT_OF(expected); ++i) {
        products_read(log, expected[i][0], products);
        assert_string_equal(products, expected[i][1]);
    }
    free(log);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_unlisted_card_gets_its_peaks_from_its_clock),
        cmocka_unit_test(a_pose_takes_the_capability_and_the_shared_memory),
        cmocka_unit_test(a_card_cannot_pose_as_what_it_lacks),
        cmocka_unit_test(packing_is_emulated_without_its_instruction),
        cmocka_unit_test(products_are_those_of_an_entry_and_of_what_it_calls),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
