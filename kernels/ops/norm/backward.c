/* Backward on a GPU: how rows and shared memory are shared out, and its launches. */
#include "ops/norm/rows.h"

enum { SM_THREADS = 512, VECTORS_OF_SPAN = 2 };

/* Enough bytes on their way to an SM to keep memory busy, and what a block needs beside them. */
enum { BYTES_IN_FLIGHT = 96 << 10, SPARE_BYTES = 2 << 10 };

struct rounds {
    int64_t block_threads, resident, vectors, spans;
    int64_t gamma_bytes, stage_bytes, most_stages; /* of a block's shared memory */
};

/* Whose sums fit a thread's 128 registers. Ragged rows move value by value, which takes more. */
static int64_t most_vectors(const struct problem *problem)
{
    return norm_shape_of(problem)->keys.hidden % VECTOR ? 2 : 4;
}

static struct rounds rounds_with(const struct problem *problem, const struct device *device,
                                 const struct norm_tuning *tuning, int64_t vectors)
{
    struct rounds rounds = {
        .block_threads = larger(SM_THREADS / tuning->blocks, tuning->backward_threads),
        .vectors = vectors,
        .spans = ceil_div(norm_vectors_each(problem, tuning->backward_threads), vectors),
    };
    rounds.resident = SM_THREADS / rounds.block_threads;
    rounds.gamma_bytes = rounds.block_threads * vectors * VECTOR * 2;
    const int64_t notes = rounds.block_threads / note_readers((int)tuning->backward_threads);
    rounds.stage_bytes =
        rounds.gamma_bytes * (2 + norm_shape_of(problem)->keys.residual) + notes * NOTE_BYTES;
    const int64_t room = device->shared_bytes / rounds.resident - SPARE_BYTES;
    rounds.most_stages = (room - rounds.gamma_bytes) / rounds.stage_bytes;
    return rounds;
}

/* Whole rows where registers and shared memory hold them, and otherwise spans. */
static struct rounds rounds_for(const struct problem *problem, const struct device *device,
                                const struct norm_tuning *tuning)
{
    const int64_t vectors = norm_vectors_each(problem, tuning->backward_threads);
    const struct rounds whole = rounds_with(problem, device, tuning, vectors);
    const bool spills_on_blackwell = device->capability >= 100 && vectors > 3 &&
                                     norm_shape_of(problem)->keys.normalization == LAYERNORM;
    return vectors <= most_vectors(problem) && whole.most_stages > 0 && !spills_on_blackwell
               ? whole
               : rounds_with(problem, device, tuning, VECTORS_OF_SPAN);
}

void norm_complete_backward(const struct problem *problem, const struct device *device,
                            struct norm_tuning *tuning)
{
    if (!tuning->blocks)
        tuning->blocks = 1;
    if (!tuning->backward_threads)
        tuning->backward_threads = norm_threads_for(problem, smaller(most_vectors(problem), 3));
    if (!tuning->stages) {
        const struct rounds rounds = rounds_for(problem, device, tuning);
        const int64_t wanted = ceil_div(BYTES_IN_FLIGHT, rounds.resident * rounds.stage_bytes);
        tuning->stages = smaller(larger(wanted, 3), rounds.most_stages);
    }
}

static int64_t shared_bytes(const struct norm_tuning *tuning, struct rounds rounds)
{
    return rounds.gamma_bytes + tuning->stages * rounds.stage_bytes;
}

#define VIEW(operand) VIEW_ARGUMENT(part->buffers[NORM_##operand])

static struct launch launch_for(const struct part *part, struct rounds rounds, const char *entry,
                                buffer_id means)
{
    const struct norm_tuning *tuning = (const struct norm_tuning *)&part->choice.tuning;
    struct launch launch = {
        .kernel = norm_kernel(&part->problem, "ops/norm/backward.cu", entry),
        .arguments = {VIEW_ARGUMENT(norm_input(part)), VIEW(DY), VIEW(STATISTICS), VIEW(GAMMA),
                      VIEW_ARGUMENT(means), norm_constants_argument(&part->problem)},
    };
    const struct macro macros[] = {
        {"ST_THREADS", tuning->backward_threads},
        {"ST_BLOCK_THREADS", rounds.block_threads},
        {"ST_RESIDENT", rounds.resident},
        {"ST_VECTORS", rounds.vectors},
        {"ST_STAGES", tuning->stages},
        {"ST_SHARED_BYTES", shared_bytes(tuning, rounds)},
        {"ST_RESIDUAL", norm_shape_of(&part->problem)->keys.residual},
        {"ST_CUT", rounds.spans > 1},
        {"ST_FROZEN", norm_shape_of(&part->problem)->frozen},
    };
    kernel_add_macros(&launch.kernel, macros, COUNT_OF(macros));
    return launch;
}

static buffer_id add_means(struct plan *plan, const struct part *part, struct rounds rounds)
{
    const int64_t tokens = norm_shape_of(&part->problem)->keys.tokens;
    const buffer_id means = plan_scratch(plan, "means", plain_tensor(F32, tokens, 2));
    struct launch launch = launch_for(part, rounds, "norm_means", means);
    launch.blocks = tokens;
    launch.threads = MEANS_THREADS;
    plan_launch(plan, &launch);
    return means;
}

/* As many as are resident at once, so that none waits for another to end. */
static int64_t band_count(const struct part *part, const struct device *device,
                          struct rounds rounds)
{
    const struct norm_tuning *tuning = (const struct norm_tuning *)&part->choice.tuning;
    const int64_t teams = rounds.block_threads / tuning->backward_threads;
    return smaller(larger(device->multiprocessors * rounds.resident / rounds.spans, 1),
                   ceil_div(norm_shape_of(&part->problem)->keys.tokens, teams));
}

bool norm_emit_backward(struct plan *plan, const struct part *part, struct error *error)
{
    const struct norm_tuning *tuning = (const struct norm_tuning *)&part->choice.tuning;
    const struct rounds rounds = rounds_for(&part->problem, &plan->device, tuning);
    if (tuning->stages > rounds.most_stages)
        return fail(error, UNSUPPORTED, "only %d stages fit the shared memory of %s",
                    (int)rounds.most_stages, plan->device.name);

    const buffer_id means = rounds.spans > 1 ? add_means(plan, part, rounds) : 0;
    const struct tensor bands = plain_tensor(F32, band_count(part, &plan->device, rounds),
                                             norm_shape_of(&part->problem)->keys.hidden);
    struct banded_sum dgamma = {.sums = part->buffers[NORM_DGAMMA]};
    struct banded_sum dbeta = {.sums = part->buffers[NORM_DBETA]};
    if (dgamma.sums)
        dgamma.bands = plan_scratch(plan, "dgamma_bands", bands);
    if (dbeta.sums)
        dbeta.bands = plan_scratch(plan, "dbeta_bands", bands);

    struct launch launch = launch_for(part, rounds, "norm_backward", means);
    const struct argument arguments[] = {VIEW(DSUM), VIEW(DX), INT_ARGUMENT(bands.rows),
                                         VIEW_ARGUMENT(dgamma.bands), VIEW_ARGUMENT(dbeta.bands)};
    launch_add_arguments(&launch, arguments, COUNT_OF(arguments));
    launch.blocks = bands.rows * rounds.spans;
    launch.threads = (int)rounds.block_threads;
    launch.shared_bytes = shared_bytes(tuning, rounds);
    plan_launch(plan, &launch);
    if (dgamma.sums)
        add_two_sums_of_bands(plan, dgamma, dbeta);
    return true;
}
