/* The JSON Schema of a config, in draft 7, which editors read best. */
#pragma once

#include <jansson.h>

/* From the key tables of `ops`. It knows keys and words as the tables spell them, in one letter
 * case, and requires no key that an override could supply. */
json_t *config_schema(void);
