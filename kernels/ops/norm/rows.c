#include "ops/norm/rows.h"

static const struct key tuning_keys[] = {
    KEY_CHOICE(struct norm_tuning, threads, "threads that share a row in forward", 8, 16, 32, 64,
               128, 256, 512),
    KEY_CHOICE(struct norm_tuning, backward_threads, "threads that share a row in backward", 8, 16,
               32, 64, 128, 256, 512),
    KEY_RANGE(struct norm_tuning, stages, "rows that backward loads ahead for those threads", 1, 8),
    KEY_CHOICE(struct norm_tuning, blocks, "backward's blocks on each SM, which share 512 threads",
               1, 2, 4),
    {0},
};

int64_t norm_vectors_each(const struct problem *problem, int64_t threads)
{
    return ceil_div(norm_shape_of(problem)->keys.hidden, VECTOR * threads);
}

int64_t norm_threads_for(const struct problem *problem, int64_t vectors)
{
    int64_t threads = NORM_LEAST_THREADS;
    while (threads < NORM_MOST_THREADS && norm_vectors_each(problem, threads) > vectors)
        threads *= 2;
    return threads;
}

struct kernel norm_kernel(const struct problem *problem, const char *source, const char *entry)
{
    const struct norm_keys *keys = &norm_shape_of(problem)->keys;
    return (struct kernel){
        .source = source,
        .entry = entry,
        .exact_math = true,
        .macros = {{"ST_CENTERS", keys->normalization == LAYERNORM},
                   {"ST_ZERO_CENTERED_GAMMA", keys->zero_centered_gamma},
                   {"ST_ALIGNED", keys->hidden % VECTOR == 0}},
    };
}

struct argument norm_constants_argument(const struct problem *problem)
{
    const struct norm_keys *keys = &norm_shape_of(problem)->keys;
    const float columns = (float)keys->hidden;
    const struct norm_constants constants = {(float)keys->eps, columns, 1 / columns};
    return STRUCT_ARGUMENT(constants);
}

static void complete_tuning(const struct problem *problem, const struct device *device,
                            void *tuning)
{
    norm_complete_forward(problem, device, tuning);
    if (problem->pass != PASS_FWD)
        norm_complete_backward(problem, device, tuning);
}

static bool emit_setup(struct plan *plan, const struct part *part, struct error *error)
{
    (void)error;
    const struct outlet outlet = norm_outlet(&part->problem);
    outlet_add_setup(plan, part, &outlet);
    return true;
}

const struct variant norm_rows = {
    .name = "rows",
    .summary = "a team of threads holds each row, and y is packed without being stored in bf16",
    .tuning_keys = tuning_keys,
    .runs_on = on_any_gpu,
    .complete_tuning = complete_tuning,
    .emit = {[SETUP] = emit_setup, [FORWARD] = norm_emit_forward, [BACKWARD] = norm_emit_backward},
};
