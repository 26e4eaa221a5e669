#include "user/expression.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"
#define DIGITS "0123456789"

enum { MAX_NESTING = 64, TOKEN_CAPACITY = 2 * IDENTIFIER_CAPACITY };

bool is_identifier(const char *text)
{
    const size_t length = strspn(text, LETTERS DIGITS);
    return strspn(text, LETTERS) > 0 && !text[length] && length < IDENTIFIER_CAPACITY;
}

/* clang-format off */
enum operation {
    OR, AND, EQUAL, UNEQUAL, SHIFT_LEFT, SHIFT_RIGHT, AT_MOST, AT_LEAST, LESS, MORE,
    ADD, SUBTRACT, MULTIPLY, DIVIDE, REMAINDER,
    CEIL_DIV, ROUND_UP, MIN, MAX,
};

enum { COMPARISON = 3 };

/* A symbol comes before any other with which it starts. */
static const struct {
    const char *symbol;
    int precedence;
} operators[] = {
    [OR] = {"||", 1}, [AND] = {"&&", 2},
    [EQUAL] = {"==", COMPARISON}, [UNEQUAL] = {"!=", COMPARISON},
    [SHIFT_LEFT] = {"<<", 4}, [SHIFT_RIGHT] = {">>", 4},
    [AT_MOST] = {"<=", COMPARISON}, [AT_LEAST] = {">=", COMPARISON},
    [LESS] = {"<", COMPARISON}, [MORE] = {">", COMPARISON},
    [ADD] = {"+", 5}, [SUBTRACT] = {"-", 5},
    [MULTIPLY] = {"*", 6}, [DIVIDE] = {"/", 6}, [REMAINDER] = {"%", 6},
};
/* clang-format on */

static const char *const function_names[] = {"ceil_div", "round_up", "min", "max", NULL};

static bool divide(enum operation operation, int64_t a, int64_t b, int64_t *result)
{
    if (a == INT64_MIN && b == -1)
        return false;
    const int64_t ceiling = a / b + (a % b != 0 && (a < 0) == (b < 0));
    *result = operation == DIVIDE ? a / b : operation == REMAINDER ? a % b : ceiling;
    return operation != ROUND_UP || !__builtin_mul_overflow(ceiling, b, result);
}

static int64_t compare(enum operation operation, int64_t a, int64_t b)
{
    const int64_t answers[] = {
        [OR] = a || b,         [AND] = a && b,       [EQUAL] = a == b, [UNEQUAL] = a != b,
        [AT_MOST] = a <= b,    [AT_LEAST] = a >= b,  [LESS] = (a < b), [MORE] = (a > b),
        [MIN] = smaller(a, b), [MAX] = larger(a, b),
    };
    return answers[operation];
}

/* False if the result does not fit. */
static bool compute(enum operation operation, int64_t a, int64_t b, int64_t *result)
{
    switch (operation) {
    case ADD:
        return !__builtin_add_overflow(a, b, result);
    case SUBTRACT:
        return !__builtin_sub_overflow(a, b, result);
    case MULTIPLY:
        return !__builtin_mul_overflow(a, b, result);
    case SHIFT_LEFT:
        return b >= 0 && b < 63 && !__builtin_mul_overflow(a, (int64_t)1 << b, result);
    case SHIFT_RIGHT:
        *result = a >> (b & 63);
        return b >= 0 && b < 64;
    case DIVIDE:
    case REMAINDER:
    case CEIL_DIV:
    case ROUND_UP:
        return divide(operation, a, b, result);
    default:
        *result = compare(operation, a, b);
        return true;
    }
}

struct parser {
    const char *at;
    resolver *resolve;
    const void *context;
    int depth;
    int skipping; /* inside so many operands that are not known to be reached */
    struct error *error;
};

