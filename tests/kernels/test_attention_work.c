#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "core/scales.h"
#include "ops/attention/work.h"

enum { MOST_SAMPLES = 40, MOST_ENTRIES = 4096, ROWS = 128 };

static int below(uint64_t *state, int limit)
{
    return (int)(mix64(++*state) % (uint64_t)limit);
}

static struct samples draw_samples(uint64_t *state, int32_t cu_seqlens[MOST_SAMPLES + 1])
{
    const int count = 1 + below(state, MOST_SAMPLES);
    cu_seqlens[0] = 0;
    for (int i = 0; i < count; ++i)
        cu_seqlens[i + 1] = cu_seqlens[i] + below(state, below(state, 2) ? 3 : 6000);
    return (struct samples){.count = count, .tokens = cu_seqlens[count]};
}

static int schedule_rank(struct samples samples, const int32_t *cu_seqlens, int rows, int index,
                         int level)
{
    int rank = 0;
    for (int other = 0; other < samples.count; ++other)
        rank += tiles_scheduled_sooner(samples, cu_seqlens, rows, index, level, other);
    return rank;
}

static void even_samples_get_the_same_schedule_without_the_sum(void **unused)
{
    (void)unused;
    for (uint64_t state = 0; state < 600;) {
        const int length = 1 + below(&state, below(&state, 2) ? 2000 : 40000);
        const struct samples samples = {1 + below(&state, MOST_SAMPLES), length, 0};
        for (int i = 0; i < samples.count; ++i)
            for (int level = 0; level * ROWS < length; ++level)
                assert_int_equal(even_schedule_rank(samples, ROWS, i, level),
                                 schedule_rank(samples, NULL, ROWS, i, level));
    }
}

static void padded_samples_are_aligned_apart_and_found_again(void **unused)
{
    (void)unused;
    for (uint64_t state = 0; state < 5000;) {
        int32_t cu_seqlens[MOST_SAMPLES + 1];
        const struct samples samples = draw_samples(&state, cu_seqlens);
        int64_t end = 0;
        for (int i = 0; i < samples.count; ++i) {
            const struct sample sample = sample_at(samples, cu_seqlens, i);
            assert_int_equal(sample.padded_start % SAMPLE_ALIGNMENT, 0);
            assert_true(sample.padded_start >= end);
            end = sample.padded_start + round_up(sample.length, SAMPLE_ALIGNMENT);
            for (int place = sample.padded_start; place < end; place += 7)
                assert_int_equal(sample_around(samples, cu_seqlens, place), i);
        }
        assert_true(end <= padded_tokens(samples));
    }
}

static void the_schedule_holds_each_tile_once_and_the_heaviest_first(void **unused)
{
    (void)unused;
    for (uint64_t state = 0; state < 5000;) {
        int32_t cu_seqlens[MOST_SAMPLES + 1];
        const struct samples samples = draw_samples(&state, cu_seqlens);
        struct {
            int uses, level, stretch;
        } entries[MOST_ENTRIES] = {0};
        int count = 0;
        for (int i = 0; i < samples.count; ++i) {
            const struct sample sample = sample_at(samples, cu_seqlens, i);
            for (int level = 0; level < tiles_of(sample, ROWS); ++level, ++count) {
                const int rank = schedule_rank(samples, cu_seqlens, ROWS, i, level);
                assert_in_range(rank, 0, MOST_ENTRIES - 1);
                ++entries[rank].uses;
                entries[rank].level = level;
                entries[rank].stretch = sample.start / SCHEDULE_STRETCH;
            }
        }
        for (int rank = 0; rank < count; ++rank) {
            assert_int_equal(entries[rank].uses, 1);
            if (rank > 0 && entries[rank].stretch == entries[rank - 1].stretch)
                assert_true(entries[rank].level <= entries[rank - 1].level);
        }
    }
}

static void each_entry_and_head_is_one_task(void **unused)
{
    (void)unused;
    enum { ENTRIES = 5, MOST_HEADS = 9 };
    for (int heads = 1; heads <= MOST_HEADS; ++heads)
        for (int section = 1; section <= heads; ++section) {
            const struct workload work = {.heads = heads, .section = section};
            int uses[ENTRIES][MOST_HEADS] = {0};
            for (int task = 0; task < ENTRIES * heads; ++task) {
                const struct assignment assignment = assignment_of(&work, ENTRIES, (uint32_t)task);
                assert_in_range(assignment.entry, 0, ENTRIES - 1);
                assert_in_range(assignment.head, 0, heads - 1);
                assert_int_equal(++uses[assignment.entry][assignment.head], 1);
            }
        }
}

/* So masked tiles cost nothing, and no visible pair is lost. */
static void exactly_the_tiles_with_a_visible_pair_are_streamed(void **unused)
{
    (void)unused;
    enum { RESIDENT = 8, TILE = 5 };
    for (uint64_t state = 0; state < 30000;) {
        const int own = 1 + below(&state, 40), other = 1 + below(&state, 40);
        const int row = below(&state, own) / RESIDENT * RESIDENT;
        const struct workload work = {
            .behind = below(&state, 2) ? below(&state, 12) : UNLIMITED_REACH,
            .ahead = below(&state, 2) ? below(&state, 12) : UNLIMITED_REACH,
        };
        const struct span tiles = visible_tiles(&work, own, other, row, RESIDENT, TILE);
        for (int tile = 0; tile < 12; ++tile) {
            bool visible = false;
            for (int i = row; i < row + RESIDENT && i < own; ++i)
                for (int j = tile * TILE; j < (tile + 1) * TILE && j < other; ++j) {
                    const int distance = (j - other) - (i - own);
                    visible |= -work.behind <= distance && distance <= work.ahead;
                }
            assert_int_equal(tiles.first <= tile && tile < tiles.end, visible);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(padded_samples_are_aligned_apart_and_found_again),
        cmocka_unit_test(the_schedule_holds_each_tile_once_and_the_heaviest_first),
        cmocka_unit_test(even_samples_get_the_same_schedule_without_the_sum),
        cmocka_unit_test(each_entry_and_head_is_one_task),
        cmocka_unit_test(exactly_the_tiles_with_a_visible_pair_are_streamed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
