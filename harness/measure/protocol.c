#include "measure/protocol.h"

#include "measure/supervisor.h"

/* Turns too short to reach the power limit, and rests that keep the average well below it. */
static const struct protocol burst = {
    .settle_seconds = 0.1,
    .turn_seconds = 0.004,
    .most_launches = 32,
    .rest_ratio = 3.75,
    .least_rest_seconds = 0.005,
    .most_rest_seconds = 1,
    .least_turns = 6,
    .tight = 0.004,
    .most_seconds = 0.6,
};

/* Turns long enough for the clock to follow the candidate's own power, not its neighbour's. */
static const struct protocol sustained = {
    .ramp_seconds = 0.4,
    .turn_seconds = 1,
    .least_turns = 3,
    .tight = 0.005,
    .most_seconds = 6.5,
};

#define SHORT_TURNS                                                                                \
    .turn_seconds = 0.002, .most_launches = 16, .rest_ratio = 3.75, .least_rest_seconds = 0.003,   \
    .most_rest_seconds = 1

enum { RACE_ROUNDS = 4 };

static const struct protocol race = {
    .settle_seconds = 0.015,
    SHORT_TURNS,
    .least_turns = RACE_ROUNDS,
    .margins = (const double[RACE_ROUNDS]){0.025, 0.012, 0.006},
};

enum { TRIAL_ROUNDS = 5 };

/* Its margins are wider than a race's, since a search learns from the losers' times too. */
static const struct protocol trial = {
    .settle_seconds = 0.015,
    SHORT_TURNS,
    .least_turns = TRIAL_ROUNDS,
    .margins = (const double[TRIAL_ROUNDS]){0.06, 0.03, 0.015, 0.008},
};

static const struct protocol challenge = {
    .settle_seconds = 0.05,
    SHORT_TURNS,
    .least_turns = 6,
};

/* A sample every second, which the clock still follows. */
static const struct protocol endurance = {
    .ramp_seconds = 0.4,
    .turn_seconds = 0.6,
    .least_turns = 3,
};

/* The CPU's times say nothing of a GPU's, so a few quick ones do in both regimes. */
static const struct protocol on_the_cpu = {
    .turn_seconds = 0.001,
    .least_turns = 3,
    .tight = 0.02,
    .most_seconds = 0.02,
};

static const struct protocol trial_on_the_cpu = {
    .turn_seconds = 0.001,
    .least_turns = 3,
    .margins = (const double[3]){1, 0.3},
};

const double LONGEST_TURN = 8;
const double SLOWNESS_ALLOWED = 20;
const double COMPILE_ALLOWANCE_SECONDS = 60;
const double MOST_GROUP_SECONDS = 30;
const double MOST_CPU_SECONDS = 30;

/* What work is expected to reach. */
static const double SHARE_OF_PEAK = 0.8;
static const double LEAST_LAUNCH_SECONDS = 3e-6;
static const double UNKNOWN_FLOPS_PER_MULTIPROCESSOR = 2e12, UNKNOWN_BYTES_PER_SECOND = 1e12;
static const double REFERENCE_FLOPS_PER_MULTIPROCESSOR = 2e11, LEAST_VERIFICATION_SECONDS = 0.03;
static const double CPU_FLOPS = 5e10, CPU_ELEMENTS_PER_SECOND = 1e8;

const struct protocol *row_protocol(const struct device *device, enum regime regime)
{
    if (!is_gpu(device))
        return &on_the_cpu;
    return regime == REGIME_SUSTAINED ? &sustained : &burst;
}

const struct protocol *race_protocol(const struct device *device)
{
    return is_gpu(device) ? &race : &on_the_cpu;
}

const struct protocol *trial_protocol(const struct device *device)
{
    return is_gpu(device) ? &trial : &trial_on_the_cpu;
}

const struct protocol *challenge_protocol(const struct device *device)
{
    return is_gpu(device) ? &challenge : &on_the_cpu;
}

const struct protocol *endurance_protocol(const struct device *device)
{
    return is_gpu(device) ? &endurance : NULL;
}

static double cpu_seconds(const struct plan *plan, double flops)
{
    double elements = 0;
    for (buffer_id id = 1; id < plan->buffer_count; ++id)
        elements += (double)plan->buffers[id].tensor.rows * (double)plan->buffers[id].tensor.cols;
    return flops / CPU_FLOPS + elements / CPU_ELEMENTS_PER_SECOND;
}

static double known_or(double figure, double guess)
{
    return figure > 0 ? figure : guess;
}

