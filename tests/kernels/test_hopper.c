/* The Hopper GEMM's division of k, and its default tunings. */
#include <stdio.h>

#include "../core/planned.h"
#include "ops/gemm/hopper_tuning.h"

enum { MULTIPROCESSORS = 132 };

static void the_shares_of_k_are_even_and_cover_it(void **state)
{
    (void)state;
    const int lengths[] = {8, 9, 15, 64, 786, INT32_MAX / 64};
    for (int split = 1; split <= 8; ++split)
        for (size_t i = 0; i < COUNT_OF(lengths); ++i) {
            const int steps = lengths[i];
            assert_int_equal(share_start(steps, 0, split), 0);
            assert_int_equal(share_start(steps, split, split), steps);
            for (int rank = 0; rank < split; ++rank)
                assert_in_range(share_start(steps, rank + 1, split) -
                                    share_start(steps, rank, split),
                                steps / split, ceil_div(steps, split));
        }
}

static void no_two_shares_meet_in_a_slot(void **state)
{
    (void)state;
    for (int split = 2; split <= 8; ++split) {
        int taken[8][16] = {0};
        for (int warp = 0; warp < 4 * CONSUMERS; ++warp)
            for (int rank = 0; rank < split; ++rank) {
                const int owner = share_owner(warp, split), slot = share_slot(warp, rank, split);
                if (rank == owner)
                    continue;
                assert_in_range(slot, 0, share_slots(split) - 1);
                assert_int_equal(++taken[owner][slot], 1);
            }
    }
}

struct chosen {
    struct loop_tuning tuning;
    int64_t blocks;
};

static struct chosen chosen_for(const char *keys)
{
    char name[256];
    snprintf(name, sizeof name, "gemm %s variant=hopper", keys);
    struct plan *plan = plan_on("h100", name);
    const struct launch *launch = &plan->steps[plan->step_count - 1].launch;
    assert_string_equal(launch->kernel.entry, "gemm_hopper");
    struct chosen chosen = {.blocks = launch->blocks};
    memcpy(&chosen.tuning, &plan->parts[0]->choice.tuning, sizeof chosen.tuning);
    plan_destroy(plan);
    return chosen;
}

static void every_default_runs_with_all_its_blocks_at_once(void **state)
{
    (void)state;
    const int sides[] = {136, 768, 2304, 18944}, lengths[] = {8, 200, 50304};
    const char *const kinds[] = {
        "precision=bf16",
        "precision=bf16 layout=tn row_sums=true accumulate=true",
        "precision=fp8 layout=nn adapter_k=16",
        "precision=fp8 scaling=block",
        "precision=fp8 scaling=block b_role=activation accumulate=true",
        "precision=fp8 fast_accum=true",
    };
    for (size_t kind = 0; kind < COUNT_OF(kinds); ++kind)
        for (int i = 0; i < 4 * 4 * 3; ++i) {
            char keys[200];
            snprintf(keys, sizeof keys, "m=%d n=%d k=%d %s", sides[i % 4], sides[i / 4 % 4],
                     lengths[i / 16], kinds[kind]);
            const struct chosen chosen = chosen_for(keys);
            assert_in_range(chosen.blocks, 1, MULTIPROCESSORS);
            assert_true(chosen.tuning.stages >= 3);
        }
}

static void the_tile_fills_the_waves(void **state)
{
    (void)state;
    assert_int_equal(chosen_for("m=4096 n=4096 k=4096 precision=bf16").tuning.tile_n, 256);
    assert_int_equal(chosen_for("m=2048 n=1280 k=8192 precision=bf16").tuning.tile_n, 160);
    assert_int_equal(chosen_for("m=4096 n=896 k=9728 precision=bf16").tuning.tile_n, 224);
    assert_int_equal(chosen_for("m=2048 n=2560 k=9216 layout=nn precision=bf16").tuning.tile_n,
                     320);
}

