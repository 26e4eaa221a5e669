#include "results/group.h"

#include <stdlib.h>
#include <string.h>

#include "core/problem.h"

static bool agree(const struct row *a, const struct row *b, const size_t *fields, size_t count)
{
    for (size_t i = 0; i < count; ++i) {
        const char *first = row_text(a, fields[i]), *second = row_text(b, fields[i]);
        if (first != second && strcmp(first, second) != 0)
            return false;
    }
    return true;
}

static uint64_t mix(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 32;
}

uint64_t quick_hash(uint64_t hash, const char *text, size_t length)
{
    uint64_t word;
    for (; length >= sizeof word; text += sizeof word, length -= sizeof word) {
        memcpy(&word, text, sizeof word);
        hash = mix(hash, word);
    }
    for (word = 1; length > 0; --length)
        word = word << 8 | (unsigned char)*text++;
    return mix(hash, word);
}

static uint64_t hash_fields(const struct row *row, const size_t *fields, size_t count)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < count; ++i) {
        const char *text = row_text(row, fields[i]);
        hash = quick_hash(hash, text, strlen(text));
    }
    return hash;
}

/* Of an open-addressed table. Its hash spares a look at the rows of other groups. */
struct slot {
    uint32_t hash;
    uint32_t after_first; /* one more than the index of the group's first row; 0 while it is free */
};

/* Gives each row its group's number, and returns how many groups there are. */
static size_t number_rows(struct group rows, const size_t *fields, size_t field_count,
                          size_t *numbers)
{
    size_t last_slot = 1;
    while (last_slot < rows.count + rows.count / 2)
        last_slot = 2 * last_slot + 1;
    struct slot *slots = must_have(calloc(last_slot + 1, sizeof *slots));
    size_t group_count = 0;
    for (size_t i = 0; i < rows.count; ++i) {
        const struct row *row = rows.rows[i];
        if (i > 0 && agree(rows.rows[i - 1], row, fields, field_count)) {
            numbers[i] = numbers[i - 1];
            continue;
        }
        const uint32_t hash = (uint32_t)hash_fields(row, fields, field_count);
        struct slot *slot = &slots[hash & last_slot];
        while (slot->after_first && (slot->hash != hash || !agree(rows.rows[slot->after_first - 1],
                                                                  row, fields, field_count)))
            slot = &slots[(size_t)(slot - slots + 1) & last_slot];
        numbers[i] = slot->after_first ? numbers[slot->after_first - 1] : group_count++;
        if (!slot->after_first)
            *slot = (struct slot){hash, (uint32_t)i + 1};
    }
    free(slots);
    return group_count;
}

struct groups group_by(struct pool *pool, struct group rows, const size_t *fields,
                       size_t field_count)
{
    size_t *numbers = must_have(calloc(rows.count + 1, sizeof *numbers));
    struct groups groups = {.count = number_rows(rows, fields, field_count, numbers)};
    groups.each = pool_allocate(pool, groups.count, sizeof *groups.each);
    for (size_t i = 0; i < rows.count; ++i)
        ++groups.each[numbers[i]].count;

    for (size_t i = 0; i < groups.count; ++i) {
        groups.each[i].rows = pool_allocate(pool, groups.each[i].count, sizeof(struct row *));
        groups.each[i].count = 0;
    }
    for (size_t i = 0; i < rows.count; ++i) {
        struct group *group = &groups.each[numbers[i]];
        group->rows[group->count++] = rows.rows[i];
    }
    free(numbers);
    return groups;
}

struct row *fastest_row(struct group rows, const char *precision)
{
    struct row *fastest = NULL;
    for (size_t i = 0; i < rows.count; ++i) {
        struct row *row = rows.rows[i];
        if (row_is_ok(row) && (!precision || strcmp(row->precision, precision) == 0) &&
            (!fastest || row->time_us < fastest->time_us))
            fastest = row;
    }
    return fastest;
}

void fill_speedups(const struct results *results)
{
    struct pool pool = {0};
    const struct groups cases = GROUP_BY(&pool, all_rows(results), CASE_FIELDS);
    for (size_t i = 0; i < cases.count; ++i) {
        const struct group rows = cases.each[i];
        const struct row *base = fastest_row(rows, precision_names[PRECISION_BF16]);
        if (!base || strcmp(base->device, "cpu") == 0)
            continue;
        for (size_t j = 0; j < rows.count; ++j)
            if (row_is_ok(rows.rows[j]))
                rows.rows[j]->speedup_vs_bf16 = base->time_us / rows.rows[j]->time_us;
    }
    pool_free(&pool);
}
