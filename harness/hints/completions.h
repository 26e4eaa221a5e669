/* What may follow the start of a word on a command line. */
#pragma once

#include <jansson.h>

#include "results/pool.h"

enum paths { NO_PATHS, FILES, FOLDERS };

struct completions {
    struct pool pool;
    const char *typed; /* the word so far */
    json_t *words;     /* whole words that start so, each with its help */
    enum paths paths;  /* which the shell should add */
};

/* Adds `start` followed by `word`, if that is new and begins as what was typed does. */
void offer(struct completions *completions, const char *start, const char *word, const char *help);

/* The same for the value that is typed after `start`, or for the last of a list of them. */
void offer_value(struct completions *completions, const char *start, const char *value);

/* Offers key= and key=value after these words of a sweep: an op or a config, then overrides. */
void offer_overrides(struct completions *completions, const char *const *words, int count);
