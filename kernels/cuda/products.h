/* Which tensor-core instructions a compiled kernel has. They are read from its PTX, and noted in
 * its log, which the cache keeps. */
#pragma once

#include <stddef.h>

#include "core/error.h"

/* Adds a line to the log for each entry point of the PTX that has some, or calls a function that
 * does. */
bool products_note(char **log, const char *ptx, struct error *error);

/* As "wgmma.e4m3", "mma.bf16,mma.e5m2.e4m3" or "mma.e2m1.block_scale"; empty if there are none. */
enum { PRODUCTS_CAPACITY = 128 };
void products_read(const char *log, const char *symbol, char products[PRODUCTS_CAPACITY]);
