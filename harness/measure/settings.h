/* How a run measures: the `measure` block of a config. */
#pragma once

#include "core/op.h"

enum regime { REGIME_AUTO, REGIME_BURST, REGIME_SUSTAINED };
enum timer { TIMER_AUTO, TIMER_CUPTI, TIMER_EVENTS };
enum cache { CACHE_AUTO, CACHE_COLD, CACHE_WARM };

struct measure_settings {
    enum regime regime;
    enum timer timer;
    enum cache cache;
    bool verify;
    int64_t seed;
    double timeout;
    const char *pose; /* no key, but --as: the card that the GPU stands in for, or NULL */
};

extern const struct key measure_keys[];

/* With the regime that `auto` comes to for the op. */
struct measure_settings settings_for(const struct measure_settings *settings, const struct op *op);

/* What `cache` comes to on a GPU, once the regime is settled. */
static inline bool wants_cold_cache(const struct measure_settings *settings)
{
    return settings->cache == CACHE_AUTO ? settings->regime == REGIME_BURST
                                         : settings->cache == CACHE_COLD;
}