static void an_odd_tile_is_not_taken_for_a_sliver_of_a_wave(void **state)
{
    (void)state;
    assert_true(chosen_for("m=8192 n=6144 k=4096 precision=bf16").tuning.tile_n >= 192);
    assert_int_equal(chosen_for("m=8192 n=8192 k=8192 precision=bf16").tuning.tile_n, 256);
    assert_int_equal(chosen_for("m=4096 n=2304 k=18432 layout=nn precision=bf16").tuning.tile_n,
                     192);
}

static void k_is_split_where_it_is_long_and_the_tiles_are_few(void **state)
{
    (void)state;
    assert_true(chosen_for("m=512 n=512 k=32768 precision=bf16").tuning.split_k >= 4);
    assert_int_equal(chosen_for("m=2048 n=768 k=50304 layout=nn precision=bf16").tuning.split_k, 2);
    assert_int_equal(chosen_for("m=512 n=512 k=256 precision=bf16").tuning.split_k, 0);
    assert_int_equal(chosen_for("m=512 n=512 k=32768 precision=bf16 tile_n=128").tuning.split_k, 0);
}

static void k_is_not_split_where_narrow_tiles_fill_a_wave(void **state)
{
    (void)state;
    const struct loop_tuning tuning = chosen_for("m=1024 n=1280 k=16384 precision=bf16").tuning;
    assert_int_equal(tuning.tile_n, 80);
    assert_int_equal(tuning.split_k, 0);
    assert_int_equal(chosen_for("m=8192 n=64 k=4096 precision=bf16").tuning.split_k, 2);
}

static void block_scales_take_a_narrow_tile_only_where_it_pays(void **state)
{
    (void)state;
    const struct {
        const char *sizes;
        int tile_n;
    } cases[] = {
        {"m=768 n=1024 k=2048", 64},
        {"m=1792 n=2560 k=4096", 128},
        {"m=1792 n=7680 k=2048", 128},
        {"m=2560 n=9216 k=8192", 256},
    };
    for (size_t i = 0; i < COUNT_OF(cases); ++i) {
        char keys[200];
        snprintf(keys, sizeof keys, "%s precision=fp8 scaling=block", cases[i].sizes);
        assert_int_equal(chosen_for(keys).tuning.tile_n, cases[i].tile_n);
    }
}

static void assert_declined(const char *keys, const char *words)
{
    char name[256];
    snprintf(name, sizeof name, "gemm m=512 n=512 variant=hopper %s", keys);
    struct error error = {0};
    assert_null(try_plan_on("h100", name, &error));
    assert_error(&error, UNSUPPORTED, words);
}

static void what_cannot_run_says_why(void **state)
{
    (void)state;
    assert_declined("k=4096 precision=fp8 scaling=block tile_n=160", "straddle");
    assert_declined("k=4096 precision=fp8 tile_n=224", "accumulators");
    assert_declined("k=4096 precision=bf16 accumulate=true tile_n=176", "32 columns");
    assert_declined("k=4096 precision=bf16 tile_n=320", "along k");
    assert_declined("k=4096 precision=bf16 cluster=2 split_k=2", "no operand to share");
    assert_declined("k=4096 precision=bf16 adapter_k=16 cluster=1 split_k=2", "adapter");
    assert_declined("k=128 precision=bf16 cluster=1 split_k=3", "too short");
    assert_declined("k=4096 precision=bf16 tile_n=256 stages=2 split_k=7", "no room");
    assert_declined("k=4096 precision=bf16 tile_m=128 tile_n=96 step_bytes=128", "not 96");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_shares_of_k_are_even_and_cover_it),
        cmocka_unit_test(no_two_shares_meet_in_a_slot),
        cmocka_unit_test(every_default_runs_with_all_its_blocks_at_once),
        cmocka_unit_test(the_tile_fills_the_waves),
        cmocka_unit_test(an_odd_tile_is_not_taken_for_a_sliver_of_a_wave),
        cmocka_unit_test(k_is_split_where_it_is_long_and_the_tiles_are_few),
        cmocka_unit_test(k_is_not_split_where_narrow_tiles_fill_a_wave),
        cmocka_unit_test(block_scales_take_a_narrow_tile_only_where_it_pays),
        cmocka_unit_test(what_cannot_run_says_why),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
