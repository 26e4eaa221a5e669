#include "measure/settings.h"

static const char *const regime_names[] = {"auto", "burst", "sustained", NULL};
static const char *const timer_names[] = {"auto", "cupti", "events", NULL};
static const char *const cache_names[] = {"auto", "cold", "warm", NULL};

const struct key measure_keys[] = {
    KEY_WORD(struct measure_settings, regime,
             "short turns with rests, or long ones at full power, as auto is for a training step",
             regime_names, .preset = "auto"),
    KEY_WORD(struct measure_settings, timer, "auto is cupti where it works, else events",
             timer_names, .preset = "auto"),
    KEY_WORD(struct measure_settings, cache, "L2 at launch; auto is cold in burst, else warm",
             cache_names, .preset = "auto"),
    KEY_FLAG(struct measure_settings, verify, "check each candidate before timing it",
             .preset = "true"),
    KEY_RANGE(struct measure_settings, seed, "of the input data and of stochastic rounding", 0,
              INT32_MAX, .preset = "0"),
    KEY_REAL(struct measure_settings, timeout, "seconds that a candidate may go without progress",
             0.1, 86400, .preset = "60"),
    {0},
};

struct measure_settings settings_for(const struct measure_settings *settings, const struct op *op)
{
    struct measure_settings settled = *settings;
    if (settled.regime == REGIME_AUTO)
        settled.regime = is_training_step(op) ? REGIME_SUSTAINED : REGIME_BURST;
    return settled;
}
