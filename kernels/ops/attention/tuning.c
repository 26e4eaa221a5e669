/* The Hopper attention's tunings, their defaults, and the geometry that follows from them. */
#include <inttypes.h>

#include "ops/attention/hopper.h"

#define TILES 32, 48, 64, 80, 96, 128, 160, 176, 192, 256

/* clang-format off */
#define TILE_KEY(field, text, condition) \
    {KEY_FIELD(struct attention_tuning, field, KEY_TYPE_INTEGER), .help = (text), \
     .choices = (const int64_t[]){TILES, 0}, .applies = (condition)}
/* clang-format on */

static const char *const turns_names[] = {"auto", "false", "true", NULL};
static const char *const backward_names[] = {"auto", "split", "single", NULL};

static bool with_forward(const struct problem *problem)
{
    return problem->pass != PASS_BWD;
}

const struct key attention_tuning_keys[] = {
    KEY_RANGE(struct attention_tuning, consumers, "forward's warpgroups, with 64 queries each", 2,
              3, .applies = with_forward),
    TILE_KEY(forward_tile, "keys in a step of forward", with_forward),
    KEY_WORD(struct attention_tuning, turns, "forward's warpgroups take turns on the tensor cores",
             turns_names, .applies = with_forward),
    KEY_WORD(struct attention_tuning, backward,
             "dq from a kernel of its own, or added atomically in the one for dk and dv",
             backward_names, .applies = attention_has_backward),
    TILE_KEY(dkdv_tile, "queries in a step for dk, and up to head_dim 128 for dv",
             attention_has_backward),
    TILE_KEY(dq_tile, "keys in a step for dq, when split", attention_has_backward),
    SECTION_KEY(struct attention_tuning),
    {0},
};

bool has_stage(const struct problem *problem, const struct attention_tuning *tuning,
               enum stage stage)
{
    return stage == STAGE_DV   ? padded_head_dim(problem) == 256
           : stage == STAGE_DQ ? tuning->backward == BACKWARD_SPLIT
                               : true;
}

/* Without its tile and its rings. */
static struct geometry outline(const struct problem *problem, const struct attention_tuning *tuning,
                               enum stage stage)
{
    const bool forward = stage == STAGE_FORWARD;
    const enum element format = attention_format(problem, ACTIVATION).element;
    return (struct geometry){
        .forward = forward,
        .by_keys = stage == STAGE_DKDV || stage == STAGE_DV,
        .makes_ds = stage == STAGE_DKDV || stage == STAGE_DQ,
        .makes_dv = stage == (has_stage(problem, tuning, STAGE_DV) ? STAGE_DV : STAGE_DKDV),
        .adds_dq = stage == STAGE_DKDV && tuning->backward == BACKWARD_SINGLE,
        .head_dim = padded_head_dim(problem),
        .consumers = forward ? (int)tuning->consumers : 2,
        .scores = format,
        .sums = format_of_sums(problem, forward),
    };
}

static bool fit_stages(struct geometry *geometry, const struct device *device, int residents,
                       int least_stages)
{
    geometry->residents = residents;
    for (geometry->stages = MAX_RING_STAGES; geometry->stages >= least_stages; --geometry->stages)
        if (shared_bytes(*geometry) <= device->shared_bytes)
            return true;
    return false;
}

/* A second resident slot lets the next task's tiles arrive early, but streaming comes first. */
static bool fit_rings(struct geometry *geometry, const struct device *device)
{
    return fit_stages(geometry, device, 2, geometry->forward ? 4 : 3) ||
           fit_stages(geometry, device, 1, geometry->forward ? 4 : 2);
}

