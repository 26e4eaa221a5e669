/* What `run` and `tune` share: a sweep, its devices, and the folder that its rows go to. */
#pragma once

#include "cli/command.h"
#include "cli/progress.h"
#include "measure/fleet.h"
#include "results/folder.h"
#include "results/shard.h"

/* clang-format off */
#define FOLDER_OPTIONS \
    OPTION("--output", output, "DIR", \
           .help = "the run's folder (default: a new dated one under results/)", .letter = 'o'), \
    OPTION("--device", device, "auto|cpu|cuda:N|all", \
           .help = "all, or a list such as cuda:0,cuda:2, shares the cases out"), \
    POSE_OPTION, \
    OPTION("--shard", shard, "I/N", .help = "do only share I of N, from 0; merge joins them"), \
    OPTION("--resume", resume, NULL, .help = "measure only what the folder has no row for"), \
    OPTION("--force", force, NULL, .help = "replace the run that the folder holds"), \
    OPTION("--dump", dump, NULL, .help = "write each candidate's tensors to dump/<id>.safetensors")
#define DRY_RUN_OPTIONS \
    OPTION("--gpu", gpu, "NAME", .help = "for --dry-run: a card that is not here, as h100", \
           .value_at = card_word_at), \
    OPTION("--json", json, NULL, .help = "for --dry-run: the cases, for programs")
/* clang-format on */

/* Set the first fields. Whatever fails, the run is to be closed. */
struct run {
    const struct command *command;
    const struct arguments *arguments;
    double search_seconds; /* what a split reckons for searching a case and recipe */

    struct picks *picks; /* those of --picks, or NULL */
    struct sweep *sweep; /* only the shard's cases */
    struct shard shard;
    struct fleet fleet; /* empty for a card that is not here */
    struct device device;
    struct folder *folder;
    const char *dump_folder; /* or NULL */
    struct progress progress;
    struct pool pool;
};

/* Checks the options, reads the sweep, finds the devices, expands the sweep for them, and keeps
 * the shard's share of it. */
bool run_prepare(struct run *run, struct error *error);

/* A new array of the command's words. Results get shared, so it lacks the paths of this machine. */
json_t *recorded_command(const struct command *command, const struct arguments *arguments);

/* `search` is NULL, or an object that describes the search, whose reference this takes. */
bool run_open_folder(struct run *run, json_t *search, struct error *error);

/* On standard error: changed versions, and whatever about the GPUs may bend the times. */
void warn_of_conditions(const struct run *run);

/* Does the work, and publishes what rows there are even if that fails or is interrupted. The work
 * must hold interrupts while it adds rows or shows progress. */
bool run_attend(struct run *run, bool (*work)(struct run *run, void *context, struct error *error),
                void *context, struct error *error);

/* Gives the reasons for the rows that are not ok, and fails if any is bad or, unless the run is a
 * shard, none is ok. */
bool judge_folder(const struct folder *folder, struct error *error);

/* `preview_sweep` and `judge_folder`. Where the CPU was not asked for, a preview and a run that
 * measured nothing also say how to plan for a GPU. */
void run_preview(const struct run *run);
bool judge_run(const struct run *run, struct error *error);

void run_close(struct run *run);