double gpu_launch_seconds(const struct problem *problem, const struct device *device)
{
    const struct cost cost = problem->op->cost(problem);

    /* A format without tensor cores of its own is emulated on bf16's. */
    const double bf16_flops = known_or(device->peak_flops[PRECISION_BF16],
                                       UNKNOWN_FLOPS_PER_MULTIPROCESSOR * device->multiprocessors);
    const double flops = known_or(device->peak_flops[problem->precision], bf16_flops);
    const double bytes = known_or(device->peak_bytes_per_second, UNKNOWN_BYTES_PER_SECOND);
    return LEAST_LAUNCH_SECONDS + fmax(cost.flops / flops, cost.bytes / bytes) / SHARE_OF_PEAK;
}

double launch_seconds(const struct plan *plan)
{
    const struct problem *problem = &plan->parts[0]->problem;
    if (is_gpu(&plan->device))
        return gpu_launch_seconds(problem, &plan->device);
    return cpu_seconds(plan, reference_flops(problem));
}

static double seconds_to_verify(const struct device *device, double flops, double launch)
{
    if (!is_gpu(device))
        return launch + flops / CPU_FLOPS;
    return LEAST_VERIFICATION_SECONDS +
           flops / (REFERENCE_FLOPS_PER_MULTIPROCESSOR * device->multiprocessors);
}

double verification_seconds(const struct plan *plan)
{
    return seconds_to_verify(&plan->device, verification_flops(plan), launch_seconds(plan));
}

static int launches_that_fit(const struct protocol *protocol, double seconds_each)
{
    return (int)fmax(1,
                     fmin(round(protocol->turn_seconds / seconds_each), protocol->most_launches));
}

int launches_per_turn(const struct protocol *protocol, const struct plan *plan,
                      double measured_seconds)
{
    const int launches = launches_that_fit(protocol, launch_seconds(plan));
    if (launches * measured_seconds > LONGEST_TURN * protocol->turn_seconds)
        return launches_that_fit(protocol, measured_seconds);
    return launches;
}

double rest_seconds(const struct protocol *protocol, double busy_seconds)
{
    return fmin(fmax(protocol->rest_ratio * busy_seconds, protocol->least_rest_seconds),
                protocol->most_rest_seconds);
}

static double seconds_of_turns(const struct protocol *protocol, double launch)
{
    const double busy = protocol->ramp_seconds + fmax(protocol->turn_seconds, launch);
    const double least = LAUNCHES_TO_PREPARE * launch +
                         protocol->least_turns * (busy + rest_seconds(protocol, busy));
    /* Few candidates are noisy enough to need more. */
    return least + fmax(0, protocol->most_seconds - least) / 10;
}

double timing_seconds(const struct protocol *protocol, const struct plan *plan)
{
    return seconds_of_turns(protocol, launch_seconds(plan));
}

/* A race is about as many turns as four algorithms would have without dropping out. */
enum { FULL_RACES = 4 };

static double seconds_of_race(const struct plan *plan, const struct part *part)
{
    if (!part->choice.variant->list_tunings || part_twin(plan, part) != part)
        return 0;
    const double launch = is_training_step(plan->parts[0]->problem.op) && is_gpu(&plan->device)
                              ? gpu_launch_seconds(&part->problem, &plan->device)
                              : launch_seconds(plan);
    return FULL_RACES * seconds_of_turns(race_protocol(&plan->device), launch);
}

double estimate_seconds(const struct plan *plan, const struct measure_settings *settings)
{
    const enum regime regime = settings_for(settings, plan->parts[0]->problem.op).regime;
    double seconds = settings->verify ? verification_seconds(plan) : launch_seconds(plan);
    seconds += timing_seconds(row_protocol(&plan->device, regime), plan);
    for (int i = 0; i < plan->part_count; ++i)
        seconds += seconds_of_race(plan, plan->parts[i]);
    return seconds;
}

double unplanned_seconds(const struct problem *problem, const struct variant *variant,
                         const struct device *device, const struct measure_settings *settings)
{
    const double flops = reference_flops(problem);
    const double elements = problem->op->cost(problem).bytes / sizeof(uint16_t);
    const double launch = is_gpu(device) ? gpu_launch_seconds(problem, device)
                                         : flops / CPU_FLOPS + elements / CPU_ELEMENTS_PER_SECOND;
    /* A narrow format has the recipe's reference as well as the exact one. */
    const double references = problem->precision == PRECISION_BF16 ? 1 : 2;
    const double checking = references * (flops + VERIFICATION_FLOPS_PER_ELEMENT * elements);

    double seconds = settings->verify ? seconds_to_verify(device, checking, launch) : launch;
    seconds +=
        seconds_of_turns(row_protocol(device, settings_for(settings, problem->op).regime), launch);
    if (variant->list_tunings)
        seconds += FULL_RACES * seconds_of_turns(race_protocol(device), launch);
    return is_gpu(device) || seconds <= MOST_CPU_SECONDS ? seconds : 0;
}