static bool fit(struct geometry *geometry, const struct device *device, int64_t tile,
                struct error *error)
{
    geometry->tile = (int)tile;
    const int registers = sum_registers(*geometry) + score_registers(*geometry) +
                          (geometry->forward ? weight_registers(*geometry) : 0);
    if (geometry->sums == E4M3 && tile % 32 != 0)
        return fail(error, UNSUPPORTED, "FP8 needs a tile that is a multiple of 32, not %" PRId64,
                    tile);
    if (geometry->adds_dq && geometry->head_dim == 64 && tile % 64 != 0)
        return fail(error, UNSUPPORTED,
                    "the single pass needs a dkdv_tile of 64 or 128 at this head_dim");
    if (registers > register_budget(*geometry))
        return fail(error, UNSUPPORTED,
                    "a tile of %" PRId64 " needs %d registers a thread, and %d are free", tile,
                    registers, register_budget(*geometry));
    return fit_rings(geometry, device) ||
           fail(error, UNSUPPORTED, "a tile of %" PRId64 " does not fit in shared memory%s", tile,
                geometry->adds_dq ? " in the single pass" : "");
}

/* Up to `most`. Where none fits, the smallest, which will say why. */
static int64_t largest_tile(struct geometry geometry, const struct device *device, int64_t most)
{
    static const int64_t tiles[] = {TILES};
    struct error reason;
    for (size_t i = COUNT_OF(tiles) - 1; i > 0; --i) {
        /* Other lengths of a decoded NVFP4 tile would arrive in pieces of 32 bytes. */
        const bool copies_well = geometry.sums != E2M1 || tiles[i] % 32 == 0;
        if (tiles[i] <= most && copies_well && fit(&geometry, device, tiles[i], &reason))
            return tiles[i];
    }
    return tiles[0];
}

bool stage_geometry(const struct problem *problem, const struct device *device,
                    const struct attention_tuning *tuning, enum stage stage,
                    struct geometry *geometry, struct error *error)
{
    *geometry = outline(problem, tuning, stage);
    const int64_t tile = stage == STAGE_FORWARD ? tuning->forward_tile
                         : stage == STAGE_DKDV  ? tuning->dkdv_tile
                         : stage == STAGE_DQ    ? tuning->dq_tile
                                                : largest_tile(*geometry, device, 64);
    return fit(geometry, device, tile, error);
}

static int64_t mean_length(const struct problem *problem, bool of_keys)
{
    const struct samples samples = attention_samples(problem, of_keys);
    return samples.tokens / samples.count;
}

/* Where the products are quick, a third warpgroup keeps the exponential units busier. In short
 * samples its taller tile wastes too much on the diagonal. */
static bool wants_third_consumer(const struct problem *problem)
{
    const int64_t length = mean_length(problem, false);
    if (padded_head_dim(problem) == 64)
        return !in_nvfp4(problem) && length >= 2048;
    return padded_head_dim(problem) == 128 && in_fp8(problem) && length >= 4096;
}

static void complete_forward(const struct problem *problem, const struct device *device,
                             struct attention_tuning *tuning)
{
    if (!tuning->consumers)
        tuning->consumers = wants_third_consumer(problem) ? 3 : 2;
    if (!tuning->forward_tile)
        tuning->forward_tile = largest_tile(outline(problem, tuning, STAGE_FORWARD), device, 128);
    /* Two warpgroups at head_dim 64 have too little to multiply to fill each other's turns. */
    const bool fills_turns = padded_head_dim(problem) > 64 || tuning->consumers > 2;
    if (!tuning->turns)
        tuning->turns = problem->precision == PRECISION_BF16 && fills_turns ? TURNS_ON : TURNS_OFF;
}

/* The single pass saves two products of seven, but must clear and convert f32 sums of dq, and has
 * only the tasks by keys to share out. It pays in bf16 where a query sees enough keys. Three times
 * as many are needed if the sums leave L2: if a mask puts the blocks out of step, and what a key
 * head streams does not fit there. */
