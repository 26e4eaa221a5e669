/* Words and numbers as people write them. Nothing here depends on the locale. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "core/error.h"

/* Adds to the string in `text`, cutting off what does not fit. */
void text_append(char *text, size_t capacity, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Whether the two are equal in any letter case. */
bool same_word(const char *a, const char *b);
bool starts_with_word(const char *text, const char *start);
bool ends_with_word(const char *text, const char *end);

const char *skip_blanks(const char *text);

/* Copies one word without its quotes, cutting off what does not fit. Returns what follows it and
 * its blanks, or NULL if a quote stays open. */
const char *copy_word(const char *text, char *word, size_t capacity);

/* Collects the words that were valid in place of one that was not:
 *
 *     struct suggestion suggestion = {.typed = name};
 *     for (...) suggest(&suggestion, valid);
 *     return fail_unknown(error, "op", &suggestion);
 */
struct suggestion {
    const char *typed;
    char nearest[96]; /* a copy, so that words need not last; empty while none is close */
    size_t distance;
    char valid[768];
};

void suggest(struct suggestion *suggestion, const char *word);

/* BAD_INPUT: unknown op "gem"; did you mean "gemm"? (valid: quantize, gemm, linear) */
bool fail_unknown(struct error *error, const char *what, const struct suggestion *suggestion);

/* The index of `text` in `words`, which ends with NULL, or -1 and an unknown `what`. */
int word_find(const char *const *words, const char *text, const char *what, struct error *error);

/* These read all of `text` or return false. A number may be written 8_192, 8k (k, m and g count in
 * 1024s), 8192.0 or 1e3. An integer must be exact, and lack the leading zero that would make 010
 * ambiguous and 1,024 a list of two. A flag is true, yes, on or 1, or false, no, off or 0. */
bool parse_integer(const char *text, int64_t *value);
bool parse_real(const char *text, double *value);
bool parse_flag(const char *text, bool *value);

/* The fewest digits that read back as `value`. */
void format_real(double value, char *text, size_t capacity);

/* A version of one of CUDA's libraries: 130001 is 13.0.1. Zero leaves `text` as it is. */
void format_version(size_t version, char *text, size_t capacity);

/* "512 B", "1.5 GiB". */
enum { BYTES_CAPACITY = 24 };
const char *format_bytes(int64_t bytes, char text[BYTES_CAPACITY]);

/* Stable across versions and machines. Start from 0, or chain from an earlier hash. */
uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t size);
uint64_t hash_text(const char *text);
