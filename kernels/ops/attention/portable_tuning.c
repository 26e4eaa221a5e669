#include <inttypes.h>

#include "ops/attention/portable.h"

enum { AMPLE_SHARED_BYTES = 128 << 10 };

static const char *const residence_names[] = {"auto", "shared", "registers", NULL};

static bool with_forward(const struct problem *problem)
{
    return problem->pass != PASS_BWD;
}

/* clang-format off */
#define KERNEL_KEY(prefix, kernel, field, kind, condition, ...) \
    {.name = prefix "_" #field, .type = (kind), \
     .offset = offsetof(struct portable_tuning, of[kernel].field), \
     .size = sizeof(((struct kernel_tuning *)0)->field), .applies = (condition), .help = __VA_ARGS__}

#define KERNEL_KEYS(prefix, kernel, condition) \
    KERNEL_KEY(prefix, kernel, warps, KEY_TYPE_INTEGER, condition, "in a block", \
               .choices = (const int64_t[]){2, 4, 8, 0}), \
    KERNEL_KEY(prefix, kernel, bands, KEY_TYPE_INTEGER, condition, \
               "of 16 resident tokens, for each warp", .least = 1, .most = 2), \
    KERNEL_KEY(prefix, kernel, tile, KEY_TYPE_INTEGER, condition, "streamed tokens in a step", \
               .choices = (const int64_t[]){16, 32, 64, 128, 0}), \
    KERNEL_KEY(prefix, kernel, stages, KEY_TYPE_INTEGER, condition, "steps in shared memory", \
               .least = 2, .most = 4), \
    KERNEL_KEY(prefix, kernel, resident, KEY_TYPE_WORD, condition, \
               "where the resident tokens stay", .words = residence_names)
/* clang-format on */

const struct key attention_portable_keys[] = {
    KERNEL_KEYS("forward", PORTABLE_FORWARD, with_forward),
    KERNEL_KEYS("dkdv", PORTABLE_DKDV, attention_has_backward),
    KERNEL_KEYS("dq", PORTABLE_DQ, attention_has_backward),
    SECTION_KEY(struct portable_tuning),
    {0},
};

static struct portable_geometry outline(const struct problem *problem, const struct device *device,
                                        enum portable_kernel kernel, struct kernel_tuning tuning)
{
    const bool forward = kernel == PORTABLE_FORWARD;
    return (struct portable_geometry){
        .kernel = kernel,
        .head_dim = padded_head_dim(problem),
        .warps = (int)tuning.warps,
        .bands = (int)tuning.bands,
        .tile = (int)tuning.tile,
        .stages = (int)tuning.stages,
        .holds = tuning.resident == IN_REGISTERS,
        .shares_tiles = !forward && problem->precision == PRECISION_BF16,
        .scores = multiplied_as(device, attention_format(problem, ACTIVATION).element),
        .sums = multiplied_as(device, format_of_sums(problem, forward)),
    };
}

/* Of a thread's 255, for its sums, its scores and the tokens that it holds. */
static int registers_of(struct portable_geometry geometry)
{
    const int products = geometry.kernel == PORTABLE_DQ ? 2 : 1;
    const int slices = geometry.head_dim / slice_elements(geometry.scores);
    const int held = geometry.holds ? slices * (geometry.scores == E2M1 ? 5 : 4) : 0;
    return geometry.bands * (geometry.head_dim / 2 + products * (geometry.tile / 2 + held));
}

/* What is left for those after addresses and temporaries. In bf16, 208 leaves the compiler no
 * slack. Hopper takes that, where it is known to pay, and so do cards too small to do without
 * holding. */
static int register_budget(const struct problem *problem, const struct device *device,
                           struct portable_geometry geometry)
{
    if (geometry.kernel == PORTABLE_DKDV && geometry.bands > 1 &&
        attention_dithers(problem, DS_FOR_DK))
        return 0; /* a second band's random bits do not fit */
    const bool must_hold = geometry.holds && device->shared_bytes < AMPLE_SHARED_BYTES;
    if (problem->precision == PRECISION_BF16 && (device->capability == 90 || must_hold))
        return 208;
    return geometry.sums == E2M1 ? 192 : 176;
}

/* NULL where it does. */
static const char *misfit(const struct problem *problem, const struct device *device,
                          struct portable_geometry geometry)
{
    const int tile_multiple = slice_elements(geometry.sums);
    if (geometry.tile % tile_multiple != 0)
        return "has a tile shorter than one instruction's k";
    if (registers_of(geometry) > register_budget(problem, device, geometry))
        return "needs too many registers";
    if (portable_shared_bytes(geometry) > device->shared_bytes)
        return "needs too much shared memory";
    return NULL;
}

