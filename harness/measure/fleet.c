#include "measure/fleet.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/machine.h"
#include "core/text.h"
#include "measure/cards.h"

enum { MAX_WORKERS = 256, WORD_CAPACITY = 32 };

struct ordinals {
    int each[MAX_WORKERS];
    size_t count;
};

static bool read_list(const char *list, struct ordinals *ordinals, struct error *error)
{
    for (const char *at = list;; ++at) {
        at = skip_blanks(at);
        const size_t length = strcspn(at, ",");
        char word[WORD_CAPACITY];
        snprintf(word, sizeof word, "%.*s", (int)length, at);
        if (ordinals->count == MAX_WORKERS)
            return fail(error, BAD_INPUT, "--device lists more than %d devices", MAX_WORKERS);
        if (!device_ordinal(word, &ordinals->each[ordinals->count++], error))
            return fail(error, BAD_INPUT,
                        "unknown device \"%s\" (valid: auto, cpu, cuda:N, all, or a list such as "
                        "cuda:0,cuda:2)",
                        word);
        at += length;
        if (!*at)
            return true;
    }
}

static const char *spell_ordinal(int ordinal, char text[WORD_CAPACITY])
{
    snprintf(text, WORD_CAPACITY, "cuda:%d", ordinal);
    return ordinal == CPU_ORDINAL ? "cpu" : text;
}

static bool enlist(struct fleet *fleet, struct supervisor *supervisor)
{
    if (supervisor)
        fleet->each[fleet->count++] = supervisor;
    return supervisor != NULL;
}

/* Starts the workers that are still missing side by side, since a card takes seconds to open. */
static bool start_rest(struct fleet *fleet, const struct ordinals *ordinals,
                       const struct measure_settings *settings, struct error *error)
{
    const size_t first = fleet->count;
    for (size_t i = first; i < ordinals->count; ++i)
        if (!enlist(fleet, supervisor_launch(ordinals->each[i], settings, error)))
            return false;
    char name[WORD_CAPACITY];
    for (size_t i = first; i < ordinals->count; ++i)
        if (!supervisor_await(fleet->each[i], error))
            return fail_within(error, "%s", spell_ordinal(ordinals->each[i], name));
    return true;
}

/* Only a worker may ask the driver how many there are. */
static bool start_all(struct fleet *fleet, const struct measure_settings *settings,
                      struct error *error)
{
    if (!enlist(fleet, supervisor_start("cuda:0", settings, error)))
        return fail_within(error, "--device all");
    struct ordinals ordinals = {.count = smaller(fleet_environment(fleet, 0)->gpus, MAX_WORKERS)};
    for (size_t i = 0; i < ordinals.count; ++i)
        ordinals.each[i] = (int)i;
    return start_rest(fleet, &ordinals, settings, error);
}

static bool are_alike(const struct environment *a, const struct environment *b)
{
    return strcmp(a->device.name, b->device.name) == 0 &&
           a->device.multiprocessors == b->device.multiprocessors;
}

static bool is_first_of_kind(const struct fleet *fleet, size_t worker)
{
    for (size_t i = 0; i < worker; ++i)
        if (are_alike(fleet_environment(fleet, i), fleet_environment(fleet, worker)))
            return false;
    return true;
}

static void offer_kind(const struct fleet *fleet, size_t first, struct error *error)
{
    const struct environment *kind = fleet_environment(fleet, first);
    char name[WORD_CAPACITY];
    for (size_t i = first; i < fleet->count; ++i)
        if (are_alike(kind, fleet_environment(fleet, i)))
            text_append(error->message, sizeof error->message, "%s%s",
                        i == first ? "\n  --device " : ",",
                        spell_ordinal(fleet_environment(fleet, i)->ordinal, name));
    text_append(error->message, sizeof error->message, " for %s", kind->device.name);
    if (is_gpu(&kind->device))
        text_append(error->message, sizeof error->message, " with %d SMs",
                    kind->device.multiprocessors);
}

/* Otherwise chance would decide which kind of card a case is timed on. */
static bool check_alike(const struct fleet *fleet, struct error *error)
{
    size_t kinds = 0;
    for (size_t i = 0; i < fleet->count; ++i)
        kinds += is_first_of_kind(fleet, i);
    if (kinds == 1)
        return true;
    fail(error, BAD_ENVIRONMENT, "the devices are not alike; give each kind a run of its own:");
    for (size_t i = 0; i < fleet->count; ++i)
        if (is_first_of_kind(fleet, i))
            offer_kind(fleet, i, error);
    return false;
}

bool fleet_start(struct fleet *fleet, const char *devices, const struct measure_settings *settings,
                 struct error *error)
{
    fleet->each = calloc(MAX_WORKERS, sizeof(struct supervisor *));
    if (!fleet->each)
        return fail(error, BAD_ENVIRONMENT, "no host memory is left");
    if (same_word(devices, "all"))
        return start_all(fleet, settings, error) && check_alike(fleet, error);

    struct ordinals ordinals = {0};
    if (!read_list(devices, &ordinals, error))
        return false;
    if (ordinals.count == 1)
        return enlist(fleet, supervisor_start(devices, settings, error));
    return start_rest(fleet, &ordinals, settings, error) && check_alike(fleet, error);
}

void fleet_stop(struct fleet *fleet)
{
    for (size_t i = 0; i < fleet->count; ++i)
        supervisor_stop(fleet->each[i]);
    free(fleet->each);
    *fleet = (struct fleet){0};
}

const char *name_devices(const struct device *device, size_t count, char text[FLEET_NAME_CAPACITY])
{
    snprintf(text, FLEET_NAME_CAPACITY, "%zu x %s", count, device->name);
    return count > 1 ? text : device->name;
}
