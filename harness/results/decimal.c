#include "results/decimal.h"

#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

/* A double holds these powers of ten and every whole number of this many digits exactly, so their
 * product or quotient is rounded only once. */
enum { LAST_POWER = 22, EXACT_DIGITS = 15, WHOLE_DIGITS = 19 };
static const double powers[LAST_POWER + 1] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                              1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                              1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};

static double scale(double value, int exponent)
{
    return exponent < 0 ? value / powers[-exponent] : value * powers[exponent];
}

/* sign * digits * 10^exponent */
struct decimal {
    uint64_t digits;
    int digit_count, exponent;
    double sign;
};

static bool is_digit(char character)
{
    return character >= '0' && character <= '9';
}

static const char *add_digits(const char *at, struct decimal *decimal)
{
    uint64_t digits = decimal->digits;
    while (digits == 0 && *at == '0')
        ++at;
    const char *start = at;
    for (; is_digit(*at) && at - start <= WHOLE_DIGITS; ++at)
        digits = 10 * digits + (uint64_t)(*at - '0');
    decimal->digits = digits;
    decimal->digit_count += (int)(at - start);
    return at;
}

/* Returns what follows a plain number such as -12.5e-03, or NULL for anything else. */
static const char *split_decimal(const char *at, struct decimal *decimal)
{
    *decimal = (struct decimal){.sign = *at == '-' ? -1 : 1};
    at += *at == '-';
    if (!is_digit(*at) || (at[1] | 0x20) == 'x')
        return NULL;
    at = add_digits(at, decimal);
    if (*at == '.') {
        const char *fraction = at + 1;
        at = add_digits(fraction, decimal);
        decimal->exponent = (int)(fraction - at);
    }
    if ((*at | 0x20) == 'e') {
        char *end;
        const long exponent = strtol(at + 1, &end, 10);
        if (end == at + 1 || at[1] <= ' ' || exponent < -999 || exponent > 999)
            return NULL;
        decimal->exponent += (int)exponent;
        at = end;
    }
    return decimal->digit_count <= WHOLE_DIGITS ? at : NULL;
}

static bool join_decimal(struct decimal decimal, double *value)
{
    if (decimal.digit_count > EXACT_DIGITS || abs(decimal.exponent) > LAST_POWER)
        return false;
    *value = decimal.sign * scale((double)decimal.digits, decimal.exponent);
    return true;
}

double read_decimal(const char *text, const char **end)
{
    struct decimal decimal;
    double value;
    *end = split_decimal(text, &decimal);
    return *end && join_decimal(decimal, &value) ? value : strtod(text, (char **)end);
}

/* Fails where the number lies so near a tie that the error of a double could decide. */
static bool round_decimal(struct decimal *decimal, int digits)
{
    const int excess = decimal->digit_count - digits;
    if (excess <= 0)
        return true;
    const uint64_t unit = (uint64_t)powers[excess];
    const double past_tie = (double)(decimal->digits % unit) - (double)unit / 2;
    if (fabs(past_tie) <= (double)decimal->digits * 0x1p-50)
        return false;
    decimal->digits = decimal->digits / unit + (past_tie > 0);
    decimal->digit_count = digits;
    decimal->exponent += excess;
    return true;
}

double read_rounded(const char *text, int digits)
{
    struct decimal decimal;
    double value;
    if (split_decimal(text, &decimal) && round_decimal(&decimal, digits) &&
        join_decimal(decimal, &value))
        return value;
    char rounded[32];
    snprintf(rounded, sizeof rounded, "%.*g", digits, strtod(text, NULL));
    return strtod(rounded, NULL);
}

/* Finds the digits of a value that "%g" shows without an exponent, unless they are in doubt. */
static bool to_decimal(double value, int digits, struct decimal *decimal)
{
    const double size = fabs(value);
    const bool is_whole = size == trunc(size);
    if (digits > EXACT_DIGITS || !((is_whole || size >= 1e-4) && size < powers[digits] - 1))
        return false;
    int places = 0;
    while (!is_whole && size * powers[places] < powers[digits - 1])
        ++places;
    const double scaled = size * powers[places], nearest = rint(scaled);
    *decimal = (struct decimal){.digits = (uint64_t)nearest, .exponent = -places, .sign = value};
    return is_whole || 0.5 - fabs(scaled - nearest) > scaled * 0x1p-50;
}

void write_decimal(double value, int digits, FILE *stream)
{
    struct decimal decimal;
    if (!to_decimal(value, digits, &decimal)) {
        fprintf(stream, "%.*g", digits, value);
        return;
    }
    for (; decimal.exponent < 0 && decimal.digits % 10 == 0; ++decimal.exponent)
        decimal.digits /= 10;

    char text[32], *at = text + sizeof text;
    for (int place = decimal.exponent; place <= 0 || decimal.digits > 0; ++place) {
        if (place == 0 && decimal.exponent < 0)
            *--at = '.';
        *--at = (char)('0' + decimal.digits % 10);
        decimal.digits /= 10;
    }
    if (signbit(decimal.sign))
        *--at = '-';
    fwrite_unlocked(at, 1, (size_t)(text + sizeof text - at), stream);
}
