/* The worker's equipment, and the steps that it takes an entrant through, each announced to the
 * supervisor. A step that returns false has put the reason in the entrant's outcome. */
#pragma once

#include "measure/arena.h"
#include "measure/channel.h"
#include "measure/messages.h"
#include "measure/stopwatch.h"

struct bench {
    struct channel channel;
    struct measure_settings asked, settings; /* the run's, and what they come to for the job */
    struct machine *machine;
    struct board *board;
    struct stopwatch *stopwatch; /* NULL until something is to be timed */
    struct arena arena;
    struct pass_sources passes; /* those compiled so far */

    struct job job;
    bool verifying;
    struct baseline *baseline;     /* of the job's case, or NULL */
    struct error baseline_failure; /* why there is none, or OK where none is wanted */
    const char *doing;             /* as last announced */
    bool stopped; /* after a fault or a failure, nothing more may be done or said */
};

void bench_send(struct bench *bench, const struct news *news);

/* Ends the run. Returns false. */
bool bench_give_up(struct bench *bench, const struct error *failure);

/* Says whom a fault or a hang from now on is to be blamed on, which may be NULL, and how long the
 * work may take beyond the timeout. */
void bench_announce(struct bench *bench, const struct entrant *entrant, const char *doing,
                    double allowance_seconds);

/* Whether the machine can go on after this failure, which becomes the fault if there was one. */
bool bench_survives(struct bench *bench, struct error *failure);

/* Sends the entrant's outcome and releases it. */
void bench_report(struct bench *bench, struct entrant *entrant);

/* The seconds that compiling and loading a plan may take, and running and checking it. */
double bench_load_allowance(const struct bench *bench, const struct plan *plan);
double bench_check_allowance(const struct bench *bench, const struct plan *plan);

bool bench_load(struct bench *bench, struct entrant *entrant);

/* Fills the inputs and runs the whole plan once, unchecked. */
bool bench_run(struct bench *bench, struct entrant *entrant);

bool bench_verify(struct bench *bench, struct entrant *entrant);

/* Does nothing unless the job asks for dumps. A failure replaces the entrant's result. */
bool bench_dump(struct bench *bench, struct entrant *entrant);
