/* The tunings of attention's portable variant, and the geometry that follows from them. */
#pragma once

#include "ops/attention/phases.h"
#include "ops/attention/portable_geometry.h"

enum residence { RESIDENCE_AUTO, IN_SHARED, IN_REGISTERS };

struct portable_tuning {
    struct kernel_tuning {
        int64_t warps, bands, tile, stages;
        enum residence resident;
    } of[PORTABLE_KERNEL_COUNT];
    int64_t section;
};

extern const struct key attention_portable_keys[];
void attention_complete_portable(const struct problem *problem, const struct device *device,
                                 void *values);

/* Fails with UNSUPPORTED where the tuning does not fit the device. */
bool attention_portable_geometry(const struct problem *problem, const struct device *device,
                                 const struct portable_tuning *tuning, enum portable_kernel kernel,
                                 struct portable_geometry *geometry, struct error *error);
