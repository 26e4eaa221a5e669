/* Properties of the split into shards, on seeded costs and sweeps. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "../core/unit.h"
#include "cli/split.h"
#include "cli/workload.h"
#include "measure/protocol.h"

enum { MOST_COSTS = 200, MOST_SHARDS = 24, MOST_CANDIDATES = 4096 };

static size_t draw(unsigned *seed, size_t least, size_t most)
{
    return least + (size_t)rand_r(seed) % (most - least + 1);
}

static void no_case_could_move_to_the_lightest_shard_with_gain(void **state)
{
    (void)state;
    for (unsigned round = 0; round < 500; ++round) {
        unsigned seed = round;
        const size_t count = draw(&seed, 1, MOST_COSTS), shards = draw(&seed, 1, MOST_SHARDS);
        const size_t spread = draw(&seed, 0, 30);
        int64_t costs[MOST_COSTS], loads[MOST_SHARDS] = {0}, lightest = INT64_MAX;
        size_t shard_of[MOST_COSTS];
        for (size_t i = 0; i < count; ++i)
            costs[i] = (int64_t)draw(&seed, 1, 3) << draw(&seed, 0, spread);

        deal_costs(costs, count, shards, shard_of);
        for (size_t i = 0; i < count; ++i) {
            assert_true(shard_of[i] < shards);
            loads[shard_of[i]] += costs[i];
        }
        for (size_t i = 0; i < shards; ++i)
            lightest = smaller(lightest, loads[i]);
        for (size_t i = 0; i < count; ++i)
            assert_true(loads[shard_of[i]] - lightest <= costs[i]);
    }
}

static struct sweep *random_sweep(unsigned seed, const struct device *device)
{
    char sizes[3][128] = {"m=", "n=", "k="};
    for (int axis = 0; axis < 3; ++axis)
        for (size_t i = draw(&seed, 1, 4); i > 0; --i)
            text_append(sizes[axis], sizeof sizes[axis], "%zu%s",
                        draw(&seed, 1, 3) << draw(&seed, 7, 14), i > 1 ? "," : "");
    const char *words[] = {"gemm", sizes[0], sizes[1], sizes[2],
                           draw(&seed, 0, 1) ? "data=normal,uniform" : "regime=sustained"};
    struct error error;
    struct sweep *sweep = sweep_read(words, COUNT_OF(words), &error);
    assert_non_null(sweep);
    assert_true(sweep_expand(sweep, device, &error));
    return sweep;
}

static struct device described(const char *name)
{
    struct device device;
    assert_true(device_describe(name, &device, &(struct error){0}));
    return device;
}

/* Sets each of the shard's candidates' `owner`, which must have been -1. */
static void claim(unsigned seed, const struct device *device, struct shard shard,
                  const struct sweep *whole, int64_t *owner)
{
    struct sweep *share = random_sweep(seed, device);
    split_sweep(share, device, 0, &shard);
    assert_int_equal(json_object_size(shard.places), sweep_size(share));
    for (size_t i = 0; i < sweep_size(share); ++i) {
        char name[NAME_CAPACITY], expected[NAME_CAPACITY], id[ID_CAPACITY];
        const struct candidate candidate = sweep_candidate(share, i);
        candidate_name(&candidate, name);
        candidate_id(name, id);
        const json_int_t place = json_integer_value(json_object_get(shard.places, id));
        const struct candidate original = sweep_candidate(whole, (size_t)place);
        candidate_name(&original, expected);
        assert_string_equal(name, expected);
        assert_int_equal(owner[place], -1);
        owner[place] = shard.index;
    }
    json_decref(shard.places);
    sweep_free(share);
}

static void check_split(const struct sweep *whole, const struct device *device,
                        const int64_t *owner, int64_t count)
{
    double loads[MOST_SHARDS] = {0}, costliest = 0;
    for (size_t first = 0, end; first < sweep_size(whole); first = end) {
        end = case_end(whole, first);
        double seconds = 0;
        for (size_t i = first; i < end; ++i) {
            const struct candidate candidate = sweep_candidate(whole, i);
            assert_int_equal(owner[i], owner[first]);
            seconds += unplanned_seconds(&candidate.problem, candidate.choice.variant, device,
                                         sweep_settings(whole));
        }
        assert_in_range(owner[first], 0, count - 1);
        loads[owner[first]] += seconds;
        costliest = fmax(costliest, seconds);
    }
    for (int64_t i = 0; i < count; ++i)
        for (int64_t j = 0; j < count; ++j)
            assert_true(loads[i] - loads[j] <= costliest + 1e-3);
}

static void every_case_is_whole_in_one_shard_and_the_shards_are_even(void **state)
{
    (void)state;
    for (unsigned seed = 0; seed < 24; ++seed) {
        const struct device device = described(seed % 2 ? "h100" : "cpu");
        const int64_t count = 1 + seed % 11;
        struct sweep *whole = random_sweep(seed, &device);
        int64_t owner[MOST_CANDIDATES];
        memset(owner, -1, sizeof owner);
        assert_true(sweep_size(whole) <= MOST_CANDIDATES);
        for (int64_t index = 0; index < count; ++index)
            claim(seed, &device, (struct shard){.index = index, .count = count}, whole, owner);
        check_split(whole, &device, owner, count);
        sweep_free(whole);
    }
}

static json_t *split_on(unsigned seed, const struct device *device)
{
    struct shard shard = {.index = 1, .count = 3};
    struct sweep *sweep = random_sweep(seed, device);
    split_sweep(sweep, device, 0, &shard);
    sweep_free(sweep);
    json_t *json = shard_to_json(&shard);
    json_decref(shard.places);
    return json;
}

static void memory_clocks_and_peaks_have_no_say(void **state)
{
    (void)state;
    const struct device usual = described("h100");
    struct device odd = usual;
    odd.memory_bytes = 1 << 20;
    odd.multiprocessors = 16;
    odd.peak_flops[PRECISION_BF16] /= 7;
    odd.peak_bytes_per_second = 0;
    for (unsigned seed = 0; seed < 8; ++seed) {
        json_t *first = split_on(seed, &usual), *second = split_on(seed, &odd);
        assert_true(json_equal(first, second));
        json_decref(first);
        json_decref(second);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_case_could_move_to_the_lightest_shard_with_gain),
        cmocka_unit_test(every_case_is_whole_in_one_shard_and_the_shards_are_even),
        cmocka_unit_test(memory_clocks_and_peaks_have_no_say),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
