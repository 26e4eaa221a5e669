/* What `run` and `tune` share: a sweep, its device, and the folder that its rows go to. */
#pragma once

#include "cli/command.h"
#include "cli/progress.h"
#include "measure/supervisor.h"
#include "results/folder.h"

/* clang-format off */
#define FOLDER_OPTIONS \
    OPTION("--output", output, "DIR", \
           .help = "the run's folder (default: a new dated one under results/)", .letter = 'o'), \
    DEVICE_OPTION, \
    OPTION("--resume", resume, NULL, .help = "measure only what the folder has no row for"), \
    OPTION("--force", force, NULL, .help = "replace the run that the folder holds"), \
    OPTION("--dump", dump, NULL, .help = "write each candidate's tensors to dump/<id>.safetensors")
#define GPU_OPTION \
    OPTION("--gpu", gpu, "NAME", .help = "for --dry-run: a card that is not here, as h100", \
           .value_at = card_word_at)
/* clang-format on */

/* Set the first two fields. Whatever fails, the run is to be closed. */
struct run {
    const struct command *command;
    const struct arguments *arguments;

    struct picks *picks; /* those of --picks, or NULL */
    struct sweep *sweep;
    struct supervisor *supervisor; /* NULL for a card that is not here */
    struct device device;
    struct folder *folder;
    const char *dump_folder; /* or NULL */
    struct progress progress;
    struct pool pool;
};

/* Checks the options, reads the sweep, finds the device and expands the sweep for it. */
bool run_prepare(struct run *run, struct error *error);

/* `search` is NULL, or an object that describes the search, whose reference this takes. */
bool run_open_folder(struct run *run, json_t *search, struct error *error);

/* On standard error: changed versions, and other processes on the GPU. */
void warn_of_conditions(const struct run *run);

/* Does the work, and publishes what rows there are even if that fails or is interrupted. The work
 * must hold interrupts while it adds rows or shows progress. */
bool run_attend(struct run *run, bool (*work)(struct run *run, void *context, struct error *error),
                void *context, struct error *error);

/* Gives the reasons for the rows that are not ok, and fails if any is bad or none is ok. */
bool run_judge(const struct run *run, struct error *error);

void run_close(struct run *run);
