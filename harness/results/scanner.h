/* Reading JSON in one pass, without the tree that jansson takes ten times as long to build.
 *
 * Whatever is read or skipped is checked. After the first fault, `damaged` is set and every call
 * returns false or NULL, so that a caller need look only once, at the end. */
#pragma once

#include <stdbool.h>
#include <string.h>

#include "results/pool.h"

struct scanner {
    const char *at, *end; /* `end` is the text's NUL */
    bool damaged;
    int depth;
    bool is_first; /* nothing has been read from the object or array that was entered last */
};

/* A string as it is written, without its quotes. */
struct token {
    const char *text;
    size_t length;
    bool is_plain; /* it is ASCII, and escapes only quotes and backslashes */
};

/* Each of these reads a value of its type, or returns false or NULL and leaves any other. */
bool scan_word(struct scanner *scanner, const char *word); /* true, false, null, or in quotes */
const char *scan_number(struct scanner *scanner);          /* where it starts */
bool scan_enter(struct scanner *scanner, char bracket);

/* The same. Returns a copy in the pool, or `likely` itself if the string is equal to that. */
const char *scan_string(struct scanner *scanner, const char *likely, struct pool *pool);

/* Moves to the next value of what was entered, or leaves that and returns false. */
bool scan_member(struct scanner *scanner, struct token *key);
bool scan_element(struct scanner *scanner);

void scan_past_value(struct scanner *scanner);

/* Whether the text was whole JSON, and has ended. */
bool scan_end(struct scanner *scanner);

static inline bool token_is(const struct token *token, const char *word)
{
    return token->length == strlen(word) && memcmp(token->text, word, token->length) == 0;
}
