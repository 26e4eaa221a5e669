/* A target gives one input to a reader, and aborts unless the outcome has the properties that every
 * outcome must have. libfuzzer.c and mutate.c drive the same targets. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "core/plan.h"

struct input {
    const char *bytes; /* with no NUL after them */
    size_t size;
};

/* Returns whether the reader took the input. */
typedef bool target(struct input input);

target try_config, try_csv, try_expression, try_journal, try_manifest, try_model, try_picks,
    try_safetensors;

/* Finds a target, and moves into a new folder that is removed at a clean exit. From then on, no
 * file outside that folder exists for the readers. Exits if the name is unknown. */
target *target_start(const char *name);

/* What the targets plan for. */
extern struct device h100;

void save_file(const char *name, const void *bytes, size_t size);

#define expect(condition, ...)                                                                     \
    ((condition) ? (void)0 : report_broken(__FILE__, __LINE__, __VA_ARGS__))
_Noreturn void report_broken(const char *file, int line, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* A refusal is BAD_INPUT, with a message that mentions `subject`. Returns false. */
bool expect_refusal(const struct error *error, const char *subject);

/* A plan is made, or declined for a reason that is not a fault of steptune's. Destroys it. */
void expect_plan_or_reason(struct plan *plan, const struct error *error);

/* A picks file reads back with so many picks. */
void expect_picks(const json_t *file, size_t count);
