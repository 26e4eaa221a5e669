/* A description of a CPU or GPU: all that planning knows of the hardware. */
#pragma once

#include "core/problem.h"
#include "core/tensor.h"

/* Stands between the real card and the posed one, in a device's `name` and `arch`. */
#define POSE_JOINT " as "

struct device {
    char name[96];  /* "NVIDIA H100 80GB HBM3", or "cpu" */
    char arch[32];  /* what is compiled for: "sm_90a", or "sm_90a as sm_80"; empty on the CPU */
    int capability; /* 90 for compute capability 9.0; 0 on the CPU */
    int hidden_capability; /* the card's own while it poses as another; else 0 */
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

static inline bool is_posing(const struct device *device)
{
    return device->hidden_capability != 0;
}

/* That of the card which runs the code. A library goes by this one, whatever the pose. */
static inline int real_capability(const struct device *device)
{
    return is_posing(device) ? device->hidden_capability : device->capability;
}

/* Whether mma.sync takes the format. For E2M1 that is the block-scaled instruction of sm_120a. */
bool multiplies_natively(const struct device *device, enum element element);

/* Whether the assembler turns mma.sync's FP8 into 16-bit products, as it does on the cards whose
 * FP8 units answer only to other instructions. Such a product is emulated. */
static inline bool widens_fp8(const struct device *device)
{
    return real_capability(device) == 90 || real_capability(device) / 10 == 10;
}

/* Whether an instruction rounds to the format, and no software or model stands in for it. */
bool packs_natively(const struct device *device, enum element element);

/* The most blocks that a cluster may have on any such GPU; 1 where there are no clusters. */
static inline int largest_cluster(const struct device *device)
{
    return device->capability >= 90 ? 8 : 1;
}

/* Describes a card that need not be here, by name ("h100") or architecture ("sm_90a"), or "cpu".
 * Fails with BAD_INPUT and the names that it knows. */
bool device_describe(const char *name, struct device *device, struct error *error);

/* Makes a GPU stand in for the card or architecture `name`. It takes that one's capability and
 * shared memory, so that the same variants and plans are chosen, and has no peaks. Its own
 * architecture changes nothing. Fails with BAD_INPUT, or with BAD_ENVIRONMENT where it cannot. */
bool device_pose(struct device *device, const char *name, struct error *error);

/* Whether the `name` of a device, as a row has it, is that of one which posed. */
bool names_posing_device(const char *name);

/* Counts through the names of cards. Returns NULL after the last. */
const char *card_word_at(size_t index);

/* Completes what a driver has said of a card: its `arch`, and its peaks. Those are the data sheet's
 * where the card is known and whole, else they follow from the clock where they can. */
void device_complete(struct device *device, double clock_hz);
