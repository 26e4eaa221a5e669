/* What exists, as JSON made from the tables. `list` prints it, or lays it out for people. */
#pragma once

#include <jansson.h>

#include "core/device.h"
#include "core/op.h"

/* Returns a new object: the op `only`, or all if that is NULL; models, cards and measure keys. */
json_t *catalog_create(const struct op *only);

/* "native"; "cuBLASLt" where only that library reaches the card's units for it; "emulated"; or,
 * before Ampere, "unsupported". */
const char *precision_support(const struct device *device, enum precision precision);

/* A new object, like those of the catalog's "cards". */
json_t *catalog_card(const char *name, const struct device *device);
