#include "core/device.h"

#include <stdio.h>
#include <string.h>

#include "core/text.h"

struct card {
    const char *word; /* what users call it */
    const char *name; /* what its driver does */
    int capability, multiprocessors;
    int shared_kib, l2_mib, memory_gib;
    double teraflops[PRECISION_COUNT]; /* dense, accumulating in f32 */
    double gigabytes_per_second;
};

/* Peaks are the published ones; sizes are what CUDA reports (memory to within a GiB), or zero where
 * that is not known. The first card of an architecture stands for it. */
static const struct card cards[] = {
    {"a100", "NVIDIA A100-SXM4-80GB", 80, 108, 163, 40, 80, {312}, 2039},
    {"rtx3090", "NVIDIA GeForce RTX 3090", 86, 82, 99, 6, 24, {71}, 936},
    {"rtx4090", "NVIDIA GeForce RTX 4090", 89, 128, 99, 72, 24, {165.2, 330.3}, 1008},
    {"l40s", "NVIDIA L40S", 89, 142, 99, 0, 45, {362, 733}, 864},
    {"h100", "NVIDIA H100 80GB HBM3", 90, 132, 227, 50, 80, {989, 1979}, 3350},
    {"h100-pcie", "NVIDIA H100 PCIe", 90, 114, 227, 50, 80, {756, 1513}, 2000},
    {"h200", "NVIDIA H200", 90, 132, 227, 60, 140, {989, 1979}, 4800},
    {"b200", "NVIDIA B200", 100, 148, 227, 126, 178, {2250, 4500, 9000}, 7700},
    {"rtx5090", "NVIDIA GeForce RTX 5090", 120, 170, 99, 96, 32, {209.5, 419, 1676}, 1792},
    {"rtxpro6000",
     "NVIDIA RTX PRO 6000 Blackwell Workstation Edition",
     120,
     188,
     99,
     128,
     95,
     {503.8, 1007.6, 2015.2},
     1792},
};

/* From Hopper on, the suffix unlocks the instructions that the fast kernels need. */
static void name_architecture(struct device *device)
{
    snprintf(device->arch, sizeof device->arch, "sm_%d%s", device->capability,
             device->capability >= 90 ? "a" : "");
}

static void copy_peaks(struct device *device, const struct card *card)
{
    for (int precision = 0; precision < PRECISION_COUNT; ++precision)
        device->peak_flops[precision] = card->teraflops[precision] * 1e12;
    device->peak_bytes_per_second = card->gigabytes_per_second * 1e9;
}

static struct device describe_card(const struct card *card)
{
    struct device device = {
        .capability = card->capability,
        .multiprocessors = card->multiprocessors,
        .shared_bytes = (int64_t)card->shared_kib << 10,
        .l2_bytes = (int64_t)card->l2_mib << 20,
        .memory_bytes = (int64_t)card->memory_gib << 30,
    };
    snprintf(device.name, sizeof device.name, "%s", card->name);
    name_architecture(&device);
    copy_peaks(&device, card);
    return device;
}

/* "sm_90" will do for "sm_90a", and "4090" for "rtx4090". */
static bool answers_to(const struct card *card, const struct device *device, const char *name)
{
    char suffixed[32], prefixed[32];
    snprintf(suffixed, sizeof suffixed, "%sa", name);
    snprintf(prefixed, sizeof prefixed, "rtx%s", name);
    return same_word(name, card->word) || same_word(prefixed, card->word) ||
           same_word(name, card->name) || same_word(name, device->arch) ||
           same_word(suffixed, device->arch);
}

const char *card_word_at(size_t index)
{
    return index < COUNT_OF(cards) ? cards[index].word : NULL;
}

bool device_describe(const char *name, struct device *device, struct error *error)
{
    if (same_word(name, "cpu")) {
        *device = (struct device){.name = "cpu"};
        return true;
    }
    struct suggestion suggestion = {.typed = name};
    suggest(&suggestion, "cpu");
    for (size_t index = 0; index < COUNT_OF(cards); ++index) {
        const struct card *card = &cards[index];
        *device = describe_card(card);
        if (answers_to(card, device, name))
            return true;
        if (index == 0 || card->capability != card[-1].capability)
            suggest(&suggestion, device->arch);
        suggest(&suggestion, card->word);
    }
    return fail_unknown(error, "GPU or architecture", &suggestion);
}