static const char *const kernel_names[] = {"forward", "dkdv", "dq"};

bool attention_portable_geometry(const struct problem *problem, const struct device *device,
                                 const struct portable_tuning *tuning, enum portable_kernel kernel,
                                 struct portable_geometry *geometry, struct error *error)
{
    *geometry = outline(problem, device, kernel, tuning->of[kernel]);
    const char *reason = misfit(problem, device, *geometry);
    return !reason || fail(error, UNSUPPORTED, "the tuning of %s %s", kernel_names[kernel], reason);
}

/* Best first. Two bands halve the reads of shared memory, which otherwise bound mma.sync; where
 * they do not fit, holding the resident tokens spares some of those reads. */
static const struct kernel_tuning preferences[PORTABLE_KERNEL_COUNT][16] = {
    [PORTABLE_FORWARD] = {{4, 2, 64, 2, IN_REGISTERS},
                          {4, 2, 64, 2, IN_SHARED},
                          {4, 2, 32, 2, IN_SHARED},
                          {4, 1, 64, 2, IN_REGISTERS},
                          {8, 1, 32, 2, IN_REGISTERS},
                          {8, 1, 64, 2, IN_SHARED},
                          {8, 1, 32, 2, IN_SHARED},
                          {4, 1, 64, 2, IN_SHARED},
                          {4, 1, 32, 2, IN_SHARED}},
    [PORTABLE_DKDV] = {{8, 2, 64, 2, IN_REGISTERS},
                       {8, 2, 64, 2, IN_SHARED},
                       {4, 2, 32, 2, IN_SHARED},
                       {8, 1, 64, 2, IN_REGISTERS},
                       {8, 1, 32, 2, IN_REGISTERS},
                       {8, 1, 64, 2, IN_SHARED},
                       {8, 1, 32, 2, IN_SHARED},
                       {4, 1, 64, 2, IN_SHARED},
                       {4, 1, 64, 2, IN_REGISTERS},
                       {4, 1, 32, 2, IN_SHARED},
                       {8, 1, 16, 2, IN_SHARED},
                       {4, 1, 16, 2, IN_SHARED}},
    [PORTABLE_DQ] = {{4, 2, 32, 2, IN_REGISTERS},
                     {4, 2, 32, 2, IN_SHARED},
                     {4, 1, 64, 2, IN_REGISTERS},
                     {8, 1, 64, 2, IN_SHARED},
                     {8, 1, 32, 2, IN_SHARED},
                     {4, 1, 64, 2, IN_SHARED},
                     {4, 1, 32, 2, IN_SHARED},
                     {4, 1, 16, 2, IN_SHARED},
                     {2, 1, 32, 2, IN_SHARED},
                     {2, 1, 16, 2, IN_SHARED}},
};

static struct kernel_tuning filled(struct kernel_tuning given, struct kernel_tuning preferred)
{
    return (struct kernel_tuning){
        given.warps ? given.warps : preferred.warps,
        given.bands ? given.bands : preferred.bands,
        given.tile ? given.tile : preferred.tile,
        given.stages ? given.stages : preferred.stages,
        given.resident ? given.resident : preferred.resident,
    };
}

/* Where none fits, the last stands, to be refused. */
static struct kernel_tuning completed(const struct problem *problem, const struct device *device,
                                      enum portable_kernel kernel, struct kernel_tuning given)
{
    if (in_fp8(problem) && device->capability == 90) /* whose assembler widens FP8 in registers */
        given = filled(given, (struct kernel_tuning){.warps = 8, .bands = 1, .tile = 32});
    struct kernel_tuning tuning = given;
    for (const struct kernel_tuning *preferred = preferences[kernel]; preferred->warps;
         ++preferred) {
        tuning = filled(given, *preferred);
        if (!misfit(problem, device, outline(problem, device, kernel, tuning)))
            break;
    }
    return tuning;
}

void attention_complete_portable(const struct problem *problem, const struct device *device,
                                 void *values)
{
    struct portable_tuning *tuning = values;
    const int kernels = attention_has_backward(problem) ? PORTABLE_KERNEL_COUNT : 1;
    for (int kernel = 0; kernel < kernels; ++kernel)
        tuning->of[kernel] = completed(problem, device, kernel, tuning->of[kernel]);
}