static bool apply(struct parser *parser, enum operation operation, struct number *left,
                  struct number right)
{
    const bool divides = operation >= DIVIDE && operation <= ROUND_UP;
    if (divides && !parser->skipping && right.known && right.value == 0)
        return fail(parser->error, BAD_INPUT, "division by zero");
    left->known = left->known && right.known && !parser->skipping;
    const int64_t a = left->value;
    if (!left->known || compute(operation, a, right.value, &left->value))
        return true;
    return fail(parser->error, BAD_INPUT, "%" PRId64 " %s %" PRId64 " overflows 64 bits", a,
                operation < CEIL_DIV ? operators[operation].symbol
                                     : function_names[operation - CEIL_DIV],
                right.value);
}

static bool sees(struct parser *parser, const char *symbol)
{
    parser->at += strspn(parser->at, " \t\n");
    return strncmp(parser->at, symbol, strlen(symbol)) == 0;
}

static bool accept(struct parser *parser, const char *symbol)
{
    const bool seen = sees(parser, symbol);
    parser->at += seen ? strlen(symbol) : 0;
    return seen;
}

static bool fail_to_find(struct parser *parser, const char *expected)
{
    if (*parser->at)
        return fail(parser->error, BAD_INPUT, "expected %s before \"%.40s\"", expected, parser->at);
    return fail(parser->error, BAD_INPUT, "expected %s at the end", expected);
}

static bool take_token(struct parser *parser, const char *expected, char token[TOKEN_CAPACITY])
{
    sees(parser, "");
    const size_t length = strspn(parser->at, LETTERS DIGITS ".");
    snprintf(token, TOKEN_CAPACITY, "%.*s", (int)length, parser->at);
    parser->at += length;
    return length > 0 || fail_to_find(parser, expected);
}

static bool parse_expression(struct parser *parser, struct number *result);

static bool parse_call(struct parser *parser, const char *name, struct number *result)
{
    const int function = word_find(function_names, name, "function", parser->error);
    if (function < 0 || !parse_expression(parser, result))
        return false;
    if (sees(parser, "") && !*parser->at)
        return fail(parser->error, BAD_INPUT,
                    "it ends inside %s(); in a list, quote an expression that has a comma", name);
    const enum operation operation = CEIL_DIV + function;
    if (!accept(parser, ","))
        return fail_to_find(parser, "a comma");
    do {
        struct number next = {0};
        if (!parse_expression(parser, &next) || !apply(parser, operation, result, next))
            return false;
    } while (operation >= MIN && accept(parser, ","));
    return accept(parser, ")") || fail_to_find(parser, "\")\"");
}

static bool take_word(struct parser *parser, char word[TOKEN_CAPACITY])
{
    const char *quote = accept(parser, "'") ? "'" : accept(parser, "\"") ? "\"" : NULL;
    if (!quote)
        return take_token(parser, "a word", word);
    const size_t length = strcspn(parser->at, quote);
    snprintf(word, TOKEN_CAPACITY, "%.*s", (int)length, parser->at);
    parser->at += length;
    return accept(parser, quote) || fail_to_find(parser, "a closing quote");
}

static bool parse_word_comparison(struct parser *parser, const struct meaning *meaning,
                                  struct number *result)
{
    const struct key *key = meaning->word_key;
    const bool equal = accept(parser, "==");
    if (!equal && !accept(parser, "!="))
        return fail(parser->error, BAD_INPUT, "%s is a word; compare it, as in %s == %s", key->name,
                    key->name, key->words ? key->words[0] : "''");
    char word[TOKEN_CAPACITY];
    union settings written = {0};
    if (!take_word(parser, word) || !key_set(key, &written, word, parser->error))
        return false;
    result->known = meaning->values != NULL;
    result->value = result->known &&
                    equal == (memcmp(written.bytes + key->offset,
                                     (const char *)meaning->values + key->offset, key->size) == 0);
    return true;
}

