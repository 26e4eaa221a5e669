#include "model/locate.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "core/system.h"
#include "core/text.h"

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static bool locate_on_disk(const char *text, const char *folder, char path[PATH_MAX])
{
    const bool is_at_home = starts_with_word(text, "~/") && variable("HOME");
    const char *start = is_at_home ? variable("HOME") : *text == '/' ? "" : folder;
    struct stat found;
    if (!*text || snprintf(path, PATH_MAX, "%s%s", start, text + is_at_home) >= PATH_MAX ||
        stat(path, &found) != 0)
        return false;
    if (S_ISDIR(found.st_mode))
        text_append(path, PATH_MAX, "%sconfig.json", ends_with_word(path, "/") ? "" : "/");
    return true;
}

/* In the order in which huggingface_hub looks. */
static void start_in_cache(char path[PATH_MAX])
{
    static const struct {
        const char *variable, *rest;
    } places[] = {
        {"HF_HUB_CACHE", ""},
        {"HUGGINGFACE_HUB_CACHE", ""},
        {"HF_HOME", "/hub"},
        {"XDG_CACHE_HOME", "/huggingface/hub"},
        {"HOME", "/.cache/huggingface/hub"},
    };
    path[0] = '\0';
    for (size_t i = 0; i < sizeof places / sizeof *places && !*path; ++i)
        if (variable(places[i].variable))
            text_append(path, PATH_MAX, "%s%s", variable(places[i].variable), places[i].rest);
}

/* models--OWNER--NAME/refs/main holds the name of a folder in snapshots/. */
static bool locate_in_cache(const char *name, char path[PATH_MAX])
{
    const char *slash = strchr(name, '/');
    if (slash && strchr(slash + 1, '/'))
        return false;
    start_in_cache(path);
    text_append(path, PATH_MAX, "/models--%.*s%s%s/", slash ? (int)(slash - name) : 0, name,
                slash ? "--" : "", slash ? slash + 1 : name);
    const size_t length = strlen(path);

    text_append(path, PATH_MAX, "refs/main");
    struct error error;
    char *revision = read_file(path, NAME_MAX, NULL, &error);
    if (!revision)
        return false;
    path[length] = '\0';
    text_append(path, PATH_MAX, "snapshots/%.*s/config.json", (int)strcspn(revision, "\r\n"),
                revision);
    free(revision);
    struct stat found;
    return stat(path, &found) == 0;
}

bool locate_config(const char *text, const char *folder, char path[PATH_MAX])
{
    return locate_on_disk(text, folder, path) || locate_in_cache(text, path);
}

static bool is_name_on_hub(const char *text)
{
    const char *slash = strchr(text, '/');
    return slash && slash[1] && !strchr(slash + 1, '/') && !strchr("/.~", *text) &&
           !ends_with_word(text, ".json");
}

void advise_download(const char *text, struct error *error)
{
    text_append(error->message, sizeof error->message,
                ". For a model on the hub, \"hf download %.200s config.json\" gets all that is "
                "needed",
                is_name_on_hub(text) ? text : "OWNER/NAME");
}
