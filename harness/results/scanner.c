#include "results/scanner.h"

#include <jansson.h>
#include <string.h>

#include "core/encoding.h"

enum { MOST_DEPTH = 64 };

static bool give_up(struct scanner *scanner)
{
    scanner->damaged = true;
    scanner->is_first = false;
    scanner->at = scanner->end;
    return false;
}

/* The next character that is not white space. */
static char peek(struct scanner *scanner)
{
    const char *at = scanner->at;
    while (*at == ' ' || *at == '\n' || *at == '\r' || *at == '\t')
        ++at;
    scanner->at = at;
    return *at;
}

static bool take(struct scanner *scanner, char character)
{
    const bool found = *scanner->at == character || peek(scanner) == character;
    scanner->at += found;
    return found;
}

bool scan_word(struct scanner *scanner, const char *word)
{
    if (peek(scanner) != *word || strncmp(scanner->at, word, strlen(word)) != 0)
        return false;
    scanner->at += strlen(word);
    return true;
}

/* NULL unless there is a digit. */
static const char *past_digits(const char *start)
{
    const char *at = start;
    while (*at >= '0' && *at <= '9')
        ++at;
    return at > start ? at : NULL;
}

const char *scan_number(struct scanner *scanner)
{
    const bool negative = peek(scanner) == '-';
    const char *start = scanner->at;
    const char *at = start[negative] == '0' ? start + negative + 1 : past_digits(start + negative);
    if (at && *at == '.')
        at = past_digits(at + 1);
    if (at && (*at == 'e' || *at == 'E'))
        at = past_digits(at + 1 + (at[1] == '-' || at[1] == '+'));
    if (!at)
        return NULL;
    scanner->at = at;
    return start;
}

/* Unusual strings are left to jansson. Returns a new reference, or NULL. */
static json_t *decode(const struct token *token)
{
    return json_loadb(token->text - 1, token->length + 2, JSON_DECODE_ANY, NULL);
}

static bool scan_token(struct scanner *scanner, struct token *token)
{
    if (!take(scanner, '"'))
        return false;
    const char *at = scanner->at;
    *token = (struct token){.text = at, .is_plain = true};
    for (;; ++at) {
        at += count_plain_bytes(at, (size_t)(scanner->end - at));
        if (*at == '"')
            break;
        at += *at == '\\';
        if ((unsigned char)*at < ' ')
            return give_up(scanner);
        token->is_plain &= *at == '"' || *at == '\\';
    }
    token->length = (size_t)(at - token->text);
    scanner->at = at + 1;
    if (token->is_plain)
        return true;
    json_t *string = decode(token);
    const bool is_valid = string != NULL;
    json_decref(string);
    return is_valid || give_up(scanner);
}

const char *scan_string(struct scanner *scanner, const char *likely, struct pool *pool)
{
    struct token token;
    if (!scan_token(scanner, &token))
        return NULL;
    if (!token.is_plain) {
        json_t *string = must_have(decode(&token));
        const char *text = pool_copy(pool, json_string_value(string));
        json_decref(string);
        return text;
    }
    const bool has_escapes = memchr(token.text, '\\', token.length) != NULL;
    if (!has_escapes && strncmp(token.text, likely, token.length) == 0 && !likely[token.length])
        return likely;
    char *text = pool_allocate(pool, token.length + 1, 1), *end = text;
    if (!has_escapes)
        return memcpy(text, token.text, token.length);
    for (size_t i = 0; i < token.length; ++i) {
        i += token.text[i] == '\\';
        *end++ = token.text[i];
    }
    return text;
}

bool scan_enter(struct scanner *scanner, char bracket)
{
    if (!take(scanner, bracket))
        return false;
    scanner->is_first = true;
    return ++scanner->depth <= MOST_DEPTH || give_up(scanner);
}

static bool scan_next(struct scanner *scanner, char closing)
{
    const bool is_first = scanner->is_first;
    scanner->is_first = false;
    if (!is_first && take(scanner, ','))
        return true;
    if (!take(scanner, closing))
        return is_first || give_up(scanner);
    --scanner->depth;
    return false;
}

bool scan_member(struct scanner *scanner, struct token *key)
{
    return scan_next(scanner, '}') &&
           ((scan_token(scanner, key) && take(scanner, ':')) || give_up(scanner));
}

bool scan_element(struct scanner *scanner)
{
    return scan_next(scanner, ']');
}

void scan_past_value(struct scanner *scanner)
{
    struct token token;
    if (scan_token(scanner, &token) || scan_number(scanner))
        return;
    if (scan_enter(scanner, '{')) {
        while (scan_member(scanner, &token))
            scan_past_value(scanner);
    } else if (scan_enter(scanner, '[')) {
        while (scan_element(scanner))
            scan_past_value(scanner);
    } else if (!scan_word(scanner, "null") && !scan_word(scanner, "true") &&
               !scan_word(scanner, "false")) {
        give_up(scanner);
    }
}

bool scan_end(struct scanner *scanner)
{
    return !peek(scanner) && !scanner->damaged;
}
