/* The judge of the block-scaled instruction, and the kernel that feeds it. */
#include "../core/unit.h"

#include "cuda/compiler.h"
#include "reference/formats.h"
#include "reference/instruction.h"

enum { TRIALS = A_SELECTORS * B_SELECTORS };

enum fault { NO_FAULT, A_SELECTOR, B_SELECTOR, SCALE_ROWS, SCALE_BYTES, A_REGISTERS, NIBBLES, END };

static float scaled(uint32_t codes, int nibble, uint32_t scales, int block)
{
    return code_value(E2M1, codes >> 4 * nibble & 15) * code_value(E4M3, scales >> 8 * block & 255);
}

/* Gathers from the registers, where the judge scatters into matrices. */
static float element_of(const struct lane_registers *lanes, int trial, int row, int col,
                        enum fault fault)
{
    const struct lane_registers *of_row = lanes + row % 8 * 4, *of_col = lanes + col * 4;
    const int pair = a_selector_of(trial) ^ (fault == A_SELECTOR);
    const uint32_t a_scales = of_row[2 * pair + (row / 8 ^ (fault == SCALE_ROWS))].a_scales;
    const uint32_t b_scales = of_col[b_selector_of(trial) ^ (fault == B_SELECTOR)].b_scales;
    float sum = 0;
    for (int k = 0; k < 64; ++k) {
        const int a_register = fault == A_REGISTERS ? row / 8 * 2 + k / 32 : k / 32 * 2 + row / 8;
        const int block = k / 16 ^ (fault == SCALE_BYTES);
        sum +=
            scaled(of_row[k / 8 % 4].a[a_register], k % 8 ^ (fault == NIBBLES), a_scales, block) *
            scaled(of_col[k / 8 % 4].b[k / 32], k % 8, b_scales, block);
    }
    return sum;
}

static void the_judge_passes_the_right_result_and_no_other(void **state)
{
    (void)state;
    static struct instruction_trial trials[TRIALS];
    draw_instruction_trials(trials, TRIALS);
    struct error error;
    assert_false(judge_instruction_trials(trials, TRIALS, &error));
    for (enum fault fault = NO_FAULT; fault < END; ++fault) {
        for (int faulty = 0; faulty < TRIALS; ++faulty) {
            for (int i = 0; i < TRIALS * TRIAL_LANES * 4; ++i) {
                const int trial = i / (TRIAL_LANES * 4), lane = i / 4 % TRIAL_LANES;
                struct lane_registers *lanes = trials[trial].lanes;
                lanes[lane].d[i % 4] =
                    lanes[lane].c[i % 4] + element_of(lanes, trial, lane / 4 + i % 4 / 2 * 8,
                                                      lane % 4 * 2 + i % 2,
                                                      trial == faulty ? fault : NO_FAULT);
            }
            assert_int_equal(judge_instruction_trials(trials, TRIALS, &error), fault == NO_FAULT);
        }
    }
    assert_error(&error, WRONG, "trial 7, with selectors 1 for a and 3 for b");
}

static void every_pair_of_selectors_assembles(void **state)
{
    (void)state;
    static const char *const architectures[] = {"sm_90a", "sm_120a"};
    for (size_t i = 0; i < COUNT_OF(architectures); ++i) {
        struct binary binary = {0};
        struct error error;
        if (!compile_kernel(&instruction_kernel, architectures[i], &binary, &error)) {
            print_message("%s\n", error.message);
            assert_int_equal(error.status, BAD_ENVIRONMENT);
            skip();
        }
        assert_int_equal(binary_resources(&binary, instruction_kernel.entry).spill_bytes, 0);
        binary_free(&binary);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_judge_passes_the_right_result_and_no_other),
        cmocka_unit_test(every_pair_of_selectors_assembles),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
