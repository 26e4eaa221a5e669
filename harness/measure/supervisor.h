/* Measuring, as the rest of the harness sees it. All that touches the device happens in a worker
 * process under a deadline; a fault or a hang costs one candidate and a new worker. */
#pragma once

#include "measure/outcome.h"
#include "measure/settings.h"

/* What the worker found on the device. A version is empty where the library is absent. */
struct environment {
    struct device device;
    int ordinal, gpus; /* its number, and how many the driver shows */
    char card[16];     /* the start of its UUID, "GPU-1a2b3c4d"; empty on the CPU */
    char driver[32], cuda[32], nvrtc[32], cublaslt[32], cupti[32];
    double power_limit_w; /* NaN where unknown */
    int other_processes;  /* on the same GPU */
};

struct supervisor;

/* `device` is "auto", "cpu" or "cuda:N". Fails with BAD_INPUT or BAD_ENVIRONMENT. */
struct supervisor *supervisor_start(const char *device, const struct measure_settings *settings,
                                    struct error *error);
void supervisor_stop(struct supervisor *supervisor);

/* The same start in two steps, so that many devices can open at once. */
struct supervisor *supervisor_launch(int ordinal, const struct measure_settings *settings,
                                     struct error *error);
bool supervisor_await(struct supervisor *supervisor, struct error *error);

/* Ends the worker, which frees the device. A further assignment would get a new one. */
void supervisor_dismiss(struct supervisor *supervisor);

const struct environment *supervisor_environment(const struct supervisor *supervisor);

/* Why candidates are timed, which decides their protocol. */
enum purpose {
    FOR_ROWS,
    FOR_TRIALS,     /* unverified, in a race that clear losers leave early */
    FOR_CHALLENGES, /* verified, and given a few turns each */
    FOR_ENDURANCE,  /* unverified and sustained, whatever the run's regime */
};

struct assignment {
    const struct candidate *candidates; /* of one case */
    size_t count;
    enum purpose purpose;
    const char *part;        /* NULL, or the path of the only part that is verified and timed */
    double most_timeout;     /* optional: a deadline that may be shorter than the settings' */
    bool untimed;            /* verify only, as `selftest` does */
    const char *dump_folder; /* or NULL */
    /* Called once for each candidate, as soon as its outcome is known; false stops the work. */
    bool (*report)(void *context, const struct candidate *candidate, const struct outcome *outcome,
                   struct error *error);
    void *context;
};

/* Fails only for what ends the whole run: the environment, or `report`. */
bool supervisor_measure(struct supervisor *supervisor, const struct assignment *assignment,
                        struct error *error);

/* Roughly how long measuring the plan's candidate takes, for progress and dry runs. */
double estimate_seconds(const struct plan *plan, const struct measure_settings *settings);

/* The program is its own worker: `main` hands over when argv[1] is WORKER_COMMAND. */
#define WORKER_COMMAND "--worker"
int worker_main(int argc, char **argv);
