/* The numbers of text.h: reading them as people write them, and writing them. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/text.h"

/* A number as it was written: digits * 10^exponent * 2^shift. */
struct decimal {
    char digits[64];
    int count, exponent, shift;
    bool negative;
};

static bool is_digit(char letter)
{
    return letter >= '0' && letter <= '9';
}

static bool scan_sign(const char **text)
{
    const bool negative = **text == '-';
    *text += negative || **text == '+';
    return negative;
}

/* Takes digits with underscores between them, as many as fit, and says how many. */
static int scan_digits(const char **text, struct decimal *number)
{
    const int before = number->count;
    while (is_digit(**text) && number->count + 1 < (int)sizeof number->digits) {
        number->digits[number->count++] = *(*text)++;
        *text += **text == '_' && is_digit((*text)[1]);
    }
    return number->count - before;
}

static bool scan_decimal(const char *text, struct decimal *number)
{
    *number = (struct decimal){0};
    number->negative = scan_sign(&text);
    scan_digits(&text, number);
    if (*text == '.') {
        ++text;
        number->exponent = -scan_digits(&text, number);
    }
    if (*text == 'e' || *text == 'E') {
        ++text;
        const bool negative = scan_sign(&text);
        if (!is_digit(*text))
            return false;
        int exponent = 0;
        while (is_digit(*text) && exponent < 1000)
            exponent = 10 * exponent + (*text++ - '0');
        number->exponent += negative ? -exponent : exponent;
    }
    static const char units[] = "kKmMgG";
    const char *unit = *text ? strchr(units, *text) : NULL;
    if (unit) {
        number->shift = 10 * (int)((unit - units) / 2 + 1);
        ++text;
    }
    return number->count > 0 && *text == '\0';
}

bool parse_integer(const char *text, int64_t *value)
{
    struct decimal number;
    if (!scan_decimal(text, &number))
        return false;
    scan_sign(&text);
    if (text[0] == '0' && (is_digit(text[1]) || text[1] == '_'))
        return false;

    for (; number.count > 1 && number.digits[number.count - 1] == '0'; --number.count)
        ++number.exponent;
    int64_t whole = 0;
    for (int i = 0; i < number.count; ++i)
        if (__builtin_mul_overflow(whole, 10, &whole) ||
            __builtin_add_overflow(whole, number.digits[i] - '0', &whole))
            return false;
    if (__builtin_mul_overflow(whole, (int64_t)1 << number.shift, &whole))
        return false;
    for (; number.exponent > 0; --number.exponent)
        if (__builtin_mul_overflow(whole, 10, &whole))
            return false;
    for (; number.exponent < 0; ++number.exponent, whole /= 10)
        if (whole % 10 != 0)
            return false;
    *value = number.negative ? -whole : whole;
    return true;
}

bool parse_real(const char *text, double *value)
{
    struct decimal number;
    if (!scan_decimal(text, &number))
        return false;
    /* Without a decimal point, strtod has nothing to ask of the locale. */
    char plain[sizeof number.digits + 16];
    snprintf(plain, sizeof plain, "%se%d", number.digits, number.exponent);
    const double size = ldexp(strtod(plain, NULL), number.shift);
    *value = number.negative && size != 0 ? -size : size;
    return isfinite(size);
}

bool parse_flag(const char *text, bool *value)
{
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on", "0", "1"};
    for (size_t i = 0; i < sizeof words / sizeof *words; ++i) {
        if (same_word(words[i], text)) {
            *value = i % 2;
            return true;
        }
    }
    return false;
}

/* Replaces the locale's decimal point, which may take several bytes. */
static void use_full_stop(char *number)
{
    char *point = number + strspn(number, "-0123456789");
    const char *fraction = point + strcspn(point, "0123456789e");
    if (fraction > point && is_digit(*fraction)) {
        *point = '.';
        memmove(point + 1, fraction, strlen(fraction) + 1);
    }
}

void format_real(double value, char *text, size_t capacity)
{
    char number[48];
    for (int digits = 15; digits <= 17; ++digits) {
        snprintf(number, sizeof number, "%.*g", digits, value);
        use_full_stop(number);
        double read;
        if (parse_real(number, &read) && read == value)
            break;
    }
    snprintf(text, capacity, "%s", number);
}

/* CUPTI before 13 counted its versions from 1. */
void format_version(size_t version, char *text, size_t capacity)
{
    if (version >= 10000)
        snprintf(text, capacity, "%zu.%zu.%zu", version / 10000, version / 100 % 100,
                 version % 100);
    else if (version > 0)
        snprintf(text, capacity, "%zu", version);
}

const char *format_bytes(int64_t bytes, char text[BYTES_CAPACITY])
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    int unit = 0;
    double size = (double)bytes;
    while (size >= 1023.95) {
        size /= 1024;
        ++unit;
    }
    snprintf(text, BYTES_CAPACITY, "%.*f", unit > 0, size);
    use_full_stop(text);
    text_append(text, BYTES_CAPACITY, " %s", units[unit]);
    return text;
}
