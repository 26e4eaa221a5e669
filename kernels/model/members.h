/* The members of a config.json. Every value is a string, and null is the empty one. */
#pragma once

#include <jansson.h>

#include "core/error.h"

/* To be released. Fails with BAD_INPUT and the path. */
json_t *members_read(const char *path, struct error *error);

/* In any letter case. `object` may be NULL or of another kind. */
const json_t *member_find(const json_t *object, const char *name);

/* The same, where null counts as absent. */
const json_t *member_value(const json_t *object, const char *name);

/* Empty unless the member is a single value. */
const char *member_text(const json_t *object, const char *name);
