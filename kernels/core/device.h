/* A description of a CPU or GPU: all that planning knows of the hardware. */
#pragma once

#include "core/problem.h"

struct device {
    char name[96];  /* "NVIDIA H100 80GB HBM3", or "cpu" */
    char arch[16];  /* what NVRTC compiles for: "sm_90a"; empty on the CPU */
    int capability; /* 90 for compute capability 9.0; 0 on the CPU */
    int multiprocessors;
    int64_t shared_bytes; /* the most that one block may have */
    int64_t l2_bytes, memory_bytes;
    /* The roofline. Zero where unknown, or where there are no tensor cores for the format. */
    double peak_flops[PRECISION_COUNT], peak_bytes_per_second;
};

static inline bool is_gpu(const struct device *device)
{
    return device->capability != 0;
}

/* The most blocks that a cluster may have on any such GPU; 1 where there are no clusters. */
static inline int largest_cluster(const struct device *device)
{
    return device->capability >= 90 ? 8 : 1;
}

/* Describes a card that need not be here, by name ("h100") or architecture ("sm_90a"), or "cpu".
 * Fails with BAD_INPUT and the names that it knows. */
bool device_describe(const char *name, struct device *device, struct error *error);

/* Counts through those names of cards. Returns NULL after the last. */
const char *card_word_at(size_t index);

/* Completes what a driver has said of a card: its `arch`, and its peaks. Those are the data sheet's
 * where the card is known and whole, else they follow from the clock where they can. */
void device_complete(struct device *device, double clock_hz);
