/* JSON as people and Python write it: with comments, trailing commas, single quotes or Infinity.
 * It is rewritten as strict JSON with the same lines, in which numbers and other bare words are
 * strings, and null is the empty one. */
#pragma once

#include <stddef.h>

#include "core/error.h"

/* Set `in`, `out` and `line`, and leave the rest zero. */
struct rewriter {
    const char *in;
    char *out; /* `strict_json_bytes` of zeros */
    int line, depth, nodes;
    bool after_value;
    char *comma; /* the one just written after a value, which may turn out to be trailing */
};

size_t strict_json_bytes(const char *text);

/* Takes one token, comment or blank. Fails with BAD_INPUT for a comment that is never closed. */
bool rewrite_next(struct rewriter *rewriter, struct error *error);
