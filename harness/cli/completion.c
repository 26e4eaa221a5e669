/* Completion in a shell: the scripts, and the answers that they ask for at each press of Tab. */
#include <ctype.h>
#include <glob.h>
#include <string.h>

#include "cli/command.h"
#include "cli/shipped.h"
#include "cli/subject.h"
#include "core/op.h"
#include "hints/completions.h"

extern const char completion_bash[], completion_zsh[], completion_fish[];

/* From a usage such as "auto|cpu|cuda:N" or "FILE", in which capitals stand for the user's text. */
static void offer_usage(struct completions *completions, const char *start, const char *usage)
{
    char *rest;
    for (char *word = strtok_r(pool_copy(&completions->pool, usage), "|,", &rest); word;
         word = strtok_r(NULL, "|,", &rest)) {
        if (strcmp(word, "FILE") == 0 || strcmp(word, "DIR") == 0)
            completions->paths = *word == 'F' ? FILES : FOLDERS;
        word[strcspn(word, "ABCDEFGHIJKLMNOPQRSTUVWXYZ")] = '\0';
        if (isalpha((unsigned char)*word))
            offer_value(completions, start, word);
    }
}

static void offer_option_values(struct completions *completions, const char *start,
                                const struct option *option)
{
    offer_usage(completions, start, option->value);
    const char *value;
    for (size_t i = 0; option->value_at && (value = option->value_at(i)); ++i)
        offer_value(completions, start, value);
}

static void offer_options(struct completions *completions, const struct command *command,
                          const struct arguments *given)
{
    for (const struct option *option = command->options; option && option->name; ++option) {
        const char *start = pool_format(&completions->pool, "%s=", option->name);
        if (option->value && starts_with_word(completions->typed, start))
            offer_option_values(completions, start, option);
        else if (!option_value(given, option))
            offer(completions, "", option->name, option->help);
    }
    offer(completions, "", "--help", "explain this command");
}

/* The option that this word names, if it takes a value; or NULL. */
static const struct option *awaiting_value(const struct command *command, const char *word)
{
    for (const struct option *option = command->options; option && option->name; ++option) {
        const char short_name[] = {'-', option->letter, '\0'};
        if (strcmp(word, option->name) == 0 || (option->letter && strcmp(word, short_name) == 0))
            return option->value ? option : NULL;
    }
    return NULL;
}

static void offer_commands(struct completions *completions)
{
    for (const struct command *const *command = commands; *command; ++command)
        offer(completions, "", (*command)->name, (*command)->summary);
}

static void offer_ops(struct completions *completions)
{
    for (const struct op *const *op = ops; *op; ++op)
        offer(completions, "", (*op)->name, (*op)->summary);
}

static void offer_shipped_configs(struct completions *completions)
{
    struct pool *pool = &completions->pool;
    const char *pattern = shipped_path(pool, "configs/*.yaml");
    glob_t found;
    if (!starts_with_word(completions->typed, "conf") || !pattern ||
        glob(pattern, 0, NULL, &found) != 0)
        return;
    for (size_t i = 0; i < found.gl_pathc; ++i)
        offer(completions, "", pool_format(pool, "configs%s", strrchr(found.gl_pathv[i], '/')),
              "a sweep that comes with steptune");
    globfree(&found);
}

static void offer_sweep(struct completions *completions, const struct arguments *given)
{
    if (given->word_count > 0 || (given->picks && strchr(completions->typed, '='))) {
        if (given->word_count > 0)
            given->words[0] = locate_subject(&completions->pool, given->words[0]);
        offer_overrides(completions, given->words, given->word_count);
        return;
    }
    offer_ops(completions);
    offer_shipped_configs(completions);
    completions->paths = FILES;
}

/* By what the command's usage calls its words. Any others are paths. */
static void offer_words(struct completions *completions, const struct command *command,
                        const struct arguments *given)
{
    if (strstr(command->words, "SWEEP"))
        offer_sweep(completions, given);
    else if (strcmp(command->words, "[OP]") == 0)
        offer_ops(completions);
    else if (strcmp(command->words, "[COMMAND]") == 0)
        offer_commands(completions);
    else if (strchr(command->words, '|'))
        offer_usage(completions, "", command->words);
    else
        completions->paths = FILES;
}

/* `words` stand between the command's name and the word that is being typed. */
static void offer_arguments(struct completions *completions, const struct command *command,
                            int count, char *const *words)
{
    struct error incomplete;
    struct arguments given = {.words =
                                  pool_allocate(&completions->pool, count + 1, sizeof(char *))};
    read_arguments(command, count, words, &given, &incomplete);
    const struct option *option = count > 0 ? awaiting_value(command, words[count - 1]) : NULL;
    const bool is_full =
        command->most_words != ANY_NUMBER && given.word_count >= command->most_words;
    if (option)
        offer_option_values(completions, "", option);
    else if (*completions->typed == '-' || is_full)
        offer_options(completions, command, &given);
    else
        offer_words(completions, command, &given);
}

static void write_completions(const struct completions *completions)
{
    static const char *const path_names[] = {
        [NO_PATHS] = "none", [FILES] = "files", [FOLDERS] = "folders"};
    puts(path_names[completions->paths]);
    const char *word;
    json_t *help;
    json_object_foreach(completions->words, word, help)
        printf("%s\t%s\n", word, json_string_value(help));
}

int complete_main(int count, char *const *words)
{
    struct completions completions = {.typed = count > 0 ? words[count - 1] : "",
                                      .words = must_have(json_object())};
    struct error unknown;
    const struct command *command = count > 1 ? command_find(words[0], &unknown) : NULL;
    if (command) {
        offer_arguments(&completions, command, count - 2, words + 1);
    } else if (count <= 1 && *completions.typed == '-') {
        offer(&completions, "", "--help", "list the commands");
        offer(&completions, "", "--version", "print the version and the commit");
    } else if (count <= 1) {
        offer_commands(&completions);
    }
    write_completions(&completions);
    json_decref(completions.words);
    pool_free(&completions.pool);
    return 0;
}

static bool print_script(const struct arguments *arguments, struct error *error)
{
    static const char *const shells[] = {"bash", "zsh", "fish", NULL};
    static const char *const scripts[] = {completion_bash, completion_zsh, completion_fish};
    const int shell = word_find(shells, arguments->words[0], "shell", error);
    if (shell >= 0)
        fputs(scripts[shell], stdout);
    return shell >= 0;
}

const struct command completion_command = {
    .name = "completion",
    .words = "bash|zsh|fish",
    .summary = "print a shell's completion script",
    .details =
        "Prints the script with which a shell completes commands, options, ops, keys and their\n"
        "values. An installation has all three. Without one, a start-up file can say:\n\n"
        "  source <(steptune completion bash)    # or zsh, after compinit\n"
        "  steptune completion fish | source\n",
    .fewest_words = 1,
    .most_words = 1,
    .examples = {"fish > ~/.config/fish/completions/steptune.fish",
                 "bash > ~/.local/share/bash-completion/completions/steptune"},
    .run = print_script,
};
