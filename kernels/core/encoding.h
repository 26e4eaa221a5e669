/* Text files as editors and shells save them. */
#pragma once

#include <stddef.h>

#include "core/error.h"

/* Returns the bytes as UTF-8 with plain spaces and line feeds, to be freed. They may be UTF-8, 16
 * or 32, with or without a byte-order mark; a byte that is not UTF-8 is taken for Latin-1. */
char *decode_text(const char *path, const char *bytes, size_t size, struct error *error);

/* The same for bytes from `read_file`, which it frees or else reuses. */
char *decode_in_place(const char *path, char *bytes, size_t size, struct error *error);

/* How many of the first bytes are printable ASCII other than the double quote and the backslash. */
size_t count_plain_bytes(const char *text, size_t size);
