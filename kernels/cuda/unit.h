/* A kernel with its headers and options, ready to compile. */
#pragma once

#include <limits.h>

#include "core/loader.h"
#include "core/step.h"

enum {
    MAX_HEADERS = MAX_FOREIGN_HEADERS + 128,
    MAX_OPTIONS = MAX_MACROS + 13,
    OPTION_CAPACITY = 160,
};

/* Everything that NVRTC is given, and so everything that the cache's key covers. */
struct unit {
    const char *name, *text;
    const struct kernel *kernel;
    const char *header_names[MAX_HEADERS], *header_texts[MAX_HEADERS];
    const char *options[MAX_OPTIONS];
    int header_count, option_count;
    int version[2];
    char arch_options[2][OPTION_CAPACITY], macro_options[MAX_MACROS][OPTION_CAPACITY];
    char folder_options[2][PATH_MAX + 16];
    char *probed; /* a foreign kernel's text */
};

/* Fills a unit that is zero. A foreign kernel is given the headers of the toolkit that
 * `nvrtc` came from. Free `probed` even after a failure. */
bool unit_gather(struct unit *unit, const struct kernel *kernel, const char *arch,
                 struct shared_library *nvrtc, struct error *error);

uint64_t unit_key(const struct unit *unit);