static bool parse_token(struct parser *parser, struct number *result)
{
    char token[TOKEN_CAPACITY];
    if (!take_token(parser, "a number or a name", token))
        return false;
    *result = (struct number){.value = same_word(token, "true"), .known = true};
    if (same_word(token, "true") || same_word(token, "false"))
        return true;
    if (strspn(token, LETTERS) == 0)
        return parse_integer(token, &result->value) ||
               fail(parser->error, BAD_INPUT, "%s is not a whole number of 64 bits", token);
    if (accept(parser, "("))
        return parse_call(parser, token, result);

    struct meaning meaning = {0};
    if (!parser->resolve(parser->context, token, &meaning, parser->error))
        return false;
    *result = meaning.number;
    return !meaning.word_key || parse_word_comparison(parser, &meaning, result);
}

typedef bool rule(struct parser *parser, struct number *result);

static bool descend(struct parser *parser, rule *parse, struct number *result)
{
    if (++parser->depth > MAX_NESTING)
        return fail(parser->error, BAD_INPUT, "nested deeper than %d levels", MAX_NESTING);
    const bool parsed = parse(parser, result);
    --parser->depth;
    return parsed;
}

static bool parse_operand(struct parser *parser, struct number *result)
{
    if (accept(parser, "("))
        return parse_expression(parser, result) &&
               (accept(parser, ")") || fail_to_find(parser, "\")\""));
    const bool negates = accept(parser, "-");
    if (!negates && !accept(parser, "!"))
        return parse_token(parser, result);
    struct number operand = {0};
    *result = (struct number){.known = true};
    return descend(parser, parse_operand, &operand) &&
           apply(parser, negates ? SUBTRACT : EQUAL, result, operand);
}

/* Takes the next operator if it binds at least so tightly, or returns -1. */
static int take_operator(struct parser *parser, int least_precedence)
{
    for (int index = 0; index < (int)COUNT_OF(operators); ++index)
        if (sees(parser, operators[index].symbol))
            return operators[index].precedence >= least_precedence &&
                           accept(parser, operators[index].symbol)
                       ? index
                       : -1;
    return -1;
}

static bool parse_operations(struct parser *parser, int least_precedence, struct number *result)
{
    if (!parse_operand(parser, result))
        return false;
    for (int operation, previous = 0; (operation = take_operator(parser, least_precedence)) >= 0;) {
        const int precedence = operators[operation].precedence;
        if (precedence == COMPARISON && previous == COMPARISON)
            return fail(parser->error, BAD_INPUT, "comparisons do not chain; join them with &&");
        previous = precedence;

        const bool logical = operation == OR || operation == AND;
        const bool settled = logical && result->known && (result->value != 0) == (operation == OR);
        const bool skips = settled || (logical && !result->known);
        struct number right = {0};
        parser->skipping += skips;
        const bool parsed = parse_operations(parser, precedence + 1, &right);
        parser->skipping -= skips;
        if (!parsed || !apply(parser, operation, result, settled ? *result : right))
            return false;
    }
    return true;
}

static bool parse_branch(struct parser *parser, bool reached, struct number *result)
{
    parser->skipping += !reached;
    const bool parsed = parse_expression(parser, result);
    parser->skipping -= !reached;
    return parsed;
}

static bool parse_conditional(struct parser *parser, struct number *result)
{
    if (!parse_operations(parser, 1, result))
        return false;
    if (!accept(parser, "?"))
        return true;
    const struct number condition = *result;
    struct number first = {0}, second = {0};
    if (!parse_branch(parser, condition.known && condition.value, &first) ||
        !(accept(parser, ":") || fail_to_find(parser, "\":\"")) ||
        !parse_branch(parser, condition.known && !condition.value, &second))
        return false;
    *result = condition.value ? first : second;
    result->known &= condition.known;
    return true;
}

static bool parse_expression(struct parser *parser, struct number *result)
{
    return descend(parser, parse_conditional, result);
}

bool expression_evaluate(const char *text, resolver *resolve, const void *context,
                         struct number *result, struct error *error)
{
    struct parser parser = {.at = text, .resolve = resolve, .context = context, .error = error};
    *result = (struct number){0};
    if (parse_expression(&parser, result) && sees(&parser, "") &&
        (!*parser.at || fail_to_find(&parser, "an operator")))
        return true;
    return fail_within(error, "\"%.200s\"", text);
}
