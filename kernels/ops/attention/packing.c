#include "ops/attention/packing.h"

#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "core/scales.h"

static const char RANDOM[] = "random:", EVEN[] = "even:";

struct cursor {
    int64_t count, position;
    int32_t *starts;
};

static void add_sample(struct cursor *cursor, int64_t length)
{
    cursor->position += length;
    ++cursor->count;
    if (cursor->starts)
        cursor->starts[cursor->count] = (int32_t)cursor->position;
}

/* Reads up to the next '+', as any other integer is read. */
static bool read_number(const char **text, const char *name, int64_t least, int64_t *number,
                        struct error *error)
{
    const struct key key = {.name = name,
                            .type = KEY_TYPE_INTEGER,
                            .size = sizeof *number,
                            .least = (double)least,
                            .most = INT32_MAX};
    char word[PACKED_CAPACITY] = "";
    const size_t size = strcspn(*text, "+");
    memcpy(word, *text, size);
    *text += size;
    return key_set(&key, number, word, error);
}

/* Lengths are uniform from 1 to 2 MEAN - 1, and each row's last is cut to fit. They are part of the
 * shape, so the seed does not change them. */
static bool add_random_samples(const struct packing *packing, struct cursor *cursor,
                               struct error *error)
{
    const char *text = packing->packed + strlen(RANDOM);
    int64_t mean;
    if (!read_number(&text, "a length in packed", 1, &mean, error))
        return false;
    if (*text)
        return fail(error, BAD_INPUT, "packed=%s: random: takes one mean length", packing->packed);
    while (cursor->position < packing->batch * packing->seq) {
        const uint64_t bits = mix64((uint64_t)(cursor->count + 1) * 0x9E3779B97F4A7C15u);
        const int64_t length = 1 + (int64_t)(bits % (uint64_t)(2 * mean - 1));
        add_sample(cursor, smaller(length, packing->seq - cursor->position % packing->seq));
    }
    return true;
}

/* Lengths differ by at most one. Where samples outnumber tokens, some are empty. */
static bool add_even_samples(const struct packing *packing, struct cursor *cursor,
                             struct error *error)
{
    const char *text = packing->packed + strlen(EVEN);
    int64_t count;
    if (!read_number(&text, "the count in packed", 1, &count, error))
        return false;
    if (*text)
        return fail(error, BAD_INPUT, "packed=%s: even: takes one count", packing->packed);
    if (!cursor->starts) {
        cursor->count = packing->batch * count;
        return true;
    }
    for (int64_t i = 1; i <= packing->batch * count; ++i)
        add_sample(cursor, i * packing->seq / count - cursor->position);
    return true;
}

static bool add_listed_samples(const struct packing *packing, struct cursor *cursor,
                               struct error *error)
{
    int64_t lengths[PACKED_CAPACITY], count = 0, total = 0;
    const char *text = packing->packed;
    do {
        if (!read_number(&text, "a length in packed", 0, &lengths[count], error))
            return false;
        total += lengths[count++];
    } while (*text++ == '+');
    if (total != packing->seq)
        return fail(error, BAD_INPUT, "packed=%s adds up to %" PRId64 ", but seq is %" PRId64,
                    packing->packed, total, packing->seq);

    for (int64_t i = 0; i < packing->batch * count; ++i)
        add_sample(cursor, lengths[i % count]);
    return true;
}

static bool starts_with(const char *text, const char *prefix)
{
    return strncasecmp(text, prefix, strlen(prefix)) == 0;
}

/* Counts the samples of the whole batch and, unless `starts` is NULL, writes cu_seqlens there. */
static bool unpack(const struct packing *packing, int64_t *count, int32_t *starts,
                   struct error *error)
{
    struct cursor cursor = {.starts = starts};
    if (starts)
        starts[0] = 0;
    const bool read =
        starts_with(packing->packed, RANDOM) ? add_random_samples(packing, &cursor, error)
        : starts_with(packing->packed, EVEN) ? add_even_samples(packing, &cursor, error)
                                             : add_listed_samples(packing, &cursor, error);
    *count = cursor.count;
    return read;
}

bool packing_validate(struct packing packing, struct error *error)
{
    int64_t count = 0;
    if (packing.batch * packing.seq > MOST_TOKENS)
        return fail(error, BAD_INPUT, "the batch has %" PRId64 " tokens, and the limit is %d",
                    packing.batch * packing.seq, MOST_TOKENS);
    if (packing.packed[0] && !unpack(&packing, &count, NULL, error))
        return false;
    return count <= MOST_TOKENS ||
           fail(error, BAD_INPUT, "the batch has more than %d samples", MOST_TOKENS);
}

static int64_t unpack_valid(struct packing packing, int32_t *starts)
{
    int64_t count;
    struct error none;
    unpack(&packing, &count, starts, &none);
    return count;
}

struct samples packing_samples(struct packing packing)
{
    const int tokens = (int)(packing.batch * packing.seq);
    if (packing.packed[0])
        return (struct samples){(int)unpack_valid(packing, NULL), 0, tokens};
    return (struct samples){(int)packing.batch, (int)packing.seq, tokens};
}

struct operand packing_operand(struct packing packing,
                               void (*dictate)(const struct problem *problem, void *contents))
{
    if (!packing.packed[0])
        return (struct operand){0};
    const struct tensor starts = plain_tensor(I32, 1, packing_samples(packing).count + 1);
    return (struct operand){
        .name = "cu_seqlens", INPUT, FORWARD, starts, .vector = true, .dictate = dictate};
}

void packing_write_starts(struct packing packing, int32_t *starts)
{
    unpack_valid(packing, starts);
}
