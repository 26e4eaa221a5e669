#include "config/sweep.h"

#include <stdlib.h>
#include <string.h>

#include "config/tour.h"

struct sweep {
    struct config config;
    struct roster *roster;
};

struct sweep *sweep_read(const char *const *words, int count, struct error *error)
{
    struct sweep *sweep = calloc(1, sizeof *sweep);
    if (!sweep) {
        fail_for_memory(error);
        return NULL;
    }
    if (config_read(&sweep->config, words, count, error) && check_grids(&sweep->config, error))
        return sweep;
    sweep_free(sweep);
    return NULL;
}

struct sweep *sweep_create(const char *name, const struct measure_settings *settings,
                           const char *const *overrides, int count, struct error *error)
{
    struct sweep *sweep = calloc(1, sizeof *sweep);
    if (!sweep) {
        fail_for_memory(error);
        return NULL;
    }
    sweep->config = (struct config){.name = name, .settings = *settings};
    if (config_start_bare(&sweep->config, overrides, count, error))
        return sweep;
    sweep_free(sweep);
    return NULL;
}

static bool start_roster(struct sweep *sweep, struct error *error)
{
    roster_free(sweep->roster);
    sweep->roster = roster_create();
    return sweep->roster || fail_for_memory(error);
}

/* Puts a copy that the config owns in place of a text, unless that is NULL. */
static bool keep_text(struct config *config, const char **text, struct error *error)
{
    return !*text || (*text = arena_copy(&config->arena, *text, strlen(*text), error));
}

static bool adopt(struct config *config, struct candidate *candidate, struct error *error)
{
    const json_t *definition = user_kernel_definition(candidate->choice.variant);
    if (definition)
        candidate->choice.variant = user_kernels_add(&config->kernels, definition, error);
    if (!candidate->choice.variant || !keep_text(config, &candidate->parts, error))
        return false;
    if (candidate->data_file)
        return true;

    struct node word = {.kind = NODE_TEXT, .text = candidate->data};
    const struct data *data =
        keep_text(config, &word.text, error)
            ? data_find(config->data, &(struct value){word.text, &word}, error)
            : NULL;
    if (!data)
        return false;
    candidate->data = data->name;
    candidate->data_file = data->file;
    return true;
}

/* `auto` stays only where it differs from op to op. */
static void settle_regime(struct sweep *sweep)
{
    struct measure_settings *settings = &sweep->config.settings;
    enum regime shared = settings->regime;
    for (size_t i = 0; settings->regime == REGIME_AUTO && i < sweep_size(sweep); ++i) {
        const enum regime own = settings_for(settings, sweep_candidate(sweep, i).problem.op).regime;
        if (i > 0 && own != shared)
            return;
        shared = own;
    }
    settings->regime = shared;
}

bool sweep_replace(struct sweep *sweep, const struct candidate *candidates, size_t count,
                   struct error *error)
{
    if (!start_roster(sweep, error))
        return false;
    for (size_t i = 0; i < count; ++i) {
        struct candidate candidate = candidates[i];
        if (!adopt(&sweep->config, &candidate, error) ||
            !roster_add(sweep->roster, &candidate, error))
            return false;
    }
    roster_group(sweep->roster);
    settle_regime(sweep);
    return true;
}

bool sweep_expand(struct sweep *sweep, const struct device *device, struct error *error)
{
    struct config *config = &sweep->config;
    if (!start_roster(sweep, error) || !list_grids(config, device, sweep->roster, error))
        return false;
    roster_group(sweep->roster);
    settle_regime(sweep);
    warn_of_idle_overrides(&config->warnings, config->overrides, sweep->roster);
    return roster_size(sweep->roster) > 0 ||
           fail(error, BAD_INPUT, "no variant of this sweep runs on %s", device->name);
}

void sweep_keep(struct sweep *sweep, const bool *is_kept)
{
    roster_keep(sweep->roster, is_kept);
}

void sweep_free(struct sweep *sweep)
{
    if (!sweep)
        return;
    roster_free(sweep->roster);
    config_free(&sweep->config);
    free(sweep);
}

const char *sweep_name(const struct sweep *sweep)
{
    return sweep->config.name;
}

const struct measure_settings *sweep_settings(const struct sweep *sweep)
{
    return &sweep->config.settings;
}

json_t *sweep_resolved(const struct sweep *sweep)
{
    return config_to_json(&sweep->config);
}

const char *sweep_warnings(const struct sweep *sweep)
{
    return sweep->config.warnings.text;
}

size_t sweep_size(const struct sweep *sweep)
{
    return sweep->roster ? roster_size(sweep->roster) : 0;
}

struct candidate sweep_candidate(const struct sweep *sweep, size_t index)
{
    return roster_at(sweep->roster, index);
}
