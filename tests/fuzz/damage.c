#include "damage.h"

#include <ctype.h>
#include <string.h>

size_t random_below(uint64_t *state, size_t bound)
{
    *state = hash_bytes(*state, "", 1);
    return *state % bound;
}

void splice(struct specimen *specimen, size_t at, size_t cut, struct input piece)
{
    cut = smaller(cut, specimen->size - at);
    if (specimen->size - cut + piece.size > specimen->capacity)
        return;
    memmove(specimen->bytes + at + piece.size, specimen->bytes + at + cut,
            specimen->size - at - cut);
    memcpy(specimen->bytes + at, piece.bytes, piece.size);
    specimen->size += piece.size - cut;
}

static bool is_in_number(const struct specimen *specimen, size_t at)
{
    return at < specimen->size &&
           (isdigit((unsigned char)specimen->bytes[at]) || specimen->bytes[at] == '.');
}

void change_number(struct specimen *specimen, uint64_t *state)
{
    /* clang-format off */
    static const char *const limits[] = {
        "0", "1", "-1", "3", "127", "65536", "16777216", "1073741824", "2147482624", "2147483647",
        "4294967296", "9223372036854775807", "-9223372036854775808", "1e19", "1e-320", "1e-300",
        "1.7976931348623157e308", "-1e308", "1e999", "-1e999", "nan", "inf",
    };
    /* clang-format on */
    size_t start = random_below(state, specimen->size + 1);
    while (start < specimen->size && !is_in_number(specimen, start))
        ++start;
    size_t end = start;
    while (start > 0 && is_in_number(specimen, start - 1))
        --start;
    while (is_in_number(specimen, end))
        ++end;
    const char *limit = limits[random_below(state, COUNT_OF(limits))];
    splice(specimen, start, end - start, (struct input){limit, strlen(limit)});
}
