/* The commands, each described by one struct that drives its parsing and its help. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include "core/device.h"
#include "core/error.h"

/* A command line, read. An option that was not given is NULL; a flag that was is its own name. */
struct arguments {
    const char **words; /* all that is not an option, after the command */
    int word_count;
    const char *output, *device, *gpu, *arch, *pose, *format;
    const char *resume, *force, *dump, *dry_run, *json, *quick;
    const char *picks, *max_error, *max_memory;
    const char *threshold, *fail_on, *allow;
    const char *budget, *trials, *seed, *batch;
    const char *shard, *partial;
    bool wants_help;
};

struct option {
    const char *name;  /* with its dashes */
    size_t field;      /* of struct arguments */
    const char *value; /* what it takes, as help shows that; NULL for a flag */
    const char *help;
    char letter; /* optional */
    /* Optional, for completion: counts through values that `value` does not list, then is NULL. */
    const char *(*value_at)(size_t index);
};

/* clang-format off */
#define OPTION(spelling, member, ...) \
    {.name = (spelling), .field = offsetof(struct arguments, member), .value = __VA_ARGS__}
#define DEVICE_OPTION \
    OPTION("--device", device, "auto|cpu|cuda:N", \
           .help = "auto takes the CPU only where there is no NVIDIA card")
#define OUTPUT_FILE_OPTION \
    OPTION("--output", output, "FILE", .help = "write here, not to standard output", .letter = 'o')
#define POSE_OPTION \
    OPTION("--as", pose, "CARD", .help = "take the paths of another card, as sm_80 or rtx5090", \
           .value_at = card_word_at)
/* clang-format on */

static inline const char *option_value(const struct arguments *arguments,
                                       const struct option *option)
{
    return *(const char *const *)((const char *)arguments + option->field);
}

static inline const char *chosen_device(const struct arguments *arguments)
{
    return arguments->device ? arguments->device : "auto";
}

enum { ANY_NUMBER = -1 };

struct command {
    const char *name, *words, *summary, *details;
    int fewest_words, most_words;
    const struct option *options; /* ends with a NULL name; may be NULL */
    /* Each follows "steptune NAME"; {op} and {keys} stand for an op and its example. */
    const char *examples[8];

    /* The status of a failure decides the exit code: BAD_INPUT is 2, BAD_ENVIRONMENT 3, others 1.
     */
    bool (*run)(const struct arguments *arguments, struct error *error);
};

extern const struct command run_command, tune_command, pick_command, report_command,
    compare_command, merge_command, compile_command, replay_command, list_command, doctor_command,
    selftest_command, schema_command, completion_command, help_command;

/* Ends with NULL. */
extern const struct command *const commands[];

/* Fails with BAD_INPUT and the nearest valid word. */
const struct command *command_find(const char *name, struct error *error);

/* Reads the words that follow the command's name; options may stand anywhere among them.
 * `arguments->words` must have room for all. Fails with BAD_INPUT. */
bool read_arguments(const struct command *command, int count, char *const *words,
                    struct arguments *arguments, struct error *error);

/* Reads an option's `text`, unless that is NULL. Fails with BAD_INPUT. */
bool read_whole_number(const char *option, const char *text, int64_t least, int64_t *value,
                       struct error *error);

/* Checks that --as, if it is given, names a GPU. Fails with BAD_INPUT. */
bool check_pose(const struct arguments *arguments, struct error *error);

/* Gives a card that is only described the pose of --as, if any. Fails with BAD_INPUT. */
bool pose_described(const struct arguments *arguments, struct device *device, struct error *error);

/* Rewrites a complaint about an override, such as device=cpu, that was meant for an option. */
void point_to_option(const struct command *command, struct error *error);

void write_overview(FILE *stream);
void write_help(const struct command *command, FILE *stream);

/* What the shells' scripts call, with the words after "steptune" up to the cursor. Prints "files",
 * "folders" or "none", and then a line for each completion of the last word: WORD, a tab, HELP. */
#define COMPLETE_COMMAND "__complete"
int complete_main(int count, char *const *words);

/* The whole program; returns its exit code. */
int program_main(int argc, char **argv);

/* "" or "s". */
static inline const char *plural(size_t count)
{
    return count == 1 ? "" : "s";
}

#define SWEEP_DETAILS                                                                              \
    "SWEEP is an op's name, a config file or the folder of a run, then any key=value overrides;\n" \
    "a,b is a list. \"steptune list\" shows the ops, and where the ready sweeps are.\n"