bool multiplies_natively(const struct device *device, enum element element)
{
    if (element == E2M1)
        return device->capability / 10 == 12;
    if (element == E4M3 || element == E5M2)
        return device->capability >= 89;
    return element == BF16 && device->capability >= 80;
}

bool packs_natively(const struct device *device, enum element element)
{
    if (element == E2M1)
        return device->capability >= 100 && real_capability(device) >= 100;
    return (element != E4M3 && element != E5M2) || device->capability >= 89;
}

/* What `other` has that `device` neither has nor models; or NULL. */
static const char *lacking_for_pose(const struct device *device, const struct device *other)
{
    if (other->shared_bytes > device->shared_bytes)
        return "the shared memory";
    if (!multiplies_natively(device, BF16))
        return "the bf16 tensor cores";
    if (multiplies_natively(other, E4M3) && !multiplies_natively(device, E4M3))
        return "the FP8 tensor cores";
    if (largest_cluster(other) > largest_cluster(device))
        return "the clusters";
    return other->capability == 90 ? "the wgmma instructions" : NULL;
}

bool device_pose(struct device *device, const char *name, struct error *error)
{
    struct device other;
    if (!device_describe(name, &other, error))
        return false;
    if (!is_gpu(&other))
        return fail(error, BAD_INPUT, "a GPU can only pose as another GPU");
    if (!is_gpu(device))
        return fail(error, BAD_ENVIRONMENT, "only a GPU can pose as %s, and this is the CPU",
                    other.arch);
    if (other.capability == device->capability)
        return true;
    const char *lacking = lacking_for_pose(device, &other);
    if (lacking)
        return fail(error, BAD_ENVIRONMENT, "%s lacks %s of %s, so it cannot pose as that",
                    device->name, lacking, other.arch);

    device->name[sizeof device->name - sizeof other.arch] = '\0'; /* the pose must not be cut */
    text_append(device->name, sizeof device->name, POSE_JOINT "%s", other.arch);
    text_append(device->arch, sizeof device->arch, POSE_JOINT "%s", other.arch);
    device->hidden_capability = device->capability;
    device->capability = other.capability;
    device->shared_bytes = other.shared_bytes;
    copy_peaks(device, &(struct card){0});
    return true;
}

bool names_posing_device(const char *name)
{
    return strstr(name, POSE_JOINT "sm_") != NULL;
}

/* Of one SM, or zero where that is not known. Where the sums are f32, a GeForce has half the rate
 * of its chip's other cards, but not in NVFP4. */
static double flops_per_cycle(const struct device *device, enum precision precision)
{
    static const struct {
        int capability;
        double rates[PRECISION_COUNT];
    } chips[] = {
        {80, {2048}},
        {86, {1024}},
        {89, {1024, 2048}},
        {90, {4096, 8192}},
        {100, {8192, 16384, 32768}},
        {120, {1024, 2048, 4096}},
    };
    const bool halved = strstr(device->name, "GeForce") && precision != PRECISION_NVFP4;
    for (size_t index = 0; index < COUNT_OF(chips); ++index)
        if (chips[index].capability == device->capability)
            return chips[index].rates[precision] / (halved ? 2 : 1);
    return 0;
}

void device_complete(struct device *device, double clock_hz)
{
    name_architecture(device);
    for (size_t index = 0; index < COUNT_OF(cards); ++index) {
        if (strcmp(device->name, cards[index].name) == 0 &&
            device->multiprocessors == cards[index].multiprocessors) {
            copy_peaks(device, &cards[index]);
            return;
        }
    }
    for (enum precision precision = 0; precision < PRECISION_COUNT; ++precision)
        device->peak_flops[precision] =
            flops_per_cycle(device, precision) * device->multiprocessors * clock_hz;
}
