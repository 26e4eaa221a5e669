#include "config/roster.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "config/arena.h"
#include "core/system.h"

/* Byte strings, numbered in the order in which they first arrived. */
struct catalog {
    struct entry {
        const unsigned char *bytes;
        uint32_t size;
        union {
            uint32_t hash;
            uint32_t arrival; /* of a pair, once the roster is grouped */
        };
    } * entries;
    uint32_t *slots; /* a hash table of numbers plus one, at most half full */
    uint32_t count, slot_count;
};

struct roster {
    struct arena arena;
    struct catalog cases, methods, pairs;
};

static uint32_t *find_slot(const struct catalog *catalog, const struct entry *wanted)
{
    for (uint32_t at = wanted->hash;; ++at) {
        uint32_t *slot = &catalog->slots[at & (catalog->slot_count - 1)];
        if (!*slot)
            return slot;
        const struct entry *entry = &catalog->entries[*slot - 1];
        if (entry->hash == wanted->hash && entry->size == wanted->size &&
            memcmp(entry->bytes, wanted->bytes, wanted->size) == 0)
            return slot;
    }
}

static bool make_room(struct catalog *catalog)
{
    if (2 * catalog->count < catalog->slot_count)
        return true;
    const uint32_t slot_count = catalog->slot_count ? 2 * catalog->slot_count : 64;
    uint32_t *slots = calloc(slot_count, sizeof *slots);
    if (!slots)
        return false;
    free(catalog->slots);
    catalog->slots = slots;
    catalog->slot_count = slot_count;
    for (uint32_t i = 0; i < catalog->count; ++i)
        *find_slot(catalog, &catalog->entries[i]) = i + 1;
    return true;
}

/* Finds the number of the bytes, adding them if they are new. */
static bool enter(struct arena *arena, struct catalog *catalog, const void *bytes, size_t size,
                  uint32_t *number, struct error *error)
{
    if (!make_room(catalog))
        return fail_for_memory(error);
    struct entry entry = {
        .bytes = bytes, .size = (uint32_t)size, .hash = (uint32_t)hash_bytes(0, bytes, size)};
    uint32_t *slot = find_slot(catalog, &entry);
    if (!*slot) {
        struct entry *entries = grow_array(catalog->entries, catalog->count, sizeof *entries);
        if (!entries)
            return fail_for_memory(error);
        catalog->entries = entries;
        void *copy = arena_allocate(arena, size, error);
        if (!copy)
            return false;
        entry.bytes = memcpy(copy, bytes, size);
        entries[catalog->count++] = entry;
        *slot = catalog->count;
    }
    *number = *slot - 1;
    return true;
}

/* A candidate is mostly zeros, so only its other words are kept, each after a byte for its place.
 */
enum { WORD = 8, WORD_COUNT = sizeof(struct candidate) / WORD };
static_assert(WORD_COUNT <= 256, "a word's place must fit in a byte");

static bool enter_packed(struct arena *arena, struct catalog *catalog, const struct candidate *part,
                         uint32_t *number, struct error *error)
{
    unsigned char packed[WORD_COUNT * (1 + WORD)];
    size_t size = 0;
    for (size_t i = 0; i < WORD_COUNT; ++i) {
        uint64_t word;
        memcpy(&word, (const char *)part + i * WORD, WORD);
        if (word) {
            packed[size] = (unsigned char)i;
            memcpy(packed + size + 1, &word, WORD);
            size += 1 + WORD;
        }
    }
    return enter(arena, catalog, packed, size, number, error);
}

/* Adds to what is there: a word may hold a field of the case and one of the method. */
static void unpack(const struct entry *entry, struct candidate *candidate)
{
    for (const unsigned char *at = entry->bytes; at < entry->bytes + entry->size; at += 1 + WORD)
        for (size_t i = 0; i < WORD; ++i)
            ((unsigned char *)candidate)[(size_t)*at * WORD + i] |= at[1 + i];
}

struct roster *roster_create(void)
{
    return calloc(1, sizeof(struct roster));
}

bool roster_add(struct roster *roster, const struct candidate *candidate, struct error *error)
{
    const struct problem *problem = &candidate->problem;
    const struct candidate the_case = {
        .problem = {.op = problem->op, .pass = problem->pass, .shape = problem->shape},
        .data = candidate->data,
        .data_file = candidate->data_file,
    };
    const struct candidate method = {
        .problem = {.precision = problem->precision, .recipe = problem->recipe},
        .choice = candidate->choice,
        .parts = candidate->parts,
    };
    uint32_t pair[2] = {0}, number;
    return enter_packed(&roster->arena, &roster->cases, &the_case, &pair[0], error) &&
           enter_packed(&roster->arena, &roster->methods, &method, &pair[1], error) &&
           enter(&roster->arena, &roster->pairs, pair, sizeof pair, &number, error);
}

static uint32_t pair_half(const struct entry *pair, size_t half)
{
    uint32_t number;
    memcpy(&number, pair->bytes + half * sizeof number, sizeof number);
    return number;
}

static int by_case_then_arrival(const void *first, const void *second)
{
    const struct entry *a = first, *b = second;
    const uint32_t a_case = pair_half(a, 0), b_case = pair_half(b, 0);
    if (a_case != b_case)
        return a_case < b_case ? -1 : 1;
    return (a->arrival > b->arrival) - (a->arrival < b->arrival);
}

void roster_group(struct roster *roster)
{
    struct catalog *pairs = &roster->pairs;
    for (uint32_t i = 0; i < pairs->count; ++i)
        pairs->entries[i].arrival = i;
    if (pairs->count)
        qsort(pairs->entries, pairs->count, sizeof *pairs->entries, by_case_then_arrival);
}

void roster_keep(struct roster *roster, const bool *is_kept)
{
    struct catalog *pairs = &roster->pairs;
    uint32_t kept = 0;
    for (uint32_t i = 0; i < pairs->count; ++i)
        if (is_kept[i])
            pairs->entries[kept++] = pairs->entries[i];
    pairs->count = kept;
}

size_t roster_size(const struct roster *roster)
{
    return roster->pairs.count;
}

struct candidate roster_at(const struct roster *roster, size_t index)
{
    const struct entry *pair = &roster->pairs.entries[index];
    struct candidate candidate = {0};
    unpack(&roster->cases.entries[pair_half(pair, 0)], &candidate);
    unpack(&roster->methods.entries[pair_half(pair, 1)], &candidate);
    return candidate;
}

static void free_catalog(struct catalog *catalog)
{
    free(catalog->entries);
    free(catalog->slots);
}

void roster_free(struct roster *roster)
{
    if (!roster)
        return;
    free_catalog(&roster->cases);
    free_catalog(&roster->methods);
    free_catalog(&roster->pairs);
    arena_free(&roster->arena);
    free(roster);
}
