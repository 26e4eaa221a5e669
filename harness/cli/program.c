/* The program never calls setlocale, so it reads and writes numbers the same way everywhere. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/command.h"
#include "core/op.h"
#include "measure/supervisor.h"
#include "report/grid.h"
#include "results/version.h"

const struct command *const commands[] = {
    &run_command,      &tune_command,    &pick_command,       &report_command, &compare_command,
    &merge_command,    &compile_command, &replay_command,     &list_command,   &doctor_command,
    &selftest_command, &schema_command,  &completion_command, &help_command,   NULL,
};

const struct command *command_find(const char *name, struct error *error)
{
    struct suggestion suggestion = {.typed = name};
    for (const struct command *const *command = commands; *command; ++command) {
        if (same_word((*command)->name, name))
            return *command;
        suggest(&suggestion, (*command)->name);
    }
    fail_unknown(error, "command", &suggestion);
    return NULL;
}

static bool follow_option(const char *option, struct error *error)
{
    if (strcmp(option, "--help") == 0 || strcmp(option, "-h") == 0) {
        write_overview(stdout);
        return true;
    }
    if (strcmp(option, "--version") == 0) {
        printf("steptune %s (commit %s)\n", program_version, program_commit);
        return true;
    }
    struct suggestion suggestion = {.typed = option};
    suggest(&suggestion, "--help");
    suggest(&suggestion, "--version");
    return fail_unknown(error, "option before the command", &suggestion);
}

/* For a sweep that was given without its command. */
static bool point_to_run(const char *word, struct error *error)
{
    if (op_find(word, &(struct error){0}) || strpbrk(word, "./"))
        fail(error, BAD_INPUT, "unknown command \"%s\"; did you mean \"steptune run %s\"?", word,
             word);
    return false;
}

static bool follow(int count, char *const *words, struct error *error)
{
    if (words[0][0] == '-')
        return follow_option(words[0], error);
    const struct command *command = command_find(words[0], error);
    if (!command)
        return point_to_run(words[0], error);

    struct arguments arguments = {.words = must_have(calloc(count, sizeof(char *)))};
    bool ok = read_arguments(command, count - 1, words + 1, &arguments, error);
    if (ok && arguments.wants_help)
        write_help(command, stdout);
    else if (ok)
        ok = command->run(&arguments, error);
    if (!ok)
        point_to_option(command, error);
    free(arguments.words);
    return ok;
}

/* With a standard stream closed, the next file to be opened would receive what is printed. */
static void occupy_standard_streams(void)
{
    int descriptor;
    do
        descriptor = open("/dev/null", O_RDWR);
    while (descriptor >= 0 && descriptor <= STDERR_FILENO);
    if (descriptor >= 0)
        close(descriptor);
}

int program_main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], WORKER_COMMAND) == 0)
        return worker_main(argc, argv);
    if (argc > 1 && strcmp(argv[1], COMPLETE_COMMAND) == 0)
        return complete_main(argc - 2, argv + 2);
    if (argc < 2) {
        write_overview(stderr);
        return 2;
    }
    occupy_standard_streams();
    setvbuf(stderr, NULL, _IOLBF, 0);
    signal(SIGXFSZ, SIG_IGN); /* A limit on file size then fails a write, as a full disk does. */

    struct error error = {0};
    bool ok = follow(argc - 1, argv + 1, &error);
    if ((fflush(stdout) != 0 || ferror(stdout)) && ok)
        ok = fail(&error, BAD_ENVIRONMENT, "cannot write the output: %s", strerror(errno));
    if (ok)
        return 0;

    fputs("steptune: ", stderr);
    write_plain(error.message, stderr);
    fputc('\n', stderr);
    return error.status == BAD_INPUT ? 2 : error.status == BAD_ENVIRONMENT ? 3 : 1;
}
