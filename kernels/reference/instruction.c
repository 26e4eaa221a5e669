#include "reference/instruction.h"

#include <stdlib.h>

#include "core/step.h"
#include "reference/formats.h"

enum { M = 16, N = 8, K = 64, BLOCK = 16, TRIALS = 32 * A_SELECTORS * B_SELECTORS };

static uint32_t draw(uint64_t *counter)
{
    return (uint32_t)mix64(++*counter);
}

/* A scale that counts has no sign bit, and is not NaN. */
static uint32_t draw_scales(uint64_t *counter, bool is_selected)
{
    uint32_t word = 0;
    for (int i = 0; i < 4; ++i)
        word = word << 8 | draw(counter) % (is_selected ? 0x7F : 0x100);
    return word;
}

static bool gives_a_scales(int trial, int lane)
{
    return lane % 4 / 2 == a_selector_of(trial);
}

static bool gives_b_scales(int trial, int lane)
{
    return lane % 4 == b_selector_of(trial);
}

void draw_instruction_trials(struct instruction_trial *trials, int count)
{
    uint64_t counter = 0;
    for (int trial = 0; trial < count; ++trial) {
        for (int lane = 0; lane < TRIAL_LANES; ++lane) {
            struct lane_registers *registers = &trials[trial].lanes[lane];
            for (int i = 0; i < 4; ++i) {
                registers->a[i] = draw(&counter);
                registers->b[i / 2] = draw(&counter);
                registers->c[i] = (float)(int16_t)draw(&counter);
                registers->d[i] = not_a_number();
            }
            registers->a_scales = draw_scales(&counter, gives_a_scales(trial, lane));
            registers->b_scales = draw_scales(&counter, gives_b_scales(trial, lane));
        }
    }
}

struct matrices {
    double a[M][K], b[K][N], a_scales[M][K / BLOCK], b_scales[K / BLOCK][N];
};

static float code_at(const uint32_t *words, int index)
{
    return code_value(E2M1, words[index / 8] >> index % 8 * 4 & 0xF);
}

/* As in the ISA's sections "Matrix Fragments for mma.m16n8k64" and "Block Scaling". */
static void place_lane(struct matrices *matrices, const struct lane_registers *registers, int trial,
                       int lane)
{
    const int group = lane / 4, member = lane % 4;
    for (int i = 0; i < 32; ++i) {
        const int row = i < 8 || (16 <= i && i < 24) ? group : group + 8;
        matrices->a[row][8 * member + i % 8 + (i < 16 ? 0 : 32)] = code_at(registers->a, i);
    }
    for (int i = 0; i < 16; ++i)
        matrices->b[8 * member + i % 8 + (i < 8 ? 0 : 32)][group] = code_at(registers->b, i);
    for (int i = 0; i < K / BLOCK; ++i) {
        if (gives_a_scales(trial, lane))
            matrices->a_scales[group + member % 2 * 8][i] =
                code_value(E4M3, registers->a_scales >> 8 * i & 0xFF);
        if (gives_b_scales(trial, lane))
            matrices->b_scales[i][group] = code_value(E4M3, registers->b_scales >> 8 * i & 0xFF);
    }
}

/* The ISA leaves the rounding of the sum open. A misplaced code or scale is off by far more. */
static bool judge_element(const struct matrices *matrices, int row, int col, double c, double d,
                          struct error *error)
{
    double sum = c, magnitudes = fabs(c);
    for (int k = 0; k < K; ++k) {
        const double term = matrices->a[row][k] * matrices->a_scales[row][k / BLOCK] *
                            matrices->b[k][col] * matrices->b_scales[k / BLOCK][col];
        sum += term;
        magnitudes += fabs(term);
    }
    return fabs(d - sum) <= magnitudes / 8192 ||
           fail(error, WRONG, "d[%d,%d] is %g and should be %g", row, col, d, sum);
}

static bool judge_trial(const struct lane_registers lanes[TRIAL_LANES], int trial,
                        struct error *error)
{
    struct matrices matrices = {0};
    for (int lane = 0; lane < TRIAL_LANES; ++lane)
        place_lane(&matrices, &lanes[lane], trial, lane);
    for (int lane = 0; lane < TRIAL_LANES; ++lane)
        for (int i = 0; i < 4; ++i)
            if (!judge_element(&matrices, lane / 4 + (i < 2 ? 0 : 8), lane % 4 * 2 + i % 2,
                               lanes[lane].c[i], lanes[lane].d[i], error))
                return false;
    return true;
}

bool judge_instruction_trials(const struct instruction_trial *trials, int count,
                              struct error *error)
{
    for (int trial = 0; trial < count; ++trial)
        if (!judge_trial(trials[trial].lanes, trial, error))
            return fail_within(error, "trial %d, with selectors %d for a and %d for b", trial,
                               a_selector_of(trial), b_selector_of(trial));
    return true;
}

const struct kernel instruction_kernel = {.source = "reference/instruction.cu",
                                          .entry = "try_instruction"};

bool check_block_scaled_instruction(struct machine *gpu, struct error *error)
{
    const int64_t bytes = TRIALS * sizeof(struct instruction_trial);
    struct instruction_trial *trials = malloc(bytes);
    if (!trials)
        return out_of_host_memory(error);
    draw_instruction_trials(trials, TRIALS);

    void *copy = machine_allocate(gpu, bytes, error);
    const bool is_right =
        copy && machine_upload(gpu, copy, trials, bytes, error) &&
        machine_launch(gpu, &instruction_kernel, TRIALS, TRIAL_LANES, (void *[]){&copy}, error) &&
        machine_download(gpu, trials, copy, bytes, error) &&
        judge_instruction_trials(trials, TRIALS, error);
    machine_release(gpu, copy);
    free(trials);
    return is_right;
}
