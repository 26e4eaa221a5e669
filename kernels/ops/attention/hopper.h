/* What the files of attention's Hopper variant share. */
#pragma once

#include "ops/attention/geometry.h"
#include "ops/attention/phases.h"

/* tuning.c: from a tuning to the kernels' geometry. */

enum backward { BACKWARD_AUTO, BACKWARD_SPLIT, BACKWARD_SINGLE };
enum turns { TURNS_AUTO, TURNS_OFF, TURNS_ON };

struct attention_tuning {
    int64_t consumers, forward_tile;
    enum turns turns;
    enum backward backward;
    int64_t dkdv_tile, dq_tile, section;
};

extern const struct key attention_tuning_keys[];
void attention_complete_tuning(const struct problem *problem, const struct device *device,
                               void *values);

bool attention_is_worth_trying(const struct problem *problem, const struct device *device,
                               const void *values, size_t field);

enum stage { STAGE_FORWARD, STAGE_DKDV, STAGE_DV, STAGE_DQ };

/* At head_dim 256, dk and dv do not fit in registers together, and STAGE_DV makes dv apart. */
bool has_stage(const struct problem *problem, const struct attention_tuning *tuning,
               enum stage stage);

/* Fails with UNSUPPORTED where the tuning does not fit the device. */
bool stage_geometry(const struct problem *problem, const struct device *device,
                    const struct attention_tuning *tuning, enum stage stage,
                    struct geometry *geometry, struct error *error);
