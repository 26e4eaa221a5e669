#include "damage.h"

#include <ctype.h>
#include <string.h>

size_t random_below(uint64_t *state, size_t bound)
{
    *state = hash_bytes(*state, "", 1);
    return *state % bound;
}

void splice(struct draft *draft, size_t at, size_t cut, struct input piece)
{
    cut = smaller(cut, draft->size - at);
    if (draft->size - cut + piece.size > draft->capacity)
        return;
    memmove(draft->bytes + at + piece.size, draft->bytes + at + cut, draft->size - at - cut);
    memcpy(draft->bytes + at, piece.bytes, piece.size);
    draft->size += piece.size - cut;
}

static bool is_in_number(const struct draft *draft, size_t at)
{
    return at < draft->size &&
           (isdigit((unsigned char)draft->bytes[at]) || draft->bytes[at] == '.');
}

void change_number(struct draft *draft, uint64_t *state)
{
    /* clang-format off */
    static const char *const limits[] = {
        "0", "1", "-1", "3", "127", "65536", "16777216", "1073741824", "2147482624", "2147483647",
        "4294967296", "9223372036854775807", "-9223372036854775808", "1e19", "1e-320", "1e-300",
        "1.7976931348623157e308", "-1e308", "1e999", "-1e999", "nan", "inf",
    };
    /* clang-format on */
    size_t start = random_below(state, draft->size + 1);
    while (start < draft->size && !is_in_number(draft, start))
        ++start;
    size_t end = start;
    while (start > 0 && is_in_number(draft, start - 1))
        --start;
    while (is_in_number(draft, end))
        ++end;
    const char *limit = limits[random_below(state, COUNT_OF(limits))];
    splice(draft, start, end - start, (struct input){limit, strlen(limit)});
}
