#include <inttypes.h>
#include <string.h>

#include "cli/command.h"
#include "core/text.h"

/* The first that has the option, or NULL. */
static const struct command *command_with_option(const char *name)
{
    for (const struct command *const *command = commands; *command; ++command)
        for (const struct option *option = (*command)->options; option && option->name; ++option)
            if (strcmp(name, option->name) == 0)
                return *command;
    return NULL;
}

/* `typed` is "--name" or "-x". */
static const struct option *find_option(const struct command *command, const char *typed,
                                        struct error *error)
{
    struct suggestion suggestion = {.typed = typed};
    for (const struct option *option = command->options; option && option->name; ++option) {
        if (strcmp(typed, option->name) == 0 || typed[1] == option->letter)
            return option;
        suggest(&suggestion, option->name);
    }
    suggest(&suggestion, "--help");
    fail_unknown(error, "option", &suggestion);
    const struct command *owner = command_with_option(typed);
    if (owner)
        text_append(error->message, sizeof error->message, "; \"steptune %s\" has it", owner->name);
    else if (!*suggestion.nearest && strcmp(command->words, "SWEEP") == 0)
        text_append(error->message, sizeof error->message,
                    "; a sweep's keys are written key=value, without dashes");
    return NULL;
}

/* Reads the option at words[*at], and moves past its value if that is a word of its own. */
static bool read_option(const struct command *command, int count, char *const *words, int *at,
                        struct arguments *arguments, struct error *error)
{
    const char *word = words[*at];
    const int length = word[1] == '-' ? (int)strcspn(word, "=") : 2;
    char typed[64];
    snprintf(typed, sizeof typed, "%.*s", length, word);
    const struct option *option = find_option(command, typed, error);
    if (!option)
        return false;

    const char *value = word[length] ? word + length + (word[length] == '=') : NULL;
    if (!option->value && value)
        return fail(error, BAD_INPUT, "%s takes no value", typed);
    if (option->value && !value && *at + 1 < count && !starts_with_word(words[*at + 1], "--"))
        value = words[++*at];
    if (option->value && (!value || !*value))
        return fail(error, BAD_INPUT, "%s needs a value: %s %s", typed, typed, option->value);
    if (option->value && option_value(arguments, option))
        return fail(error, BAD_INPUT, "%s is given twice", typed);
    *(const char **)((char *)arguments + option->field) = value ? value : option->name;
    return true;
}

/* "-output" is a long option that lost a dash, and not -o with the value "utput". */
static bool check_dashes(const struct command *command, const char *word, struct error *error)
{
    for (const struct option *option = command->options; option && option->name; ++option)
        if (starts_with_word(word, option->name + 1))
            return fail(error, BAD_INPUT, "unknown option \"%s\"; did you mean \"%s\"?", word,
                        option->name);
    return true;
}

bool read_whole_number(const char *option, const char *text, int64_t least, int64_t *value,
                       struct error *error)
{
    if (!text || (parse_integer(text, value) && *value >= least))
        return true;
    return fail(error, BAD_INPUT, "%s takes a whole number from %" PRId64 " up, not \"%s\"", option,
                least, text);
}

void point_to_option(const struct command *command, struct error *error)
{
    for (const struct option *option = command->options; option && option->name; ++option) {
        char start[64];
        snprintf(start, sizeof start, "%s=", option->name + 2);
        if (starts_with_word(error->message, start) && strstr(error->message, ": unknown key"))
            fail(error, BAD_INPUT, "%s is an option, not a key: write %s%s%s", option->name + 2,
                 option->name, option->value ? " " : "", option->value ? option->value : "");
    }
}

static bool asks_for_help(int count, char *const *words)
{
    for (int i = 0; i < count && strcmp(words[i], "--") != 0; ++i)
        if (strcmp(words[i], "--help") == 0 || strcmp(words[i], "-h") == 0)
            return true;
    return false;
}

bool read_arguments(const struct command *command, int count, char *const *words,
                    struct arguments *arguments, struct error *error)
{
    arguments->wants_help = asks_for_help(count, words);
    if (arguments->wants_help)
        return true;

    bool options_ended = false;
    for (int at = 0; at < count; ++at) {
        if (options_ended || words[at][0] != '-' || !words[at][1])
            arguments->words[arguments->word_count++] = words[at];
        else if (strcmp(words[at], "--") == 0)
            options_ended = true;
        else if (!check_dashes(command, words[at], error) ||
                 !read_option(command, count, words, &at, arguments, error))
            return false;
    }

    if (arguments->word_count < command->fewest_words)
        return fail(error, BAD_INPUT, "%s needs %s; see \"steptune %s --help\"", command->name,
                    command->words, command->name);
    if (command->most_words != ANY_NUMBER && arguments->word_count > command->most_words)
        return fail(error, BAD_INPUT, "unexpected \"%s\"; see \"steptune %s --help\"",
                    arguments->words[command->most_words], command->name);
    return true;
}

bool check_pose(const struct arguments *arguments, struct error *error)
{
    struct device card;
    if (!arguments->pose)
        return true;
    if (!device_describe(arguments->pose, &card, error))
        return fail_within(error, "--as");
    return is_gpu(&card) || fail(error, BAD_INPUT, "--as names a GPU; --device cpu takes the CPU");
}

bool pose_described(const struct arguments *arguments, struct device *device, struct error *error)
{
    if (!check_pose(arguments, error))
        return false;
    if (!arguments->pose || device_pose(device, arguments->pose, error))
        return true;
    error->status = BAD_INPUT;
    return fail_within(error, "--as");
}
