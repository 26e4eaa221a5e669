/* Holds the block-scaled instruction of device/mma.cuh against the PTX ISA's description of it.
 * Compiled by C and by NVRTC. */
#pragma once

#include "core/portable.h"

enum { TRIAL_LANES = 32, A_SELECTORS = 2, B_SELECTORS = 4 };

struct lane_registers {
    uint32_t a[4], b[2], a_scales, b_scales;
    float c[4], d[4];
};

/* One execution. Its number gives its selectors. */
struct instruction_trial {
    struct lane_registers lanes[TRIAL_LANES];
};

PORTABLE_CONSTANT int a_selector_of(int trial)
{
    return trial / B_SELECTORS % A_SELECTORS;
}

PORTABLE_CONSTANT int b_selector_of(int trial)
{
    return trial % B_SELECTORS;
}

#ifndef __CUDACC_RTC__
#include "core/machine.h"

extern const struct kernel instruction_kernel;

/* Random registers. The scale words of lanes that the selectors do not name hold any bits. */
void draw_instruction_trials(struct instruction_trial *trials, int count);

/* Fails with WRONG, and says which element of which trial. */
bool judge_instruction_trials(const struct instruction_trial *trials, int count,
                              struct error *error);

/* Draws, runs and judges: the real instruction on a GPU that has it, and else its model. */
bool check_block_scaled_instruction(struct machine *gpu, struct error *error);
#endif
