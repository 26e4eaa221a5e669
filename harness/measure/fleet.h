/* The devices of one run, all of one kind, each with a worker of its own. */
#pragma once

#include "measure/supervisor.h"

/* Starts as all zeros. Different threads may use different supervisors. */
struct fleet {
    struct supervisor **each;
    size_t count;
};

/* `devices` is what `supervisor_start` takes, a list of those with commas between, or "all" for
 * every GPU that the driver shows. Fails with BAD_INPUT or BAD_ENVIRONMENT, the latter also for
 * unlike devices. Whether or not it succeeds, the fleet is to be stopped. */
bool fleet_start(struct fleet *fleet, const char *devices, const struct measure_settings *settings,
                 struct error *error);
void fleet_stop(struct fleet *fleet);

static inline const struct environment *fleet_environment(const struct fleet *fleet, size_t worker)
{
    return supervisor_environment(fleet->each[worker]);
}

/* "NVIDIA H200", or "8 x NVIDIA H200". */
enum { FLEET_NAME_CAPACITY = 128 };
const char *name_devices(const struct device *device, size_t count, char text[FLEET_NAME_CAPACITY]);