static bool single_pass_pays(const struct problem *problem, const struct device *device,
                             const struct attention_tuning *tuning)
{
    const struct attention_shape *shape = attention_shape_of(problem);
    const int64_t head_dim = padded_head_dim(problem);
    const int rows = resident_rows(outline(problem, tuning, STAGE_DKDV));
    const int64_t tasks = attention_samples(problem, true).tokens / rows * shape->kv_heads;
    if (problem->precision != PRECISION_BF16 || attention_recipe_of(problem)->deterministic ||
        head_dim > 128 || tasks < 2 * (int64_t)device->multiprocessors)
        return false;

    const int64_t keys = mean_length(problem, true) / (shape->causal ? 2 : 1);
    const int64_t seen = shape->window ? smaller(keys, shape->window) : keys;
    const int64_t streamed_bytes =
        mean_length(problem, false) * (shape->heads / shape->kv_heads) * head_dim * 8;
    const bool stays_in_l2 =
        (!shape->causal && !shape->window) || streamed_bytes <= device->l2_bytes / 3;
    return seen >= (stays_in_l2 ? 16 : 48) * head_dim;
}

/* The single pass and rounding to NVFP4 need registers beyond what the budget counts. At head_dim
 * 128, a tile of 80 would waste more at a diagonal than it saves. */
static int64_t most_dkdv_tile(const struct problem *problem, const struct attention_tuning *tuning)
{
    const int head_dim = padded_head_dim(problem);
    if ((attention_dithers(problem, P_FOR_DV) && head_dim > 64) ||
        (tuning->backward == BACKWARD_SINGLE && head_dim == 256))
        return 32;
    if (attention_dithers(problem, DS_FOR_DK) || head_dim == 128)
        return 64;
    return in_nvfp4(problem) ? 96 : 128;
}

static void complete_backward(const struct problem *problem, const struct device *device,
                              struct attention_tuning *tuning)
{
    /* The single pass takes few tiles, so any that is given asks for the split. */
    const bool is_open = !tuning->dkdv_tile && !tuning->dq_tile;
    if (!tuning->backward)
        tuning->backward =
            is_open && single_pass_pays(problem, device, tuning) ? BACKWARD_SINGLE : BACKWARD_SPLIT;
    if (!tuning->dkdv_tile)
        tuning->dkdv_tile = largest_tile(outline(problem, tuning, STAGE_DKDV), device,
                                         most_dkdv_tile(problem, tuning));
    if (!tuning->dq_tile && has_stage(problem, tuning, STAGE_DQ))
        tuning->dq_tile = largest_tile(outline(problem, tuning, STAGE_DQ), device, 128);
}

void attention_complete_tuning(const struct problem *problem, const struct device *device,
                               void *values)
{
    complete_forward(problem, device, values);
    if (attention_has_backward(problem))
        complete_backward(problem, device, values);
}

/* Small tiles spend their time on barriers, so only those from half the largest up are tried. */
static bool tile_is_worth_trying(const struct problem *problem, const struct device *device,
                                 const struct attention_tuning *tuning, enum stage stage,
                                 int64_t tile)
{
    struct geometry geometry = outline(problem, tuning, stage);
    struct error reason;
    return 2 * tile >= largest_tile(geometry, device, 128) && fit(&geometry, device, tile, &reason);
}

bool attention_is_worth_trying(const struct problem *problem, const struct device *device,
                               const void *values, size_t field)
{
    const struct attention_tuning *tuning = values;
    switch (field) {
    case offsetof(struct attention_tuning, consumers):
        return tuning->consumers != 0;
    case offsetof(struct attention_tuning, forward_tile):
        return tile_is_worth_trying(problem, device, tuning, STAGE_FORWARD, tuning->forward_tile);
    case offsetof(struct attention_tuning, turns):
        return tuning->turns != TURNS_AUTO;
    case offsetof(struct attention_tuning, backward):
        return tuning->backward != BACKWARD_AUTO;
    case offsetof(struct attention_tuning, dkdv_tile):
        return tile_is_worth_trying(problem, device, tuning, STAGE_DKDV, tuning->dkdv_tile);
    case offsetof(struct attention_tuning, dq_tile):
        return has_stage(problem, tuning, STAGE_DQ)
                   ? tile_is_worth_trying(problem, device, tuning, STAGE_DQ, tuning->dq_tile)
                   : tuning->dq_tile == 0;
    default: /* Left at zero, `section` is chosen for each kernel apart. */
        return tuning->section < 2 * attention_shape_of(problem)->kv_heads;
    }
}
